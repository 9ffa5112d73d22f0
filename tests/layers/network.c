/* Building and running networks: names, `from`, nesting, `same_as`, inputs and the output. */
#include "core/pass.h"

#include "layers/network.h"

static fv_layer *relu(const char *options) {
    return fv_activation(FV_RELU, options);
}

DEVICE_TEST(entries_read_the_one_before_unless_they_say_from) {
    PASS(p,
         FV_SEQUENTIAL(scaling_layer(2, "name=a"), scaling_layer(3, NULL),
                       scaling_layer(5, "from=input"), fv_add("from=[a, 1, 2, input]")),
         NULL, VECTOR(10));
    EXPECT_VALUES(p.y, 0, 140);
    EXPECT_VALUES(p.dx[0], 0, 14);
    EXPECT_VALUES(pass_gradient(&p, "a.weight"), 0, 40);
}

DEVICE_TEST(a_network_can_name_its_inputs_and_its_output) {
    PASS(p,
         FV_NETWORK("inputs=[x, y, unused], output=product", scaling_layer(2, NULL),
                    fv_multiply("name=product, from=[0, y]"), scaling_layer(7, "name=dead")),
         NULL, VECTOR(3), VECTOR(5), VECTOR(9));
    EXPECT_VALUES(p.y, 0, 30);
    EXPECT_VALUES(p.dx[0], 0, 10);
    EXPECT_VALUES(p.dx[1], 0, 6);
    EXPECT(!p.dx[2] && !pass_gradient(&p, "dead.weight"));
}

DEVICE_TEST(an_empty_network_hands_on_its_input) {
    PASS(p, fv_network(NULL, NULL, 0), VECTOR(4), VECTOR(3));
    EXPECT_VALUES(p.y, 0, 3);
    EXPECT_VALUES(p.dx[0], 0, 4);
}

DEVICE_TEST(an_input_that_is_handed_on_in_inference_is_not_alive) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_result *y =
        APPLY(ctx, FV_NETWORK("output=input", relu(NULL)), fv_watched_take(VECTOR(-3)));
    EXPECT_VALUES(fv_result_tensor(y), 0, -3);
    EXPECT(!fv_result_alive(y) && fv_live_objects("node") == 0);
}

DEVICE_TEST(a_nested_network_has_its_own_names) {
    PASS(p,
         FV_SEQUENTIAL(scaling_layer(2, "name=fc"),
                       FV_NETWORK("name=block, inputs=[a, b], from=[fc, input]",
                                  scaling_layer(3, "name=fc"), fv_multiply("from=[fc, b]"))),
         NULL, VECTOR(5));
    EXPECT_VALUES(p.y, 0, 150);
    EXPECT_VALUES(p.dx[0], 0, 60);
    EXPECT_VALUES(pass_gradient(&p, "block.fc.weight"), 0, 50);
    EXPECT_TEXT(fv_layer_type(fv_layer_find(p.layer, "block.1")), "multiply");
    EXPECT_NULL(fv_layer_find(p.layer, "blokc.fc"), FV_ERROR_OPTION, "did you mean \"block\"?");
    EXPECT_NULL(fv_layer_find(p.layer, "fc.weight"), FV_ERROR_OPTION, "it is not a network");
}

static void expect_one_weight_applied_twice(fv_layer *network) {
    PASS(p, network, NULL, VECTOR(2));
    FV_SCOPED fv_dict *parameters = fv_layer_parameters(network);
    EXPECT(fv_dict_count(parameters) == 1);
    EXPECT_VALUES(p.y, 0, 18);
    EXPECT_VALUES(p.dx[0], 0, 9);
    EXPECT_VALUES(pass_gradient(&p, "w.weight"), 0, 12);
    FV_SCOPED fv_optimizer *sgd = fv_sgd(network, "lr=0.01");
    EXPECT_OK(fv_optimizer_step(sgd, p.deltas));
    FV_SCOPED fv_buffer *file = fv_save_memory(network, "json");
    FV_SCOPED fv_layer *loaded = fv_load_memory(fv_buffer_data(file), fv_buffer_size(file), NULL);
    FV_SCOPED fv_dict *reloaded = fv_layer_parameters(loaded);
    REQUIRE(fv_dict_count(reloaded) == 1);
    EXPECT_VALUES(fv_parameter_tensor(fv_dict_parameter(reloaded, fv_dict_name(reloaded, 0))), 1e-6,
                  2.88);
}

DEVICE_TEST(a_weight_used_twice_is_listed_once_and_gets_both_gradients) {
    expect_one_weight_applied_twice(
        FV_SEQUENTIAL(scaling_layer(3, "name=w"), fv_same_as("w", NULL)));
    fv_layer *conv = WITH_WEIGHT(fv_conv2d(1, 1, 1, "bias=false, name=w"), "weight", 3);
    expect_one_weight_applied_twice(
        FV_SEQUENTIAL(fv_reshape(FV_SHAPE(1, 1, 1), NULL), conv, fv_same_as("w", NULL)));
    fv_layer *shared = scaling_layer(3, "name=w");
    expect_one_weight_applied_twice(FV_SEQUENTIAL(shared, fv_ref(shared)));
    shared = scaling_layer(3, "name=w");
    expect_one_weight_applied_twice(FV_SEQUENTIAL(shared, FV_SEQUENTIAL(fv_ref(shared))));
    expect_one_weight_applied_twice(
        FV_NETWORK("tie={0.weight=w.weight}", scaling_layer(7, NULL), scaling_layer(3, "name=w")));
}

DEVICE_TEST(json_and_constructors_build_the_same_network) {
    PASS(from_json,
         fv_layer_from_json(
             "{\"type\": \"network\", \"comment\": \"a residual block\", \"layers\": ["
             "{\"name\": \"fc\", \"type\": \"dense\", \"in_features\": 2, "
             "\"out_features\": 2}, {\"type\": \"activation\", \"mode\": \"tanh\"},"
             "{\"same_as\": \"fc\"}, {\"type\": \"add\", \"from\": [\"2\", \"input\"]}]}"),
         NULL, VECTOR(1, -2));
    PASS(from_c,
         FV_SEQUENTIAL(fv_dense(2, 2, "name=fc"), fv_activation(FV_TANH, NULL),
                       fv_same_as("fc", NULL), fv_add("from=[2, input]")),
         NULL, VECTOR(1, -2));
    EXPECT_CLOSE(from_json.y, from_c.y, 0);
    EXPECT_CLOSE(from_json.dx[0], from_c.dx[0], 0);
}

TEST(a_bad_network_is_refused_with_its_cause) {
    const fv_status code = FV_ERROR_OPTION;
    EXPECT_NULL(FV_SEQUENTIAL(relu("name=a"), relu("name=a")), code, "\"a\" is used twice");
    EXPECT_NULL(FV_SEQUENTIAL(relu("name=input")), code, "\"input\" is used twice");
    EXPECT_NULL(FV_SEQUENTIAL(relu("name=a.b")), code, "has a dot");
    EXPECT_NULL(
        FV_SEQUENTIAL(relu("name=stem"), relu("from=stme")), code,
        "entry \"1\": from: unknown input or earlier entry \"stme\"; did you mean \"stem\"?");
    EXPECT_NULL(FV_SEQUENTIAL(relu("from=later"), relu("name=later")), code, "known: input");
    EXPECT_NULL(FV_SEQUENTIAL(relu("name=self, from=self")), code, "entry \"self\": from: unknown");
    EXPECT_NULL(FV_NETWORK("output=hed", relu("name=head")), code, "did you mean \"head\"?");
    EXPECT_NULL(FV_NETWORK("inputs=[]", relu(NULL)), code, "at least one input");
    EXPECT_NULL(FV_SEQUENTIAL(fv_same_as("input", NULL)), code, "is an input, not a layer");
    EXPECT_NULL(FV_SEQUENTIAL(fv_same_as("fc", NULL)), code, "same_as: unknown earlier entry");
    EXPECT_NULL(fv_same_as("fc", "frozen=true"), code, "unknown key \"frozen\"");
    EXPECT_NULL(fv_layer_new("network", NULL), code, "needs `layers`");
    EXPECT_NULL(fv_network(NULL, NULL, 2), FV_ERROR_ARGUMENT, "no array of 2 layers");
}

TEST(a_bad_entry_in_json_is_named_by_its_path) {
    EXPECT_NULL(fv_layer_from_json("{\"type\": \"network\", \"layers\": [{\"type\": \"network\", "
                                   "\"name\": \"block\", \"layers\": [{\"type\": \"dnese\"}]}]}"),
                FV_ERROR_OPTION,
                "layer \"block.0\": unknown layer type \"dnese\"; did you mean \"dense\"?");
    EXPECT_NULL(fv_layer_new("network", "layers=[{type=softmax, name=out, dims=1}]"),
                FV_ERROR_OPTION,
                "layer \"out\" (softmax): unknown option \"dims\"; did you mean \"dim\"?");
    EXPECT_NULL(fv_layer_from_json("{\"type\": \"network\", \"layers\": [3]}"), FV_ERROR_OPTION,
                "layer \"0\": a layer must be an object, got 3");
    EXPECT_NULL(fv_layer_from_json("{\"type\": \"add\", \"from\": [0]}"), FV_ERROR_OPTION,
                "from must list names in quotes, got 0");
}

TEST(nesting_has_a_limit) {
    fv_layer *layer = relu(NULL);
    for (int i = 0; i < FV_MAX_NESTING; i++) layer = FV_SEQUENTIAL(layer);
    PASS(p, fv_ref(layer), NULL, VECTOR(2));
    EXPECT_VALUES(p.y, 0, 2);
    EXPECT_NULL(FV_SEQUENTIAL(layer), FV_ERROR_OPTION, "nested more than 64 deep");
}
