/* What a saved model says, and that it means the same when loaded. */
#include "files.h"

#include "io/model_json.h"

/* The model is written as `expected`, and so is its reloaded copy, with the same weights. */
static void expect_json(fv_layer *layer, const char *expected) {
    REQUIRE(layer);
    FV_SCOPED fv_buffer *text = fv_model_json(layer);
    REQUIRE(text);
    EXPECT_THAT(strcmp(text->data, expected) == 0, "got\n%s\nexpected\n%s", text->data, expected);
    for (int i = 0; i < FV_LENGTH(model_formats); i++) {
        FV_SCOPED fv_layer *copy = model_reloaded(layer, model_formats[i]);
        REQUIRE(copy);
        FV_SCOPED fv_buffer *again = fv_model_json(copy);
        EXPECT(buffers_equal(text, again));
        EXPECT(weights_equal(layer, copy));
    }
}

TEST(a_file_has_a_line_for_each_layer_and_weight) {
    const char *text =
        "{\"fovea\": 1, \"type\": \"network\", \"precision\": \"f32\", \"layers\": [\n"
        "  {\"name\": \"fc\", \"type\": \"dense\", \"in_features\": 2, \"out_features\": 1},\n"
        "  {\"type\": \"activation\", \"mode\": \"relu\"},\n"
        "  {\"type\": \"add\", \"from\": [\"1\", \"input\"]}],\n"
        " \"weights\": {\n"
        "  \"fc.weight\": {\"dtype\": \"F32\", \"shape\": [1, 2], \"values\": [0.1, -1]},\n"
        "  \"fc.bias\": {\"dtype\": \"F32\", \"shape\": [1], \"values\": [\"-inf\"]}}}\n";
    FV_SCOPED fv_layer *layer = model_from_text(text);
    FV_SCOPED fv_buffer *saved = fv_save_memory(layer, "json");
    REQUIRE(saved);
    EXPECT_THAT(strcmp(saved->data, text) == 0, "got\n%s", saved->data);
}

TEST(defaults_are_left_out_but_zero_and_false_are_not) {
    FV_SCOPED fv_layer *layer = FV_NETWORK(
        "inputs=[input], output=1", fv_activation(FV_TANH, "name=0, from=input, alpha=0"),
        fv_dense(1, 1, "from=0, bias=false, frozen=false, precision=f32"));
    expect_json(layer,
                "{\"fovea\": 1, \"type\": \"network\", \"precision\": \"f32\", \"layers\": [\n"
                "  {\"type\": \"activation\", \"mode\": \"tanh\", \"alpha\": 0},\n"
                "  {\"type\": \"dense\", \"in_features\": 1, \"out_features\": 1, "
                "\"bias\": false}]}");
}

TEST(inputs_and_output_are_kept) {
    FV_SCOPED fv_layer *layer = FV_NETWORK("inputs=[a, b], output=sum", fv_softmax("from=b"),
                                           fv_add("name=sum, from=[a, 0]"), fv_softmax(NULL));
    expect_json(layer, "{\"fovea\": 1, \"type\": \"network\", \"precision\": \"f32\", "
                       "\"inputs\": [\"a\", \"b\"], \"output\": \"sum\", \"layers\": [\n"
                       "  {\"type\": \"softmax\", \"from\": [\"b\"]},\n"
                       "  {\"name\": \"sum\", \"type\": \"add\", \"from\": [\"a\", \"0\"]},\n"
                       "  {\"type\": \"softmax\"}]}");
    FV_SCOPED fv_layer *empty = fv_network(NULL, NULL, 0);
    expect_json(empty,
                "{\"fovea\": 1, \"type\": \"network\", \"precision\": \"f32\", \"layers\": []}");
}

TEST(precision_and_frozen_stand_where_they_change) {
    FV_SCOPED fv_layer *layer = FV_NETWORK("precision=f64",
                                           FV_NETWORK("precision=bf16", fv_softmax("frozen=true"),
                                                      fv_add("precision=f64, frozen=true")),
                                           fv_softmax("frozen=true"), fv_softmax(NULL));
    expect_json(layer,
                "{\"fovea\": 1, \"type\": \"network\", \"precision\": \"f64\", \"layers\": [\n"
                "  {\"type\": \"network\", \"precision\": \"bf16\", \"frozen\": true, "
                "\"layers\": [\n"
                "    {\"type\": \"softmax\"},\n"
                "    {\"type\": \"add\", \"precision\": \"f64\"}]},\n"
                "  {\"type\": \"softmax\", \"frozen\": true},\n"
                "  {\"type\": \"softmax\"}]}");
}

TEST(a_layer_thawed_inside_a_frozen_network_stays_thawed) {
    FV_SCOPED fv_layer *layer =
        FV_NETWORK("frozen=true", fv_dense(1, 1, NULL), fv_dense(1, 1, "name=head"));
    REQUIRE_OK(fv_layer_set(fv_layer_find(layer, "head"), "frozen=false"));
    FV_SCOPED fv_layer *copy = model_reloaded(layer, "json");
    FV_SCOPED fv_dict *parameters = fv_layer_parameters(copy);
    REQUIRE(parameters);
    EXPECT(!fv_parameter_trainable(fv_dict_parameter(parameters, "0.weight")));
    EXPECT(fv_parameter_trainable(fv_dict_parameter(parameters, "head.weight")));
}

#define DENSE "\"type\": \"dense\", \"in_features\": 2, \"out_features\": 2"

TEST(one_layer_object_in_several_places_stays_shared) {
    FV_SCOPED fv_layer *shared = fv_dense(2, 2, "name=fc");
    FV_SCOPED fv_layer *layer =
        FV_SEQUENTIAL(fv_ref(shared), fv_ref(shared), FV_SEQUENTIAL(fv_ref(shared)));
    expect_json(layer,
                "{\"fovea\": 1, \"type\": \"network\", \"precision\": \"f32\", \"layers\": [\n"
                "  {\"name\": \"fc\", " DENSE "},\n"
                "  {\"same_as\": \"fc\"},\n"
                "  {\"type\": \"network\", \"layers\": [\n"
                "    {\"name\": \"fc\", " DENSE "}]}],\n"
                " \"tie\": {\n"
                "  \"2.fc.weight\": \"fc.weight\",\n"
                "  \"2.fc.bias\": \"fc.bias\"}}");
}

TEST(a_tied_weight_goes_by_the_name_it_was_tied_to) {
    FV_SCOPED fv_layer *layer = FV_SEQUENTIAL(
        FV_NETWORK("tie={0.weight=1.weight}", fv_dense(2, 2, NULL), fv_dense(2, 2, "frozen=true")));
    expect_json(layer,
                "{\"fovea\": 1, \"type\": \"network\", \"precision\": \"f32\", \"layers\": [\n"
                "  {\"type\": \"network\", \"layers\": [\n"
                "    {" DENSE "},\n"
                "    {" DENSE ", \"frozen\": true}]}],\n"
                " \"tie\": {\n"
                "  \"0.0.weight\": \"0.1.weight\"}}");
}

TEST(names_comments_meta_and_import_are_kept_as_they_stand) {
    const char *text =
        "{\"fovea\": 1, \"name\": \"top\", \"type\": \"network\", \"precision\": \"f32\", "
        "\"comment\": \"two\\nlines\", \"layers\": [\n"
        "  {\"name\": \"a \\\"b\\\" \\\\ \xc3\xa9\", " DENSE ", \"comment\": \"%s\\u0009\"},\n"
        "  {\"same_as\": \"a \\\"b\\\" \\\\ \xc3\xa9\", \"comment\": \"again\"}],\n"
        " \"meta\": {\"seed\":9007199254740993,  \"x\": [0.30000000000000004, \"}\"], \"meta\": "
        "1},\n"
        " \"import\": {\"prefix\":\"m.\",  \"comment\": [1e400, null]}}";
    FV_SCOPED fv_layer *layer = model_from_text(text);
    expect_json(layer, text);
}

TEST(meta_can_be_set_replaced_and_removed) {
    FV_SCOPED fv_layer *layer = fv_softmax(NULL);
    EXPECT(!fv_layer_meta(layer) && fv_error_code() == FV_OK);
    REQUIRE_OK(fv_layer_set_meta(layer, "\xef\xbb\xbf {\"classes\": [\"a\"]}\n"));
    REQUIRE_OK(fv_layer_set_meta(layer, fv_layer_meta(layer)));
    EXPECT_FAILS(fv_layer_set_meta(layer, "[1]"), FV_ERROR_FORMAT, "meta: expected a JSON object");
    EXPECT_FAILS(fv_layer_set_meta(layer, "{}, \"x\": {}"), FV_ERROR_FORMAT, "invalid JSON");
    EXPECT_FAILS(fv_layer_set_meta(layer, ""), FV_ERROR_FORMAT, "empty");
    FV_SCOPED fv_layer *copy = model_reloaded(layer, "safetensors");
    REQUIRE(fv_layer_meta(copy));
    EXPECT(strcmp(fv_layer_meta(copy), "{\"classes\": [\"a\"]}") == 0);
    EXPECT(fv_layer_set_meta(copy, NULL) == FV_OK && !fv_layer_meta(copy));
}

TEST(meta_too_deep_to_load_again_is_refused) {
    enum { LISTS = CJSON_NESTING_LIMIT - 1 };
    char text[2 * LISTS + 8] = "{\"a\":";
    memset(text + 5, '[', LISTS);
    memset(text + 5 + LISTS, ']', LISTS);
    text[5 + 2 * LISTS] = '}';
    FV_SCOPED fv_layer *layer = fv_softmax(NULL);
    EXPECT_FAILS(fv_layer_set_meta(layer, text), FV_ERROR_FORMAT, "nested");
}

TEST(meta_that_other_readers_would_refuse_is_refused) {
    static const char *const cases[][2] = {
        {"\"caf\xe9\"", "line 1, column 11, after `{\"a\": \"caf`: the byte 0xe9 is not UTF-8"},
        {"\"\x80\"", "0x80 is not UTF-8"},
        {"\"\xc0\xaf\"", "0xc0 is not UTF-8"},         /* overlong */
        {"\"\xe0\x9f\xbf\"", "0xe0 is not UTF-8"},     /* overlong */
        {"\"\xed\xa0\x80\"", "0xed is not UTF-8"},     /* a surrogate */
        {"\"\xf4\x90\x80\x80\"", "0xf4 is not UTF-8"}, /* past the last character */
        {"\"\xe2\x82\"", "0xe2 is not UTF-8"},
        {"\"two\nlines\"", "lacks its closing quote on this line"},
        {"\f1", "\\u000c must be escaped"},
        {"\"C:\\users\"", "invalid JSON"},
        {"[1,\n 01]", "line 2, column 2, near `01]}`: a number may not have a leading zero"},
        {"1.", "a digit on each side"},
        {"1.e5", "a digit on each side"},
        {"-.5", "a digit on each side"}};
    FV_SCOPED fv_layer *layer = fv_softmax(NULL);
    for (int i = 0; i < FV_LENGTH(cases); i++) {
        char meta[64], model[128];
        snprintf(meta, sizeof meta, "{\"a\": %s}", cases[i][0]);
        snprintf(model, sizeof model, "{\"fovea\": 1, \"type\": \"add\", \"meta\": %s}", meta);
        EXPECT_FAILS(fv_layer_set_meta(layer, meta), FV_ERROR_FORMAT, cases[i][1]);
        EXPECT_NULL(model_from_text(model), FV_ERROR_FORMAT, "invalid JSON");
    }
    EXPECT_OK(fv_layer_set_meta(
        layer,
        "{\"\x7f\xc2\x80\xe0\xa0\x80\xed\x9f\xbf\xee\x80\x80\xf0\x90\x80\x80\xf4\x8f\xbf\xbf\":"
        "\t[0, -0, 0.01, -10.5e-01, 1E+05, true, \"01 \\\\user \\\" \\u00E9\"]\r\n}"));
}

TEST(a_name_that_is_not_utf8_is_neither_loaded_nor_saved) {
    EXPECT_NULL(model_from_text("{\"fovea\": 1, \"type\": \"add\", \"name\": \"caf\xe9\"}"),
                FV_ERROR_FORMAT, "0xe9 is not UTF-8");
    FV_SCOPED fv_layer *layer = FV_SEQUENTIAL(fv_dense(1, 1, "name=caf\xe9"));
    for (int i = 0; i < FV_LENGTH(model_formats); i++)
        EXPECT_NULL(fv_save_memory(layer, model_formats[i]), FV_ERROR_FORMAT,
                    "after `{\"name\": \"caf`: the byte 0xe9 is not UTF-8");
}
