#include "starter.h"

#include "data_sets.h"

enum { HIDDEN = 64, FILTERS = 16, POOLED = 4 };
enum { WANTED_STEPS = 2000, LEAST_EPOCHS = 5, MOST_EPOCHS = 100 };

static fv_layer *relu(void) {
    return fv_activation(FV_RELU, NULL);
}

static fv_layer *for_images(int64_t channels, int64_t outputs) {
    return FV_SEQUENTIAL(fv_conv2d(channels, FILTERS, 3, "padding=1"), relu(),
                         fv_max_pool2d(2, "ceil_mode=true"),
                         fv_conv2d(FILTERS, 2 * FILTERS, 3, "padding=1"), relu(),
                         fv_adaptive_avg_pool2d(POOLED, NULL), fv_flatten(NULL),
                         fv_dense(2 * FILTERS * POOLED * POOLED, HIDDEN, NULL), relu(),
                         fv_dense(HIDDEN, outputs, "name=head"));
}

static fv_layer *for_vectors(int64_t features, int64_t outputs) {
    return FV_SEQUENTIAL(fv_flatten(NULL), fv_dense(features, HIDDEN, NULL), relu(),
                         fv_dense(HIDDEN, HIDDEN, NULL), relu(),
                         fv_dense(HIDDEN, outputs, "name=head"));
}

fv_layer *make_starter(const arguments *args, fv_context *ctx, const fv_data *data) {
    int64_t outputs = output_count(data);
    if (outputs == 0) {
        fv_fail(FV_ERROR_ARGUMENT, "MODEL is missing, and only a table, arrays or images by class "
                                   "can do without");
        return NULL;
    }
    fv_tensor *item[2];
    if (fv_data_read(NULL, data, &(int64_t){0}, 1, item, 2) != FV_OK) return NULL;
    fv_shape shape = fv_tensor_shape(item[0]);
    fv_unref(item[0]);
    fv_unref(item[1]);
    SCOPED fv_layer *model = shape.rank == 4 ? for_images(shape.dims[1], outputs)
                                             : for_vectors(fv_shape_count(shape), outputs);
    char options[32];
    snprintf(options, sizeof options, "precision=%s", args->precision ? args->precision : "f32");
    if (!model || (args->precision && fv_layer_set(model, options) != FV_OK)) return NULL;
    return fv_to(model, ctx) == FV_OK ? fv_ref(model) : NULL;
}

int64_t starter_epochs(const fv_data *data, int64_t batch) {
    int64_t epochs = WANTED_STEPS / ((fv_data_size(data) - 1) / batch + 1);
    return epochs < LEAST_EPOCHS ? LEAST_EPOCHS : epochs > MOST_EPOCHS ? MOST_EPOCHS : epochs;
}
