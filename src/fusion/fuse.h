/* Fusing a tape's steps, for a device that can run passes. */
#ifndef FV_FUSION_FUSE_H
#define FV_FUSION_FUSE_H

#include "core/tape.h"
#include "fusion/pass.h"

typedef struct fv_fuser {
    fv_op_function run_pass, run_led_pass; /* their arguments are an fv_pass and an fv_led_pass */

    /* If the op's kernel can end in a pass, the columns that it sees its first output in; else
     * 0. */
    int64_t (*columns_led)(const fv_context *ctx, const fv_op *op);
} fv_fuser;

fv_status fv_fuse(const fv_context *ctx, fv_tape *tape, const fv_fuser *fuser);

#endif
