#include "core/pass.h"

#include "layers/build.h"

TEST(options_are_read_back_as_text_or_numbers) {
    FV_SCOPED fv_layer *conv = fv_conv2d(2, 4, 0, "kernel_size=[3, 5], padding=same, bias=false");
    EXPECT_OPTION(conv, "kernel_size", "[3, 5]");
    EXPECT_OPTION(conv, "padding", "same");
    double number = -1;
    EXPECT(fv_layer_get_number(conv, "bias", &number) == FV_OK && number == 0);
    EXPECT(fv_layer_get_number(conv, "stride", &number) == FV_OK && number == 1);
    EXPECT_FAILS(fv_layer_get_number(conv, "kernel_size", &number), FV_ERROR_OPTION,
                 "not a number");
    char text[6];
    EXPECT_FAILS(fv_layer_get(conv, "kernel_size", text, sizeof text), FV_ERROR_ARGUMENT,
                 "not fit");
    EXPECT_FAILS(fv_layer_get(conv, "strid", text, sizeof text), FV_ERROR_OPTION,
                 "mean \"stride\"?");
}

DEVICE_TEST(an_option_that_keeps_the_weights_shapes_can_change) {
    FV_SCOPED fv_layer *conv = WITH_WEIGHT(fv_conv2d(1, 1, 1, "bias=false"), "weight", 2);
    REQUIRE_OK(fv_layer_set(conv, "stride=2"));
    PASS(p, fv_ref(conv), NULL, FLOATS(FV_SHAPE(1, 1, 1, 3), 1, 2, 3));
    EXPECT_VALUES(p.y, 0, 2, 6);
}

TEST(a_change_that_fails_changes_nothing) {
    FV_SCOPED fv_layer *conv = fv_conv2d(2, 4, 3, NULL);
    const char *cases[][2] = {
        {"dilation=2, precision=f64, in_channels=3", "turn \"weight\" [4, 2, 3, 3] into"},
        {"dilation=2, frozen=true, bias=false", "its number of weights from 2 to 1"},
        {"dilation=2, stride=2, padding=same", "needs stride 1"},
        {"dilation=2, precision=f8", "unknown precision \"f8\""},
        {"dilation=2, name=other", "unknown option \"name\""}};
    for (int i = 0; i < FV_LENGTH(cases); i++)
        EXPECT_FAILS(fv_layer_set(conv, cases[i][0]), FV_ERROR_OPTION, cases[i][1]);
    EXPECT_OPTION(conv, "dilation", "1");
    EXPECT_OPTION(conv, "precision", "f32");
    EXPECT_OPTION(conv, "frozen", "false");
}

typedef struct settings {
    double start;
    bool state;
} settings;

static fv_status declare(const void *values, fv_declaration *declaration) {
    const settings *s = values;
    return fv_declare_weight(declaration, "w", FV_SHAPE(1), FV_INIT_CONSTANT, s->start,
                             s->state ? FV_WEIGHT_STATE : 0);
}

static const fv_layer_class one_weight_class = {
    .type = "one_weight",
    .options = (const fv_option[]){FV_OPTION(settings, start, NUMBER, NULL, NULL, NULL),
                                   FV_OPTION(settings, state, BOOL, "false", NULL, NULL),
                                   {0}},
    .settings_size = sizeof(settings),
    .declare = declare};

TEST(a_changed_option_keeps_the_weights_and_decides_their_next_initial_values) {
    FV_SCOPED fv_layer *layer = fv_layer_with(&one_weight_class, NULL, "start=1");
    const fv_parameter *weight = weight_of(layer, "w");
    REQUIRE_OK(fv_layer_set(layer, "start=2"));
    EXPECT_VALUES(fv_parameter_tensor(weight), 0, 1);
    EXPECT_FAILS(fv_layer_set(layer, "start=3, state=true"), FV_ERROR_OPTION,
                 "whether \"w\" is trained or state");
    REQUIRE_OK(fv_initialize(layer, 0));
    EXPECT_VALUES(fv_parameter_tensor(weight), 0, 2);
}
