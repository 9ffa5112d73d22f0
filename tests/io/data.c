#include "support/test.h"

#include "io/data.h"

static const float columns[] = {1, 3, 5, 2, 4, 6};

/* Three rows, (1, 2), (3, 4) and (5, 6), stored column by column. */
static fv_tensor *strided_rows(void) {
    return fv_tensor_wrap(FV_F32, FV_SHAPE(3, 2), (int64_t[]){1, 3}, columns, NULL, NULL);
}

DEVICE_TEST(data_is_kept_row_major_on_the_host) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *strided = strided_rows();
    FV_SCOPED fv_tensor *inputs = fv_tensor_to(ctx, strided, FV_F32);
    FV_SCOPED fv_tensor *labels = TENSOR(FV_U8, FV_SHAPE(3), 7, 8, 9);
    FV_SCOPED fv_data *data = fv_data_new(FV_TENSORS(inputs, labels));
    REQUIRE(fv_data_size(data) == 3);
    REQUIRE(strcmp(fv_tensor_device(fv_data_tensor(data, 0)), "cpu") == 0);
    const float *values = fv_tensor_data(fv_data_tensor(data, 0));
    for (int i = 0; i < 6; i++) EXPECT(values[i] == (float)(i + 1));
    EXPECT(fv_data_tensor(data, 1) == labels);
}

TEST(rows_are_gathered_in_any_order_or_else_viewed) {
    FV_SCOPED fv_context *ctx = fv_context_new("device=cpu");
    FV_SCOPED fv_tensor *inputs = strided_rows();
    FV_SCOPED fv_tensor *labels = TENSOR(FV_U8, FV_SHAPE(3), 7, 8, 9);
    FV_SCOPED fv_data *data = fv_data_new(FV_TENSORS(inputs, labels));
    fv_tensor *batch[2] = {0};
    REQUIRE_OK(fv_data_rows(ctx, data, (int64_t[]){1, 2, 0}, 1, 2, batch));
    EXPECT_VALUES(batch[0], 0, 5, 6, 1, 2);
    EXPECT_VALUES(batch[1], 0, 9, 7);
    fv_unref_all(batch, 2);

    REQUIRE_OK(fv_data_rows(ctx, data, NULL, 1, 2, batch));
    EXPECT_VALUES(batch[0], 0, 3, 4, 5, 6);
    EXPECT(fv_tensor_data(batch[1]) == (uint8_t *)fv_tensor_data(labels) + 1);
    fv_unref_all(batch, 2);
}

static fv_status no_batch(void *user, int64_t epoch, int64_t step, fv_tensor **batch) {
    (void)user, (void)epoch, (void)step, (void)batch;
    return FV_OK;
}

TEST(unusable_data_is_explained) {
    FV_SCOPED fv_tensor *three = strided_rows();
    FV_SCOPED fv_tensor *two = fv_tensor_new(FV_I64, FV_SHAPE(2), NULL);
    FV_SCOPED fv_tensor *scalar = fv_tensor_new(FV_I64, (fv_shape){0}, NULL);
    EXPECT_NULL(fv_data_new(FV_TENSORS(three, two)), FV_ERROR_SHAPE,
                "[3, 2] and the target has [2]");
    EXPECT_NULL(fv_data_new(FV_TENSORS(scalar, two)), FV_ERROR_SHAPE, "is a scalar");
    EXPECT_NULL(fv_data_new(&three, 1), FV_ERROR_ARGUMENT, "2 to 16 tensors");
    EXPECT_NULL(fv_data_new(FV_TENSORS(three, NULL)), FV_ERROR_ARGUMENT, "NULL");
    EXPECT_NULL(fv_data_from_callback(17, no_batch, NULL), FV_ERROR_ARGUMENT, "got 17");
    EXPECT_NULL(fv_data_from_callback(2, NULL, NULL), FV_ERROR_ARGUMENT, "callback is NULL");

    FV_SCOPED fv_data *in_memory = fv_data_new(FV_TENSORS(two, two));
    FV_SCOPED fv_data *called = fv_data_from_callback(2, no_batch, NULL);
    EXPECT_NULL(fv_data_tensor(in_memory, 2), FV_ERROR_ARGUMENT, "0 to 1, not 2");
    EXPECT_NULL(fv_data_tensor(called, 0), FV_ERROR_STATE, "callback");
    EXPECT(fv_data_size(called) == -1 && fv_data_size(NULL) == -1);
}

static fv_status make_data(void) {
    FV_SCOPED fv_tensor *rows = strided_rows();
    FV_SCOPED fv_data *data = fv_data_new(FV_TENSORS(rows, rows));
    FV_NEED(data);
    return FV_OK;
}

TEST(data_survives_each_failed_allocation) {
    EXPECT_SURVIVES_ALLOCATION_FAILURES(make_data);
}
