/* Values on their way between types, layouts, devices and contexts. */
#include "core/pass.h"

/* Takes the tensor, and converts it once it is on the device. */
static fv_tensor *converted(fv_tensor *tensor, fv_dtype dtype) {
    FV_SCOPED fv_tensor *host = tensor;
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *moved = fv_tensor_to(ctx, host, fv_tensor_dtype(host));
    return fv_tensor_to(ctx, moved, dtype);
}

DEVICE_TEST(every_type_converts_to_every_other) {
    for (fv_dtype from = FV_F64; from <= FV_U8; from++) {
        for (fv_dtype to = FV_F64; to <= FV_U8; to++) {
            FV_SCOPED fv_tensor *tensor = converted(TENSOR(from, FV_SHAPE(4), 0, 1, 100, 255), to);
            EXPECT(fv_tensor_dtype(tensor) == to);
            EXPECT_VALUES(tensor, 0, 0, 1, 100, 255);
        }
    }
}

DEVICE_TEST(sixteen_bit_floats_round_to_even_and_overflow_to_infinity) {
    FV_SCOPED fv_tensor *half =
        converted(VECTOR(2049, 2051, 65519, 65520, -1e9, 0x1p-25, 0x3p-25, NAN), FV_F16);
    EXPECT_VALUES(half, 0, 2048, 2052, 65504, INFINITY, -INFINITY, 0, 0x1p-23, NAN);
    FV_SCOPED fv_tensor *brain = converted(VECTOR(257, 259, -257.5, 3.4e38, NAN), FV_BF16);
    EXPECT_VALUES(brain, 0, 256, 260, -258, INFINITY, NAN);
}

DEVICE_TEST(integers_truncate_and_saturate) {
    FV_SCOPED fv_tensor *floats = VECTOR(-1.9, 2.9, 300, 1e30, -INFINITY, NAN);
    FV_SCOPED fv_tensor *bytes = converted(fv_ref(floats), FV_U8);
    EXPECT_VALUES(bytes, 0, 0, 2, 255, 255, 0, 0);
    FV_SCOPED fv_tensor *words = converted(fv_ref(floats), FV_I32);
    EXPECT_VALUES(words, 0, -1, 2, 300, INT32_MAX, INT32_MIN, 0);
    FV_SCOPED fv_tensor *longs = converted(fv_ref(floats), FV_I64);
    int64_t read[6];
    REQUIRE_OK(fv_tensor_read(longs, FV_I64, read, 6));
    EXPECT(read[0] == -1 && read[3] == INT64_MAX && read[4] == INT64_MIN && read[5] == 0);
    FV_SCOPED fv_tensor *narrowed = converted(fv_ref(longs), FV_I32);
    EXPECT_CLOSE(narrowed, words, 0);
}

DEVICE_TEST(strided_i64_keeps_every_bit) {
    int64_t values[] = {INT64_MAX - 1, 0, -9007199254740993}, read[2];
    FV_SCOPED fv_tensor *tensor =
        converted(fv_tensor_wrap(FV_I64, FV_SHAPE(2), (int64_t[]){2}, values, NULL, NULL), FV_I64);
    REQUIRE_OK(fv_tensor_read(tensor, FV_I64, read, 2));
    EXPECT(read[0] == values[0] && read[1] == values[2]);
}

static fv_tensor *strided(int64_t row_stride, int64_t column_stride) {
    static const float values[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
    int64_t strides[] = {row_stride, column_stride};
    return converted(fv_tensor_wrap(FV_F32, FV_SHAPE(2, 3), strides, values, NULL, NULL), FV_F64);
}

DEVICE_TEST(any_strides_read_as_row_major) {
    FV_SCOPED fv_tensor *transposed = strided(1, 2);
    EXPECT_VALUES(transposed, 0, 0, 2, 4, 1, 3, 5);
    FV_SCOPED fv_tensor *with_gaps = strided(5, 2);
    EXPECT_VALUES(with_gaps, 0, 0, 2, 4, 5, 7, 9);
    FV_SCOPED fv_tensor *repeated = strided(0, 1);
    EXPECT_VALUES(repeated, 0, 0, 1, 2, 0, 1, 2);
    FV_SCOPED fv_tensor *overlapping = strided(1, 1);
    EXPECT_VALUES(overlapping, 0, 0, 1, 2, 1, 2, 3);
}

DEVICE_TEST(a_tensor_that_is_already_right_is_not_copied) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *tensor = converted(VECTOR(1), FV_F64);
    FV_SCOPED fv_tensor *same = fv_tensor_to(ctx, tensor, FV_F64);
    EXPECT(same && same == tensor);
    FV_SCOPED fv_tensor *in_its_place = fv_tensor_to(NULL, tensor, FV_I32);
    EXPECT_TEXT(fv_tensor_device(in_its_place), fv_context_device(ctx));
}

/* Nothing waits for the device between the steps, so the contexts' queues must order themselves. */
DEVICE_TEST(a_tensor_passes_back_and_forth_between_two_contexts) {
    FV_SCOPED fv_context *first = test_context(NULL);
    FV_SCOPED fv_context *second = test_context(NULL);
    FV_SCOPED fv_tensor *start = test_noise(FV_F32, FV_SHAPE(1 << 16), 1);
    FV_SCOPED fv_layer *doubling = fv_activation(FV_IDENTITY, "alpha=2");
    FV_SCOPED fv_layer *halving = fv_activation(FV_IDENTITY, "alpha=0.5");
    FV_SCOPED fv_result *x = fv_constant(start);
    for (int round = 0; round < 20; round++) {
        FV_SCOPED fv_result *doubled = fv_eval_take(first, doubling, FV_INPUTS(fv_steal(&x)));
        x = round % 2 ? fv_eval(second, halving, &doubled, 1)
                      : fv_eval_take(second, halving, FV_INPUTS(fv_steal(&doubled)));
    }
    EXPECT_CLOSE(fv_result_tensor(x), start, 0);
}

DEVICE_TEST(a_gradient_goes_back_through_contexts_that_the_caller_has_released) {
    fv_context *contexts[] = {test_context("training=true"),
                              fv_context_new("device=cpu, training=true"),
                              test_context("training=true")};
    FV_SCOPED fv_result *x = fv_watched_take(VECTOR(1));
    FV_SCOPED fv_result *y = fv_ref(x);
    for (int i = 0; i < FV_LENGTH(contexts); i++)
        y = APPLY(contexts[i], scaling_layer(i + 2, NULL), y);
    fv_unref_all(contexts, FV_LENGTH(contexts));
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    REQUIRE_OK(fv_accumulate(y, deltas, NULL));
    EXPECT_VALUES(fv_result_tensor(y), 0, 24);
    EXPECT_VALUES(fv_deltas_input(deltas, x), 0, 24);
}

TEST(a_copy_without_a_context_asks_for_no_threads) {
    test_set_variable("FOVEA_THREADS", "many"); /* which fails whatever asks */
    FV_SCOPED fv_tensor *tensor = fv_tensor_new(FV_F32, FV_SHAPE(2), NULL);
    EXPECT_OK(fv_tensor_write(tensor, FV_U8, (uint8_t[]){3, 4}, 2));
    FV_SCOPED fv_tensor *wide = fv_tensor_to(NULL, tensor, FV_F64);
    EXPECT_VALUES(wide, 0, 3, 4);
}
