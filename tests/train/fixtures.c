#include "train/fixtures.h"

#include <math.h>

/* Returns them, to be freed. */
static double *values_of(const fv_tensor *tensor) {
    int64_t count = tensor ? fv_tensor_count(tensor) : 0;
    FV_SCOPED_MEMORY double *values = fv_alloc_zeros((size_t)count, sizeof *values);
    return values && fv_tensor_read(tensor, FV_F64, values, count) == FV_OK ? fv_steal(&values)
                                                                            : NULL;
}

fv_layer *train_classifier(void) {
    return FV_SEQUENTIAL(fv_dense(TRAIN_FEATURES, 8, "name=hidden"), fv_activation(FV_TANH, NULL),
                         fv_dense(8, TRAIN_CLASSES, "name=head"));
}

fv_tensor *train_inputs(int64_t count, int seed) {
    return test_noise(FV_F32, FV_SHAPE(count, TRAIN_FEATURES), seed);
}

fv_tensor *train_labels(const fv_tensor *inputs) {
    FV_SCOPED_MEMORY double *values = values_of(inputs);
    int64_t count = values ? fv_tensor_shape(inputs).dims[0] : 0;
    FV_SCOPED_MEMORY int64_t *labels = fv_alloc_zeros((size_t)count, sizeof *labels);
    if (!values || !labels) return NULL;
    for (int64_t i = 0; i < count; i++) {
        const double *row = values + i * TRAIN_FEATURES;
        for (int j = 1; j < TRAIN_CLASSES; j++)
            if (row[j] > row[labels[i]]) labels[i] = j;
    }
    return fv_tensor_new(FV_I64, FV_SHAPE(count), labels);
}

fv_data *train_data(int64_t count, int seed) {
    FV_SCOPED fv_tensor *inputs = train_inputs(count, seed);
    FV_SCOPED fv_tensor *labels = train_labels(inputs);
    return fv_data_new(FV_TENSORS(inputs, labels));
}

fv_tensor *train_weight(fv_layer *layer, const char *name) {
    FV_SCOPED fv_dict *parameters = fv_layer_parameters(layer);
    return fv_parameter_tensor(fv_dict_parameter(parameters, name));
}

double train_weight_distance(fv_layer *a, fv_layer *b) {
    FV_SCOPED fv_dict *parameters = fv_layer_parameters(a);
    double largest = 0;
    for (int64_t i = 0; i < fv_dict_count(parameters); i++) {
        const char *name = fv_dict_name(parameters, i);
        const fv_tensor *weight = train_weight(a, name);
        const fv_tensor *other = train_weight(b, name);
        FV_SCOPED_MEMORY double *left = values_of(weight), *right = values_of(other);
        if (!left || !right || fv_tensor_count(weight) != fv_tensor_count(other)) return NAN;
        for (int64_t j = 0; j < fv_tensor_count(weight); j++) {
            if (isnan(left[j] - right[j])) return NAN;
            largest = fmax(largest, fabs(left[j] - right[j]));
        }
    }
    return fv_dict_count(parameters) > 0 ? largest : NAN;
}

fv_status train_run(fv_step *step, int64_t count, int seed) {
    FV_SCOPED fv_tensor *inputs = train_inputs(count, seed);
    FV_SCOPED fv_tensor *labels = train_labels(inputs);
    return fv_step_run(step, FV_TENSORS(inputs, labels));
}

double train_number(const fv_optimizer *optimizer, const char *name) {
    double value = NAN;
    EXPECT_OK(fv_optimizer_get_number(optimizer, name, &value));
    return value;
}

void trainer_free(trainer *t) {
    fv_unref(t->step);
    fv_unref(t->optimizer);
    fv_unref(t->loss);
    fv_unref(t->net);
    fv_unref(t->ctx);
}

trainer trainer_with(fv_context *ctx, fv_layer *net, fv_layer *loss, const char *type,
                     const char *options) {
    fv_optimizer *optimizer = fv_optimizer_new(net, type, options);
    return (trainer){ctx, net, loss, optimizer, fv_step_new(ctx, net, loss, optimizer)};
}

trainer trainer_of(fv_context *ctx, fv_layer *net, fv_layer *loss) {
    return trainer_with(ctx, net, loss, "adamw", "lr=0.05");
}

trainer classifier_trainer(const char *context_options) {
    return trainer_of(test_context(context_options), train_classifier(), fv_cross_entropy(NULL));
}

fv_fit_options trainer_options(const trainer *t, int64_t epochs, int64_t batch) {
    fv_fit_options options;
    fv_fit_defaults(&options, sizeof options);
    options.epochs = epochs;
    options.batch = batch;
    options.loss = t->loss;
    options.optimizer = t->optimizer;
    return options;
}

bool note_report(const fv_fit_report *report, void *user) {
    journal *j = user;
    j->reports[j->count++] = *report;
    return j->count != j->stop_at && j->count < MOST_REPORTS;
}
