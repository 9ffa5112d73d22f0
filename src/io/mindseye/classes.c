#include "io/mindseye/classes.h"

#include <math.h>

#define FORMULA(text) "{type=formula, formula=\"" text "\"}"
#define FORMULA_WITH(text, weights) "{type=formula, formula=\"" text "\", parameters={" weights "}}"
#define FORMULA_OF(text, names, from)                                                              \
    "{type=formula, formula=\"" text "\", inputs=[" names "], from=[" from "]}"
#define IDENTITY "{type=activation, mode=identity}"
#define TIMES_ALPHA "{type=activation, mode=identity, alpha=$alpha}"

/* The java classes see an item as a run of values, whatever its dimensions. */
#define FLATTEN_EACH "@({name=f#, type=flatten, from=x#}), "
#define FLAT(entries) FLATTEN_EACH entries ", {type=reshape_as, from=[last, @(x#)]}"
#define REDUCE(mode, dims) "{type=reduce, mode=" mode ", dims=[" dims "], keepdim=true}"
#define NAMED(name, entry) "{name=" name ", " entry "}"

#define DENSE                                                                                      \
    "{type=flatten}, {type=dense, in_features=$inputDims.product, "                                \
    "out_features=$outputDims.product, bias=false}, {type=reshape, shape=[$outputDims]}"
#define POOL(type)                                                                                 \
    "{type=" type ", kernel_size=[$windowY, $windowX], stride=[$strideY, $strideX], "              \
    "padding=[$paddingY, $paddingX]"
#define SWAP_SIDES "{type=permute, dims=[0, 1, 3, 2]}"

/* Ones that have no gradient, for counting. */
#define ONES FORMULA("1 + (x < x)")

/* The result that was stored stands in for that of a small batch. */
#define OVER_BATCH_OR_STORED(mode, least)                                                          \
    "{name=now, type=reduce, mode=" mode                                                           \
    ", dims=0, keepdim=true}, {type=formula, from=x0, formula=\"1 + (x < x)\"}, "                  \
    "{name=items, type=reduce, mode=sum, dims=0, keepdim=true}, "                                  \
    "{name=stored, type=parameter, shape=[$lastResult.shape], frozen=true}, " FORMULA_OF(          \
        "where(n > " least ", now, old)", "now, n, old", "now, items, stored")

#define WITH_FIRST_ITEM(type)                                                                      \
    FLAT("{name=first, type=slice, dim=0, stop=1, from=f1}, "                                      \
         "{name=last, type=" type ", from=[f0, first]}")

/* Where the power is not finite, its value and slope are 0. */
static fv_status print_power(fv_buffer *out, const cJSON *layer, int inputs) {
    (void)inputs;
    double power;
    if (!fv_json_number(fv_json_get(layer, "power"), &power))
        return fv_fail(FV_ERROR_FORMAT, "power must be a number");
    const char *size = power == floor(power) ? "abs(x)" : "x";
    fv_buffer_print(out, FORMULA("where(%s < 1e-20, 0, where(%s < 1e-20, 1, x)^%s)"), size, size,
                    fv_number_text(power).text);
    return FV_OK;
}

// clang-format off
const fv_mindseye_class fv_mindseye_classes[] = {
    /* Weights. A GPU hands those of its dense layer to a convolution, which reads them transposed. */
    {"java.FullyConnectedLayer|java.FullyConnectedReferenceLayer", DENSE, .weights = {"weights", "weight", FV_STORED_AS_IS}},
    {"cudnn.conv.FullyConnectedLayer", DENSE, .weights = {"weights", "weight", FV_STORED_TRANSPOSED}},
    {"cudnn.conv.ConvolutionLayer", .print = fv_mindseye_convolution,
     .weights = {"filter", "weight", FV_STORED_FLIPPED | FV_STORED_TRANSPOSED}},
    {"cudnn.conv.SimpleConvolutionLayer", .print = fv_mindseye_simple_convolution,
     .weights = {"filter", "weight", FV_STORED_FLIPPED}},
    {"aparapi.ConvolutionLayer", .print = fv_mindseye_aparapi_convolution,
     .weights = {"filter", "weight", FV_STORED_FLIPPED}},
    {"java.BiasLayer",
     FLAT(NAMED("last", "type=formula, formula=\"x + bias\", parameters={bias={shape=$bias.count}}")),
     .weights = {"bias", "bias", FV_STORED_AS_IS}},
    {"java.ImgBandBiasLayer", FORMULA_WITH("x + bias", "bias={shape=[$bias.count, 1, 1]}"),
     .weights = {"bias", "bias", FV_STORED_AS_LIST}},
    {"cudnn.ImgBandBiasLayer", FORMULA_WITH("x + bias", "bias={shape=[$bias.count, 1, 1]}"),
     .weights = {"bias", "bias", FV_STORED_AS_IS}},
    {"java.ImgBandScaleLayer", FORMULA_WITH("x * weight", "weight={shape=[$bias.count, 1, 1]}"),
     .weights = {"bias", "weight", FV_STORED_AS_LIST}},
    {"ValueLayer|java.ValueLayer", "{type=parameter, shape=[$values.shape]}", .when = "values",
     .weights = {"values", "weight", FV_STORED_BY_ITEM}},
    {"ValueLayer|java.ValueLayer|cudnn.ValueLayer", "{type=parameter, shape=[1, $value.shape]}",
     .weights = {"value", "weight", FV_STORED_AS_IS}},

    /* Element by element. */
    {"java.ReLuActivationLayer", "{type=activation, mode=relu}", .when = "isFrozen=true weights=1"},
    {"java.ReLuActivationLayer", FORMULA_WITH("where(weight * x <= 0, 0, weight * x)", "weight={}"),
     .weights = {"weights", "weight", FV_STORED_AS_IS}},
    {"java.LinearActivationLayer", FORMULA_WITH("weight * x + bias", "weight={}, bias={}"),
     .weights = {"weights", "weight|bias", FV_STORED_AS_IS}},
    {"java.SigmoidActivationLayer", FORMULA("tanh(x / 2)"), .when = "balanced=true"},
    {"java.SigmoidActivationLayer", "{type=activation, mode=sigmoid}", .when = "balanced=false"},
    {"java.SinewaveActivationLayer", FORMULA("sin(x)"), .when = "balanced=true"},
    {"java.SinewaveActivationLayer", FORMULA("(sin(x) + 1) / 2"), .when = "balanced=false"},
    {"java.HyperbolicActivationLayer",
     FORMULA_WITH("where(x < 0, $negativeMode, 1) * (sqrt((max(where(x < 0, b, a), 0) * x)^2 + 1) / "
                  "max(where(x < 0, b, a), 0) - 1)", "a={}, b={}"),
     .weights = {"weights", "a|b", FV_STORED_AS_IS}},
    {"java.GaussianActivationLayer",
     .entries = FORMULA("exp(max(-((x - $mean) / $stddev)^2 / 2, -20)) / ($stddev * 2.5066282746310002)")},
    {"java.NthPowerActivationLayer", FORMULA("x^0"), .when = "power=0"},
    {"java.NthPowerActivationLayer", FORMULA("x^2"), .when = "power=2"},
    {"java.NthPowerActivationLayer", .print = print_power},
    {"java.SqActivationLayer", .entries = FORMULA("x^2")},
    {"java.AbsActivationLayer", .entries = FORMULA("where(x < 0, -x, x)")},
    {"java.LogActivationLayer", .entries = FORMULA("log(abs(where(x == 0, 1, x)))")},
    {"java.EntropyLayer", .entries = FORMULA("-x * log(abs(where(x == 0, 1, x)))")},
    {"java.BinaryEntropyActivationLayer",
     .entries = FORMULA("where((x <= 0) + (x >= 1), 1 / 0, x * log(x) + (1 - x) * log1p(-x))")},
    {"java.MaxConstLayer", .entries = FORMULA("min(x, $maxValue)")},
    {"cudnn.ActivationLayer", "{type=activation, mode=sigmoid, alpha=$alpha}", .when = "mode=0"},
    {"cudnn.ActivationLayer", "{type=activation, mode=relu, alpha=$alpha}", .when = "mode=1"},
    {"cudnn.ActivationLayer", "{type=activation, mode=tanh, alpha=$alpha}", .when = "mode=2"},
    {"cudnn.SquareActivationLayer", .entries = FORMULA("$alpha * x^2")},
    {"java.DropoutNoiseLayer", .entries = "{type=dropout, p=$value}"},
    {"java.GaussianNoiseLayer", .entries = "{type=gaussian_noise, std=$value}"},
    {"java.MonitoringSynapse", .entries = IDENTITY},

    /* Losses, and the rest that take in a whole item. */
    {"java.MeanSqLossLayer",
     FLATTEN_EACH FORMULA_OF("(x - t)^2", "x, t", "f0, f1") ", " REDUCE("mean", "1"), .inputs = 2},
    {"java.EntropyLossLayer",
     FLATTEN_EACH FORMULA_OF("where(t > 0, -t * log(where(x > 1, 1, max(x, 1e-12))), 0)", "x, t", "f0, f1")
     ", " REDUCE("sum", "1"), .inputs = 2},
    {"java.StaticScalarLossLayer",
     .entries = "{type=flatten}, {type=slice, dim=1, stop=1}, " FORMULA("where(x < 0, -x, x)")},
    {"java.SoftmaxLayer|java.SoftmaxActivationLayer", .entries = FLAT(NAMED("last", "type=softmax"))},
    {"cudnn.SoftmaxActivationLayer", FLAT(NAMED("last", "type=log_softmax")), .when = "mode=INSTANCE algorithm=LOG"},
    {"cudnn.SoftmaxActivationLayer", FLAT(NAMED("last", "type=softmax")), .when = "mode=INSTANCE"},
    {"cudnn.SoftmaxActivationLayer", "{type=log_softmax, dim=1}", .when = "mode=CHANNEL algorithm=LOG"},
    {"cudnn.SoftmaxActivationLayer", "{type=softmax, dim=1}", .when = "mode=CHANNEL"},
    {"java.L1NormalizationLayer",
     .entries = FLAT(NAMED("sum", "type=reduce, mode=sum, dims=1, keepdim=true") ", "
                     NAMED("last", "type=formula, inputs=[x, s], from=[f0, sum], "
                                   "formula=\"x / where((s != 0) * (abs(s) < 1 / 0), s, 1)\""))},
    {"java.SumReducerLayer", .entries = FLATTEN_EACH "{type=concat, from=[@(f#)]}, " REDUCE("sum", "1")},
    {"java.AvgReducerLayer",
     .entries = "@({type=flatten, from=x#}, {name=m#, type=reduce, mode=mean, dims=1, keepdim=true}), "
                "{type=concat, from=[@(m#)]}, " REDUCE("sum", "1")},
    {"cudnn.SumReducerLayer", .entries = REDUCE("sum", "1, 2, 3")},
    {"cudnn.AvgReducerLayer", .entries = REDUCE("mean", "1, 2, 3")},

    /* By logarithms. Zeros are set aside, so that a single one still gets its gradient. */
    {"java.ProductLayer",
     .entries = FLATTEN_EACH "{name=all, type=concat, from=[@(f#)]}, "
                FORMULA("log(abs(where(x == 0, 1, x)))") ", {name=logs, type=reduce, mode=sum, dims=1}, "
                FORMULA_OF("x < 0", "x", "all") ", {name=negatives, type=reduce, mode=sum, dims=1}, "
                FORMULA_OF("x == 0", "x", "all") ", {name=zeros, type=reduce, mode=sum, dims=1}, "
                FORMULA_OF("x * (x == 0)", "x", "all") ", {name=zero, type=reduce, mode=sum, dims=1}, "
                FORMULA_OF("exp(logs) * (1 - 2 * (n - 2 * floor(n / 2))) * where(z == 0, 1, (z == 1) * zero)",
                           "logs, n, z, zero", "logs, negatives, zeros, zero")
                ", {type=reshape, shape=1}"},

    /* Several inputs. Only a network says how many there are. */
    {"java.SumInputsLayer|java.ProductInputsLayer|cudnn.SumInputsLayer", IDENTITY, .when = "INPUTS=1"},
    {"java.SumInputsLayer", FLAT(NAMED("last", "type=add, from=[@(f#)]")), .when = "INPUTS>0"},
    {"java.SumInputsLayer|cudnn.SumInputsLayer|cudnn.GateBiasLayer", "{type=add}", .inputs = 2},
    {"java.ProductInputsLayer", FLAT(NAMED("last", "type=multiply, from=[@(f#)]")), .inputs = 2},
    {"cudnn.ProductLayer|cudnn.NProductLayer", "{type=multiply}", .inputs = 2},
    {"cudnn.BinarySumLayer", IDENTITY, .when = "leftFactor=1 rightFactor=1 INPUTS=1"},
    {"cudnn.BinarySumLayer", "{type=add}", .when = "leftFactor=1 rightFactor=1"},
    {"cudnn.BinarySumLayer", FORMULA_OF("$leftFactor * x + $rightFactor * t", "x, t", "x0, x1"), .inputs = 2},
    {"java.TensorConcatLayer", "{type=flatten}", .when = "INPUTS=1"},
    {"java.TensorConcatLayer", FLATTEN_EACH "{type=concat, from=[@(f#)]}", .inputs = 2},
    {"java.ImgConcatLayer|cudnn.ImgConcatLayer", "{type=slice, dim=1, stop=$maxBands}", .when = "maxBands>0 INPUTS=1"},
    {"java.ImgConcatLayer|cudnn.ImgConcatLayer",
     "{type=concat, from=[@(x#)]}, {type=slice, dim=1, stop=$maxBands}", .when = "maxBands>0", .inputs = 2},
    {"java.ImgConcatLayer|cudnn.ImgConcatLayer", .entries = "{type=concat}"},
    {"cudnn.ImgTileAssemblyLayer", .print = fv_mindseye_tile_assembly},
    {"java.ImgTileAssemblyLayer", .print = fv_mindseye_tile_assembly,
     .when = "paddingX=0 paddingY=0 offsetX=0 offsetY=0"},

    /* Across the batch. */
    {"java.AvgMetaLayer", OVER_BATCH_OR_STORED("mean", "$minBatchCount"), .when = "lastResult",
     .weights = {"lastResult", "weight", FV_STORED_AS_IS}},
    {"java.SumMetaLayer", OVER_BATCH_OR_STORED("sum", "$minBatches"), .when = "lastResult",
     .weights = {"lastResult", "weight", FV_STORED_AS_IS}},
    {"java.AvgMetaLayer", .entries = REDUCE("mean", "0")},
    {"java.SumMetaLayer", .entries = REDUCE("sum", "0")},
    {"java.MaxMetaLayer", .entries = REDUCE("max", "0")},
    {"java.BiasMetaLayer", WITH_FIRST_ITEM("add"), .inputs = 2},
    {"java.ScaleMetaLayer", WITH_FIRST_ITEM("multiply"), .inputs = 2},

    /* Images. */
    {"java.MaxPoolingLayer", .print = fv_mindseye_max_pooling},
    {"java.AvgPoolingLayer", .print = fv_mindseye_average_pooling},
    {"cudnn.PoolingLayer", POOL("max_pool2d") "}", .when = "mode=0 alpha=1"},
    {"cudnn.PoolingLayer", POOL("max_pool2d") "}, " TIMES_ALPHA, .when = "mode=0"},
    {"cudnn.PoolingLayer", POOL("avg_pool2d") ", count_include_pad=false}", .when = "mode=2 alpha=1"},
    {"cudnn.PoolingLayer", POOL("avg_pool2d") ", count_include_pad=false}, " TIMES_ALPHA, .when = "mode=2"},
    {"java.MaxImageBandLayer", .entries = REDUCE("max", "2, 3")},
    {"cudnn.BandReducerLayer", REDUCE("max", "2, 3") ", " TIMES_ALPHA, .when = "mode=0"},
    {"cudnn.BandReducerLayer", REDUCE("mean", "2, 3") ", " TIMES_ALPHA, .when = "mode=2"},
    {"cudnn.BandAvgReducerLayer", .entries = REDUCE("mean", "2, 3") ", " TIMES_ALPHA},
    {"cudnn.GramianLayer",
     .entries = "{name=rows, type=flatten, start_dim=2}, {name=columns, type=permute, dims=[0, 2, 1]}, "
                "{type=slice, dim=1, stop=1, from=rows}, " ONES ", "
                "{name=pixels, type=reduce, mode=sum, dims=2, keepdim=true}, "
                "{name=sums, type=matmul, from=[rows, columns]}, "
                FORMULA_OF("$alpha * x / n", "x, n", "sums, pixels") ", {type=reshape, shape=[-1, 1, 1]}"},
    {"java.ImgPixelSumLayer", .entries = REDUCE("sum", "1")},
    {"java.ImgPixelGateLayer", REDUCE("sum", "1") ", {type=multiply, from=[0, x1]}", .inputs = 2},
    {"java.ImgPixelSoftmaxLayer", .entries = "{type=softmax, dim=1}"},
    {"java.ImgCropLayer|cudnn.ImgCropLayer", .entries = "{type=crop_or_pad, size=[$sizeY, $sizeX]}"},
    {"cudnn.ImgMinSizeLayer", .entries = "{type=crop_or_pad, size=[$sizeY, $sizeX], mode=at_least}"},
    {"cudnn.ImgModulusPaddingLayer", .print = fv_mindseye_modulus_padding},
    {"java.ImgZeroPaddingLayer|cudnn.ImgZeroPaddingLayer", .entries = "{type=pad, pad=[$sizeX, $sizeX, $sizeY, $sizeY]}"},
    {"java.ImgBandSelectLayer", .print = fv_mindseye_band_select},
    {"cudnn.ImgBandSelectLayer", .entries = "{type=slice, dim=1, start=$from, stop=$to}"},
    {"java.ImgTileSelectLayer|cudnn.ImgTileSelectLayer", .print = fv_mindseye_tile_select},

    /* It goes through a square column by column. */
    {"java.ImgReshapeLayer", SWAP_SIDES ", {type=pixel_unshuffle, factor=$kernelSizeX}, " SWAP_SIDES,
     .when = "expandPlasma=false"},
    {"java.ImgReshapeLayer", SWAP_SIDES ", {type=pixel_shuffle, factor=$kernelSizeX}, " SWAP_SIDES,
     .when = "expandPlasma=true"},
    {"java.ReshapeLayer", .entries = "{type=reshape, shape=[$outputDims]}"},
    {"java.AssertDimensionsLayer", .entries = "{type=reshape, shape=[$dims]}"},
    {0}};
// clang-format on
