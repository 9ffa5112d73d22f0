#include "core/dict.h"

#include "core/text.h"

#include <string.h>

static void destroy(void *self) {
    fv_dict *dict = self;
    for (int64_t i = 0; i < dict->table.count; i++) fv_unref(fv_dict_at(dict, i));
    fv_table_free(&dict->table);
}

fv_dict *fv_dict_new(void) {
    return fv_object_new(FV_TYPE_DICT, sizeof(fv_dict), destroy);
}

fv_status fv_dict_put(fv_dict *dict, const char *name, void *object) {
    FV_NEED(FV_IS(dict, DICT) && FV_GIVEN(name) && FV_GIVEN(object));
    FV_SCOPED void *held = fv_ref(object);
    FV_NEED(held);
    int64_t index = fv_table_find_name(&dict->table, name);
    if (index < 0) {
        /* The name may be the end of one that the table lent, and moves as it grows. */
        FV_SCOPED_MEMORY char *copy = fv_copy_text(name);
        FV_NEED(copy);
        index = dict->table.count;
        FV_TRY(fv_table_add_name(&dict->table, copy, NULL));
    }
    fv_replace(&dict->table.entries[index].value, fv_steal(&held));
    return FV_OK;
}

fv_dict *fv_dict_copy(const fv_dict *dict) {
    FV_SCOPED fv_dict *copy = FV_IS(dict, DICT) ? fv_dict_new() : NULL;
    for (int64_t i = 0; copy && i < dict->table.count; i++)
        if (fv_dict_put(copy, fv_dict_name(dict, i), fv_dict_at(dict, i)) != FV_OK) return NULL;
    return fv_steal(&copy);
}

int64_t fv_dict_count(const fv_dict *dict) {
    return dict && FV_IS(dict, DICT) ? dict->table.count : 0;
}

void *fv_dict_find(const fv_dict *dict, const char *name) {
    return fv_table_get(&dict->table, name, strlen(name) + 1);
}

bool fv_dict_has(const fv_dict *dict, const char *name) {
    return FV_IS(dict, DICT) && FV_GIVEN(name) && fv_dict_find(dict, name);
}

const char *fv_dict_name(const fv_dict *dict, int64_t index) {
    if (!FV_IS(dict, DICT)) return NULL;
    if (index < 0 || index >= dict->table.count)
        return FV_FAIL_NULL(FV_ERROR_ARGUMENT, "entry %lld is out of range: there are %lld",
                            (long long)index, (long long)dict->table.count);
    return fv_table_key(&dict->table, index);
}

static void *entry(const fv_dict *dict, const char *name, fv_type type) {
    void *object = fv_dict_find(dict, name);
    if (object) return fv_object_is(object, type, "a dictionary", name) ? object : NULL;
    fv_fail_unknown_key(FV_ERROR_ARGUMENT, fv_type_name(type), name, &dict->table);
    return NULL;
}

fv_tensor *fv_dict_tensor(const fv_dict *dict, const char *name) {
    return FV_IS(dict, DICT) && FV_GIVEN(name) ? entry(dict, name, FV_TYPE_TENSOR) : NULL;
}

fv_parameter *fv_dict_parameter(const fv_dict *dict, const char *name) {
    return FV_IS(dict, DICT) && FV_GIVEN(name) ? entry(dict, name, FV_TYPE_PARAMETER) : NULL;
}

fv_result *fv_dict_result(const fv_dict *dict, const char *name) {
    return FV_IS(dict, DICT) && FV_GIVEN(name) ? entry(dict, name, FV_TYPE_RESULT) : NULL;
}
