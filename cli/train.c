#include "commands.h"

#include <math.h>

static const flag flags[] = {
    MODEL_OPERAND,
    REQUIRED_FLAG("--data", "DATA", TEXT, data,
                  "a folder of IDX files or one of them, or a file of input.0 and target"),
    REQUIRED_FLAG("--out", "OUT", TEXT, out, "the trained model; it ends in .json or .safetensors"),
    OPTIONAL_FLAG("--loss", "TYPE|JSON", TEXT, loss, "a layer (cross_entropy)"),
    OPTIONAL_FLAG("--optimizer", "NAME|JSON", TEXT, optimizer,
                  "such as sgd, or {\"type\": \"adam\", \"lr\": 0.01} (adamw)"),
    OPTIONAL_FLAG("--epochs", "N", COUNT, epochs, "passes over the data (1)"),
    OPTIONAL_FLAG("--batch", "N", COUNT, batch, "items in a step; the last may be short (32)"),
    OPTIONAL_FLAG("--no-shuffle", NULL, SWITCH, no_shuffle, "keeps the items in their order"),
    {0}};

typedef struct training {
    fv_layer *model;
    double loss; /* the mean over the last epoch */
} training;

static fv_status check_not_diverged(fv_layer *model) {
    SCOPED fv_dict *parameters = fv_layer_parameters(model);
    NEED(parameters);
    for (int64_t i = 0; i < fv_dict_count(parameters); i++) {
        const char *name = fv_dict_name(parameters, i);
        const fv_parameter *parameter = fv_dict_parameter(parameters, name);
        if (fv_parameter_trainable(parameter))
            TRY(check_finite(fv_parameter_tensor(parameter), name));
    }
    return FV_OK;
}

/* A NaN in the data looks like divergence, but no lower rate would cure it. */
static fv_status check_data_finite(const fv_data *data) {
    for (int i = 0; fv_data_tensor(data, i); i++) {
        char name[24] = "target";
        if (fv_data_tensor(data, i + 1)) snprintf(name, sizeof name, "input.%d", i);
        TRY(check_finite(fv_data_tensor(data, i), name));
    }
    return FV_OK;
}

/* The weights decide, since a batch whose labels are all ignored has a harmless NaN for a loss. */
static bool after_epoch(const fv_fit_report *report, void *user) {
    training *t = user;
    t->loss = report->loss;
    return isfinite(t->loss) || check_not_diverged(t->model) == FV_OK;
}

static fv_status fit(const arguments *args, fv_context *ctx, fv_data *data, training *t) {
    SCOPED fv_layer *loss = make_loss(args, t->model);
    NEED(loss);
    SCOPED fv_optimizer *optimizer =
        make_optimizer(t->model, args->optimizer ? args->optimizer : "adamw", NULL);
    NEED(optimizer);
    fv_fit_options options;
    fv_fit_defaults(&options, sizeof options);
    if (args->epochs) options.epochs = args->epochs;
    if (args->batch) options.batch = args->batch;
    options.shuffle = !args->no_shuffle;
    options.loss = loss;
    options.optimizer = optimizer;
    options.progress = stderr;
    options.on_report = after_epoch;
    options.user = t;
    TRY(fv_fit(ctx, t->model, data, &options));
    fv_status status = check_not_diverged(t->model);
    if (status != FV_ERROR_VALUE) return status;
    if (check_data_finite(data) == FV_ERROR_VALUE)
        return fail_in(status, "the data made training diverge, so nothing is saved");
    return fail_in(check_not_diverged(t->model), "training diverged, so nothing is saved");
}

/* Leaves `test` NULL if the data has no such split. A damaged one is an error. */
static fv_status load_test_split(const char *path, fv_data **test) {
    *test = fv_data_load(path, "split=test");
    if (*test || fv_error_code() == FV_ERROR_OPTION) return FV_OK; /* a tensor file has none */
    if (fv_error_code() != FV_ERROR_IO) return last_failure();
    fprintf(stderr, "fovea: there will be no test accuracy: %s\n", fv_error());
    return FV_OK;
}

static int64_t position_of_largest(const double *values, int64_t count) {
    int64_t best = 0;
    for (int64_t i = 1; i < count; i++)
        if (values[i] > values[best]) best = i;
    return best;
}

static fv_status count_correct(fv_context *ctx, fv_layer *model, const fv_data *test, int64_t start,
                               int64_t count, int64_t *correct) {
    fv_result *images = fv_constant_take(fv_tensor_slice(fv_data_tensor(test, 0), 0, start, count));
    SCOPED fv_result *output = fv_eval_take(ctx, model, &images, 1);
    NEED(output);
    SCOPED fv_tensor *target = fv_tensor_slice(fv_data_tensor(test, 1), 0, start, count);
    SCOPED_MEMORY double *scores = values_of(fv_result_tensor(output));
    SCOPED_MEMORY double *labels = values_of(target);
    NEED(scores && labels);
    int64_t classes = fv_tensor_count(fv_result_tensor(output)) / count;
    for (int64_t i = 0; i < count; i++)
        *correct += (double)position_of_largest(scores + i * classes, classes) == labels[i];
    return FV_OK;
}

static fv_status print_accuracy(fv_context *ctx, fv_layer *model, const fv_data *test) {
    enum { BATCH = 256 };
    int64_t size = fv_data_size(test), correct = 0;
    if (size == 0 || fv_tensor_count(fv_data_tensor(test, 1)) != size) return FV_OK;
    for (int64_t start = 0; start < size; start += BATCH)
        if (count_correct(ctx, model, test, start, size - start < BATCH ? size - start : BATCH,
                          &correct) != FV_OK)
            return fail_in(fv_error_code(), "the model is saved, but the test split failed");
    printf("test accuracy %.2f%% (%lld of %lld)\n", 100.0 * (double)correct / (double)size,
           (long long)correct, (long long)size);
    return FV_OK;
}

static fv_status run(const arguments *args) {
    TRY(check_model_destination(args->out));
    SCOPED fv_context *ctx = open_context(args, NULL);
    NEED(ctx);
    SCOPED fv_layer *model = load_model(args, ctx);
    NEED(model);
    SCOPED fv_data *data = fv_data_load(args->data, NULL);
    NEED(data);
    SCOPED fv_data *test = NULL;
    TRY(load_test_split(args->data, &test));

    training t = {model, NAN};
    TRY(fit(args, ctx, data, &t));
    TRY(fv_save(model, args->out));
    printf("training loss %.6g\n", t.loss);
    return test ? print_accuracy(ctx, model, test) : FV_OK;
}

const command train_command = {"train", "Trains a model on a data set, and saves it.", flags, run};
