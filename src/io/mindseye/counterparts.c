#include "io/mindseye/counterparts.h"

#include "io/mindseye/classes.h"
#include "io/mindseye/weights.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

typedef struct job {
    fv_buffer *out;
    const fv_layer *layer;
    int inputs;
    fv_items items;
} job;

static fv_short_text option(const job *j, const char *name) {
    return fv_option_text(fv_option_find(j->layer->class->options, name),
                          j->layer->settings->values, false);
}

static bool is(const job *j, const char *name, const char *values) {
    return fv_word_index(values, option(j, name).text) >= 0;
}

/* An option of whole numbers; one of them stands for a pair. A word gives none. */
static fv_shape numbers(const job *j, const char *name) {
    fv_shape list = {0};
    fv_short_text text = option(j, name);
    for (char *at = text.text; list.rank < FV_MAX_RANK && (at = strpbrk(at, "-0123456789"));)
        list.dims[list.rank++] = strtoll(at, &at, 10);
    if (list.rank == 1) list.dims[1] = list.dims[0];
    return list;
}

static long long number(const job *j, const char *name, int index) {
    return numbers(j, name).dims[index];
}

static fv_status refuse(const job *j, const char *name) {
    return fv_fail(FV_ERROR_UNSUPPORTED, "MindsEye has no such layer with %s=%s here", name,
                   option(j, name).text);
}

/* `weight` names the parameter that decides whether it is frozen, or is NULL. */
FV_PRINTF(4, 5)
static fv_status add(job *j, const char *class, const char *weight, const char *format, ...) {
    char keys[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(keys, sizeof keys, format, arguments);
    va_end(arguments);
    fv_buffer_print(j->out, "{class=\"" FV_MINDSEYE_PACKAGE "layers.%s\", %s", class,
                    fv_starts_with(class, "cudnn.") ? "precision=\"\", " : "");
    if (weight)
        fv_buffer_print(j->out, "isFrozen=%s, ",
                        fv_mindseye_parameter(j->layer, weight)->frozen ? "true" : "false");
    fv_buffer_print(j->out, "%s}, ", keys);
    return FV_OK;
}

static fv_status add_plain(job *j, const char *class) {
    return add(j, class, NULL, "%s", "");
}

static fv_status add_scaling(job *j, const char *factor) {
    if (strcmp(factor, "1") == 0) return FV_OK;
    return add(j, "java.LinearActivationLayer", NULL, "isFrozen=true, weights=[%s, 0]", factor);
}

static fv_status activation(job *j) {
    int mode = fv_word_index("sigmoid|relu|tanh", option(j, "mode").text);
    if (is(j, "mode", "identity"))
        return add(j, "java.LinearActivationLayer", NULL, "isFrozen=true, weights=[%s, 0]",
                   option(j, "alpha").text);
    if (mode < 0) return refuse(j, "mode");
    if (j->items == FV_IMAGES || j->inputs == 0)
        return add(j, "cudnn.ActivationLayer", NULL, "mode=%d, alpha=%s", mode,
                   option(j, "alpha").text);
    if (mode == 2) add_scaling(j, "2");
    if (mode == 1) add(j, "java.ReLuActivationLayer", NULL, "isFrozen=true, weights=[1]");
    if (mode != 1)
        add(j, "java.SigmoidActivationLayer", NULL, "balanced=%s", mode ? "true" : "false");
    return add_scaling(j, option(j, "alpha").text);
}

static fv_status dense(job *j) {
    if (j->items > FV_VECTORS)
        return fv_fail(FV_ERROR_UNSUPPORTED, "MindsEye's takes whole items, so flatten them first");
    long long in = number(j, "in_features", 0), out = number(j, "out_features", 0);
    add(j, "java.FullyConnectedLayer", "weight",
        "inputDims=[%lld], outputDims=[%lld], weights={length=[%lld, %lld]}", in, out, in, out);
    return is(j, "bias", "true") ? add(j, "java.BiasLayer", "bias", "bias={length=[%lld]}", out)
                                 : FV_OK;
}

static fv_status convolution(job *j) {
    if (!is(j, "groups", "1")) return refuse(j, "groups");
    if (number(j, "dilation", 0) * number(j, "dilation", 1) != 1) return refuse(j, "dilation");
    long long height = number(j, "kernel_size", 0), width = number(j, "kernel_size", 1),
              out = number(j, "out_channels", 0);
    bool is_same = is(j, "padding", "same");
    if (is_same && (height * width) % 2 == 0) return refuse(j, "padding");
    add(j, "cudnn.conv.SimpleConvolutionLayer", "weight",
        "filter={length=[%lld, %lld, %lld]}, strideX=%lld, strideY=%lld, paddingX=%lld, "
        "paddingY=%lld",
        width, height, number(j, "in_channels", 0) * out, number(j, "stride", 1),
        number(j, "stride", 0), is_same ? width / 2 : number(j, "padding", 1),
        is_same ? height / 2 : number(j, "padding", 0));
    return is(j, "bias", "true")
               ? add(j, "cudnn.ImgBandBiasLayer", "bias", "bias={length=[1, 1, %lld]}", out)
               : FV_OK;
}

/* On a GPU MindsEye swaps the two axes' settings, so only equal ones are safe. */
static fv_status pooling(job *j) {
    static const char *const pairs[] = {"kernel_size", "stride", "padding"};
    for (int i = 0; i < FV_LENGTH(pairs); i++)
        if (number(j, pairs[i], 0) != number(j, pairs[i], 1)) return refuse(j, pairs[i]);
    long long size = number(j, "kernel_size", 0),
              stride = number(j, "stride", 0) ? number(j, "stride", 0) : size,
              padding = number(j, "padding", 0);
    bool averages = fv_starts_with(j->layer->class->type, "avg");
    if (is(j, "ceil_mode", "true")) return refuse(j, "ceil_mode");
    if (averages && padding && is(j, "count_include_pad", "true"))
        return refuse(j, "count_include_pad");
    return add(j, "cudnn.PoolingLayer", NULL,
               "mode=%d, alpha=1, windowX=%lld, windowY=%lld, strideX=%lld, strideY=%lld, "
               "paddingX=%lld, paddingY=%lld",
               averages ? 2 : 0, size, size, stride, stride, padding, padding);
}

static fv_status band_average(job *j) {
    if (number(j, "output_size", 0) * number(j, "output_size", 1) != 1)
        return refuse(j, "output_size");
    return add(j, "cudnn.BandAvgReducerLayer", NULL, "alpha=1");
}

static fv_status softmax(job *j) {
    bool is_log = fv_starts_with(j->layer->class->type, "log");
    if (j->items == FV_IMAGES && is(j, "dim", "1|-3"))
        return add(j, "cudnn.SoftmaxActivationLayer", NULL, "mode=\"CHANNEL\", algorithm=\"%s\"",
                   is_log ? "LOG" : "ACCURATE");
    if (j->items > FV_VECTORS || !is(j, "dim", j->items == FV_VECTORS ? "1|-1" : "-1"))
        return refuse(j, "dim");
    add_plain(j, "java.SoftmaxLayer");
    return is_log ? add_plain(j, "java.LogActivationLayer") : FV_OK;
}

static fv_status sum(job *j) {
    return j->items == FV_IMAGES ? add(j, "cudnn.SumInputsLayer", NULL, "parallel=true")
                                 : add_plain(j, "java.SumInputsLayer");
}

static fv_status difference(job *j) {
    if (j->items == FV_VECTORS || j->items == FV_OTHER_ITEMS)
        return fv_fail(FV_ERROR_UNSUPPORTED, "MindsEye subtracts only images");
    return add(j, "cudnn.BinarySumLayer", NULL, "leftFactor=1, rightFactor=-1");
}

static fv_status product(job *j) {
    return add_plain(j, j->items != FV_IMAGES ? "java.ProductInputsLayer"
                        : j->inputs > 2       ? "cudnn.NProductLayer"
                                              : "cudnn.ProductLayer");
}

static fv_status concat(job *j) {
    if (!is(j, "dim", j->items == FV_VECTORS ? "1|-1" : "1") || j->items == FV_OTHER_ITEMS)
        return refuse(j, "dim");
    if (j->items == FV_VECTORS) return add_plain(j, "java.TensorConcatLayer");
    return add(j, "cudnn.ImgConcatLayer", NULL, "maxBands=-1, parallel=true");
}

static fv_status flatten(job *j) {
    if (!is(j, "start_dim", "1")) return refuse(j, "start_dim");
    if (!is(j, "end_dim", "-1")) return refuse(j, "end_dim");
    return add_plain(j, "java.TensorConcatLayer");
}

static fv_status reshape(job *j) {
    fv_shape shape = numbers(j, "shape");
    if (shape.rank == 0 || fv_shape_product(&shape, 0, shape.rank) < 0) return refuse(j, "shape");
    j->items = shape.rank == 1 ? FV_VECTORS : shape.rank == 3 ? FV_IMAGES : FV_OTHER_ITEMS;
    int64_t reversed[FV_MAX_RANK];
    for (int i = 0; i < shape.rank; i++) reversed[i] = shape.dims[shape.rank - 1 - i];
    return add(j, "java.ReshapeLayer", NULL, "outputDims=%s",
               fv_list_text(reversed, shape.rank).text);
}

static fv_status band_range(job *j) {
    if (!is(j, "dim", "1") || j->items == FV_VECTORS || j->items == FV_OTHER_ITEMS)
        return refuse(j, "dim");
    if (!is(j, "step", "1")) return refuse(j, "step");
    if (number(j, "start", 0) < 0) return refuse(j, "start");
    if (number(j, "stop", 0) < 1) return refuse(j, "stop");
    return add(j, "cudnn.ImgBandSelectLayer", NULL, "from=%lld, to=%lld", number(j, "start", 0),
               number(j, "stop", 0));
}

static fv_status zero_padding(job *j) {
    fv_shape pad = numbers(j, "pad");
    if (!is(j, "mode", "constant")) return refuse(j, "mode");
    if (!is(j, "value", "0")) return refuse(j, "value");
    if (pad.rank != 4 || pad.dims[0] != pad.dims[1] || pad.dims[2] != pad.dims[3])
        return refuse(j, "pad");
    return add(j, "cudnn.ImgZeroPaddingLayer", NULL, "sizeX=%lld, sizeY=%lld",
               (long long)pad.dims[0], (long long)pad.dims[2]);
}

static fv_status dropout(job *j) {
    return add(j, "java.DropoutNoiseLayer", NULL, "value=%s", option(j, "p").text);
}

static fv_status noise(job *j) {
    return add(j, "java.GaussianNoiseLayer", NULL, "value=%s", option(j, "std").text);
}

static const struct {
    const char *types;
    fv_status (*print)(job *j);
    fv_items gives; /* if it is always the same */
} counterparts[] = {{"activation", activation, FV_UNKNOWN_ITEMS},
                    {"dense", dense, FV_VECTORS},
                    {"conv2d", convolution, FV_IMAGES},
                    {"max_pool2d|avg_pool2d", pooling, FV_IMAGES},
                    {"adaptive_avg_pool2d", band_average, FV_IMAGES},
                    {"softmax|log_softmax", softmax, FV_UNKNOWN_ITEMS},
                    {"add", sum, FV_UNKNOWN_ITEMS},
                    {"subtract", difference, FV_IMAGES},
                    {"multiply", product, FV_UNKNOWN_ITEMS},
                    {"concat", concat, FV_UNKNOWN_ITEMS},
                    {"flatten", flatten, FV_VECTORS},
                    {"reshape", reshape, FV_UNKNOWN_ITEMS},
                    {"slice", band_range, FV_IMAGES},
                    {"pad", zero_padding, FV_IMAGES},
                    {"dropout", dropout, FV_UNKNOWN_ITEMS},
                    {"gaussian_noise", noise, FV_UNKNOWN_ITEMS}};

fv_status fv_mindseye_counterparts(fv_buffer *out, const fv_layer *layer, int inputs,
                                   fv_items *items) {
    for (int i = 0; i < FV_LENGTH(counterparts); i++) {
        if (fv_word_index(counterparts[i].types, layer->class->type) < 0) continue;
        job j = {out, layer, inputs, *items};
        FV_TRY(counterparts[i].print(&j));
        *items = counterparts[i].gives ? counterparts[i].gives : j.items;
        return FV_OK;
    }
    return fv_fail(FV_ERROR_UNSUPPORTED, "MindsEye has no such layer");
}
