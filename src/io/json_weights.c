#include "io/json_weights.h"

#include "core/transfer.h"
#include "io/base64.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_VALUES = 256 }; /* larger tensors are written as base64 */

static bool read_value(const cJSON *item, double *value) {
    if (cJSON_IsNumber(item)) return isfinite(*value = item->valuedouble);
    int word = cJSON_IsString(item) ? fv_word_index("nan|inf|-inf", item->valuestring) : -1;
    *value = word == 0 ? NAN : word == 1 ? INFINITY : -INFINITY;
    return word >= 0;
}

/* Floats may round but not overflow; integers must be exact. */
static fv_status check_values_fit(const fv_stored *stored, const double *given, fv_tensor *tensor) {
    FV_SCOPED fv_tensor *back = fv_converted(NULL, tensor, FV_F64);
    FV_NEED(back);
    const double *kept = fv_address(back);
    for (int64_t i = 0; i < fv_count(tensor); i++)
        if (fv_dtype_is_float(tensor->dtype) ? isinf(kept[i]) && !isinf(given[i])
                                             : kept[i] != given[i])
            return fv_fail(FV_ERROR_FORMAT, "values[%" PRId64 "] is %s, which %s cannot hold", i,
                           fv_number_text(given[i]).text, stored->type->name);
    return FV_OK;
}

static fv_status read_values(const fv_stored *stored, const cJSON *list, fv_tensor *tensor) {
    FV_SCOPED_MEMORY double *values = fv_alloc_zeros((size_t)fv_count(tensor), sizeof *values);
    FV_NEED(values);
    int64_t i = 0;
    for (const cJSON *item = list->child; item; item = item->next, i++)
        if (!read_value(item, &values[i]))
            FV_TRY_ON(item,
                      fv_fail(FV_ERROR_FORMAT,
                              "values[%" PRId64 "] must be a finite number, \"nan\", \"inf\" or "
                              "\"-inf\", got %s",
                              i, fv_json_describe(item).text));
    FV_TRY(fv_write(NULL, tensor, FV_F64, values));
    return check_values_fit(stored, values, tensor);
}

static fv_status read_base64(const fv_stored *stored, const char *text, fv_tensor *tensor) {
    FV_TRY(fv_base64_decode(text, fv_address(tensor), fv_stored_size(stored)));
    fv_widen_stored(tensor, stored->type);
    return FV_OK;
}

static fv_tensor *read_tensor(const fv_catalog *catalog, const fv_stored *stored) {
    (void)catalog;
    FV_SCOPED fv_tensor *tensor = fv_tensor_empty(NULL, stored->type->dtype, stored->shape);
    if (!tensor) return NULL;
    const char *text = fv_json_word(fv_json_get(stored->entry, "base64"));
    fv_status status = text ? read_base64(stored, text, tensor)
                            : read_values(stored, fv_json_get(stored->entry, "values"), tensor);
    return status == FV_OK ? fv_steal(&tensor) : NULL;
}

/* Once the sizes agree, a tensor takes no more memory than its text did. */
static fv_status add_tensor(fv_catalog *catalog, const cJSON *entry) {
    if (cJSON_IsObject(entry)) FV_TRY(fv_json_check_keys(entry, "dtype|shape|values|base64"));
    const fv_stored *stored = fv_catalog_add(catalog, entry);
    FV_NEED(stored);
    const cJSON *values = fv_json_get(entry, "values"), *base64 = fv_json_get(entry, "base64");
    if (values ? base64 || !cJSON_IsArray(values) : !cJSON_IsString(base64))
        return fv_fail(FV_ERROR_FORMAT, "it needs either `values`, a list, or `base64`, a text");
    uint64_t given = values ? (uint64_t)cJSON_GetArraySize(values) : strlen(base64->valuestring);
    uint64_t needed =
        values ? (uint64_t)fv_shape_count(stored->shape) : fv_base64_length(fv_stored_size(stored));
    if (given == needed) return FV_OK;
    return fv_fail(FV_ERROR_FORMAT, "%s of shape %s takes %" PRIu64 " %s, got %" PRIu64,
                   stored->type->name, FV_SHOW(stored->shape), needed,
                   values ? "values" : "characters of base64", given);
}

fv_status fv_json_weights_open(fv_catalog *catalog) {
    const cJSON *weights = fv_json_get(catalog->tree, "weights"), *entry;
    if (weights && !cJSON_IsObject(weights))
        FV_TRY_ON(weights, fv_fail(FV_ERROR_FORMAT, "weights must be an object, got %s",
                                   fv_json_describe(weights).text));
    catalog->read = read_tensor;
    cJSON_ArrayForEach (entry, weights) {
        bool is_comment = strcmp(entry->string, "comment") == 0 && !fv_json_get(entry, "dtype");
        if (!is_comment && add_tensor(catalog, entry) != FV_OK)
            FV_TRY_ON(entry, fv_fail_in_tensor(entry->string));
    }
    return FV_OK;
}

/* Of a row-major host tensor of f32 or f64. */
static double value_at(const fv_tensor *tensor, int64_t index) {
    return tensor->dtype == FV_F64 ? ((const double *)fv_address(tensor))[index]
                                   : ((const float *)fv_address(tensor))[index];
}

/* "nan" reads back as one NaN of the many, so any other needs base64. */
static bool suits_values(const fv_tensor *tensor) {
    static const uint64_t nan64 = 0x7ff8000000000000;
    static const uint32_t nan32 = 0x7fc00000;
    if (fv_count(tensor) > MOST_VALUES || (tensor->dtype != FV_F64 && tensor->dtype != FV_F32))
        return false;
    const void *nan = tensor->dtype == FV_F64 ? (const void *)&nan64 : &nan32;
    const char *element = fv_address(tensor);
    size_t size = fv_dtype_size(tensor->dtype);
    for (int64_t i = 0; i < fv_count(tensor); i++, element += size)
        if (isnan(value_at(tensor, i)) && memcmp(element, nan, size) != 0) return false;
    return true;
}

static fv_short_text value_text(double value, fv_dtype dtype) {
    if (isnan(value)) return (fv_short_text){"\"nan\""};
    if (isinf(value)) return value > 0 ? (fv_short_text){"\"inf\""} : (fv_short_text){"\"-inf\""};
    return dtype == FV_F64 ? fv_number_text(value) : fv_float_text((float)value);
}

/* `text` holds what is still to be written, before and after. */
static fv_status write_tensor(fv_writer *writer, fv_buffer *text, const char *name,
                              fv_tensor *tensor) {
    FV_SCOPED fv_tensor *plain = fv_contiguous(NULL, tensor);
    if (!plain) return fv_fail_in_tensor(name);
    FV_TRY(fv_print_entry_start(text, name, plain));
    if (suits_values(plain)) {
        fv_buffer_print(text, "\"values\": [");
        for (int64_t i = 0; i < fv_count(plain); i++)
            fv_buffer_print(text, "%s%s", i ? ", " : "",
                            value_text(value_at(plain, i), plain->dtype).text);
        fv_buffer_print(text, "]}");
        return fv_writer_drain(writer, text);
    }
    fv_buffer_print(text, "\"base64\": \"");
    FV_TRY(fv_writer_drain(writer, text));
    FV_TRY(fv_base64_write(writer, fv_address(plain), fv_byte_count(plain)));
    fv_buffer_print(text, "\"}");
    return FV_OK;
}

fv_status fv_json_weights_write(fv_writer *writer, const fv_dict *parameters) {
    FV_SCOPED fv_buffer *text = fv_buffer_new();
    FV_NEED(text);
    fv_buffer_print(text, "{");
    for (int64_t i = 0; i < fv_dict_count(parameters); i++) {
        fv_buffer_print(text, "%s\n  ", i ? "," : "");
        FV_TRY(write_tensor(writer, text, fv_dict_name(parameters, i),
                            fv_tensor_to_store(parameters, i)));
    }
    fv_buffer_print(text, "}");
    return fv_writer_drain(writer, text);
}
