#include "io/mindseye/models.h"

#include "core/json.h"

static cJSON *written(fv_layer *layer) {
    FV_SCOPED fv_buffer *text = layer ? fv_save_memory(layer, "mindseye") : NULL;
    return text ? fv_json_parse(text->data, text->size) : NULL;
}

static void expect_written_as(fv_layer *layer, const char *text) {
    FV_SCOPED fv_buffer *json = spelt_out(text);
    FV_SCOPED_JSON cJSON *expected = fv_json_parse(json->data, json->size);
    FV_SCOPED_JSON cJSON *got = written(layer);
    EXPECT_THAT(cJSON_Compare(got, expected, true), "expected %s", text);
}

#define ACTIVATION(keys)                                                                           \
    LAYER("cudnn.ActivationLayer",                                                                 \
          "'id': '0a1b2c3d-0000-4000-8000-0123456789ab', 'name': 'first.one', " keys)

TEST(layers_round_trip_key_for_key) {
    static const char *const texts[] = {
        ACTIVATION("'isFrozen': false, 'alpha': 1.0, 'mode': 1, 'precision': 'Double'"),
        ACTIVATION(
            "'isFrozen': true, 'alpha': -0.30000000000000004, 'mode': 0, 'precision': 'Float'"),
        LAYER("java.ReLuActivationLayer",
              "'id': 'r', 'name': 'r', 'isFrozen': true, 'weights': [1.0]"),
        LAYER("java.LinearActivationLayer",
              "'id': 'l', 'name': 'l', 'isFrozen': false, 'weights': [2, 3]"),
        LAYER(
            "java.AvgMetaLayer",
            "'id': 'm', 'name': 'm', 'isFrozen': false, 'minBatchCount': 1, 'lastResult': [7, 8]"),
        LAYER("ValueLayer",
              "'id': 'v', 'name': 'v', 'isFrozen': true, 'values': [[[1], [2]], [[3], [4]]]"),
        LAYER("cudnn.conv.ConvolutionLayer",
              "'id': 'c', 'name': 'c', 'isFrozen': false, 'inputBands': 2, 'outputBands': 3, "
              "'strideX': 1, 'strideY': 2, 'batchBands': 0, 'precision': 'Double', "
              "'filter': [[[1, 2]], [[3, 4]], [[5, 6]], [[7, 8]], [[9, 10]], [[11, 12]]]")};
    for (int i = 0; i < FV_LENGTH(texts); i++) {
        FV_SCOPED fv_layer *layer = from_mindseye(texts[i]);
        FV_SCOPED fv_layer *by_way_of_fovea = model_reloaded(layer, "safetensors");
        expect_written_as(layer, texts[i]);
        expect_written_as(by_way_of_fovea, texts[i]);
    }
}

TEST(a_changed_layer_is_written_as_it_now_is) {
    FV_SCOPED fv_layer *layer =
        from_mindseye(ACTIVATION("'alpha': 1, 'mode': 1, 'precision': 'Double'"));
    REQUIRE_OK(fv_layer_set(layer, "precision=f32, frozen=true"));
    expect_written_as(layer,
                      ACTIVATION("'isFrozen': true, 'alpha': 1, 'mode': 1, 'precision': 'Float'"));
    REQUIRE_OK(fv_layer_set(layer, "mode=sigmoid, alpha=2"));
    expect_written_as(layer,
                      ACTIVATION("'isFrozen': true, 'alpha': 2, 'mode': 0, 'precision': 'Float'"));
    REQUIRE_OK(fv_layer_set(layer, "mode=gelu"));
    EXPECT_NULL(fv_save_memory(layer, "mindseye"), FV_ERROR_UNSUPPORTED, "mode=gelu");
}

static fv_layer *native_network(void) {
    return fv_layer_new(
        "network", "precision=f64, layers=["
                   "{name=conv, type=conv2d, in_channels=2, out_channels=4, kernel_size=[3, 2], "
                   "stride=[1, 2], padding=[1, 0]}, "
                   "{name=act, type=activation, mode=relu}, {type=conv2d, in_channels=4, "
                   "out_channels=4, kernel_size=3, padding=same, bias=false}, "
                   "{name=sum, type=add, from=[2, act]}, {type=subtract, from=[sum, conv]}, "
                   "{type=multiply, from=[4, act]}, {type=concat, from=[5, conv]}, "
                   "{type=slice, dim=1, start=1, stop=7}, {type=pad, pad=[1, 1, 0, 0]}, "
                   "{type=softmax, dim=1}, {type=max_pool2d, kernel_size=2, stride=1}, "
                   "{type=avg_pool2d, kernel_size=2}, {type=flatten}, {type=dropout}, {type=dense, "
                   "in_features=24, out_features=50}, "
                   "{type=activation, mode=tanh, alpha=2}, {type=network, layers=[{name=fc, "
                   "type=dense, in_features=50, out_features=50}, "
                   "{type=activation, mode=sigmoid}, {same_as=fc}]}, {type=activation, mode=relu}, "
                   "{type=log_softmax}, "
                   "{type=reshape, shape=[5, 2, 5]}, {type=adaptive_avg_pool2d, output_size=1}]");
}

static void expect_the_same_function(fv_layer *layer, fv_layer *copy) {
    PASS(a, fv_ref(layer), NULL, test_noise(FV_F64, FV_SHAPE(2, 2, 5, 6), 1));
    PASS(b, copy, NULL, test_noise(FV_F64, FV_SHAPE(2, 2, 5, 6), 1));
    EXPECT_CLOSE(b.y, a.y, 1e-13);
    EXPECT_CLOSE(b.dx[0], a.dx[0], 1e-13);
    EXPECT(copy && trained_size(copy) == trained_size(layer) + 4); /* two frozen scalings of tanh */
}

DEVICE_TEST(foveas_own_layers_are_written_as_mindseyes) {
    FV_SCOPED fv_layer *net = native_network();
    REQUIRE_OK(fv_layer_set(fv_layer_find(net, "13"), "p=0"));
    REQUIRE_OK(fv_save_mindseye(net, test_path("net.json")));
    expect_the_same_function(net, fv_load(test_path("net.json"), NULL));
    if (!has_archives()) return;
    REQUIRE_OK(fv_save_mindseye(net, test_path("net.zip")));
    expect_the_same_function(net, fv_load(test_path("net.zip"), NULL));
}

static void expect_to_survive(const char *options, fv_shape shape) {
    FV_SCOPED fv_layer *net = fv_layer_new("network", options);
    PASS(a, fv_ref(net), NULL, test_noise(FV_F64, shape, 1));
    PASS(b, model_reloaded(net, "mindseye"), NULL, test_noise(FV_F64, shape, 1));
    EXPECT_CLOSE(b.y, a.y, 1e-13);
}

TEST(any_input_may_show_that_all_are_images) {
    expect_to_survive(
        "precision=f64, layers=[{name=gate, type=adaptive_avg_pool2d, output_size=1}, "
        "{type=multiply, from=[input, gate]}]",
        FV_SHAPE(2, 3, 4, 4));
}

TEST(a_repeated_network_still_gives_vectors) {
    expect_to_survive("precision=f64, layers=[{name=block, type=network, layers=[{type=dense, "
                      "in_features=3, out_features=3}]}, {same_as=block}, {type=softmax}]",
                      FV_SHAPE(2, 3));
}

TEST(a_repeated_network_may_have_no_sources) {
    FV_SCOPED fv_layer *net = fv_layer_new(
        "network", "layers=[{name=block, type=network, layers=[]}, {same_as=block, from=[]}]");
    FV_SCOPED_JSON cJSON *json = written(net);
    EXPECT(cJSON_GetArraySize(fv_json_get(json, "nodes")) == 2);
}

TEST(a_lone_layer_of_two_parts_keeps_their_frozen_flags) {
    FV_SCOPED fv_layer *layer = fv_dense(2, 3, "name=fc");
    REQUIRE_OK(fv_freeze(layer, "weight"));
    FV_SCOPED fv_layer *again = model_reloaded(layer, "mindseye");
    FV_SCOPED fv_dict *parameters = fv_layer_parameters(again);
    REQUIRE(fv_dict_count(parameters) == 2);
    EXPECT(!fv_parameter_trainable(fv_dict_parameter(parameters, "fc.1.weight")));
    EXPECT(fv_parameter_trainable(fv_dict_parameter(parameters, fv_dict_name(parameters, 1))));
}

TEST(copies_of_one_layer_get_ids_of_their_own) {
    static const char text[] = LAYER("java.ImgBandScaleLayer", "'id': 's', 'bias': [3]");
    FV_SCOPED fv_layer *net =
        FV_SEQUENTIAL(from_mindseye(text), WITH_WEIGHT(from_mindseye(text), "weight", 5));
    PASS(p, model_reloaded(net, "mindseye"), NULL, counting(FV_SHAPE(1, 1, 1, 1)));
    EXPECT_VALUES(p.y, 0, 15);
}

TEST(what_mindseye_lacks_is_named_and_nothing_is_written) {
    static const char *const cases[][2] = {
        {"{name=bn, type=batch_norm, num_features=2}",
         "layer \"bn\" (batch_norm): MindsEye has no such layer"},
        {"{type=conv2d, in_channels=2, out_channels=2, kernel_size=1, groups=2}", "groups=2"},
        {"{type=conv2d, in_channels=2, out_channels=2, kernel_size=2, padding=same}",
         "padding=same"},
        {"{type=max_pool2d, kernel_size=[2, 3]}", "kernel_size=[2, 3]"},
        {"{type=max_pool2d, kernel_size=2}, {type=dense, in_features=2, out_features=2}",
         "flatten them first"},
        {"{type=max_pool2d, kernel_size=2}, {type=softmax}", "dim=-1"},
        {"{type=reshape, shape=[-1, 2]}", "shape=[-1, 2]"}};
    for (int i = 0; i < FV_LENGTH(cases); i++) {
        char options[160];
        snprintf(options, sizeof options, "layers=[%s]", cases[i][0]);
        FV_SCOPED fv_layer *net = fv_layer_new("network", options);
        EXPECT_FAILS(fv_save_mindseye(net, test_path("net.json")), FV_ERROR_UNSUPPORTED,
                     cases[i][1]);
        EXPECT_FAILS(fv_save_mindseye(net, test_path("net.bin")), FV_ERROR_ARGUMENT,
                     ".json or .zip");
    }
    EXPECT(count_test_files() == 0);
}
