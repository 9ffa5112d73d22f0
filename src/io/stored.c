#include "io/stored.h"

#include "core/json.h"

#include <fovea/layer.h>

/* The first ones are in the order of fv_dtype. */
static const fv_stored_type types[] = {
    {"F64", 8, FV_F64}, {"F32", 4, FV_F32}, {"BF16", 2, FV_BF16}, {"F16", 2, FV_F16},
    {"I32", 4, FV_I32}, {"I64", 8, FV_I64}, {"U8", 1, FV_U8},     {"BOOL", 1, FV_U8},
    {"I8", 1, FV_I32},  {"I16", 2, FV_I32},
};

const fv_stored_type *fv_stored_type_named(const char *name) {
    for (int i = 0; i < FV_LENGTH(types); i++)
        if (strcmp(types[i].name, name) == 0) return &types[i];
    char known[80] = "";
    for (int i = 0, used = 0; i < FV_LENGTH(types); i++)
        used += snprintf(known + used, sizeof known - (size_t)used, "%s%s", i ? ", " : "",
                         types[i].name);
    return FV_FAIL_NULL(FV_ERROR_FORMAT, "unknown dtype \"%.60s\"; known: %s", name, known);
}

void fv_widen_stored(fv_tensor *tensor, const fv_stored_type *type) {
    if (type->size == fv_dtype_size(type->dtype)) return;
    unsigned char *bytes = fv_address(tensor);
    /* From the end, so that nothing is overwritten before it is read. */
    for (int64_t i = fv_count(tensor) - 1; i >= 0; i--) {
        int32_t value =
            type->size == 1 ? (int8_t)bytes[i] : (int16_t)(bytes[2 * i] | bytes[2 * i + 1] << 8);
        memcpy(bytes + 4 * i, &value, sizeof value);
    }
}

static fv_status read_shape(const cJSON *list, fv_shape *shape) {
    if (!cJSON_IsArray(list) || cJSON_GetArraySize(list) > FV_MAX_RANK)
        return fv_fail(FV_ERROR_FORMAT, "shape must be a list of up to %d sizes, got %s",
                       FV_MAX_RANK, fv_json_describe(list).text);
    const cJSON *size;
    cJSON_ArrayForEach (size, list) {
        if (!fv_json_integer(size, &shape->dims[shape->rank++]))
            return fv_fail(FV_ERROR_FORMAT, "shape must list whole numbers, got %s",
                           fv_json_describe(size).text);
    }
    if (fv_shape_count(*shape) >= 0) return FV_OK;
    return fv_fail(FV_ERROR_FORMAT, "the shape %s has a negative size or too many elements",
                   FV_SHOW(*shape));
}

static fv_status read_entry(const cJSON *entry, fv_stored *stored) {
    if (!cJSON_IsObject(entry))
        return fv_fail(FV_ERROR_FORMAT, "expected an object with a dtype and a shape, got %s",
                       fv_json_describe(entry).text);
    const cJSON *dtype = fv_json_get(entry, "dtype");
    if (!fv_json_word(dtype))
        return fv_fail(FV_ERROR_FORMAT, "dtype must be a name such as \"F32\", got %s",
                       fv_json_describe(dtype).text);
    FV_NEED(stored->type = fv_stored_type_named(fv_json_word(dtype)));
    return read_shape(fv_json_get(entry, "shape"), &stored->shape);
}

fv_stored *fv_catalog_add(fv_catalog *catalog, const cJSON *entry) {
    if (fv_catalog_find(catalog, entry->string)) /* the parser lets "comment" repeat */
        return FV_FAIL_NULL(FV_ERROR_FORMAT, "its name is repeated");
    int64_t index = catalog->names.count;
    fv_stored *items =
        fv_grow(catalog->items, &catalog->capacity, (size_t)index + 1, sizeof *items);
    if (!items) return NULL;
    catalog->items = items;
    items[index] = (fv_stored){.name = entry->string, .entry = entry};
    if (read_entry(entry, &items[index]) != FV_OK) return NULL;
    return fv_table_add_name(&catalog->names, entry->string, NULL) == FV_OK ? &items[index] : NULL;
}

const fv_stored *fv_catalog_find(const fv_catalog *catalog, const char *name) {
    int64_t index = fv_table_find_name(&catalog->names, name);
    return index < 0 ? NULL : &catalog->items[index];
}

fv_tensor *fv_catalog_read(const fv_catalog *catalog, const fv_stored *stored) {
    fv_tensor *tensor = catalog->read(catalog, stored);
    if (tensor) return tensor;
    fv_fail_in_tensor(stored->name);
    fv_blame(stored->entry);
    return NULL;
}

void fv_catalog_free(fv_catalog *catalog) {
    cJSON_Delete(catalog->tree);
    fv_table_free(&catalog->names);
    fv_free(catalog->items);
    *catalog = (fv_catalog){0};
}

fv_status fv_fail_in_tensor(const char *name) {
    return fv_fail_within("tensor \"%.200s\"", name);
}

fv_tensor *fv_tensor_to_store(const fv_dict *tensors, int64_t index) {
    const fv_object *object = fv_dict_at(tensors, index);
    return object->type == FV_TYPE_PARAMETER
               ? fv_parameter_tensor((const fv_parameter *)object)
               : fv_dict_tensor(tensors, fv_dict_name(tensors, index));
}

fv_status fv_print_entry_start(fv_buffer *out, const char *name, const fv_tensor *tensor) {
    if (fv_check_utf8(name) != FV_OK) return fv_fail_within("the tensor name \"%.200s\"", name);
    fv_json_print_string(out, name);
    fv_buffer_print(out, ": {\"dtype\": \"%s\", \"shape\": %s, ", types[tensor->dtype].name,
                    FV_SHOW(tensor->shape));
    return FV_OK;
}
