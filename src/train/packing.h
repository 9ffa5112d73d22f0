/* Some of a list of parameters, laid end to end in one vector on the device. Each is row-major
 * there, whatever its own layout. */
#ifndef FV_TRAIN_PACKING_H
#define FV_TRAIN_PACKING_H

#include "core/dict.h"
#include "core/parameter.h"

/* A vector is a whole number of equal blocks of at most this length; zeros fill the last. */
enum { FV_MOST_IN_BLOCK = 2048 };

/* All zeros is an empty one. */
typedef struct fv_packing {
    fv_dict *parameters;
    int64_t count;
    fv_tensor *vector; /* NULL if none was chosen */
    fv_tensor **parts; /* a view of it for each parameter; NULL for those left out */
} fv_packing;

typedef bool (*fv_parameter_test)(const fv_parameter *parameter);

/* The vector is of zeros: f64 if a chosen parameter is, and else f32. */
fv_status fv_packing_make(fv_packing *packing, fv_context *ctx, fv_dict *parameters,
                          fv_parameter_test is_chosen);
void fv_packing_free(fv_packing *packing);

/* Copy the parameters' values to the vector, and back. Neither allocates a tensor. */
fv_status fv_pack(const fv_packing *packing, fv_context *ctx);
fv_status fv_unpack(const fv_packing *packing, fv_context *ctx);

static inline int64_t fv_block_count(int64_t length) {
    return fv_divide_up(length, FV_MOST_IN_BLOCK);
}

#endif
