#include "reliability/hosts/tour.h"

#include "core/table.h"
#include "io/arrays.h"
#include "io/files.h"

#include <math.h>
#include <unistd.h>

typedef struct path {
    char text[256];
} path;

static _Thread_local const tour *current;

static path path_of(const char *ending) {
    path p;
    snprintf(p.text, sizeof p.text, "%s%s", current->prefix, ending);
    return p;
}

const char *unsynced_path(const char *name) {
    if (access("/dev/shm", W_OK) == 0) test_set_variable("TMPDIR", "/dev/shm");
    return test_path(name);
}

static void tell(const char *kind) {
    if (current->in_callback) current->in_callback(kind);
}

/* Not strict, since a layer of the host's runs on the CPU. */
static fv_context *new_context(void) {
    char options[64];
    snprintf(options, sizeof options, "strict=false, deterministic=true, threads=%d",
             current->threads);
    return test_context(options);
}

fv_status digest_tensor(uint64_t *digest, const fv_tensor *tensor) {
    FV_NEED(tensor);
    int64_t count = fv_tensor_count(tensor);
    FV_SCOPED_MEMORY double *values = fv_alloc_zeros((size_t)count, sizeof *values);
    FV_NEED(values);
    FV_TRY(fv_tensor_read(tensor, FV_F64, values, count));
    *digest = fv_hash(*digest, values, (size_t)count * sizeof *values);
    return FV_OK;
}

fv_status digest_buffer(uint64_t *digest, const fv_buffer *buffer) {
    FV_NEED(buffer);
    *digest = fv_hash(*digest, fv_buffer_data(buffer), fv_buffer_size(buffer));
    return FV_OK;
}

static fv_status digest_model(tour *t, fv_layer *model) {
    FV_SCOPED fv_buffer *text = fv_save_memory(model, "json");
    return digest_buffer(&t->digest, text);
}

static fv_status declare(const void *settings, fv_declaration *declaration) {
    (void)settings, (void)declaration;
    tell("declare");
    return FV_OK;
}

static fv_status shape(const void *settings, const fv_spec *inputs, int count, fv_spec *output) {
    (void)settings, (void)inputs, (void)count, (void)output;
    tell("shape");
    return FV_OK;
}

static fv_status copy(fv_tensor *to, const fv_tensor *from) {
    FV_NEED(to && from);
    return fv_tensor_write(to, fv_tensor_dtype(from), fv_tensor_data(from), fv_tensor_count(from));
}

static fv_status eval(fv_call *call) {
    tell("eval");
    return copy(fv_call_output(call), fv_call_input(call, 0));
}

static fv_status accumulate(fv_call *call) {
    tell("accumulate");
    return copy(fv_call_input_gradient(call, 0), fv_call_gradient(call));
}

static fv_status next_batch(void *data, int64_t epoch, int64_t step, fv_tensor **batch) {
    (void)epoch;
    tell("batch");
    for (int i = 0; step < 3 && i < 2; i++) batch[i] = fv_ref(fv_data_tensor(data, i));
    return FV_OK;
}

static bool on_report(const fv_fit_report *report, void *t) {
    tell("report");
    if (test_on_gpu()) return true; /* where the clock decides how the losses are summed */
    ((tour *)t)->digest = fv_hash(((tour *)t)->digest, &report->loss, sizeof report->loss);
    return true;
}

static bool is_interrupted(void *t) {
    (void)t;
    tell("interrupt");
    return false;
}

static fv_result *squared_error(fv_context *ctx, fv_result *const *inputs, int count, void *user) {
    (void)count, (void)user;
    tell("loss");
    FV_SCOPED fv_layer *loss = fv_mse_loss(NULL);
    return fv_eval(ctx, loss, inputs, 2);
}

static fv_result *objective(fv_context *ctx, fv_result *const *inputs, int count, void *target) {
    (void)count;
    tell("objective");
    FV_SCOPED fv_layer *loss = fv_mse_loss(NULL);
    return fv_eval(ctx, loss, FV_INPUTS(inputs[0], target));
}

static void release(void *user) {
    (void)user;
    tell("release");
}

static fv_status fit(tour *t, fv_context *ctx, fv_layer *net, fv_layer *loss) {
    FV_SCOPED fv_tensor *x = test_noise(FV_F32, FV_SHAPE(4, 4), 1);
    FV_SCOPED fv_tensor *y = test_noise(FV_F32, FV_SHAPE(4, 4), 2);
    FV_SCOPED fv_data *whole = fv_data_new(FV_LIST(fv_tensor *, x, y));
    FV_SCOPED fv_data *data = fv_data_from_callback(2, next_batch, whole);
    FV_SCOPED fv_optimizer *adam =
        fv_adamw(net, "lr=0.03, clip_norm=0.7, schedule={type=cosine, total_steps=7}");
    fv_fit_options options;
    fv_fit_defaults(&options, sizeof options);
    options.loss = loss;
    options.optimizer = adam;
    options.validation = whole;
    options.on_report = on_report;
    options.is_interrupted = is_interrupted;
    options.user = t;
    FV_TRY(fv_fit(ctx, net, data, &options));
    return digest_model(t, net);
}

static fv_status train_with_callbacks(tour *t, fv_context *ctx) {
    static const fv_layer_class class = {sizeof class,   "tourist",    .declare = declare,
                                         .shape = shape, .eval = eval, .accumulate = accumulate};
    FV_TRY(fv_register_layer(&class));
    FV_SCOPED fv_layer *net = FV_SEQUENTIAL(fv_dense(4, 4, NULL), fv_layer_new("tourist", NULL));
    FV_SCOPED fv_layer *loss = fv_custom_loss(squared_error, NULL, NULL);
    return fit(t, ctx, net, loss);
}

static fv_status train_and_predict(tour *t, fv_context *ctx) {
    static const float extremes[] = {1e-41F, 0.1F, 0.2F, 0.3F, 3e38F, -3e38F, INFINITY, NAN};
    FV_SCOPED fv_layer *net = FV_SEQUENTIAL(fv_dense(4, 4, NULL), fv_batch_norm(4, "momentum=0.3"),
                                            fv_dropout(0.3, NULL), fv_softmax(NULL));
    FV_SCOPED fv_layer *loss = fv_mse_loss(NULL);
    FV_TRY(fit(t, ctx, net, loss));
    FV_SCOPED fv_tensor *x = fv_tensor_wrap(FV_F32, FV_SHAPE(2, 4), NULL, extremes, release, NULL);
    FV_SCOPED fv_predictor *predictor =
        fv_predictor_new(ctx, net, &(fv_spec){FV_F32, FV_SHAPE(2, 4)}, 1, NULL);
    FV_TRY(fv_profile_start(ctx, "limits=false"));
    FV_TRY(fv_predictor_run(predictor, &x, 1));
    FV_SCOPED fv_profile *profile = fv_profile_stop(ctx);
    FV_SCOPED fv_buffer *table = fv_profile_describe(profile, 3);
    FV_SCOPED fv_buffer *summary = fv_layer_summary(net, "2,4");
    FV_NEED(table);
    FV_TRY(digest_buffer(&t->digest, summary));
    FV_TRY(digest_tensor(&t->digest, x));
    return digest_tensor(&t->digest, fv_predictor_output(predictor));
}

/* On the CPU, since they would cost a GPU dozens of kernels. */
static fv_status do_maths(tour *t) {
    FV_SCOPED fv_context *ctx = fv_context_new("device=cpu, threads=1");
    FV_SCOPED fv_tensor *x = test_noise(FV_F32, FV_SHAPE(5, 2), 3);
    FV_SCOPED fv_tensor *y = test_noise(FV_F32, FV_SHAPE(5, 2), 4);
    FV_SCOPED fv_tensor *solution = fv_ridge_solve(ctx, x, y, 0.1);
    FV_TRY(digest_tensor(&t->digest, solution));
    FV_SCOPED fv_result *undefined =
        fv_maths_divide(ctx, fv_maths_log(ctx, fv_constant(x)), fv_maths_number(0));
    FV_TRY(digest_tensor(&t->digest, fv_result_tensor(undefined)));
    FV_SCOPED fv_dict *variables = fv_dict_new();
    FV_TRY(fv_dict_put(variables, "x", x));
    FV_SCOPED fv_optimizer *search = fv_optimizer_over(variables, "lbfgs", "max_iter=2");
    FV_SCOPED fv_result *target = fv_constant(y);
    FV_TRY(fv_minimize(ctx, search, objective, target));
    FV_TRY(digest_tensor(&t->digest, x));
    FV_SCOPED fv_layer *absurd = fv_dropout(NAN, NULL);
    if (absurd) return fv_fail(FV_ERROR_CHECK, "a probability of NaN was accepted");
    FV_SCOPED fv_layer *layer = fv_layer_new("prelu", NULL);
    return fv_check(ctx, layer, "2,1", "samples=2", NULL);
}

static fv_status reload(tour *t, fv_layer *model, const char *ending) {
    bool is_foreign = strstr(ending, "mindseye");
    FV_TRY((is_foreign ? fv_save_mindseye : fv_save)(model, path_of(ending).text));
    FV_SCOPED fv_layer *loaded = fv_load(path_of(ending).text, NULL);
    FV_NEED(loaded);
    if (is_foreign) { /* which has new ids each time */
        FV_SCOPED fv_dict *weights = fv_layer_parameters(loaded);
        FV_NEED(weights);
        fv_parameter *first = fv_dict_parameter(weights, fv_dict_name(weights, 0));
        return digest_tensor(&t->digest, fv_parameter_tensor(first));
    }
    FV_TRY(fv_load_weights(loaded, path_of(ending).text));
    return digest_model(t, loaded);
}

static fv_status use_model_files(tour *t) {
    FV_SCOPED fv_layer *model = fv_load(SERIALIZED "dense.json", NULL);
    FV_NEED(model);
    FV_TRY(reload(t, model, ".json"));
    FV_TRY(reload(t, model, ".safetensors"));
    FV_TRY(fv_save(model, path_of(".c").text));
    FV_SCOPED fv_layer *unbiased = fv_dense(2, 2, "bias=false");
    FV_NEED(unbiased);
    FV_TRY(reload(t, unbiased, "mindseye.json"));
#ifdef FOVEA_ZIP
    FV_TRY(reload(t, unbiased, "mindseye.zip"));
#endif
    FV_SCOPED fv_dict *weights = fv_layer_parameters(model);
    FV_TRY(fv_tensors_save(weights, path_of("tensors.safetensors").text));
    FV_SCOPED fv_dict *loaded = fv_tensors_load(path_of("tensors.safetensors").text);
    return digest_tensor(&t->digest, fv_dict_tensor(loaded, "weight"));
}

static fv_status use_data_files(tour *t) {
    FV_SCOPED fv_tensor *noise = fv_tensor_new(FV_F32, FV_SHAPE(1, 2, 2), (float[]){0, .3F, 2, 1});
    FV_TRY(fv_image_save(noise, path_of(".pgm").text));
    FV_SCOPED fv_tensor *image = fv_image_load(path_of(".pgm").text, "resize=3, std=0.3");
    FV_TRY(digest_tensor(&t->digest, image));
#ifdef FOVEA_ZIP
    FV_SCOPED fv_data *arrays = fv_data_from_arrays(ARCHIVE_FROM_NUMPY, NULL, NULL);
    FV_TRY(digest_tensor(&t->digest, fv_data_tensor(arrays, 0)));
#endif
    FILE *file = fopen(path_of(".csv").text, "w");
    if (!file) return fv_fail(FV_ERROR_IO, "the table cannot be written");
    fputs("a,y\n0.1,0.7\n1e-320,0.3\n0.7,1.1\n", file);
    fclose(file);
    FV_SCOPED fv_data *table = fv_data_from_table(path_of(".csv").text, NULL, "target=y");
    FV_SCOPED fv_layer *model = table ? fv_dense(1, 1, NULL) : NULL;
    FV_TRY(fv_layer_set_meta(model, fv_data_meta(table)));
    FV_SCOPED fv_buffer *predictions = fv_predict_csv(NULL, model, table, NULL);
    return digest_buffer(&t->digest, predictions);
}

fv_status tour_files(tour *t) {
    current = t;
    t->digest = FV_HASH_START;
    FV_TRY(use_model_files(t));
    return use_data_files(t);
}

fv_status take_tour(tour *t) {
    FV_TRY(tour_files(t));
    FV_SCOPED fv_context *ctx = new_context();
    FV_NEED(ctx);
    FV_TRY(train_with_callbacks(t, ctx));
    FV_TRY(train_and_predict(t, ctx));
    return do_maths(t);
}
