/* The two public calls: their arguments, their reports, and what they leave alone. */
#include "check/specimen.h"
#include "core/shape.h"
#include "support/test.h"

#include <stdio.h>
#include <string.h>

static void expect_shapes(fv_layer *taken, const char *shapes, const char *expected) {
    FV_SCOPED fv_layer *layer = taken;
    FV_SCOPED fv_context *ctx = test_context(NULL);
    fv_tensor *inputs[FV_MAX_CHECK_INPUTS];
    int count = fv_random_inputs(ctx, layer, shapes, inputs, FV_LENGTH(inputs));
    char text[256] = "";
    for (int i = 0; i < count; i++) {
        fv_shape shape = fv_tensor_shape(inputs[i]);
        size_t used = strlen(text);
        snprintf(text + used, sizeof text - used, "%s%s%s", i ? " " : "",
                 fv_dtype_name(fv_tensor_dtype(inputs[i])), FV_SHOW(shape));
        fv_unref(inputs[i]);
    }
    EXPECT_THAT(strcmp(text, expected) == 0, "expected %s, got %s", expected, text);
}

TEST(shapes_are_read_and_types_are_found) {
    expect_shapes(fv_add(NULL), "  2, 3   () 3 ", "f32[2, 3] f32[] f32[3]");
    expect_shapes(fv_flatten("precision=f64"), "2,0,4", "f64[2, 0, 4]");
    expect_shapes(fv_cross_entropy(NULL), "5,7 5", "f32[5, 7] i64[5]");
    expect_shapes(fv_cross_entropy(NULL), "5,7 5,7", "f32[5, 7] f32[5, 7]");
}

TEST(shapes_are_looked_for) {
    expect_shapes(fv_dense(5, 2, NULL), NULL, "f32[7, 5]");
    expect_shapes(fv_dense(11, 2, NULL), NULL, "f32[4, 11]");
    expect_shapes(fv_conv2d(3, 2, 9, NULL), NULL, "f32[2, 3, 9, 9]");
    expect_shapes(fv_reshape(FV_SHAPE(5, 7), NULL), NULL, "f32[4, 35]");
    expect_shapes(fv_load(SOURCE_FOLDER "/serialized/cnn.json", NULL), NULL, "f32[2, 1, 28, 28]");
    expect_shapes(
        FV_NETWORK("inputs=[x, y]", fv_dense(9, 3, "name=a"), fv_cross_entropy("from=[a, y]")),
        NULL, "f32[4, 9] i64[4]");
    FV_SCOPED fv_layer *layer = FV_SEQUENTIAL(fv_dense(2, 3, NULL), fv_dense(4, 5, NULL));
    EXPECT_FAILS(fv_check(NULL, layer, NULL, NULL, NULL), FV_ERROR_SHAPE,
                 "give one for each input");
}

DEVICE_TEST(random_inputs_are_normal_noise_and_valid_labels) {
    enum { ROWS = 2000, CLASSES = 3 };
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *loss = fv_cross_entropy(NULL);
    fv_tensor *inputs[FV_MAX_CHECK_INPUTS];
    REQUIRE(fv_random_inputs(ctx, loss, "2000,3 2000", inputs, FV_LENGTH(inputs)) == 2);
    FV_SCOPED fv_tensor *logits = inputs[0];
    FV_SCOPED fv_tensor *labels = inputs[1];
    EXPECT(strcmp(fv_tensor_device(labels), fv_context_device(ctx)) == 0);
    static double values[ROWS * CLASSES];
    double squares = 0, counts[CLASSES] = {0};
    REQUIRE_OK(fv_tensor_read(logits, FV_F64, values, ROWS * CLASSES));
    for (int i = 0; i < ROWS * CLASSES; i++) squares += values[i] * values[i];
    EXPECT_NEAR(squares / (ROWS * CLASSES), 1, 0.1);
    REQUIRE_OK(fv_tensor_read(labels, FV_F64, values, ROWS));
    for (int i = 0; i < ROWS; i++)
        for (int label = 0; label < CLASSES; label++) counts[label] += values[i] == label;
    EXPECT(counts[0] + counts[1] + counts[2] == ROWS);
    for (int label = 0; label < CLASSES; label++) EXPECT_NEAR(counts[label] / ROWS, 1.0 / 3, 0.05);
}

TEST(bad_arguments_are_named) {
    FV_SCOPED fv_layer *layer = fv_dense(3, 2, NULL);
    const char *malformed[] = {"",
                               "4,",
                               ",3",
                               "4,,3",
                               "-4,3",
                               "4x3",
                               "4.5",
                               "()3",
                               "(",
                               "1,1,1,1,1,1,1,1,3",
                               "99999999999999999999,3"};
    for (int i = 0; i < FV_LENGTH(malformed); i++)
        EXPECT_FAILS(fv_check(NULL, layer, malformed[i], NULL, NULL), FV_ERROR_SHAPE,
                     "as in \"4,3");
    EXPECT_FAILS(fv_check(NULL, layer, "1 1 1 1 1 1 1 1 1", NULL, NULL), FV_ERROR_SHAPE, "most 8");
    EXPECT_FAILS(fv_check(NULL, layer, "4,5", NULL, NULL), FV_ERROR_SHAPE, "3 input features");
    EXPECT_FAILS(fv_check(NULL, layer, "4,3 4", NULL, NULL), FV_ERROR_SHAPE, "expected 1 input");
    EXPECT_FAILS(fv_check(NULL, layer, "0,3", NULL, NULL), FV_ERROR_SHAPE, "nothing to check");
    EXPECT_FAILS(fv_check(NULL, layer, "4,3", "sample=3", NULL), FV_ERROR_OPTION, "samples");
    EXPECT_FAILS(fv_check(NULL, layer, "4,3", "samples=0", NULL), FV_ERROR_OPTION, "samples");
    fv_buffer *report = (fv_buffer *)layer;
    EXPECT_FAILS(fv_check(NULL, NULL, NULL, NULL, &report), FV_ERROR_ARGUMENT, "layer");
    EXPECT(report == NULL);
    fv_tensor *inputs[FV_MAX_CHECK_INPUTS];
    fv_error_clear();
    EXPECT(fv_random_inputs(NULL, layer, "4,3", inputs, FV_LENGTH(inputs)) == -1 &&
           strstr(fv_error(), "ctx"));
}

DEVICE_TEST(the_report_has_a_line_for_each_check) {
    FV_SCOPED fv_context *ctx = test_context("seed=5");
    FV_SCOPED fv_layer *layer = fv_dense(3, 2, NULL);
    FV_SCOPED fv_buffer *report = NULL;
    fv_fail(FV_ERROR_IO, "an earlier error");
    REQUIRE_OK(fv_check(ctx, layer, "4,3", NULL, &report));
    EXPECT(strcmp(fv_error(), "an earlier error") == 0);
    const char *lines[] = {"seed 5: [4, 3] -> [4, 2]\n",
                           "ownership  passed",
                           "leaks      passed",
                           test_on_gpu() ? "device     passed" : "device     skipped",
                           "gradients  passed: 23 finite differences, 0 skipped",
                           "sums       passed",
                           "frozen     passed",
                           "in place   passed",
                           "batch      passed",
                           "files      passed",
                           "f32        passed",
                           "tf32       passed",
                           "bf16       passed",
                           "f16        passed",
                           "In inference it gives the same numbers\n"};
    for (int i = 0; i < FV_LENGTH(lines); i++)
        EXPECT_THAT(strstr(fv_buffer_data(report), lines[i]), "no line has: %s", lines[i]);
}

static void expect_line(fv_layer *taken, const char *shapes, const char *line) {
    FV_SCOPED fv_layer *layer = taken;
    FV_SCOPED fv_buffer *report = NULL;
    REQUIRE_OK(fv_check(NULL, layer, shapes, NULL, &report));
    EXPECT_THAT(strstr(fv_buffer_data(report), line), "no line has: %s", line);
}

TEST(what_does_not_apply_is_reported_as_skipped) {
    expect_line(fv_softmax("dim=0"), "3,2", "batch      skipped: the layer mixes the batch");
    expect_line(fv_mse_loss(NULL), "3,2 3,2", "batch      skipped: the output has no batch axis");
    expect_line(fv_softmax(NULL), "1,2", "batch      skipped: the batch has one item");
    expect_line(fv_activation(FV_IDENTITY, "alpha=1e6"), "3,2", "f16        skipped: its values");
}

DEVICE_TEST(the_layer_and_the_context_are_left_as_they_were) {
    FV_SCOPED fv_context *ctx = test_context("seed=3, strict=false");
    FV_SCOPED fv_context *twin = test_context("seed=3");
    FV_SCOPED fv_layer *layer = FV_SEQUENTIAL(fv_dense(2, 3, NULL), specimen_new(NULL));
    FV_SCOPED fv_layer *unchecked = FV_SEQUENTIAL(fv_dense(2, 3, NULL), specimen_new(NULL));
    /* The first round finds weights that have no values yet, which must stay so. */
    for (int round = 0; round < 2; round++) {
        REQUIRE_OK(fv_check(ctx, layer, "2,2", "samples=2", NULL));
        EXPECT(!fv_context_training(ctx));
        FV_SCOPED fv_tensor *drawn = fv_random_uniform(ctx, FV_F64, FV_SHAPE(4), 0, 1);
        FV_SCOPED fv_tensor *expected = fv_random_uniform(twin, FV_F64, FV_SHAPE(4), 0, 1);
        EXPECT_CLOSE(drawn, expected, 0);
        REQUIRE(fv_to(layer, ctx) == FV_OK && fv_to(unchecked, twin) == FV_OK);
        FV_SCOPED fv_buffer *saved = fv_save_memory(layer, "json");
        FV_SCOPED fv_buffer *same = fv_save_memory(unchecked, "json");
        REQUIRE(saved && same);
        EXPECT(strcmp(fv_buffer_data(saved), fv_buffer_data(same)) == 0);
    }
}

GPU_TEST(a_strict_context_refuses_a_host_layer) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *layer = specimen_new(NULL);
    EXPECT_FAILS(fv_check(ctx, layer, "2,3", NULL, NULL), FV_ERROR_UNSUPPORTED, "strict");
}

static fv_status check_a_tiny_layer(void) {
    FV_SCOPED fv_context *ctx = fv_context_new("device=cpu, threads=1");
    FV_SCOPED fv_layer *layer = ctx ? fv_dense(1, 1, "bias=false") : NULL;
    FV_SCOPED fv_buffer *report = NULL;
    FV_NEED(layer);
    return fv_check(ctx, layer, "2,1", "samples=1", &report);
}

static fv_status look_for_inputs(void) {
    FV_SCOPED fv_context *ctx = fv_context_new("device=cpu, threads=1");
    FV_SCOPED fv_layer *layer = ctx ? fv_cross_entropy(NULL) : NULL;
    FV_NEED(layer);
    fv_tensor *inputs[FV_MAX_CHECK_INPUTS];
    int count = fv_random_inputs(ctx, layer, NULL, inputs, FV_LENGTH(inputs));
    FV_NEED(count > 0);
    fv_unref_all(inputs, count);
    return FV_OK;
}

TEST(allocation_failures_are_survived) {
    EXPECT_SURVIVES_ALLOCATION_FAILURES(look_for_inputs);
    EXPECT_SURVIVES_ALLOCATION_FAILURES(check_a_tiny_layer);
}
