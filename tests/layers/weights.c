/* A network's weights: initial values, ties, precision and freezing. */
#include "core/pass.h"

#include "layers/tree.h"

static fv_tensor *value_of(fv_layer *layer, const char *name) {
    return fv_parameter_tensor(weight_of(layer, name));
}

static double first_of(fv_layer *layer, const char *name) {
    double values[4] = {NAN};
    EXPECT_OK(fv_tensor_read(value_of(layer, name), FV_F64, values, 4));
    return values[0];
}

static fv_layer *two_dense(const char *options) {
    return FV_NETWORK(options, fv_dense(2, 2, "name=a"), fv_dense(2, 2, "name=b"));
}

TEST(parameters_are_named_and_ordered_as_in_a_state_dict) {
    FV_SCOPED fv_layer *network =
        FV_SEQUENTIAL(fv_conv2d(2, 4, 3, "bias=false"), two_dense("name=head"));
    FV_SCOPED fv_dict *parameters = fv_layer_parameters(network);
    const char *names[] = {"0.weight", "head.a.weight", "head.a.bias", "head.b.weight",
                           "head.b.bias"};
    REQUIRE(fv_dict_count(parameters) == FV_LENGTH(names));
    for (int i = 0; i < FV_LENGTH(names); i++) EXPECT_TEXT(fv_dict_name(parameters, i), names[i]);
    EXPECT_SHAPE(value_of(network, "0.weight"), "[4, 2, 3, 3]");
}

TEST(initial_weights_fill_pytorchs_range) {
    FV_SCOPED fv_layer *conv = fv_conv2d(8, 200, 2, "groups=2"); /* 16 inputs to each output */
    for (int i = 0; i < 2; i++) {
        static double values[3200];
        fv_tensor *tensor = value_of(conv, i ? "bias" : "weight");
        REQUIRE_OK(fv_tensor_read(tensor, FV_F64, values, FV_LENGTH(values)));
        double least = 0, most = 0;
        for (int64_t j = 0; j < fv_tensor_count(tensor); j++) {
            least = fmin(least, values[j]);
            most = fmax(most, values[j]);
        }
        EXPECT(least >= -0.25 && least < -0.23 && most <= 0.25 && most > 0.23);
    }
}

DEVICE_TEST(a_seed_gives_the_same_weights_by_every_route) {
    FV_SCOPED fv_context *ctx = test_context("seed=11");
    FV_SCOPED fv_layer *moved = two_dense(NULL);
    FV_SCOPED fv_layer *evaluated = two_dense(NULL);
    FV_SCOPED fv_layer *initialised = two_dense(NULL);
    REQUIRE_OK(fv_to(moved, ctx));
    REQUIRE_OK(fv_context_set(ctx, "seed=11"));
    fv_unref(APPLY(ctx, fv_ref(evaluated), fv_constant_take(ZEROS(2))));
    EXPECT(first_of(initialised, "b.weight") != first_of(moved, "b.weight"));
    REQUIRE_OK(fv_initialize(initialised, 11));
    EXPECT_CLOSE(value_of(evaluated, "b.weight"), value_of(moved, "b.weight"), 0);
    EXPECT_CLOSE(value_of(initialised, "b.weight"), value_of(moved, "b.weight"), 0);
    EXPECT(first_of(moved, "a.weight") != first_of(moved, "b.weight"));
}

DEVICE_TEST(weights_keep_their_values_when_moved_and_their_device_when_changed) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *layer = scaling_layer(3, NULL);
    REQUIRE_OK(fv_to(layer, ctx));
    REQUIRE_OK(fv_layer_set(layer, "precision=f64"));
    EXPECT_VALUES(value_of(layer, "weight"), 0, 3);
    REQUIRE_OK(fv_initialize(layer, 1));
    EXPECT(fv_tensor_dtype(value_of(layer, "weight")) == FV_F64);
    EXPECT_TEXT(fv_tensor_device(value_of(layer, "weight")), fv_context_device(ctx));
}

TEST(ties_follow_chains_into_nested_networks) {
    FV_SCOPED fv_layer *network = FV_NETWORK("tie={0.b.weight=1.a.weight, 1.a.weight=1.b.weight}",
                                             two_dense("tie={a.weight=b.weight}"), two_dense(NULL));
    FV_SCOPED fv_dict *parameters = fv_layer_parameters(network);
    EXPECT(fv_dict_count(parameters) == 5 && fv_dict_has(parameters, "1.b.weight"));
    EXPECT(weight_of(fv_layer_find(network, "0.a"), "weight") == weight_of(network, "1.b.weight"));

    FV_SCOPED fv_layer *circle = two_dense("tie={a.weight=b.weight, b.weight=a.weight}");
    FV_SCOPED fv_dict *left = fv_layer_parameters(circle);
    EXPECT(fv_dict_count(left) == 3);
}

TEST(a_bad_tie_is_refused_with_its_cause) {
    EXPECT_NULL(two_dense("tie={a.weight=b.bias}"), FV_ERROR_SHAPE,
                "tie: \"a.weight\": it has shape [2, 2], but \"b.bias\" has [2]");
    EXPECT_NULL(two_dense("tie={a.wieght=b.weight}"), FV_ERROR_OPTION, "did you mean \"weight\"?");
    EXPECT_NULL(two_dense("tie={a.weight=c.weight}"), FV_ERROR_OPTION, "unknown entry \"c\"");
    EXPECT_NULL(two_dense("tie=[a.weight]"), FV_ERROR_OPTION, "expected an object of names");
}

TEST(a_tied_weight_is_frozen_and_stored_as_the_layer_it_is_named_after) {
    FV_SCOPED fv_layer *network = two_dense("tie={a.weight=b.weight}");
    REQUIRE_OK(fv_layer_set(fv_layer_find(network, "a"), "frozen=true, precision=f64"));
    EXPECT(fv_parameter_trainable(weight_of(network, "b.weight")));
    EXPECT(fv_tensor_dtype(value_of(network, "b.weight")) == FV_F32);
    REQUIRE_OK(fv_layer_set(fv_layer_find(network, "a"), "frozen=false"));
    REQUIRE_OK(fv_layer_set(fv_layer_find(network, "b"), "frozen=true"));
    EXPECT(!fv_parameter_trainable(weight_of(network, "b.weight")));
}

DEVICE_TEST(precision_is_inherited_unless_a_layer_has_its_own) {
    PASS(p,
         FV_NETWORK("precision=f64", two_dense(NULL), two_dense("precision=bf16"),
                    FV_SEQUENTIAL(fv_dense(2, 2, "precision=f32"), fv_softmax(NULL))),
         NULL, VECTOR(1, 2));
    EXPECT_OPTION(fv_layer_find(p.layer, "0.a"), "precision", "f64");
    EXPECT_OPTION(fv_layer_find(p.layer, "1.a"), "precision", "bf16");
    EXPECT_OPTION(fv_layer_find(p.layer, "2.0"), "precision", "f32");
    EXPECT(fv_tensor_dtype(p.y) == FV_F64 && fv_tensor_dtype(p.dx[0]) == FV_F32);
    EXPECT(fv_tensor_dtype(pass_gradient(&p, "0.a.weight")) == FV_F64);
    EXPECT(fv_tensor_dtype(value_of(p.layer, "1.a.weight")) == FV_F32);
    EXPECT(fv_tensor_dtype(pass_gradient(&p, "1.a.weight")) == FV_F32);

    REQUIRE_OK(fv_layer_set(p.layer, "precision=tf32"));
    EXPECT_OPTION(fv_layer_find(p.layer, "1.a"), "precision", "tf32");
    EXPECT(fv_tensor_dtype(value_of(p.layer, "0.a.weight")) == FV_F32);
}

TEST(freezing_a_network_freezes_all_inside) {
    FV_SCOPED fv_layer *network = FV_NETWORK("frozen=true", two_dense(NULL), fv_dense(2, 2, NULL));
    EXPECT_OPTION(network, "frozen", "true");
    EXPECT(!fv_parameter_trainable(weight_of(network, "0.b.bias")));
    REQUIRE_OK(fv_layer_set(fv_layer_find(network, "1"), "frozen=false"));
    EXPECT_OPTION(network, "frozen", "false");
    EXPECT(fv_parameter_trainable(weight_of(network, "1.bias")));
    EXPECT(!fv_parameter_trainable(weight_of(network, "0.b.bias")));
}

TEST(the_fingerprint_follows_options_and_memory_but_not_values) {
    FV_SCOPED fv_layer *network = FV_SEQUENTIAL(scaling_layer(1, NULL), fv_softmax(NULL));
    uint64_t seen[4] = {fv_fingerprint(network)};
    WITH_WEIGHT(network, "0.weight", 2);
    EXPECT(fv_fingerprint(network) == seen[0]);
    EXPECT_OK(fv_layer_set(network, "frozen=true"));
    seen[1] = fv_fingerprint(network);
    EXPECT_OK(fv_layer_set(fv_layer_find(network, "1"), "dim=0"));
    seen[2] = fv_fingerprint(network);
    EXPECT_OK(fv_initialize(network, 1));
    seen[3] = fv_fingerprint(network);
    EXPECT(seen[0] != seen[1] && seen[1] != seen[2] && seen[2] != seen[3]);
}
