/* A network that fails names its first layer at fault. */
#include "check/specimen.h"
#include "support/test.h"

#include <stdio.h>
#include <string.h>

/* `words` are in the text, and `name`, unless it is NULL, in both the text and the error. */
static void expect_blamed(fv_layer *taken, const char *shapes, const char *name,
                          const char *words) {
    FV_SCOPED fv_layer *network = taken;
    FV_SCOPED fv_context *ctx = test_context("strict=false");
    FV_SCOPED fv_buffer *text = NULL;
    fv_status status = fv_check(ctx, network, shapes, "samples=4", &text);
    specimen_release_leaks();
    REQUIRE(status == FV_ERROR_CHECK && text);
    char blame[128];
    snprintf(blame, sizeof blame, "first layer at fault is %s", name ? name : "");
    EXPECT_THAT(!strstr(fv_error(), blame) == !name, "in the error: %s", blame);
    EXPECT_THAT(!strstr(fv_buffer_data(text), blame) == !name, "in the text: %s", blame);
    EXPECT_THAT(strstr(fv_buffer_data(text), words), "no line has: %s", words);
}

DEVICE_TEST(a_nested_layer_is_named_with_the_shapes_that_it_has_there) {
    fv_layer *block = FV_NETWORK("name=block", fv_reshape(FV_SHAPE(2, 3), NULL),
                                 specimen_new("name=odd, fault=input_factor"), fv_flatten(NULL));
    expect_blamed(FV_SEQUENTIAL(fv_dense(4, 6, NULL), block, fv_dense(6, 2, NULL)), "5,4",
                  "\"block.odd\" (check_specimen)",
                  "[5, 2, 3] -> [5, 2, 3]\n  gradients  FAILED: the gradient of input 0");
}

DEVICE_TEST(of_two_faulty_layers_the_first_is_named) {
    expect_blamed(FV_SEQUENTIAL(specimen_new(NULL), specimen_new("fault=gradient_in_f32"),
                                specimen_new("fault=wrong_sign")),
                  "4,3", "\"1\"", "[4, 3] -> [4, 3]\n  f32        FAILED");
}

TEST(every_kind_of_fault_is_traced) {
    const char *faults[][2] = {{"fault=clobbers_weight", "]\n  ownership  FAILED"},
                               {"fault=not_finite", "]\n  finite     FAILED"},
                               {"fault=leaks_a_tensor", "]\n  leaks      FAILED"},
                               {"fault=staircase", "]\n  gradients  FAILED"},
                               {"fault=mixes_batch", "]\n  batch      FAILED"},
                               {"fault=unsaved_setting", "]\n  files      FAILED"},
                               {"fault=wrong_in_inference", "gradients  FAILED in inference"}};
    for (int i = 0; i < FV_LENGTH(faults); i++)
        expect_blamed(
            FV_SEQUENTIAL(fv_dense(2, 3, NULL), specimen_new(faults[i][0]), fv_dense(3, 2, NULL)),
            "4,2", "\"1\"", faults[i][1]);
}

TEST(layers_are_tried_on_the_values_that_reach_them) {
    /* The first logarithm has no value on noise, and the second none on what it is given. */
    expect_blamed(FV_SEQUENTIAL(fv_formula("x^2 + 5", NULL), fv_formula("log(x - 4)", NULL),
                                fv_formula("-1 - x", NULL), fv_formula("log(x)", NULL)),
                  "4,3", "\"3\" (formula)", "]\n  finite     FAILED");
    expect_blamed(FV_SEQUENTIAL(fv_embedding(7, 3, NULL), specimen_new("fault=wrong_sign")), "2,5",
                  "\"1\"", "[2, 5, 3] -> [2, 5, 3]");
}

TEST(a_layer_that_meets_only_kinks_is_not_blamed_for_the_fault_of_another) {
    expect_blamed(FV_NETWORK(NULL, fv_formula("0 * x", NULL), fv_activation(FV_RELU, NULL),
                             fv_add("from=[1, input]"), specimen_new("fault=wrong_sign")),
                  "4,3", "\"3\"", "gradients  FAILED");
}

/* The harness cannot take this layer's nine inputs, so only the network around it can fail. */
static fv_layer *wide_fault(const char *options) {
    return FV_NETWORK(options, fv_formula("log(-1 - a^2) + b + c + d + e + f + g + h + i",
                                          "inputs=[a, b, c, d, e, f, g, h, i], from=[input, input, "
                                          "input, input, input, input, input, input, input]"));
}

TEST(if_no_single_layer_fails_a_nested_network_is_named_or_none) {
    expect_blamed(FV_SEQUENTIAL(fv_dense(2, 3, NULL), wide_fault("name=wide")), "4,2",
                  "\"wide\" (network)", "]\n  finite     FAILED");
    expect_blamed(wide_fault(NULL), "4,2", NULL, "No layer fails on its own\n");
}

TEST(a_long_name_leaves_room_for_the_cause) {
    char options[2000] = "fault=weight_factor, name=";
    memset(options + strlen(options), 'x', 1500);
    FV_SCOPED fv_layer *network = FV_SEQUENTIAL(specimen_new(options));
    EXPECT_FAILS(fv_check(NULL, network, "2,3", NULL, NULL), FV_ERROR_CHECK, "check \"gradients\"");
    EXPECT(strstr(fv_error(), "xxx...\" (check_specimen)"));
}
