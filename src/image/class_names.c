/* A class's name, from the places where models keep them. */
#include "core/json.h"
#include "image/image.h"

#define NAME_KEYS "classes|label_names|id2label"

static fv_status fail_unnamed(int64_t label) {
    return fv_fail(FV_ERROR_ARGUMENT, "there is no name for class %lld", (long long)label);
}

static fv_status print_line(fv_buffer *out, const char *lines, int64_t label) {
    for (int64_t i = 0; i < label && *lines; i++) {
        lines += strcspn(lines, "\n");
        lines += *lines == '\n';
    }
    size_t length = strcspn(lines, "\r\n");
    fv_buffer_append(out, lines, length);
    return label >= 0 && length > 0 ? FV_OK : fail_unnamed(label);
}

const cJSON *fv_class_names_in(const cJSON *meta) {
    const cJSON *names = NULL;
    for (int i = 0; !names && *fv_word_at(NAME_KEYS, i).text; i++)
        names = fv_json_get(meta, fv_word_at(NAME_KEYS, i).text);
    return names;
}

static fv_status print_member(fv_buffer *out, const char *json, int64_t label) {
    FV_SCOPED_JSON cJSON *object = fv_json_parse(json, strlen(json));
    FV_NEED(object);
    const cJSON *names = fv_class_names_in(object);
    if (!names)
        return fv_fail(FV_ERROR_FORMAT, "the JSON has no `classes`, `label_names` or `id2label`");
    char key[24];
    snprintf(key, sizeof key, "%lld", (long long)label);
    bool is_listed = cJSON_IsArray(names) && label >= 0 && label < cJSON_GetArraySize(names);
    const char *name =
        fv_json_word(is_listed ? cJSON_GetArrayItem(names, (int)label) : fv_json_get(names, key));
    if (!name) return fail_unnamed(label);
    fv_buffer_print(out, "%s", name);
    return FV_OK;
}

fv_buffer *fv_class_name(const char *names, int64_t label) {
    FV_SCOPED fv_buffer *name = FV_GIVEN(names) ? fv_buffer_new() : NULL;
    if (!name) return NULL;
    if (fv_starts_with(names, FV_BYTE_ORDER_MARK)) names += strlen(FV_BYTE_ORDER_MARK);
    bool is_json = fv_starts_like_json(names);
    if ((is_json ? print_member : print_line)(name, names, label) != FV_OK) return NULL;
    return fv_buffer_finish(fv_steal(&name));
}
