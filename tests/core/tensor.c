#include "core/pass.h"

TEST(every_dtype_has_a_name_a_size_and_starts_as_zeros) {
    const char *names[] = {"f64", "f32", "bf16", "f16", "i32", "i64", "u8"};
    const size_t sizes[] = {8, 4, 2, 2, 4, 8, 1};
    for (fv_dtype dtype = FV_F64; dtype <= FV_U8; dtype++) {
        EXPECT_TEXT(fv_dtype_name(dtype), names[dtype]);
        EXPECT(fv_dtype_size(dtype) == sizes[dtype]);
        EXPECT(fv_dtype_is_float(dtype) == (strchr(names[dtype], 'f') != NULL));
        FV_SCOPED fv_tensor *tensor = fv_tensor_new(dtype, FV_SHAPE(3), NULL);
        EXPECT_VALUES(tensor, 0, 0, 0, 0);
    }
    EXPECT(!fv_dtype_name(FV_U8 + 1) && !fv_dtype_size(FV_U8 + 1));
    EXPECT_NULL(fv_tensor_new(FV_U8 + 1, FV_SHAPE(1), NULL), FV_ERROR_ARGUMENT, "unknown dtype 7");
}

TEST(a_new_tensor_is_a_row_major_copy) {
    float values[] = {1, 2, 3, 4, 5, 6};
    FV_SCOPED fv_tensor *tensor = fv_tensor_new(FV_F32, FV_SHAPE(2, 1, 3), values);
    values[0] = 9;
    EXPECT_VALUES(tensor, 0, 1, 2, 3, 4, 5, 6);
    EXPECT_SHAPE(tensor, "[2, 1, 3]");
    EXPECT(fv_tensor_strides(tensor)[0] == 3 && fv_tensor_strides(tensor)[2] == 1);
    EXPECT_TEXT(fv_tensor_device(tensor), "cpu");
}

TEST(impossible_shapes_are_refused) {
    const int64_t big = (int64_t)1 << 32;
    EXPECT(fv_shape_count(FV_SHAPE(big, big)) == -1 && fv_shape_count(FV_SHAPE(2, -1)) == -1);
    EXPECT(fv_shape_count(FV_SHAPE(big, 0)) == 0 && fv_shape_count((fv_shape){0}) == 1);
    EXPECT_NULL(ZEROS(big, big), FV_ERROR_SHAPE, "too many elements");
    EXPECT_NULL(ZEROS(0, big, big), FV_ERROR_SHAPE, "too many elements");
    EXPECT_NULL(ZEROS(2, -3), FV_ERROR_SHAPE, "[2, -3] has a negative size");
    EXPECT_NULL(ZEROS(1, 1, 1, 1, 1, 1, 1, 1, 1), FV_ERROR_SHAPE, "up to 8 dimensions, got 9");
}

TEST(reading_and_writing_check_their_counts) {
    FV_SCOPED fv_tensor *tensor = VECTOR(1, 2, 3);
    float values[4] = {7, 7, 7, 7};
    EXPECT_FAILS(fv_tensor_read(tensor, FV_F32, values, 2), FV_ERROR_SHAPE, "room for 2");
    EXPECT_FAILS(fv_tensor_write(tensor, FV_F32, values, 4), FV_ERROR_SHAPE, "3 values, got 4");
    EXPECT_FAILS(fv_tensor_read(tensor, FV_F32, NULL, 3), FV_ERROR_ARGUMENT, "is NULL");
    EXPECT_OK(fv_tensor_read(tensor, FV_F32, values, 4));
    EXPECT(values[2] == 3 && values[3] == 7);
}

static void count_release(void *count) {
    ++*(int *)count;
}

TEST(wrapped_memory_is_read_in_place_and_released_once_after_its_last_view) {
    float memory[] = {1, 2, 3};
    int releases = 0;
    fv_tensor *whole = fv_tensor_wrap(FV_F32, FV_SHAPE(3), NULL, memory, count_release, &releases);
    EXPECT(fv_tensor_data(whole) == memory);
    fv_tensor *view = fv_tensor_narrow(whole, 0, 1, 2);
    EXPECT_FAILS(fv_tensor_write(view, FV_F32, (float[]){0, 0}, 2), FV_ERROR_ARGUMENT, "read-only");
    fv_unref(whole);
    EXPECT_VALUES(view, 0, 2, 3);
    EXPECT(releases == 0);
    fv_unref(view);
    EXPECT(releases == 1);
}

TEST(a_wrap_that_fails_releases_the_memory) {
    const float memory[4] = {0};
    int releases = 0;
    EXPECT_NULL(
        fv_tensor_wrap(FV_F32, FV_SHAPE(2), (int64_t[]){-1}, memory, count_release, &releases),
        FV_ERROR_SHAPE, "stride -1 of axis 0");
    EXPECT_NULL(fv_tensor_wrap(FV_F32, FV_SHAPE(3), (int64_t[]){INT64_MAX}, memory, count_release,
                               &releases),
                FV_ERROR_SHAPE, "too large");
    EXPECT_NULL(fv_tensor_wrap(FV_F32, FV_SHAPE(2), NULL, (const char *)memory + 1, count_release,
                               &releases),
                FV_ERROR_ARGUMENT, "not aligned for f32");
    EXPECT_NULL(fv_tensor_wrap(FV_F32, FV_SHAPE(2), NULL, NULL, count_release, &releases),
                FV_ERROR_ARGUMENT, "is NULL");
    EXPECT(releases == 4);
}

static fv_status wrap_and_release(void) {
    int releases = 0;
    fv_tensor *tensor = fv_tensor_wrap(FV_U8, FV_SHAPE(2), NULL, "ab", count_release, &releases);
    fv_status status = tensor ? FV_OK : fv_error_code();
    fv_unref(tensor);
    return releases == 1 ? status : FV_ERROR_CHECK;
}

TEST(wrapped_memory_is_released_once_whichever_allocation_fails) {
    EXPECT_SURVIVES_ALLOCATION_FAILURES(wrap_and_release);
}

DEVICE_TEST(a_slice_shares_its_storage) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *host = FLOATS(FV_SHAPE(2, 3), 1, 2, 3, 4, 5, 6);
    FV_SCOPED fv_tensor *whole = fv_tensor_to(ctx, host, FV_F64);
    FV_SCOPED fv_tensor *columns = fv_tensor_narrow(whole, -1, 1, 2);
    FV_SCOPED fv_tensor *corner = fv_tensor_narrow(columns, 0, 1, 1);
    EXPECT_SHAPE(columns, "[2, 2]");
    EXPECT_VALUES(columns, 0, 2, 3, 5, 6);
    EXPECT_OK(fv_tensor_write(columns, FV_I32, (int32_t[]){-1, -2, -3, -4}, 4));
    EXPECT_VALUES(whole, 0, 1, -1, -2, 4, -3, -4);
    EXPECT_VALUES(corner, 0, -3, -4);
}

TEST(a_slice_must_lie_inside) {
    FV_SCOPED fv_tensor *tensor = ZEROS(2, 3);
    FV_SCOPED fv_tensor *scalar = FLOATS((fv_shape){0}, 1);
    EXPECT_NULL(fv_tensor_narrow(tensor, 1, 2, 2), FV_ERROR_SHAPE, "do not fit axis 1 of [2, 3]");
    EXPECT_NULL(fv_tensor_narrow(tensor, 0, -1, 1), FV_ERROR_SHAPE, "do not fit");
    EXPECT_NULL(fv_tensor_narrow(tensor, 0, INT64_MAX, INT64_MAX), FV_ERROR_SHAPE, "do not fit");
    EXPECT_NULL(fv_tensor_narrow(tensor, 2, 0, 1), FV_ERROR_SHAPE, "dim 2 is out of range");
    EXPECT_NULL(fv_tensor_narrow(scalar, 0, 0, 0), FV_ERROR_SHAPE, "do not fit");
    FV_SCOPED fv_tensor *at_the_end = fv_tensor_narrow(tensor, 1, 3, 0);
    EXPECT_SHAPE(at_the_end, "[2, 0]");
}

DEVICE_TEST(an_empty_tensor_needs_no_memory_from_the_caller) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *host = fv_tensor_wrap(FV_F32, FV_SHAPE(0, 3), NULL, NULL, NULL, NULL);
    FV_SCOPED fv_tensor *moved = fv_tensor_to(ctx, host, FV_F16);
    EXPECT_SHAPE(moved, "[0, 3]");
    EXPECT_OK(fv_tensor_read(moved, FV_F32, NULL, 0));
    EXPECT_OK(fv_tensor_write(moved, FV_F32, NULL, 0));
}
