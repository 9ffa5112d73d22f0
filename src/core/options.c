#include "core/options.h"

#include "core/floats.h"
#include "core/long_options.h"
#include "core/shape.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

typedef union field {
    bool flag;
    int choice;
    int64_t integers[2];
    double numbers[2];
    fv_shape list;
    fv_optional_int optional;
    fv_margins margins;
    char text[FV_MAX_TEXT + 1];
    fv_weight_list weights;
} field;

enum { MAX_MARGIN = 99999999 }; /* so that a full list fits a short text */

static const struct {
    size_t size;
    const char *expected;
} kinds[] = {
    [FV_OPTION_BOOL] = {sizeof(bool), "true or false"},
    [FV_OPTION_INT] = {sizeof(int64_t), "a whole number"},
    [FV_OPTION_NUMBER] = {sizeof(double), "a finite number"},
    [FV_OPTION_CHOICE] = {sizeof(int), "a word"},
    [FV_OPTION_INT_PAIR] = {2 * sizeof(int64_t), "one whole number or a list of two"},
    [FV_OPTION_NUMBER_PAIR] = {2 * sizeof(double), "a list of two numbers"},
    [FV_OPTION_INT_LIST] = {sizeof(fv_shape), "a list of up to 8 whole numbers"},
    [FV_OPTION_SIZES] = {sizeof(fv_shape), "one whole number or a list of up to 8"},
    [FV_OPTION_OPTIONAL_INT] = {sizeof(fv_optional_int), "a whole number or null"},
    [FV_OPTION_MARGINS] = {sizeof(fv_margins),
                           "a flat list of up to 8 pairs of whole numbers, each of up to 8 digits"},
    [FV_OPTION_TEXT] = {FV_MAX_TEXT + 1, NULL},
    [FV_OPTION_NAMES] = {sizeof(fv_names), NULL},
    [FV_OPTION_WEIGHTS] = {sizeof(fv_weight_list), NULL},
};

static size_t interval_length(const fv_option *option) {
    const char *allowed = option->allowed;
    return allowed && (*allowed == '[' || *allowed == '(') ? strcspn(allowed, "|") : 0;
}

static const char *words_of(const fv_option *option) {
    const char *words = option->allowed ? option->allowed + interval_length(option) : "";
    return *words == '|' ? words + 1 : words;
}

static bool may_be_unset(const fv_option *option) {
    return option->kind == FV_OPTION_OPTIONAL_INT ||
           (option->initial && strcmp(option->initial, "null") == 0);
}

static fv_status fail_kind(const fv_option *option, const cJSON *value) {
    return fv_fail(FV_ERROR_OPTION, "%s must be %s, got %s", option->name,
                   kinds[option->kind].expected, fv_json_describe(value).text);
}

static fv_status check_range(const fv_option *option, double value) {
    if (interval_length(option) == 0) return FV_OK;
    const char *end;
    double low = fv_read_number(option->allowed + 1, &end);
    double high = *end == ',' ? fv_read_number(end + 1, &end) : NAN;
    bool above = option->allowed[0] == '[' ? value >= low : value > low;
    if (above && (*end == ']' ? value <= high : value < high)) return FV_OK;
    return fv_fail(FV_ERROR_OPTION, "%s must be in %.*s, got %s", option->name,
                   (int)interval_length(option), option->allowed, fv_number_text(value).text);
}

static fv_status read_integer(const fv_option *option, const cJSON *value, int64_t *integer) {
    if (fv_json_integer(value, integer)) return check_range(option, (double)*integer);
    double number; /* perhaps whole, but too large for JSON to hold exactly */
    if (!fv_json_number(value, &number) || number != floor(number)) return fail_kind(option, value);
    FV_TRY(check_range(option, number));
    if (fabs(number) != 0x1p63) return fail_kind(option, value);
    *integer = number > 0 ? INT64_MAX : INT64_MIN; /* the usual way to write "no limit" */
    return FV_OK;
}

static fv_status read_number(const fv_option *option, const cJSON *value, double *number) {
    if (!fv_json_number(value, number) || !isfinite(*number)) return fail_kind(option, value);
    return check_range(option, *number);
}

static fv_status read_choice(const fv_option *option, const cJSON *value, int *choice) {
    const char *word =
        cJSON_IsBool(value) ? (cJSON_IsTrue(value) ? "true" : "false") : fv_json_word(value);
    if (!word) return fail_kind(option, value);
    *choice = fv_word_index(words_of(option), word);
    if (*choice >= 0) return FV_OK;
    fv_guess guess = {.given = word};
    fv_guess_words(&guess, words_of(option));
    return fv_guess_fail(&guess, FV_ERROR_OPTION, option->name);
}

static fv_status read_flag(const fv_option *option, const cJSON *value, bool *flag) {
    int index = cJSON_IsRaw(value) ? fv_word_index("false|true|0|1", value->valuestring) : -1;
    if (index < 0 && !cJSON_IsBool(value)) return fail_kind(option, value);
    *flag = index < 0 ? cJSON_IsTrue(value) : index % 2;
    return FV_OK;
}

static bool is_word(const fv_option *option, const cJSON *value) {
    double number;
    return *words_of(option) && fv_json_word(value) && !fv_json_number(value, &number);
}

/* Among sizes, a word stands as a negative number. */
static fv_status read_size_word(const fv_option *option, const cJSON *value, int64_t *size) {
    int choice = 0;
    FV_TRY(read_choice(option, value, &choice));
    *size = -1 - choice;
    return FV_OK;
}

static fv_status read_integer_pair(const fv_option *option, const cJSON *value, int64_t *pair) {
    if (is_word(option, value)) {
        FV_TRY(read_size_word(option, value, &pair[0]));
        pair[1] = pair[0];
        return FV_OK;
    }
    int count = cJSON_IsArray(value) ? cJSON_GetArraySize(value) : 1;
    if (count != 1 && count != 2) return fail_kind(option, value);
    const cJSON *first = cJSON_IsArray(value) ? value->child : value;
    FV_TRY(read_integer(option, first, &pair[0]));
    return read_integer(option, count == 2 ? first->next : first, &pair[1]);
}

static fv_status read_number_pair(const fv_option *option, const cJSON *value, double *pair) {
    if (!cJSON_IsArray(value) || cJSON_GetArraySize(value) != 2) return fail_kind(option, value);
    FV_TRY(read_number(option, value->child, &pair[0]));
    return read_number(option, value->child->next, &pair[1]);
}

static fv_status read_list(const fv_option *option, const cJSON *value, fv_shape *list) {
    if (!cJSON_IsArray(value)) return read_integer(option, value, &list->dims[list->rank++]);
    if (cJSON_GetArraySize(value) > FV_MAX_RANK) return fail_kind(option, value);
    const cJSON *item;
    cJSON_ArrayForEach (item, value) FV_TRY(read_integer(option, item, &list->dims[list->rank++]));
    return FV_OK;
}

static fv_status read_sizes(const fv_option *option, const cJSON *value, fv_shape *sizes) {
    if (is_word(option, value)) return read_size_word(option, value, &sizes->dims[sizes->rank++]);
    FV_TRY(read_list(option, value, sizes));
    return sizes->rank > 0 ? FV_OK : fail_kind(option, value);
}

static fv_status read_margins(const fv_option *option, const cJSON *value, fv_margins *margins) {
    int count = cJSON_GetArraySize(value);
    if (!cJSON_IsArray(value) || count % 2 != 0 || count > 2 * FV_MAX_RANK)
        return fail_kind(option, value);
    margins->count = count / 2;
    const cJSON *item = value->child;
    for (int i = 0; i < count; i++, item = item->next) {
        int64_t *margin = &margins->pairs[i / 2][i % 2];
        FV_TRY(read_integer(option, item, margin));
        if (*margin < -MAX_MARGIN || *margin > MAX_MARGIN) return fail_kind(option, item);
    }
    return FV_OK;
}

static bool null_is_default(const fv_option *option) {
    return option->kind <= FV_OPTION_NUMBER && option->initial &&
           fv_word_index(words_of(option), "null") >= 0;
}

static fv_status read_field(const fv_option *option, const cJSON *value, field *out) {
    FV_OWN_FLOATS();
    memset(out, 0, kinds[option->kind].size);
    bool is_null =
        cJSON_IsNull(value) || (cJSON_IsRaw(value) && !strcmp(value->valuestring, "null"));
    if (is_null && may_be_unset(option)) return FV_OK;
    cJSON initial = {.type = cJSON_Raw, .valuestring = (char *)option->initial};
    if (is_null && null_is_default(option)) value = &initial;
    if (fv_option_is_long(option)) return fv_long_option_read(option, value, out);
    switch (option->kind) {
    case FV_OPTION_BOOL: return read_flag(option, value, &out->flag);
    case FV_OPTION_INT: return read_integer(option, value, out->integers);
    case FV_OPTION_NUMBER: return read_number(option, value, out->numbers);
    case FV_OPTION_CHOICE: return read_choice(option, value, &out->choice);
    case FV_OPTION_INT_PAIR: return read_integer_pair(option, value, out->integers);
    case FV_OPTION_NUMBER_PAIR: return read_number_pair(option, value, out->numbers);
    case FV_OPTION_SIZES: return read_sizes(option, value, &out->list);
    case FV_OPTION_MARGINS: return read_margins(option, value, &out->margins);
    case FV_OPTION_OPTIONAL_INT:
        out->optional.is_set = true;
        return read_integer(option, value, &out->optional.value);
    default: return read_list(option, value, &out->list);
    }
}

static fv_status read_field_text(const fv_option *option, const char *text, field *out) {
    if (option->kind == FV_OPTION_TEXT || (*text != '[' && *text != '{')) {
        cJSON word = {.type = cJSON_Raw, .valuestring = (char *)text};
        return read_field(option, &word, out);
    }
    char member[256];
    snprintf(member, sizeof member, "list=%s", text);
    FV_SCOPED_JSON cJSON *object = fv_json_from_options(member);
    FV_NEED(object);
    return read_field(option, object->child, out);
}

static field field_of(const fv_option *option, const void *settings) {
    field value;
    memset(&value, 0, sizeof value);
    memcpy(&value, (const char *)settings + option->offset, kinds[option->kind].size);
    return value;
}

static bool equals(const fv_option *option, const void *settings, const field *value) {
    return memcmp((const char *)settings + option->offset, value, kinds[option->kind].size) == 0;
}

fv_status fv_option_set(const fv_option *option, const cJSON *value, void *settings) {
    field read;
    FV_TRY_ON(value, read_field(option, value, &read));
    memcpy((char *)settings + option->offset, &read, kinds[option->kind].size);
    return FV_OK;
}

fv_status fv_option_set_text(const fv_option *option, const char *text, void *settings) {
    field read;
    FV_TRY(read_field_text(option, text, &read));
    memcpy((char *)settings + option->offset, &read, kinds[option->kind].size);
    return FV_OK;
}

bool fv_option_is_default(const fv_option *option, const void *settings, bool *has_failed) {
    field initial;
    if (!option->initial) return false;
    fv_status status = read_field_text(option, option->initial, &initial);
    *has_failed |= status == FV_ERROR_MEMORY;
    return status == FV_OK && equals(option, settings, &initial);
}

fv_status fv_options_check(const fv_option *table, size_t settings_size) {
    for (const fv_option *option = table; option && option->name; option++) {
        if ((unsigned)option->kind >= FV_LENGTH(kinds))
            return fv_fail(FV_ERROR_ARGUMENT, "option \"%s\" has an unknown kind", option->name);
        if (option->offset > settings_size ||
            kinds[option->kind].size > settings_size - option->offset)
            return fv_fail(FV_ERROR_ARGUMENT, "option \"%s\" lies outside settings_size",
                           option->name);
        field initial;
        if (option->initial) FV_TRY(read_field_text(option, option->initial, &initial));
    }
    return FV_OK;
}

const fv_option *fv_option_find(const fv_option *table, const char *name) {
    for (const fv_option *option = table; option && option->name; option++)
        if (strcmp(option->name, name) == 0) return option;
    return NULL;
}

fv_status fv_fail_unknown_option(const fv_option *table, const char *others, const char *name) {
    fv_guess guess = {.given = name};
    for (const fv_option *option = table; option && option->name; option++)
        fv_guess_consider(&guess, option->name, strlen(option->name));
    fv_guess_words(&guess, others);
    return fv_guess_fail(&guess, FV_ERROR_OPTION, "option");
}

fv_status fv_options_change(const fv_option *table, const cJSON *object, const char *others,
                            void *settings) {
    const cJSON *member;
    cJSON_ArrayForEach (member, object) {
        const fv_option *option = fv_option_find(table, member->string);
        if (option)
            FV_TRY(fv_option_set(option, member, settings));
        else if (!fv_json_key_is_known(member->string, others))
            FV_TRY_ON(member, fv_fail_unknown_option(table, others, member->string));
    }
    return FV_OK;
}

fv_status fv_options_read(const fv_option *table, const cJSON *object, const char *others,
                          void *settings) {
    /* What was given comes first, so that a misspelt name is not reported as a missing one. */
    FV_TRY(fv_options_change(table, object, others, settings));
    for (const fv_option *option = table; option && option->name; option++) {
        if (fv_json_get(object, option->name)) continue;
        if (!option->initial)
            return fv_fail(FV_ERROR_OPTION, "the option \"%s\" is required", option->name);
        FV_TRY(fv_option_set_text(option, option->initial, settings));
    }
    return FV_OK;
}

fv_status fv_options_parse(const fv_option *table, const char *options, void *settings) {
    FV_SCOPED_JSON cJSON *object = fv_json_from_options(options);
    FV_NEED(object);
    return fv_options_read(table, object, "", settings);
}

static fv_short_text word_text(const fv_option *option, int choice, bool as_json) {
    fv_short_text word = fv_word_at(words_of(option), choice), quoted;
    snprintf(quoted.text, sizeof quoted.text, "\"%.180s\"", word.text);
    return as_json ? quoted : word;
}

static fv_short_text integer_text(int64_t integer) {
    fv_short_text out;
    snprintf(out.text, sizeof out.text, "%lld", (long long)integer);
    return out;
}

static fv_short_text size_text(const fv_option *option, int64_t size, bool as_json) {
    if (size < 0 && *words_of(option)) return word_text(option, (int)(-1 - size), as_json);
    return integer_text(size);
}

static fv_short_text margins_text(const fv_margins *margins) {
    int64_t flat[2 * FV_MAX_RANK];
    memcpy(flat, margins->pairs, sizeof flat);
    return fv_list_text(flat, 2 * margins->count);
}

fv_short_text fv_option_text(const fv_option *option, const void *settings, bool as_json) {
    static const field zero = {.weights = {.names = {0}}}; /* the largest member */
    if (may_be_unset(option) && equals(option, settings, &zero)) return (fv_short_text){"null"};
    field value = field_of(option, settings);
    fv_short_text out;
    switch (option->kind) {
    case FV_OPTION_BOOL: return fv_word_at("false|true", value.flag);
    case FV_OPTION_NUMBER: return fv_number_text(value.numbers[0]);
    case FV_OPTION_CHOICE: return word_text(option, value.choice, as_json);
    case FV_OPTION_INT_LIST: return fv_shape_text(&value.list);
    case FV_OPTION_MARGINS: return margins_text(&value.margins);
    case FV_OPTION_OPTIONAL_INT: return integer_text(value.optional.value);
    case FV_OPTION_NUMBER_PAIR:
        snprintf(out.text, sizeof out.text, "[%.32s, %.32s]", fv_number_text(value.numbers[0]).text,
                 fv_number_text(value.numbers[1]).text);
        return out;
    case FV_OPTION_INT_PAIR:
        return value.integers[0] == value.integers[1]
                   ? size_text(option, value.integers[0], as_json)
                   : fv_list_text(value.integers, 2);
    case FV_OPTION_SIZES:
        return value.list.rank == 1 ? size_text(option, value.list.dims[0], as_json)
                                    : fv_shape_text(&value.list);
    case FV_OPTION_INT: return integer_text(value.integers[0]);
    default: return (fv_short_text){"text"};
    }
}

void fv_option_print(fv_buffer *out, const fv_option *option, const void *settings, bool as_json) {
    if (fv_option_is_long(option))
        fv_long_option_print(out, option, (const char *)settings + option->offset, as_json);
    else
        fv_buffer_print(out, "%s", fv_option_text(option, settings, as_json).text);
}

fv_status fv_option_number(const fv_option *option, const void *settings, double *value) {
    fv_short_text shown = fv_option_text(option, settings, false);
    const char *end;
    double number = fv_read_number(shown.text, &end);
    if (option->kind == FV_OPTION_BOOL)
        number = field_of(option, settings).flag;
    else if (end == shown.text || *end)
        return fv_fail(FV_ERROR_OPTION, "%s is %s, not a number", option->name, shown.text);
    *value = number;
    return FV_OK;
}
