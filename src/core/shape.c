#include "core/shape.h"

#include "core/floats.h"

#include <stdio.h>
#include <string.h>

#define MAX_ELEMENTS ((int64_t)1 << 56)

fv_shape fv_shape_of(const int64_t *dims, int rank) {
    fv_shape shape = {.rank = -1};
    if (rank < 0 || rank > FV_MAX_RANK) {
        fv_fail(FV_ERROR_SHAPE, "a shape has up to %d dimensions, got %d", FV_MAX_RANK, rank);
    } else if (rank == 0 || FV_GIVEN(dims)) {
        shape.rank = rank;
        for (int i = 0; i < rank; i++) shape.dims[i] = dims[i];
    }
    return shape;
}

int64_t fv_shape_count(fv_shape shape) {
    if (shape.rank < 0 || shape.rank > FV_MAX_RANK) return -1;
    int64_t count = 1; /* without the zeros, so that an empty tensor's strides cannot overflow */
    bool empty = false;
    for (int i = 0; i < shape.rank; i++) {
        empty |= shape.dims[i] == 0;
        if (shape.dims[i] < 0 || __builtin_mul_overflow(count, FV_MAX(shape.dims[i], 1), &count) ||
            count > MAX_ELEMENTS)
            return -1;
    }
    return empty ? 0 : count;
}

fv_short_text fv_list_text(const int64_t *values, int count) {
    FV_OWN_FLOATS();
    fv_short_text out = {"["};
    size_t used = 1;
    for (int i = 0; i < count; i++)
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%lld", i ? ", " : "",
                                 (long long)values[i]);
    out.text[used] = ']';
    return out;
}

fv_short_text fv_shape_text(const fv_shape *shape) {
    return fv_list_text(shape->dims, FV_MIN(shape->rank, FV_MAX_RANK));
}

bool fv_shape_equal(const fv_shape *a, const fv_shape *b) {
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0;
}

fv_status fv_spec_check(fv_dtype dtype, const fv_shape *shape) {
    if (!fv_dtype_size(dtype)) return fv_fail(FV_ERROR_ARGUMENT, "unknown dtype %d", (int)dtype);
    if (shape->rank == -1 && fv_error_code() != FV_OK) return fv_failure();
    if (shape->rank < 0 || shape->rank > FV_MAX_RANK)
        return fv_fail(FV_ERROR_SHAPE, "a shape has up to %d dimensions, got %d", FV_MAX_RANK,
                       shape->rank);
    if (fv_shape_count(*shape) < 0)
        return fv_fail(FV_ERROR_SHAPE, "the shape %s has a negative size or too many elements",
                       FV_SHOW(*shape));
    return FV_OK;
}

int64_t fv_shape_product(const fv_shape *shape, int first, int end) {
    int64_t product = 1;
    for (int i = first; i < end; i++) product *= shape->dims[i];
    return product;
}

bool fv_shape_broadcast(fv_shape *shape, const fv_shape *other) {
    fv_shape joint = {.rank = FV_MAX(shape->rank, other->rank)};
    for (int back = 1; back <= joint.rank; back++) {
        int64_t a = back <= shape->rank ? shape->dims[shape->rank - back] : 1;
        int64_t b = back <= other->rank ? other->dims[other->rank - back] : 1;
        if (a != b && a != 1 && b != 1) return false;
        joint.dims[joint.rank - back] = a == 1 ? b : a;
    }
    *shape = joint;
    return true;
}

bool fv_shape_broadcasts_to(const fv_shape *shape, const fv_shape *whole) {
    fv_shape joint = *whole;
    return fv_shape_broadcast(&joint, shape) && fv_shape_equal(&joint, whole);
}

bool fv_shape_of_matmul(fv_shape a, fv_shape b, fv_shape *result) {
    if (a.dims[a.rank - 1] != b.dims[b.rank - 2]) return false;
    a.dims[a.rank - 1] = b.dims[b.rank - 2] = 1;
    *result = a;
    return fv_shape_broadcast(result, &b);
}

fv_status fv_shape_axis(const fv_shape *shape, int64_t dim, const char *name, int *axis) {
    int rank = FV_MAX(shape->rank, 1);
    if (dim < -rank || dim >= rank)
        return fv_fail(FV_ERROR_SHAPE, "%s %lld is out of range for shape %s", name, (long long)dim,
                       FV_SHOW(*shape));
    *axis = (int)(dim < 0 ? dim + rank : dim);
    return FV_OK;
}
