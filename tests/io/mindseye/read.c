#include "io/mindseye/models.h"

#include "io/archive.h"

#include <math.h>

#define BIAS(tensor) LAYER("java.ImgBandBiasLayer", "'bias': " tensor)
#define ENCODED(precision, text)                                                                   \
    BIAS("{'length': [2], 'precision': '" precision "', 'base64': '" text "'}")

static void expect_bias(const char *text, double first, double second) {
    FV_SCOPED fv_layer *layer = from_mindseye(text);
    EXPECT_THAT(layer && EXPECT_VALUES(weight_named(layer, "bias"), 1e-15, first, second), "in %s",
                text);
}

/* The uniform ones range from 1 to 5, and hold the highest step and the one below the middle. */
TEST(every_encoding_of_a_tensor_is_read) {
    expect_bias(ENCODED("Double", "P/gAAAAAAADAAAAAAAAAAA=="), 1.5, -2);
    expect_bias(ENCODED("Double", "P/gAAAAAAADAAAAAAAAAAA\\u003d\\u003d"), 1.5, -2);
    expect_bias(ENCODED("Float", "P8AAAMAAAAA="), 1.5, -2);
    expect_bias(ENCODED("Uniform32", "P4AAAECgAAB//////////w=="), 5, 3 - 2.0 / INT32_MAX);
    expect_bias(ENCODED("Uniform16", "P4AAAECgAAB/////"), 5, 3 - 2.0 / INT16_MAX);
    expect_bias(ENCODED("Uniform8", "P4AAAECgAAB//w=="), 5, 3 - 2.0 / INT8_MAX);
    expect_bias(BIAS("[NaN, -Infinity]"), NAN, -INFINITY);
    expect_bias(BIAS("[Infinity,-1.0E-4]"), INFINITY, -1e-4);
}

#define SCALE(keys) LAYER("java.ImgBandScaleLayer", "'bias': [3], " keys)

DEVICE_TEST(a_layer_is_shared_within_a_network_and_across_networks) {
    PASS(p,
         from_mindseye(CHAIN_OF_3(SCALE("'id': 's', 'name': 's'"),
                                  CHAIN_OF_1(SCALE("'id': 's', 'name': 's'")),
                                  SCALE("'id': 's', 'name': 's'"))),
         NULL, DOUBLES(FV_SHAPE(1, 1, 1, 1), 2));
    EXPECT_VALUES(p.y, 0, 54);
    EXPECT_VALUES(pass_gradient(&p, "s.weight"), 0, 54);
    static const char *const formats[] = {"json", "safetensors", "mindseye"};
    for (int i = 0; i < FV_LENGTH(formats); i++) {
        FV_SCOPED fv_layer *again = model_reloaded(p.layer, formats[i]);
        FV_SCOPED fv_dict *parameters = fv_layer_parameters(again);
        EXPECT_THAT(fv_dict_count(parameters) == 1, "in %s", formats[i]);
    }
}

TEST(names_labels_frozen_flags_and_precisions_are_kept) {
    FV_SCOPED fv_layer *net =
        from_mindseye("{'class': 'com.simiacryptus.mindseye.network.PipelineNetwork', 'isFrozen': "
                      "true, 'inputs': ['x'], 'head': 'c', 'labels': {'features': 'b'}, "
                      "'nodes': {'c': 'A', 'b': 'B', 'a': 'A', 'idle': 'C'}, 'links': {'a': ['x'], "
                      "'b': ['a'], 'c': ['b']}, 'layers': {"
                      "'A': {'class': '@java.ImgBandScaleLayer', 'bias': [3], 'name': 'caf\xe9 "
                      "v1.2', 'isFrozen': true}, "
                      "'B': {'class': '@cudnn.ImgBandBiasLayer', 'bias': [[[1]]], 'precision': "
                      "'Float'}, 'C': {'class': 'unknown'}}}");
    REQUIRE(net);
    EXPECT(!fv_parameter_trainable(fv_layer_parameter(net, "caf\xc3\xa9 v1_2.weight")));
    EXPECT(fv_parameter_trainable(fv_layer_parameter(net, "features.bias")));
    EXPECT(fv_layer_find(net, "caf\xc3\xa9 v1_2#3") == fv_layer_find(net, "caf\xc3\xa9 v1_2"));
    EXPECT_OPTION(fv_layer_find(net, "features"), "precision", "f32");
    EXPECT_OPTION(net, "precision", "f64");
}

TEST(a_precision_or_weights_can_be_asked_for) {
    FV_SCOPED fv_buffer *text = spelt_out(CHAIN_OF_1(SCALE("'name': 's'")));
    const char *path = put_text(test_path("model.json"), text->data);
    FV_SCOPED fv_layer *net = fv_load(path, "precision=bf16");
    EXPECT_OPTION(fv_layer_find(net, "s"), "precision", "bf16");
    EXPECT_OK(fv_initialize(net, 1));
    EXPECT_OK(fv_load_weights(net, path));
    EXPECT_VALUES(weight_named(net, "s.weight"), 0, 3);
}

TEST(a_network_may_be_empty_or_have_no_inputs) {
    PASS(empty,
         from_mindseye(
             NETWORK("'inputs': ['x', 't'], 'head': 't', 'nodes': {}, 'links': {}, 'layers': {}")),
         NULL, VECTOR(1), VECTOR(2));
    EXPECT_VALUES(empty.y, 0, 2);
    PASS(constant,
         from_mindseye(NETWORK(
             "'inputs': [], 'head': 'a', 'nodes': {'a': 'A'}, 'links': {}, 'layers': {'A': " LAYER(
                 "ValueLayer", "'values': [[4]]") "}")),
         NULL, VECTOR(1));
    EXPECT_VALUES(constant.y, 0, 4);
}

TEST(a_long_chain_needs_no_deep_stack) {
    enum { LENGTH = 20000 };
    FV_SCOPED fv_buffer *text =
        spelt_out("{'class': 'com.simiacryptus.mindseye.network.PipelineNetwork', 'inputs': ['0'], "
                  "'labels': {}, 'layers': {'A': " LAYER("java.LinearActivationLayer",
                                                         "'weights': [1, 1]") "}, 'nodes': {");
    for (int i = 1; i <= LENGTH; i++)
        fv_buffer_print(text, "\"%d\": \"A\"%s", i, i < LENGTH ? ", " : "}, \"links\": {");
    for (int i = 1; i <= LENGTH; i++)
        fv_buffer_print(text, "\"%d\": [\"%d\"]%s", i, i - 1, i < LENGTH ? ", " : "}");
    fv_buffer_print(text, ", \"head\": \"%d\"}", LENGTH);
    PASS(p, model_from_text(text->data), NULL, VECTOR(0));
    EXPECT_VALUES(p.y, 0, LENGTH);
}

#define GRAPH(links, head)                                                                         \
    NETWORK("'inputs': ['x'], 'nodes': {'a': 'A', 'b': 'A'}, 'layers': {'A': " PLAIN(              \
        "java.SqActivationLayer") "}, 'links': {" links "}, 'head': '" head "'")

TEST(a_nested_network_is_read_once_however_its_nodes_link_it) {
    enum { DEPTH = 21 }; /* one pass then runs millions of layers */
    FV_SCOPED fv_buffer *text = fv_buffer_new();
    for (int i = 0; i < DEPTH; i++)
        fv_buffer_print(
            text, "{'class': 'com.simiacryptus.mindseye.network.PipelineNetwork', "
                  "'labels': {}, 'inputs': ['x'], 'head': 'b', 'nodes': {'a': 'A', 'b': 'A'}, "
                  "'links': {'a': ['x'], 'b': ['x', 'a']}, 'layers': {'A': ");
    fv_buffer_print(text, PLAIN("java.SumInputsLayer"));
    for (int i = 0; i < DEPTH; i++) fv_buffer_print(text, "}}");
    FV_SCOPED fv_layer *layer = from_mindseye(text->data);
    EXPECT(layer);
}

TEST(a_bad_file_is_refused_with_its_cause) {
    static const char *const cases[][2] = {
        {"{'class': 'org.example.Mine', 'name': 'm'}",
         "layer \"m\": the class \"org.example.Mine\" is unknown"},
        {CHAIN_OF_1(PLAIN("java.CrossProductLayer")), "layers.java.CrossProductLayer\" is unknown"},
        {LAYER("cudnn.ActivationLayer", "'mode': 7, 'alpha': 1"), "with 7 for mode"},
        {LAYER("cudnn.ActivationLayer", "'mode': 1"), "alpha: expected a number, got nothing"},
        {LAYER("cudnn.ActivationLayer", "'mode': 1, 'alpha': '1, name=x'"),
         "alpha: expected a number"},
        {LAYER("cudnn.ActivationLayer", "'mode': 1, 'alpha': 1, 'precision': 'Half'"),
         "got \"Half\""},
        {LAYER("java.ImgTileSelectLayer", "'toroidal': true"), "toroidal"},
        {LAYER("java.LinearActivationLayer", "'weights': [1]"),
         "weights: expected 2 values, got 1"},
        {LAYER("java.VariableLayer", "'inner': 3"), "needs a \"class\""},
        {CHAIN_OF_1(PLAIN("java.MeanSqLossLayer")), "it needs 2 inputs, got 1"},
        {BIAS("[[1, 2], [3]]"), "ragged"},
        {BIAS("[]"), "expected a tensor or a number, got a list of 0"},
        {BIAS("[1, 'two']"), "got \"two\""},
        {BIAS("{'length': [2000000000], 'precision': 'Double', 'base64': 'AAAA'}"),
         "characters of base64, got 4"},
        {BIAS("{'length': [2000000000, 2000000000]}"), "more than 2147483647 elements"},
        {BIAS("{'length': [2], 'precision': 'Double', 'resource': 'r'}"), "load the whole archive"},
        {ENCODED("Uniform4", "AAAA"), "got \"Uniform4\""},
        {BIAS("[NaN,, ]"), "invalid JSON at line 1"},
        {GRAPH("'a': ['b'], 'b': ['a']", "a"), "a cycle"},
        {GRAPH("'a': ['c']", "a"), "there is no node \"c\""},
        {GRAPH("'a': 'x'", "a"), "links must be a list"},
        {GRAPH("", "z"), "head: there is no node \"z\""},
        {NETWORK("'inputs': ['x']"), "nodes must be an object, got nothing"}};
    for (int i = 0; i < FV_LENGTH(cases); i++)
        EXPECT_NULL(from_mindseye(cases[i][0]), FV_ERROR_FORMAT, cases[i][1]);
}

static fv_status write_entries(fv_writer *writer, const void *entries) {
    return fv_archive_write(writer, entries);
}

/* Returns an archive whose model wants two floats from the entry "r". */
static fv_buffer *archive_with(const char *model_name, const char *name, const void *bytes,
                               size_t size) {
    FV_SCOPED fv_dict *entries = fv_dict_new();
    FV_SCOPED fv_buffer *model =
        spelt_out(BIAS("{'length': [2], 'precision': 'Float', 'resource': 'r'}"));
    FV_SCOPED fv_buffer *resource = fv_buffer_new();
    fv_buffer_append(resource, bytes, size);
    EXPECT_OK(fv_dict_put(entries, name, resource));
    EXPECT_OK(fv_dict_put(entries, model_name, model));
    return fv_write_memory(write_entries, entries);
}

static fv_layer *load_and_release(fv_buffer *bytes) {
    fv_layer *layer = bytes ? fv_load_memory(bytes->data, bytes->size, NULL) : NULL;
    fv_unref(bytes);
    return layer;
}

static const char two_floats[] = "\x3f\xc0\0\0\xc0\0\0\0";

TEST(an_archives_entries_must_be_there_and_of_the_right_size) {
    if (!has_archives()) return;
    FV_SCOPED fv_layer *layer = load_and_release(archive_with("model.json", "r", two_floats, 8));
    EXPECT_VALUES(weight_named(layer, "bias"), 0, 1.5, -2);
    EXPECT_NULL(load_and_release(archive_with("model.json", "r", two_floats, 7)), FV_ERROR_FORMAT,
                "expected 8 bytes, got 7");
    EXPECT_NULL(load_and_release(archive_with("model.json", "r", two_floats, 9)), FV_ERROR_FORMAT,
                "at most 8 bytes, got 9");
    EXPECT_NULL(load_and_release(archive_with("model.json", "s", two_floats, 8)), FV_ERROR_FORMAT,
                "\"r\": it is missing");
    EXPECT_NULL(load_and_release(archive_with("data.pkl", "r", two_floats, 8)), FV_ERROR_FORMAT,
                "torch.save");
}

TEST(a_damaged_archive_gives_an_error_or_the_right_weights) {
    if (!has_archives()) return;
    FV_SCOPED fv_buffer *bytes = archive_with("model.json", "r", two_floats, 8);
    REQUIRE(bytes);
    EXPECT_NULL(fv_load_memory(bytes->data, bytes->size - 30, NULL), FV_ERROR_FORMAT, "truncated");
    for (size_t i = 0; i < bytes->size; i++) {
        bytes->data[i] ^= 0x40;
        FV_SCOPED fv_layer *layer = fv_load_memory(bytes->data, bytes->size, NULL);
        if (layer) EXPECT_VALUES(weight_named(layer, "bias"), 0, 1.5, -2);
        bytes->data[i] ^= 0x40;
    }
}

#ifndef FOVEA_ZIP
TEST(a_build_without_libzip_names_the_package) {
    EXPECT_NULL(fv_load_memory("PK\3\4\24\0\0\0\0\0", 10, NULL), FV_ERROR_UNSUPPORTED,
                "libzip-dev");
}
#endif

static fv_status load_and_write(void) {
    FV_SCOPED fv_layer *net =
        from_mindseye(CHAIN_OF_3(LAYER("cudnn.ImgLinearSubnetLayer",
                                       "'legs': [{'fromBand': 0, 'toBand': 1, 'network': " ENCODED(
                                           "Float", "P8AAAMAAAAA=") "}]"),
                                 SCALE("'id': 's', 'other': NaN"), SCALE("'id': 's'")));
    FV_NEED(net);
    FV_SCOPED fv_buffer *bytes = fv_save_memory(net, "mindseye");
    FV_NEED(bytes);
    return FV_OK;
}

TEST(reading_and_writing_survive_allocation_failures) {
    EXPECT_SURVIVES_ALLOCATION_FAILURES(load_and_write);
}
