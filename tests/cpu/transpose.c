#include "cpu/trial.h"

#include "core/transfer.h"

#include <string.h>

static void expect_same_values(fv_context *ctx, fv_dtype dtype, fv_shape shape, fv_layout layout) {
    FV_SCOPED fv_tensor *whole = test_noise(dtype, shape, 1);
    FV_SCOPED fv_tensor *x = fv_tensor_narrow(whole, 2, 1, shape.dims[2] - 1);
    FV_SCOPED fv_tensor *copy = fv_copied(ctx, x, dtype, layout);
    REQUIRE(copy);
    int64_t wrong = 0;
    for (int64_t i = 0; i < shape.dims[0]; i++)
        for (int64_t j = 0; j < shape.dims[1]; j++)
            for (int64_t k = 0; k < shape.dims[2] - 1; k++) {
                const int64_t *from = x->strides, *to = copy->strides;
                wrong += memcmp(fv_address_at(x, i * from[0] + j * from[1] + k * from[2]),
                                fv_address_at(copy, i * to[0] + j * to[1] + k * to[2]),
                                fv_dtype_size(dtype)) != 0;
            }
    EXPECT_THAT(wrong == 0, "%lld values of %s differ", (long long)wrong, FV_SHOW(shape));
}

TEST(a_copy_to_another_layout_keeps_every_value) {
    static const fv_layout layouts[] = {{{0, 2, 1}}, {{2, 1, 0}}, {{1, 2, 0}}};
    uint64_t state = 1;
    for (int set = 0; test_use_kernels(set); set++) {
        FV_SCOPED fv_context *ctx = test_context("threads=2");
        for (int i = 0; i < 24; i++) {
            fv_shape shape = FV_SHAPE(pick(&state, 1, 9), pick(&state, 1, 70), pick(&state, 2, 70));
            if (i % 8 == 0) shape = FV_SHAPE(2, 1100, 4);
            expect_same_values(ctx, i % 2 ? FV_F64 : FV_F32, shape, layouts[i % 3]);
        }
    }
}
