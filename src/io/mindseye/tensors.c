#include "io/mindseye/tensors.h"

#include "io/base64.h"

#include <math.h>
#include <string.h>

enum { MOST_IN_LISTS = 1024, MOST_ELEMENTS = INT32_MAX }; /* as in Java */

#define ENCODINGS "Double|Float|Uniform32|Uniform16|Uniform8"
enum { DOUBLE, FLOAT, FIRST_UNIFORM, RANGE_BYTES = 8 };
static const size_t element_bytes[] = {8, 4, 4, 2, 1};

static fv_status add_outer_axis(fv_shape *shape, int64_t size) {
    if (shape->rank == FV_MAX_RANK - 1)
        return fv_fail(FV_ERROR_FORMAT, "it has more than %d dimensions", FV_MAX_RANK - 1);
    if (size < 1) return fv_fail(FV_ERROR_FORMAT, "it has a dimension of %lld", (long long)size);
    if (size > MOST_ELEMENTS / fv_shape_count(*shape))
        return fv_fail(FV_ERROR_FORMAT, "it has more than %d elements", MOST_ELEMENTS);
    memmove(shape->dims + 1, shape->dims, (size_t)shape->rank++ * sizeof size);
    shape->dims[0] = size;
    return FV_OK;
}

fv_status fv_mindseye_dimensions(const cJSON *list, fv_shape *shape) {
    *shape = (fv_shape){0};
    if (!cJSON_IsArray(list) || !list->child)
        return fv_fail(FV_ERROR_FORMAT, "expected a list of dimensions, got %s",
                       fv_json_describe(list).text);
    for (const cJSON *item = list->child; item; item = item->next) {
        int64_t size;
        if (!fv_json_integer(item, &size))
            return fv_fail(FV_ERROR_FORMAT, "expected a dimension, got %s",
                           fv_json_describe(item).text);
        FV_TRY(add_outer_axis(shape, size));
    }
    return FV_OK;
}

void fv_mindseye_print_dimensions(fv_buffer *out, const fv_shape *shape) {
    for (int axis = shape->rank - 1; axis >= 0; axis--)
        fv_buffer_print(out, "%s%lld", axis == shape->rank - 1 ? "[" : ", ",
                        (long long)shape->dims[axis]);
    fv_buffer_print(out, "]");
}

/* Java's words for the rest have been put in quotes. */
static bool read_element(const cJSON *item, double *value) {
    static const double unusual[] = {NAN, INFINITY, -INFINITY};
    int index =
        cJSON_IsString(item) ? fv_word_index("NaN|Infinity|-Infinity", item->valuestring) : -1;
    if (index >= 0) *value = unusual[index];
    return index >= 0 || fv_json_number(item, value);
}

static fv_status measure(const cJSON *item, fv_shape *shape) {
    if (cJSON_IsObject(item)) return fv_mindseye_dimensions(fv_json_get(item, "length"), shape);
    *shape = (fv_shape){0};
    double value;
    if (read_element(item, &value)) return FV_OK;
    if (!cJSON_IsArray(item) || !item->child)
        return fv_fail(FV_ERROR_FORMAT, "expected a tensor or a number, got %s",
                       fv_json_describe(item).text);
    FV_TRY(measure(item->child, shape));
    for (const cJSON *later = item->child->next; later; later = later->next) {
        fv_shape other;
        FV_TRY(measure(later, &other));
        if (!fv_shape_equal(shape, &other))
            return fv_fail(FV_ERROR_FORMAT, "its lists are ragged: shape %s is beside %s",
                           FV_SHOW(*shape), FV_SHOW(other));
    }
    return add_outer_axis(shape, cJSON_GetArraySize(item));
}

fv_status fv_mindseye_tensor_shape(const cJSON *tensor, fv_shape *shape) {
    FV_TRY(measure(tensor, shape));
    return shape->rank ? FV_OK : add_outer_axis(shape, 1);
}

static uint64_t big_endian(const char *bytes, size_t size) {
    uint64_t bits = 0;
    for (size_t i = 0; i < size; i++) bits = bits << 8 | (unsigned char)bytes[i];
    return bits;
}

static double float_at(const char *bytes, size_t size) {
    union {
        uint64_t bits;
        double value;
    } wide = {big_endian(bytes, size)};
    union {
        uint32_t bits;
        float value;
    } narrow = {(uint32_t)wide.bits};
    return size == sizeof wide ? wide.value : narrow.value;
}

/* Signed steps about the middle of a range, which comes first as two floats. */
static void decode_uniform(double *values, int64_t count, const char *bytes, size_t size) {
    double low = float_at(bytes, 4), high = float_at(bytes + 4, 4);
    int64_t sign = (int64_t)1 << (8 * size - 1);
    for (int64_t i = 0; i < count; i++) {
        int64_t step =
            ((int64_t)big_endian(bytes + RANGE_BYTES + (size_t)i * size, size) ^ sign) - sign;
        values[i] = (double)step * ((high - low) / 2) / (double)(sign - 1) + (high + low) / 2;
    }
}

static fv_buffer *payload_of(const cJSON *tensor, fv_archive *archive, uint64_t size) {
    const char *text = fv_json_word(fv_json_get(tensor, "base64")),
               *resource = fv_json_word(fv_json_get(tensor, "resource"));
    if (!text && !resource)
        return FV_FAIL_NULL(FV_ERROR_FORMAT, "it needs `base64` or `resource`, a text");
    if (!text && !archive)
        return FV_FAIL_NULL(
            FV_ERROR_FORMAT,
            "its values are in the entry \"%.80s\" of a ZIP archive: load the whole archive",
            resource);
    if (!text) return fv_archive_read(archive, resource, size);
    if (strlen(text) != fv_base64_length(size))
        return FV_FAIL_NULL(FV_ERROR_FORMAT, "expected %llu characters of base64, got %zu",
                            (unsigned long long)fv_base64_length(size), strlen(text));
    FV_SCOPED fv_buffer *bytes = fv_buffer_new();
    if (bytes && fv_buffer_extend(bytes, size) &&
        fv_base64_decode(text, bytes->data, size) != FV_OK)
        return NULL;
    return bytes ? fv_buffer_finish(fv_steal(&bytes)) : NULL;
}

static fv_status read_object(const cJSON *tensor, fv_archive *archive, fv_buffer *values) {
    const cJSON *precision = fv_json_get(tensor, "precision");
    int encoding = fv_json_word(precision) ? fv_word_index(ENCODINGS, fv_json_word(precision)) : -1;
    if (encoding < 0)
        return fv_fail(FV_ERROR_FORMAT, "its precision must be one of " ENCODINGS ", got %s",
                       fv_json_describe(precision).text);
    fv_shape shape;
    FV_TRY(measure(tensor, &shape));
    int64_t count = fv_shape_count(shape);
    size_t size = element_bytes[encoding];
    uint64_t needed = (uint64_t)count * size + (encoding >= FIRST_UNIFORM ? RANGE_BYTES : 0);
    FV_SCOPED fv_buffer *bytes = payload_of(tensor, archive, needed);
    FV_NEED(bytes);
    if (bytes->size != needed)
        return fv_fail(FV_ERROR_FORMAT, "expected %llu bytes, got %zu", (unsigned long long)needed,
                       bytes->size);
    double *next = (double *)fv_buffer_extend(values, (size_t)count * sizeof *next);
    if (!next) return fv_buffer_status(values);
    if (encoding >= FIRST_UNIFORM) decode_uniform(next, count, bytes->data, size);
    for (int64_t i = 0; encoding < FIRST_UNIFORM && i < count; i++)
        next[i] = float_at(bytes->data + (size_t)i * size, size);
    return FV_OK;
}

fv_status fv_mindseye_read_tensor(const cJSON *tensor, fv_archive *archive, fv_buffer *values) {
    if (cJSON_IsObject(tensor)) return read_object(tensor, archive, values);
    double value;
    if (read_element(tensor, &value)) fv_buffer_append(values, &value, sizeof value);
    for (const cJSON *item = tensor->child; item; item = item->next)
        FV_TRY(fv_mindseye_read_tensor(item, archive, values));
    return fv_buffer_status(values);
}

static void print_from_axis(fv_buffer *out, const double **next, const fv_shape *shape, int axis) {
    if (axis == shape->rank) {
        double value = *(*next)++;
        if (isfinite(value))
            fv_buffer_print(out, "%s", fv_number_text(value).text);
        else
            fv_buffer_print(out, "%s", isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
        return;
    }
    for (int64_t i = 0; i < shape->dims[axis]; i++) {
        fv_buffer_print(out, i ? ", " : "[");
        print_from_axis(out, next, shape, axis + 1);
    }
    fv_buffer_print(out, "]");
}

void fv_mindseye_print_lists(fv_buffer *out, const double *values, fv_shape shape) {
    print_from_axis(out, &values, &shape, 0);
}

fv_status fv_mindseye_print_tensor(fv_buffer *out, const double *values, fv_shape shape,
                                   fv_dict *resources, const char *name) {
    if (fv_shape_count(shape) <= MOST_IN_LISTS) {
        fv_mindseye_print_lists(out, values, shape);
        return FV_OK;
    }
    size_t size = (size_t)fv_shape_count(shape) * sizeof *values;
    FV_SCOPED fv_buffer *bytes = fv_buffer_new();
    FV_NEED(bytes);
    if (!fv_buffer_extend(bytes, size)) return fv_buffer_status(bytes);
    for (size_t i = 0; i < size; i++)
        bytes->data[i] = ((const char *)values)[i ^ (sizeof *values - 1)];
    fv_buffer_print(out, "{\"length\": ");
    fv_mindseye_print_dimensions(out, &shape);
    fv_buffer_print(out, ", \"precision\": \"Double\", \"%s\": \"%s",
                    resources ? "resource" : "base64", resources ? name : "");
    FV_TRY(resources ? fv_dict_put(resources, name, bytes)
                     : fv_base64_write(&(fv_writer){.buffer = out}, bytes->data, size));
    fv_buffer_print(out, "\"}");
    return FV_OK;
}
