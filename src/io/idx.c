/* The IDX format: two zero bytes, a type, a rank, the sizes and the elements, all big-endian. */
#include "io/gzip.h"
#include "io/stored.h"

#include <fovea/io.h>

#include <inttypes.h>

static const char *const type_names[256] = {
    [0x08] = "U8", [0x09] = "I8", [0x0b] = "I16", [0x0c] = "I32", [0x0d] = "F32", [0x0e] = "F64"};

static void reverse_each(void *elements, int64_t count, size_t size) {
    unsigned char *element = elements;
    for (int64_t i = 0; size > 1 && i < count; i++, element += size) {
        for (size_t low = 0, high = size - 1; low < high; low++, high--) {
            unsigned char byte = element[low];
            element[low] = element[high];
            element[high] = byte;
        }
    }
}

static fv_status read_header_part(fv_gzip *in, void *bytes, size_t size) {
    size_t got;
    FV_TRY(fv_gzip_read(in, bytes, size, &got));
    return got == size ? FV_OK : fv_fail(FV_ERROR_FORMAT, "it is truncated inside its header");
}

static fv_status read_header(fv_gzip *in, fv_stored *stored) {
    unsigned char start[4];
    FV_TRY(read_header_part(in, start, sizeof start));
    int type = start[2], rank = start[3];
    if (start[0] || start[1])
        return fv_fail(FV_ERROR_FORMAT, "it is not an IDX file, which starts with two zero bytes");
    if (!type_names[type]) return fv_fail(FV_ERROR_FORMAT, "unknown IDX type 0x%02x", type);
    if (rank > FV_MAX_RANK)
        return fv_fail(FV_ERROR_FORMAT, "it has %d dimensions, but a tensor has up to %d", rank,
                       FV_MAX_RANK);

    uint32_t sizes[FV_MAX_RANK];
    FV_TRY(read_header_part(in, sizes, (size_t)rank * sizeof *sizes));
    reverse_each(sizes, rank, sizeof *sizes);
    *stored = (fv_stored){.type = fv_stored_type_named(type_names[type]), .shape.rank = rank};
    for (int i = 0; i < rank; i++) stored->shape.dims[i] = sizes[i];
    if (fv_shape_count(stored->shape) >= 0) return FV_OK;
    return fv_fail(FV_ERROR_FORMAT, "the shape %s has too many elements", FV_SHOW(stored->shape));
}

static fv_status fail_size(const fv_stored *stored, bool is_truncated) {
    return fv_fail(FV_ERROR_FORMAT,
                   "it is %s: its header promises shape %s, which is %" PRIu64
                   " bytes of data, but it holds %s",
                   is_truncated ? "truncated" : "too long", FV_SHOW(stored->shape),
                   fv_stored_size(stored), is_truncated ? "fewer" : "more");
}

static fv_status read_data(fv_gzip *in, const fv_stored *stored, fv_tensor **loaded) {
    uint64_t found, promised = 4 * (1 + (uint64_t)stored->shape.rank) + fv_stored_size(stored);
    FV_TRY(fv_gzip_verify_size(in, promised, &found));
    if (found != promised) return fail_size(stored, found < promised);
    FV_SCOPED fv_tensor *tensor = fv_tensor_empty(NULL, stored->type->dtype, stored->shape);
    FV_NEED(tensor);
    size_t got;
    FV_TRY(fv_gzip_read(in, fv_address(tensor), fv_stored_size(stored), &got));
    if (got < fv_stored_size(stored)) return fail_size(stored, true);
    char extra; /* asking for more also reaches the gzip checksum */
    FV_TRY(fv_gzip_read(in, &extra, 1, &got));
    if (got > 0) return fail_size(stored, false);

    reverse_each(fv_address(tensor), fv_count(tensor), stored->type->size);
    fv_widen_stored(tensor, stored->type);
    *loaded = fv_steal(&tensor);
    return FV_OK;
}

static fv_status load_idx(const char *path, fv_tensor **loaded) {
    FV_SCOPED_READER fv_reader reader = {0};
    FV_SCOPED_GZIP fv_gzip in = {0};
    fv_stored stored = {0};
    FV_TRY(fv_reader_open(&reader, path));
    FV_TRY(fv_gzip_open(&in, &reader));
    FV_TRY(read_header(&in, &stored));
    FV_NEED(stored.type);
    return read_data(&in, &stored, loaded);
}

fv_tensor *fv_idx_load(const char *path) {
    fv_tensor *tensor = NULL;
    if (FV_GIVEN(path) && load_idx(path, &tensor) != FV_OK) fv_fail_in_file(path);
    return tensor;
}
