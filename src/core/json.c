#include "core/json.h"

#include "core/floats.h"
#include "core/json_text.h"
#include "core/os.h"
#include "refcount/lock.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

void fv_json_free_variable(cJSON **variable) {
    cJSON_Delete(*variable);
}

/* To the comma or bracket that ends the value. */
static const char *skip_value(const char *at) {
    for (int64_t depth = 0; *at && (depth > 0 || !strchr(",]}", *at));) {
        depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
        at = *at == '"' ? fv_json_skip_string(at) : at + 1;
    }
    return at;
}

/* Counts the values that start before `wanted`, and returns whether it is there. */
static bool count_until(const cJSON *item, const void *wanted, int64_t *count) {
    if (item == wanted) return true;
    ++*count;
    for (const cJSON *inner = item->child; inner; inner = inner->next)
        if (count_until(inner, wanted, count)) return true;
    return false;
}

fv_status fv_json_locate_error(const cJSON *tree, const char *text) {
    int64_t number = 0;
    if (!tree || fv_error_code() == FV_ERROR_MEMORY ||
        !count_until(tree, fv_error_subject(), &number))
        return fv_failure();
    fv_place place = fv_place_in(text, fv_json_find_value(text, number));
    return fv_fail_within("line %lld, column %lld", place.line, place.column);
}

static fv_status check_repeats(const cJSON *item, fv_table *seen) {
    const cJSON *member;
    if (cJSON_IsObject(item)) {
        fv_table_free(seen);
        cJSON_ArrayForEach (member, item) {
            if (strcmp(member->string, "comment") == 0) continue;
            if (fv_table_find_name(seen, member->string) >= 0)
                FV_TRY_ON(member,
                          fv_fail(FV_ERROR_FORMAT, "the key \"%s\" is repeated", member->string));
            FV_TRY(fv_table_add_name(seen, member->string, NULL));
        }
    }
    cJSON_ArrayForEach (member, item) FV_TRY(check_repeats(member, seen));
    return FV_OK;
}

static cJSON *checked_object(cJSON *tree, const char *text) {
    FV_SCOPED_TABLE fv_table seen = {0};
    if (!cJSON_IsObject(tree))
        fv_fail(FV_ERROR_FORMAT, "expected a JSON object, got %s", fv_json_describe(tree).text);
    else if (check_repeats(tree, &seen) == FV_OK)
        return tree;
    fv_json_locate_error(tree, text);
    cJSON_Delete(tree);
    return NULL;
}

cJSON *fv_json_parse(const char *text, size_t size) {
    FV_OWN_FLOATS();
    static fv_lock lock = FV_LOCK(FV_FORK_RESETS); /* each parse writes a cJSON global */
    if (memchr(text, '\0', size))
        return FV_FAIL_NULL(FV_ERROR_FORMAT, "it is not JSON in UTF-8: it holds a zero byte");
    if (fv_json_check_syntax(text, CJSON_NESTING_LIMIT) != FV_OK) return NULL;
    fv_lock_take(&lock);
    void *locale = fv_os_enter_c_locale();
    cJSON *tree = cJSON_ParseWithLengthOpts(text, size + 1, NULL, true);
    fv_os_leave_c_locale(locale);
    fv_lock_release(&lock);
    if (tree) return checked_object(tree, text);
    return FV_FAIL_NULL(FV_ERROR_MEMORY, "out of memory while parsing JSON");
}

cJSON *fv_json_parse_typed(const char *text, char **tidy) {
    *tidy = fv_copy_text(text);
    return *tidy ? fv_json_parse(*tidy, fv_json_tidy(*tidy)) : NULL;
}

const cJSON *fv_json_get(const cJSON *object, const char *key) {
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

const char *fv_json_word(const cJSON *item) {
    return cJSON_IsString(item) || cJSON_IsRaw(item) ? item->valuestring : NULL;
}

bool fv_json_number(const cJSON *item, double *value) {
    if (cJSON_IsNumber(item)) {
        *value = item->valuedouble;
        return true;
    }
    if (!cJSON_IsRaw(item)) return false;
    const char *end;
    *value = fv_read_number(item->valuestring, &end);
    return end != item->valuestring && *end == '\0';
}

bool fv_json_integer(const cJSON *item, int64_t *value) {
    FV_OWN_FLOATS();
    if (cJSON_IsRaw(item)) { /* exact, where a double would round */
        char *end;
        errno = 0;
        *value = strtoll(item->valuestring, &end, 10);
        if (errno == 0 && end != item->valuestring && *end == '\0') return true;
    }
    double number;
    if (!fv_json_number(item, &number) || number != floor(number) || fabs(number) >= 0x1p53)
        return false;
    *value = (int64_t)number;
    return true;
}

fv_buffer *fv_json_names(const cJSON *member) {
    FV_SCOPED fv_buffer *names = fv_buffer_new();
    if (!names) return NULL;
    bool is_list = cJSON_IsArray(member);
    for (const cJSON *item = is_list ? member->child : member; item;
         item = is_list ? item->next : NULL) {
        const char *name = fv_json_word(item);
        if (!name) {
            fv_fail(FV_ERROR_OPTION, "%s must list names in quotes, got %s", member->string,
                    fv_json_describe(item).text);
            fv_blame(item);
            return NULL;
        }
        fv_buffer_append(names, name, strlen(name) + 1);
    }
    return fv_buffer_finish(fv_steal(&names));
}

fv_short_text fv_json_describe(const cJSON *item) {
    fv_short_text shown = {"nothing"};
    if (cJSON_IsNumber(item)) return fv_number_text(item->valuedouble);
    if (cJSON_IsBool(item))
        return cJSON_IsTrue(item) ? (fv_short_text){"true"} : (fv_short_text){"false"};
    if (cJSON_IsNull(item)) return (fv_short_text){"null"};
    if (cJSON_IsObject(item)) return (fv_short_text){"an object"};
    if (cJSON_IsArray(item))
        snprintf(shown.text, sizeof shown.text, "a list of %d", cJSON_GetArraySize(item));
    else if (item)
        snprintf(shown.text, sizeof shown.text, cJSON_IsRaw(item) ? "%.60s" : "\"%.60s\"",
                 item->valuestring);
    return shown;
}

bool fv_json_key_is_known(const char *key, const char *keys) {
    int index = fv_word_index(keys, key);
    return strcmp(key, index < 0 ? "comment" : fv_word_at(keys, index).text) == 0;
}

fv_status fv_json_check_keys(const cJSON *object, const char *keys) {
    const cJSON *member;
    cJSON_ArrayForEach (member, object) {
        if (fv_json_key_is_known(member->string, keys)) continue;
        fv_guess guess = {.given = member->string};
        fv_guess_words(&guess, keys);
        FV_TRY_ON(member, fv_guess_fail(&guess, FV_ERROR_OPTION, "key"));
    }
    return FV_OK;
}

fv_status fv_json_copy_member(const char *text, const char *key, char **copy) {
    *copy = NULL;
    size_t key_length = strlen(key);
    for (const char *at = strchr(text, '"'); at; at = *at == ',' ? strchr(at, '"') : NULL) {
        const char *after_key = fv_json_skip_string(at), *value = strchr(after_key, ':') + 1;
        bool found = (size_t)(after_key - at) == key_length + 2 && !memcmp(at + 1, key, key_length);
        value += strspn(value, FV_JSON_SPACE);
        at = skip_value(value);
        if (!found) continue;
        while (strchr(FV_JSON_SPACE, at[-1])) at--;
        *copy = fv_copy_span(value, (size_t)(at - value));
        FV_NEED(*copy);
        break;
    }
    return FV_OK;
}

void fv_json_print_string(fv_buffer *out, const char *text) {
    fv_buffer_append(out, "\"", 1);
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            fv_buffer_print(out, "\\%c", *text);
        else if (*text == '\n')
            fv_buffer_append(out, "\\n", 2);
        else if ((unsigned char)*text < ' ')
            fv_buffer_print(out, "\\u%04x", (unsigned)*text);
        else
            fv_buffer_append(out, text, 1);
    }
    fv_buffer_append(out, "\"", 1);
}
