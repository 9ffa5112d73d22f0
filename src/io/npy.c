#include "io/npy.h"

#include "core/text.h"
#include "core/transfer.h"
#include "io/encoding.h"
#include "io/foreign.h"

#include <stdlib.h>

#define MAGIC "\x93NUMPY"

enum { VERSION_AT = 6, LENGTH_AT = 8 };

static uint64_t unsigned_at(const unsigned char *bytes, size_t size, bool is_big_endian) {
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++) value = value << 8 | bytes[is_big_endian ? i : size - 1 - i];
    return value;
}

/* The header is a Python dictionary. Gives "" if it lacks the key. */
static const char *value_of(const char *header, const char *key) {
    const char *at = strstr(header, key);
    if (!at) return "";
    at += strlen(key);
    at += strspn(at, "'\" ");
    return *at == ':' ? at + 1 + strspn(at + 1, " ") : "";
}

static fv_status read_type(const char *text, fv_npy *array) {
    if (*text == '[')
        return fv_fail(FV_ERROR_FORMAT, "it holds records with named fields: save a plain array");
    char name[16] = "";
    if (*text) snprintf(name, sizeof name, "%.*s", (int)strcspn(text + 1, "'\""), text + 1);
    array->is_big_endian = name[0] == '>';
    array->kind = name[1];
    if (array->kind == 'O')
        return fv_fail(FV_ERROR_FORMAT, "it holds pickled Python objects: convert it with "
                                        "astype(float) or astype(str) before saving");
    long long count = strtoll(name + 2, NULL, 10);
    bool is_known = fv_npy_is_text(array)
                        ? count > 0 && count <= INT32_MAX / 4
                        : fv_word_index("f2|f4|f8|i1|i2|i4|i8|u1|u2|u4|u8|b1", name + 1) >= 0 &&
                              strchr("fiub", array->kind);
    array->element_size = (size_t)count * (array->kind == 'U' ? 4 : 1);
    if (is_known && strchr("<>|=", name[0])) return FV_OK;
    return fv_fail(FV_ERROR_FORMAT, "expected real numbers or text, got the dtype \"%s\"", name);
}

static fv_status read_shape(const char *text, fv_shape *shape) {
    bool is_open = *text == '(';
    for (text += is_open; is_open && shape->rank < FV_MAX_RANK && *text >= '0' && *text <= '9';) {
        char *end;
        shape->dims[shape->rank++] = strtoll(text, &end, 10);
        text = end + strspn(end, "L, ");
    }
    if (!is_open || *text != ')')
        return fv_fail(FV_ERROR_FORMAT, "its header has no shape of up to %d sizes", FV_MAX_RANK);
    if (shape->rank > 0 && fv_shape_count(*shape) != 0) return FV_OK;
    return fv_fail(FV_ERROR_FORMAT, "expected an array of items, got shape %s", FV_SHOW(*shape));
}

static fv_status read_header(const char *header, fv_npy *array) {
    FV_TRY(read_type(value_of(header, "descr"), array));
    const char *order = value_of(header, "fortran_order");
    array->is_fortran_order = fv_starts_with(order, "True");
    if (!array->is_fortran_order && !fv_starts_with(order, "False"))
        return fv_fail(FV_ERROR_FORMAT, "its header has no fortran_order");
    return read_shape(value_of(header, "shape"), &array->shape);
}

fv_status fv_npy_parse(const fv_buffer *file, uint64_t size, fv_npy *array) {
    const unsigned char *bytes = (const unsigned char *)file->data;
    if (file->size < LENGTH_AT + 4 || memcmp(bytes, MAGIC, strlen(MAGIC)) != 0)
        return fv_fail_foreign(
            &(fv_reader){.memory = file->size ? file->data : "", .size = file->size},
            "a .npy array");
    if (bytes[VERSION_AT] < 1 || bytes[VERSION_AT] > 3)
        return fv_fail(FV_ERROR_FORMAT, "expected version 1 to 3, got %d", bytes[VERSION_AT]);
    size_t start = LENGTH_AT + (bytes[VERSION_AT] == 1 ? 2 : 4);
    size_t length = unsigned_at(bytes + LENGTH_AT, start - LENGTH_AT, false);
    if (length > size - start) return fv_fail(FV_ERROR_FORMAT, "it is truncated within its header");
    if (length > UINT16_MAX)
        return fv_fail(FV_ERROR_FORMAT, "its header of %zu bytes is over the limit of %d", length,
                       UINT16_MAX);
    FV_SCOPED_MEMORY char *header = fv_copy_span(file->data + start, length);
    FV_NEED(header);
    *array = (fv_npy){.offset = start + length};
    FV_TRY(read_header(header, array));
    int64_t count = fv_shape_count(array->shape);
    unsigned long long held = (size - array->offset) / array->element_size;
    if (count >= 0 && (uint64_t)count <= held) return FV_OK;
    return fv_fail(FV_ERROR_FORMAT,
                   "it is truncated: its header promises shape %s, but it holds %llu elements",
                   FV_SHOW(array->shape), held);
}

static fv_dtype dtype_of(const fv_npy *array) {
    size_t size = array->element_size;
    if (array->kind == 'f') return size == 8 ? FV_F64 : size == 4 ? FV_F32 : FV_F16;
    return size == 1 && array->kind != 'i' ? FV_U8 : FV_I64;
}

static fv_status copy_elements(const fv_npy *array, fv_tensor *tensor) {
    size_t size = array->element_size, new_size = fv_dtype_size(tensor->dtype);
    uint64_t sign = array->kind == 'i' ? (uint64_t)1 << (8 * size - 1) : 0;
    char *to = fv_address(tensor);
    if (size == new_size && !array->is_big_endian && !(array->kind == 'u' && size == 8)) {
        memcpy(to, array->elements, fv_byte_count(tensor));
        return FV_OK;
    }
    for (size_t i = 0, count = (size_t)fv_count(tensor); i < count; i++) {
        uint64_t bits = unsigned_at(array->elements + i * size, size, array->is_big_endian);
        if (array->kind == 'u' && bits > INT64_MAX)
            return fv_fail(FV_ERROR_FORMAT, "element %zu is too large for i64", i);
        bits = (bits ^ sign) - sign;
        memcpy(to + i * new_size, &bits, new_size);
    }
    return FV_OK;
}

fv_tensor *fv_npy_items(const fv_npy *array) {
    if (fv_npy_is_text(array)) return FV_FAIL_NULL(FV_ERROR_FORMAT, "expected numbers, got text");
    fv_shape shape = array->shape.rank > 1 ? array->shape : FV_SHAPE(array->shape.dims[0], 1);
    fv_layout layout = fv_row_major();
    for (int axis = 0; array->is_fortran_order && axis < shape.rank; axis++)
        layout.order[axis] = shape.rank - 1 - axis;
    FV_SCOPED fv_tensor *stored = fv_tensor_empty_in(NULL, dtype_of(array), shape, layout);
    return stored && copy_elements(array, stored) == FV_OK ? fv_contiguous(NULL, stored) : NULL;
}

fv_status fv_npy_text(const fv_npy *array, int64_t index, fv_buffer *out) {
    const unsigned char *element = array->elements + (size_t)index * array->element_size;
    fv_buffer_truncate(out, 0);
    if (array->kind == 'S') fv_buffer_append(out, element, array->element_size);
    for (size_t at = 0; array->kind == 'U' && at < array->element_size; at += 4)
        fv_append_utf8(out, (uint32_t)unsigned_at(element + at, 4, array->is_big_endian));
    FV_TRY(fv_buffer_status(out));
    return fv_check_utf8(out->data);
}
