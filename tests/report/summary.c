#include "core/pass.h"
#include "io/files.h"

#include "core/text.h"

static fv_layer *with_a_layer_used_twice(void) {
    return model_from_text(
        "{\"fovea\": 1, \"type\": \"network\", \"layers\": ["
        "{\"name\": \"conv\", \"type\": \"conv2d\", \"in_channels\": 3, \"out_channels\": 8,"
        " \"kernel_size\": 3, \"frozen\": true},"
        "{\"name\": \"block\", \"type\": \"network\", \"layers\": ["
        " {\"name\": \"fc\", \"type\": \"dense\", \"in_features\": 4, \"out_features\": 4},"
        " {\"same_as\": \"fc\"}]},"
        "{\"type\": \"activation\", \"mode\": \"relu\"}]}");
}

/* The convolution has 256 outputs of 27 multiply-adds, and the dense layer 256 of 4. Training
 * holds 976 bytes of weights, three times the 80 that are trainable, and 4,096 of outputs. */
TEST(a_summary_has_each_calls_shape_and_costs_and_counts_a_weight_once) {
    FV_SCOPED fv_layer *net = with_a_layer_used_twice();
    FV_SCOPED fv_buffer *text = fv_layer_summary(net, "2,3,6,6");
    REQUIRE(text);
    EXPECT_TEXT(
        fv_buffer_data(text),
        "name      type        output           parameters      FLOPs      memory\n"
        "conv      conv2d      [2, 8, 4, 4]            224     13.8 k     1.0 KiB\n"
        "block.fc  dense       [2, 8, 4, 4]             20      2.0 k     1.0 KiB\n"
        "block.1   dense       [2, 8, 4, 4]              0      2.0 k     1.0 KiB\n"
        "2         activation  [2, 8, 4, 4]              0        256     1.0 KiB\n"
        "total                 [2, 8, 4, 4]            244     18.2 k     4.0 KiB\n"
        "weights 976 B; with every output, the gradients and AdamW's state, about 5.2 KiB\n");
}

TEST(moving_values_costs_no_flops_and_pooling_one_for_each_value_read) {
    static const char *const cases[][3] = {{"flatten", "", " 0 "},
                                           {"reshape", "shape=[-1, 2]", " 0 "},
                                           {"permute", "dims=[0, 2, 3, 1]", " 0 "},
                                           {"slice", "dim=1, stop=2", " 0 "},
                                           {"pad", "pad=[1, 1]", " 0 "},
                                           {"pixel_shuffle", "factor=2", " 0 "},
                                           {"split_tiles", "size=2", " 0 "},
                                           {"upsample", "scale_factor=2", " 0 "},
                                           {"upsample", "size=2, mode=bilinear", " 128 "},
                                           {"max_pool2d", "kernel_size=3, stride=1", " 144 "},
                                           {"avg_pool2d", "kernel_size=2", " 64 "},
                                           {"adaptive_avg_pool2d", "output_size=1", " 64 "},
                                           {"reduce", "mode=sum", " 64 "}};
    for (int i = 0; i < FV_LENGTH(cases); i++) {
        FV_SCOPED fv_layer *layer = fv_layer_new(cases[i][0], cases[i][1]);
        FV_SCOPED fv_buffer *text = fv_layer_summary(layer, "1,4,4,4");
        REQUIRE(text);
        const char *table = fv_buffer_data(text), *row = strchr(table, '\n') + 1;
        const char *column_end = row + (strstr(table, "FLOPs ") - table) + strlen("FLOPs ");
        EXPECT_THAT(fv_starts_with(column_end - strlen(cases[i][2]), cases[i][2]), "%s", table);
    }
}

TEST(a_summary_takes_tokens_and_models_too_large_to_run) {
    FV_SCOPED fv_layer *net = fv_embedding(1 << 20, 1 << 18, NULL);
    FV_SCOPED fv_buffer *text = fv_layer_summary(net, "1,4");
    REQUIRE(text);
    EXPECT(strstr(fv_buffer_data(text), "[1, 4, 262144]  274,877,906,944"));
    EXPECT(strstr(fv_buffer_data(text), "weights 1.0 TiB"));
}

TEST(a_shape_that_does_not_fit_is_blamed_on_its_layer) {
    FV_SCOPED fv_layer *net = with_a_layer_used_twice();
    EXPECT_NULL(fv_layer_summary(net, "2,3,7,7"), FV_ERROR_SHAPE,
                "\"block.fc\" (dense): expected 4");
    EXPECT_NULL(fv_layer_dot(net, "2,1,6,6"), FV_ERROR_SHAPE, "\"conv\" (conv2d): expected 3");
    EXPECT_NULL(fv_layer_summary(net, NULL), FV_ERROR_ARGUMENT, "NULL");
}

static fv_status summarise_and_draw(void) {
    FV_SCOPED fv_layer *net = FV_SEQUENTIAL(FV_SEQUENTIAL(fv_dense(2, 3, NULL)), fv_flatten(NULL));
    FV_SCOPED fv_buffer *summary = fv_layer_summary(net, "1,2");
    FV_SCOPED fv_buffer *graph = summary ? fv_layer_dot(net, "1,2") : NULL;
    return graph ? FV_OK : fv_failure();
}

TEST(summaries_and_graphs_survive_each_failed_allocation) {
    EXPECT_SURVIVES_ALLOCATION_FAILURES(summarise_and_draw);
}
