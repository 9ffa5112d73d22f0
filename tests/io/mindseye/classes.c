/* The expected values follow from each class's definition. */
#include "io/mindseye/models.h"

#include <math.h>

#define EXPECT_GIVES(text, x, shape, ...)                                                          \
    expect_gives(text, x, NULL, shape, FV_LIST(double, __VA_ARGS__))
#define EXPECT_JOINS(text, x, t, shape, ...)                                                       \
    expect_gives(text, x, t, shape, FV_LIST(double, __VA_ARGS__))

/* Takes the layer and the inputs. */
static bool gives(fv_layer *layer, fv_tensor *x, fv_tensor *t, const char *shape,
                  const double *values, int count) {
    __attribute__((cleanup(pass_free))) pass p =
        pass_run(layer, NULL, (fv_tensor *[]){x, t}, t ? 2 : 1);
    EXPECT_SHAPE(p.y, shape);
    return EXPECT_ARRAY(p.y, 1e-12, values, count);
}

/* It must also survive being saved in either format. */
static void expect_gives(const char *text, fv_tensor *x, fv_tensor *t, const char *shape,
                         const double *values, int count) {
    fv_layer *layer = from_mindseye(text);
    EXPECT_THAT(gives(model_reloaded(layer, "json"), fv_ref(x), fv_ref(t), shape, values, count),
                "%s in Fovea's format", text);
    if (!strstr(text, "TileSubnet"))
        EXPECT_THAT(
            gives(model_reloaded(layer, "mindseye"), fv_ref(x), fv_ref(t), shape, values, count),
            "%s written again", text);
    EXPECT_THAT(gives(layer, x, t, shape, values, count), "%s", text);
}

static fv_tensor *few(void) {
    return DOUBLES(FV_SHAPE(1, 3), -2, 0, 0.5);
}

static fv_tensor *image(int64_t bands, int64_t height, int64_t width) {
    return counting(FV_SHAPE(1, bands, height, width));
}

DEVICE_TEST(functions_have_mindseyes_values_at_zero_and_below) {
    EXPECT_GIVES(LAYER("java.ReLuActivationLayer", "'weights': [-3.0]"), few(), "[1, 3]", 6, 0, 0);
    EXPECT_GIVES(LAYER("java.LinearActivationLayer", "'weights': [2.0, 1.0E-1]"), few(), "[1, 3]",
                 -3.9, 0.1, 1.1);
    EXPECT_GIVES(LAYER("java.SigmoidActivationLayer", "'balanced': true"), few(), "[1, 3]",
                 tanh(-1), 0, tanh(0.25));
    EXPECT_GIVES(LAYER("java.SinewaveActivationLayer", "'balanced': false"), few(), "[1, 3]",
                 (1 - sin(2)) / 2, 0.5, (1 + sin(0.5)) / 2);
    EXPECT_GIVES(LAYER("java.HyperbolicActivationLayer", "'weights': [4, 2], 'negativeMode': -1"),
                 few(), "[1, 3]", 1 - sqrt(17) / 2, -0.75, sqrt(5) / 4 - 1);
    EXPECT_GIVES(LAYER("java.NthPowerActivationLayer", "'power': -0.5"), few(), "[1, 3]", 0, 0,
                 sqrt(2));
    EXPECT_GIVES(LAYER("java.NthPowerActivationLayer", "'power': -1.0"), few(), "[1, 3]", -0.5, 0,
                 2);
    EXPECT_GIVES(LAYER("java.NthPowerActivationLayer", "'power': 0.0"), few(), "[1, 3]", 1, 1, 1);
    EXPECT_GIVES(PLAIN("java.LogActivationLayer"), few(), "[1, 3]", log(2), 0, -log(2));
    EXPECT_GIVES(PLAIN("java.EntropyLayer"), few(), "[1, 3]", 2 * log(2), 0, log(2) / 2);
    EXPECT_GIVES(PLAIN("java.BinaryEntropyActivationLayer"), few(), "[1, 3]", INFINITY, INFINITY,
                 -log(2));
    EXPECT_GIVES(LAYER("java.MaxConstLayer", "'maxValue': 0.25"), few(), "[1, 3]", -2, 0, 0.25);
    EXPECT_GIVES(LAYER("cudnn.ActivationLayer", "'mode': 1, 'alpha': 3"), few(), "[1, 3]", 0, 0,
                 1.5);
    EXPECT_GIVES(LAYER("cudnn.SquareActivationLayer", "'alpha': -2"), few(), "[1, 3]", -8, 0, -0.5);
}

DEVICE_TEST(java_classes_see_an_item_as_a_run_of_values) {
    EXPECT_GIVES(LAYER("java.BiasLayer", "'bias': [10, 20]"), image(2, 1, 1), "[1, 2, 1, 1]", 11,
                 22);
    EXPECT_GIVES(LAYER("java.BiasLayer", "'bias': 10"), image(1, 2, 1), "[1, 1, 2, 1]", 11, 12);
    EXPECT_GIVES(PLAIN("java.SoftmaxActivationLayer"), DOUBLES(FV_SHAPE(1, 2, 1), 0, log(3)),
                 "[1, 2, 1]", 0.25, 0.75);
    EXPECT_GIVES(PLAIN("java.L1NormalizationLayer"), DOUBLES(FV_SHAPE(2, 2), 1, -1, 1, -3),
                 "[2, 2]", 1, -1, -0.5, 1.5);
    EXPECT_JOINS(ON_TWO(PLAIN("java.SumInputsLayer")), counting(FV_SHAPE(2, 2, 1)),
                 DOUBLES(FV_SHAPE(2, 1), 10, 20), "[2, 2, 1]", 11, 12, 23, 24);
    EXPECT_JOINS(PLAIN("java.ProductInputsLayer"), DOUBLES(FV_SHAPE(1, 1), 10),
                 counting(FV_SHAPE(2, 1, 2)), "[2, 1, 2]", 10, 20, 30, 40);
    EXPECT_JOINS(ON_TWO(PLAIN("java.AvgReducerLayer")), few(), image(2, 1, 2), "[1, 1]", 2);
    EXPECT_JOINS(PLAIN("java.TensorConcatLayer"), few(), image(1, 1, 2), "[1, 5]", -2, 0, 0.5, 1,
                 2);
    EXPECT_JOINS(PLAIN("java.MeanSqLossLayer"), counting(FV_SHAPE(2, 2)),
                 DOUBLES(FV_SHAPE(1, 2), 1, 1), "[2, 1]", 0.5, 6.5);
    EXPECT_JOINS(PLAIN("java.EntropyLossLayer"), few(), DOUBLES(FV_SHAPE(1, 3), 1, 0, 2), "[1, 1]",
                 log(4e12));
}

DEVICE_TEST(a_product_with_one_zero_has_a_gradient_there) {
    PASS(p, from_mindseye(PLAIN("java.ProductLayer")), NULL,
         DOUBLES(FV_SHAPE(3, 3), -2, 0, 3, 0, 0, 1, -1, -2, -3));
    EXPECT_VALUES(p.y, 1e-12, 0, 0, -6);
    EXPECT_VALUES(p.dx[0], 1e-12, 0, -6, 0, 0, 0, 0, 6, 3, 2);
}

DEVICE_TEST(gradients_are_right_where_mindseyes_are_not) {
    PASS(relu, from_mindseye(LAYER("java.ReLuActivationLayer", "'weights': [-3]")), NULL, few());
    EXPECT_VALUES(relu.dx[0], 0, -3, 0, 0);
    PASS(sigmoid, from_mindseye(LAYER("cudnn.ActivationLayer", "'mode': 0, 'alpha': 3")), NULL,
         DOUBLES(FV_SHAPE(1), 0));
    EXPECT_VALUES(sigmoid.dx[0], 1e-12, 0.75);
    PASS(loss, from_mindseye(PLAIN("java.EntropyLossLayer")), NULL,
         DOUBLES(FV_SHAPE(1, 3), 0, 1, 2), DOUBLES(FV_SHAPE(1, 3), 1, 1, 1));
    EXPECT_VALUES(loss.dx[0], 1e-12, 0, -1, 0);
    PASS(sure, from_mindseye(PLAIN("java.EntropyLossLayer")), NULL, DOUBLES(FV_SHAPE(1, 2), 1, 0),
         DOUBLES(FV_SHAPE(1, 2), 1, 0));
    EXPECT_VALUES(sure.y, 0, 0);
}

#define MEAN_OR_STORED LAYER("java.AvgMetaLayer", "'minBatchCount': 1, 'lastResult': [7, 8]")

DEVICE_TEST(a_small_batch_gets_the_stored_mean) {
    EXPECT_GIVES(MEAN_OR_STORED, counting(FV_SHAPE(2, 2)), "[1, 2]", 2, 3);
    EXPECT_GIVES(MEAN_OR_STORED, counting(FV_SHAPE(1, 2)), "[1, 2]", 7, 8);
    EXPECT_GIVES(LAYER("java.SumMetaLayer", "'minBatches': 1, 'lastResult': null"),
                 counting(FV_SHAPE(2, 2)), "[1, 2]", 4, 6);
    EXPECT_JOINS(PLAIN("java.ScaleMetaLayer"), counting(FV_SHAPE(2, 2)), counting(FV_SHAPE(2, 2)),
                 "[2, 2]", 1, 4, 3, 8);
    EXPECT_JOINS(PLAIN("java.BiasMetaLayer"), counting(FV_SHAPE(2, 2)), image(2, 1, 1), "[2, 2]", 2,
                 4, 4, 6);
}

DEVICE_TEST(a_normalization_runs_its_stored_graph) {
    EXPECT_GIVES(
        LAYER("java.NormalizationMetaLayer",
              "'inputs': ['x'], 'labels': {}, 'head': 'e', 'nodes': {'a': 'A', 'b': 'B', 'c': 'C', "
              "'d': 'D', 'e': 'E'}, "
              "'links': {'a': ['x'], 'b': ['a'], 'c': ['b'], 'd': ['c'], 'e': ['x', 'd']}, "
              "'layers': {"
              "'A': {'class': '@java.SqActivationLayer'}, 'B': {'class': '@java.AvgReducerLayer'}, "
              "'C': {'class': '@java.AvgMetaLayer', 'minBatchCount': 1}, "
              "'D': {'class': '@java.NthPowerActivationLayer', 'power': -0.5}, 'E': {'class': "
              "'@java.ProductInputsLayer'}}"),
        DOUBLES(FV_SHAPE(2, 2, 1, 1), 0, 0, 0, 4), "[2, 2, 1, 1]", 0, 0, 0, 2);
}

DEVICE_TEST(bands_are_reduced_and_chosen) {
    EXPECT_GIVES(LAYER("cudnn.BandReducerLayer", "'mode': 0, 'alpha': 2"), image(2, 2, 1),
                 "[1, 2, 1, 1]", 4, 8);
    EXPECT_GIVES(LAYER("cudnn.BandAvgReducerLayer", "'alpha': 2"), image(2, 2, 1), "[1, 2, 1, 1]",
                 3, 7);
    EXPECT_GIVES(PLAIN("cudnn.AvgReducerLayer"), image(2, 2, 1), "[1, 1, 1, 1]", 2.5);
    EXPECT_GIVES(LAYER("cudnn.GramianLayer", "'alpha': 4"), image(2, 2, 1), "[1, 4, 1, 1]", 10, 22,
                 22, 50);
    EXPECT_GIVES(LAYER("cudnn.SoftmaxActivationLayer", "'mode': 'CHANNEL', 'algorithm': 'LOG'"),
                 DOUBLES(FV_SHAPE(1, 2, 1, 2), 0, 5, log(3), 5), "[1, 2, 1, 2]", log(0.25),
                 log(0.5), log(0.75), log(0.5));
    EXPECT_GIVES(LAYER("cudnn.ImgBandSelectLayer", "'from': 1, 'to': 3"), image(4, 1, 1),
                 "[1, 2, 1, 1]", 2, 3);
    EXPECT_JOINS(LAYER("cudnn.ImgConcatLayer", "'maxBands': 3"), image(2, 1, 1), image(2, 1, 1),
                 "[1, 3, 1, 1]", 1, 2, 1);
    EXPECT_JOINS(PLAIN("cudnn.GateBiasLayer"), image(2, 1, 2), image(2, 1, 1), "[1, 2, 1, 2]", 2, 3,
                 5, 6);
    EXPECT_JOINS(PLAIN("cudnn.ProductLayer"), image(2, 1, 2), image(1, 1, 2), "[1, 2, 1, 2]", 1, 4,
                 3, 8);
}

DEVICE_TEST(images_are_cropped_padded_and_folded) {
    EXPECT_GIVES(LAYER("cudnn.ImgCropLayer", "'sizeX': 2, 'sizeY': 2"), image(1, 1, 5),
                 "[1, 1, 2, 2]", 2, 3, 0, 0);
    EXPECT_GIVES(LAYER("cudnn.ImgMinSizeLayer", "'sizeX': 4, 'sizeY': 1"), image(1, 2, 1),
                 "[1, 1, 2, 4]", 0, 1, 0, 0, 0, 2, 0, 0);
    EXPECT_GIVES(LAYER("cudnn.ImgModulusPaddingLayer",
                       "'sizeX': -2, 'sizeY': 2, 'offsetX': 0, 'offsetY': 0"),
                 image(1, 1, 4), "[1, 1, 2, 2]", 2, 3, 0, 0);
    EXPECT_GIVES(LAYER("cudnn.ImgZeroPaddingLayer", "'sizeX': -1, 'sizeY': 1"), image(1, 1, 3),
                 "[1, 1, 3, 1]", 0, 2, 0);
    EXPECT_GIVES(
        LAYER("java.ImgTileSelectLayer", "'sizeX': 4, 'sizeY': 1, 'positionX': -1, 'positionY': 1"),
        image(1, 2, 4), "[1, 1, 1, 3]", 0, 5, 6);
    EXPECT_GIVES(LAYER("java.ImgReshapeLayer", "'kernelSizeX': 2, 'expandPlasma': true"),
                 image(4, 1, 1), "[1, 1, 2, 2]", 1, 3, 2, 4);
    EXPECT_JOINS(ON_TWO(LAYER("cudnn.ImgTileAssemblyLayer", "'rows': 1, 'columns': 2")),
                 image(1, 2, 1), image(1, 2, 2), "[1, 1, 2, 3]", 1, 1, 2, 2, 3, 4);
}

DEVICE_TEST(the_last_window_of_a_java_maximum_moves_back) {
    EXPECT_GIVES(LAYER("java.MaxPoolingLayer", "'heapCopy': [2, 1, 1]"),
                 DOUBLES(FV_SHAPE(1, 1, 1, 3), 1, 5, 2), "[1, 1, 1, 2]", 5, 5);
    EXPECT_GIVES(LAYER("java.MaxPoolingLayer", "'heapCopy': [1, 2, 2]"), image(3, 2, 1),
                 "[1, 2, 1, 1]", 4, 6);
    EXPECT_GIVES(LAYER("cudnn.PoolingLayer",
                       "'mode': 2, 'alpha': 2, 'windowX': 2, 'windowY': 1, 'strideX': "
                       "1, 'strideY': 1, 'paddingX': 1, 'paddingY': 0"),
                 image(1, 1, 2), "[1, 1, 1, 3]", 2, 3, 4);
}

#define ROW_KERNEL(keys)                                                                           \
    LAYER("cudnn.conv.ConvolutionLayer",                                                           \
          "'filter': [[[100, 10, 1]]], 'inputBands': 1, 'outputBands': 1, 'strideY': 1, " keys)

DEVICE_TEST(convolutions_flip_their_kernels_and_pad_in_their_own_ways) {
    EXPECT_GIVES(ROW_KERNEL("'strideX': 1, 'paddingX': null"), image(1, 1, 3), "[1, 1, 1, 3]", 210,
                 321, 32);
    EXPECT_GIVES(ROW_KERNEL("'strideX': 1, 'paddingX': 1, 'paddingY': 0"), image(1, 1, 2),
                 "[1, 1, 1, 4]", 100, 210, 21, 2);
    EXPECT_GIVES(ROW_KERNEL("'strideX': 1, 'paddingX': -1, 'paddingY': 0"), image(1, 1, 5),
                 "[1, 1, 1, 1]", 432);
    EXPECT_GIVES(ROW_KERNEL("'strideX': 2"), image(1, 1, 5), "[1, 1, 1, 2]", 321, 543);
    EXPECT_GIVES(LAYER("cudnn.conv.SimpleConvolutionLayer",
                       "'filter': [[[1]], [[10]], [[2]], [[20]], [[3]], [[30]]], 'strideX': 1, "
                       "'strideY': 1, 'paddingX': 0, 'paddingY': 0"),
                 image(2, 1, 1), "[1, 3, 1, 1]", 21, 42, 63);
    EXPECT_GIVES(LAYER("aparapi.ConvolutionLayer", "'filter': [[[100, 10, 1]]]"), image(1, 2, 3),
                 "[1, 1, 2, 3]", 400, 540, 654, 0, 0, 0);
    EXPECT_GIVES(
        LAYER("cudnn.conv.FullyConnectedLayer",
              "'inputDims': [2], 'outputDims': [3], 'weights': [[1, 2], [3, 10], [20, 30]]"),
        counting(FV_SHAPE(1, 2)), "[1, 3]", 21, 42, 63);
}

#define PADDING(size) LAYER("cudnn.ImgZeroPaddingLayer", "'sizeY': 0, 'sizeX': " size)
#define TILES(side, stride, inner)                                                                 \
    LAYER("cudnn.ImgTileSubnetLayer", "'width': " side ", 'height': " side ", 'strideY': " side    \
                                      ", 'strideX': " stride ", 'inner': " inner)
#define EXPLODED(stride)                                                                           \
    CHAIN_OF_3(PADDING("1"),                                                                       \
               LAYER("cudnn.conv.SimpleConvolutionLayer",                                          \
                     "'filter': [[[100, 10, 1]]], 'strideX': " stride ", 'strideY': 1, "           \
                     "'paddingX': 1, 'paddingY': 0"),                                              \
               PADDING("-1"))

DEVICE_TEST(an_exploded_convolution_becomes_one_layer_without_seams) {
    static const char text[] = TILES("836", "835", EXPLODED("1"));
    EXPECT_GIVES(text, image(1, 1, 5), "[1, 1, 1, 5]", 210, 321, 432, 543, 54);
    FV_SCOPED fv_layer *layer = from_mindseye(text);
    FV_SCOPED fv_buffer *table = fv_layer_describe(layer);
    EXPECT(table && strstr(table->data, "filter_bank") && !strstr(table->data, " pad "));
    PASS(wide, fv_ref(layer), NULL, image(1, 1, 900));
    EXPECT_SHAPE(wide.y, "[1, 1, 1, 900]");
}

DEVICE_TEST(a_strided_one_has_no_seams_either) {
    static const char text[] = TILES("836", "835", EXPLODED("2"));
    EXPECT_GIVES(text, image(1, 1, 5), "[1, 1, 1, 2]", 321, 543);
    PASS(wide, from_mindseye(text), NULL, image(1, 1, 900));
    EXPECT_SHAPE(wide.y, "[1, 1, 1, 449]");
}

DEVICE_TEST(small_tiles_around_a_convolution_are_kept) {
    EXPECT_GIVES(TILES("3", "2", EXPLODED("1")), image(1, 1, 5), "[1, 1, 3, 6]", 210, 321, 32, 430,
                 543, 54, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
}

DEVICE_TEST(subnets_run_on_tiles_and_on_ranges_of_bands) {
    EXPECT_GIVES(TILES("3", "3", PLAIN("cudnn.SumReducerLayer")), image(1, 1, 5), "[1, 1, 1, 2]", 6,
                 9);
    EXPECT_GIVES(LAYER("cudnn.ImgLinearSubnetLayer",
                       "'legs': [{'fromBand': 0, 'toBand': 1, 'network': {'class': "
                       "'@java.SqActivationLayer', 'id': 's'}}, {'fromBand': 1, 'toBand': 2, "
                       "'network': {'class': '@java.SqActivationLayer', 'id': 's'}}]"),
                 image(2, 1, 2), "[1, 1, 1, 2]", 10, 20);
}

TEST(constants_are_read_in_each_of_their_forms) {
    EXPECT_GIVES(LAYER("ValueLayer", "'values': [[1, 2], [3, 4]]"), few(), "[2, 2]", 1, 2, 3, 4);
    EXPECT_GIVES(LAYER("java.ValueLayer", "'value': [1, 2]"), few(), "[1, 2]", 1, 2);
    EXPECT_GIVES(LAYER("java.LoggingWrapperLayer",
                       "'inner': " LAYER("cudnn.ValueLayer", "'value': [[[1]], [[2]]]")),
                 few(), "[1, 2, 1, 1]", 1, 2);
}
