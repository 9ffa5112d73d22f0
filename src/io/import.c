#include "io/import.h"

#include "core/options.h"
#include "core/pattern.h"
#include "core/shape.h"

#include <string.h>

enum { MOST_PATTERN_BYTES = 256 << 10 };

static const fv_option rule_options[] = {
    FV_OPTION(fv_import_rule, transpose, BOOL, "false", NULL, NULL),
    FV_OPTION(fv_import_rule, permute, INT_LIST, "null", "[0, 7]", NULL),
    FV_OPTION(fv_import_rule, reshape, BOOL, "false", NULL, NULL),
    FV_OPTION(fv_import_rule, pad_rows, INT, "0", FV_NOT_NEGATIVE, NULL),
    FV_OPTION(fv_import_rule, pad_with, CHOICE, "mean", "mean|zeros", NULL),
    {0}};

static int count_stars(const char *pattern) {
    int count = 0;
    for (; *pattern; pattern++) count += *pattern == '*';
    return count;
}

static fv_status check_name(const cJSON *item, const char *key) {
    if (cJSON_IsString(item) && *item->valuestring) return FV_OK;
    return fv_fail(FV_ERROR_OPTION, "%s must be a name in quotes, got %s", key,
                   fv_json_describe(item).text);
}

static fv_status read_patterns(const cJSON *object, fv_import_rule *rule) {
    const cJSON *to = fv_json_get(object, "to"), *from = fv_json_get(object, "from");
    FV_TRY(check_name(to, "to"));
    rule->to = to->valuestring;
    int stars = count_stars(rule->to);
    if (stars > FV_MOST_STARS)
        return fv_fail(FV_ERROR_OPTION, "to may have up to %d stars, got %d", FV_MOST_STARS, stars);
    bool is_list = cJSON_IsArray(from);
    rule->from = is_list ? from->child : from ? from : to;
    rule->from_count = is_list ? cJSON_GetArraySize(from) : 1;
    if (rule->from_count < 1 || rule->from_count > FV_MOST_JOINED)
        return fv_fail(FV_ERROR_OPTION, "from must list 1 to %d names, got %d", FV_MOST_JOINED,
                       rule->from_count);
    from = rule->from;
    for (int i = 0; i < rule->from_count; i++, from = from->next) {
        FV_TRY(check_name(from, "from"));
        if (count_stars(from->valuestring) != stars)
            return fv_fail(FV_ERROR_OPTION, "\"%.200s\" must have as many stars as \"%.200s\"",
                           from->valuestring, rule->to);
    }
    return FV_OK;
}

static fv_status settle_axes(fv_import_rule *rule) {
    if (rule->transpose && rule->permute.rank > 0)
        return fv_fail(FV_ERROR_OPTION, "give transpose or permute, not both");
    if (rule->transpose) rule->permute = FV_SHAPE(1, 0);
    unsigned axes = 0;
    for (int i = 0; i < rule->permute.rank; i++) axes |= 1U << rule->permute.dims[i];
    if (axes != (1U << rule->permute.rank) - 1)
        return fv_fail(FV_ERROR_OPTION, "permute must list each axis once, from 0, got %s",
                       FV_SHOW(rule->permute));
    if (axes && strcmp(rule->from->valuestring, rule->to) == 0)
        return fv_fail(FV_ERROR_OPTION,
                       "a rule that reorders axes must also rename, since a square "
                       "matrix does not show which way round it is stored");
    return FV_OK;
}

static fv_status check_object(const cJSON *item) {
    if (cJSON_IsObject(item)) return FV_OK;
    return fv_fail(FV_ERROR_OPTION, "expected an object, got %s", fv_json_describe(item).text);
}

static fv_status read_rule(const cJSON *object, fv_import_rule *rule) {
    FV_TRY(check_object(object));
    FV_TRY(fv_options_read(rule_options, object, "to|from", rule));
    FV_TRY(read_patterns(object, rule));
    return settle_axes(rule);
}

static fv_status check_list(const cJSON *member) {
    if (!member || cJSON_IsArray(member)) return FV_OK;
    return fv_fail(FV_ERROR_OPTION, "%s must be a list, got %s", member->string,
                   fv_json_describe(member).text);
}

static fv_status read_rules(const cJSON *list, fv_import *import) {
    FV_TRY(check_list(list));
    FV_NEED(import->rules =
                fv_alloc_zeros((size_t)cJSON_GetArraySize(list), sizeof *import->rules));
    const cJSON *rule;
    cJSON_ArrayForEach (rule, list) {
        if (read_rule(rule, &import->rules[import->rule_count]) != FV_OK)
            FV_TRY_ON(rule, fv_fail_within("rules[%d]", import->rule_count));
        import->rule_count++;
    }
    return FV_OK;
}

/* Each name is tried on every pattern, so their length bounds what a tensor costs. */
static fv_status check_pattern_bytes(const fv_import *import) {
    size_t bytes = 0;
    const cJSON *pattern;
    cJSON_ArrayForEach (pattern, import->skip) bytes += strlen(pattern->valuestring);
    for (int i = 0; i < import->rule_count; i++) bytes += strlen(import->rules[i].to);
    if (bytes <= MOST_PATTERN_BYTES) return FV_OK;
    return fv_fail(FV_ERROR_OPTION,
                   "the patterns of skip and to have %zu bytes, over the limit of %d: let a * "
                   "stand for many names",
                   bytes, MOST_PATTERN_BYTES);
}

static fv_status read_import(fv_import *import, const cJSON *object) {
    FV_TRY(fv_json_check_keys(object, "prefix|skip|rules"));
    const cJSON *prefix = fv_json_get(object, "prefix"), *pattern;
    if (prefix) FV_TRY(check_name(prefix, "prefix"));
    import->prefix = fv_json_word(prefix);
    import->skip = fv_json_get(object, "skip");
    FV_TRY(check_list(import->skip));
    cJSON_ArrayForEach (pattern, import->skip) FV_TRY(check_name(pattern, "each of skip"));
    FV_TRY(read_rules(fv_json_get(object, "rules"), import));
    return check_pattern_bytes(import);
}

fv_status fv_import_parse(fv_import *import, const char *text) {
    import->tree = fv_json_parse(text, strlen(text));
    return import->tree && read_import(import, import->tree) == FV_OK ? FV_OK
                                                                      : fv_fail_within("import");
}

fv_status fv_import_check(const cJSON *object) {
    FV_SCOPED_IMPORT fv_import import = {0};
    if (read_import(&import, object) != FV_OK) FV_TRY_ON(object, fv_fail_within("import"));
    return FV_OK;
}

void fv_import_free(fv_import *import) {
    cJSON_Delete(import->tree);
    fv_free(import->rules);
    *import = (fv_import){0};
}

static void append_name(fv_buffer *names, const char *pattern, const fv_match *m) {
    for (int star = 0; *pattern; pattern++) {
        if (*pattern != '*') {
            fv_buffer_append(names, pattern, 1);
            continue;
        }
        fv_buffer_append(names, m->starts[star], (size_t)(m->ends[star] - m->starts[star]));
        star++;
    }
    fv_buffer_append(names, m->rest, strlen(m->rest) + 1);
}

const fv_import_rule *fv_import_find(const fv_import *import, const char *weight,
                                     fv_buffer *names) {
    static const fv_import_rule unchanged = {0};
    fv_buffer_truncate(names, 0);
    for (int i = 0; i < import->rule_count; i++) {
        const fv_import_rule *rule = &import->rules[i];
        fv_match m = {0};
        if (!fv_match_name(rule->to, weight, &m)) continue;
        const cJSON *from = rule->from;
        for (int j = 0; j < rule->from_count; j++, from = from->next)
            append_name(names, from->valuestring, &m);
        return rule;
    }
    fv_buffer_append(names, weight, strlen(weight) + 1);
    return &unchanged;
}

bool fv_import_skips(const fv_import *import, const char *name) {
    const cJSON *pattern;
    cJSON_ArrayForEach (pattern, import->skip) {
        if (fv_name_matches(pattern->valuestring, name)) return true;
    }
    return false;
}
