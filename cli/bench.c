/* The method and the optimizers' settings are those of bench/peer.py, so that figures compare. */
#include "commands.h"
#include "system.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const flag flags[] = {
    MODEL_OPERAND,
    REQUIRED_FLAG("--shape", "N,N,...", SHAPE, shapes, "of an input, once for each"),
    OPTIONAL_FLAG("--infer", NULL, SWITCH, infer, "times a prepared forward pass alone"),
    OPTIONAL_FLAG("--optimizer", "NAME|JSON", TEXT, optimizer,
                  "sgd has lr 0.01 and momentum 0.9, other names lr 0.0001 (adamw)"),
    OPTIONAL_FLAG("--json", NULL, SWITCH, json, "prints the figures as one line of JSON"),
    OPTIONAL_FLAG("--profile", NULL, SWITCH, profile, "adds each layer's time, FLOPs and bytes"),
    OPTIONAL_FLAG("--trace", "FILE", TEXT, trace, "writes a few steps as a Chrome trace"),
    {0}};

enum { WARM_UP_STEPS = 3, ROUNDS = 5, MOST_PROFILED_STEPS = 20 };
static const double round_seconds = 0.3;

typedef struct workload {
    fv_cluster *cluster; /* borrowed */
    fv_context *ctx;
    fv_layer *model;
    fv_step *step;                             /* for training */
    fv_predictor *predictor;                   /* for inference */
    fv_tensor *batch[FV_MAX_CHECK_INPUTS + 1]; /* the inputs, and for training the labels */
    int input_count;
} workload;

typedef struct figures {
    double round_ms[ROUNDS]; /* of one step, in rising order */
    double warm_up_seconds;
    long long peak_mib;
    int64_t profiled_steps;
} figures;

static void release_workload(workload *w) {
    for (int i = 0; i <= w->input_count; i++) fv_unref(w->batch[i]);
    fv_unref(w->predictor);
    fv_unref(w->step);
    fv_unref(w->model);
    fv_unref(w->ctx);
}

/* Adds a random label for each row of the model's output to the batch. */
static fv_status add_labels(workload *w, const fv_spec *inputs) {
    fv_spec logits;
    TRY(fv_layer_output(w->model, inputs, w->input_count, &logits));
    if (logits.shape.rank < 1)
        return fv_fail(FV_ERROR_SHAPE, "the model's output has no axis of classes; use --infer");
    int64_t classes = logits.shape.dims[--logits.shape.rank];
    SCOPED fv_tensor *draws = fv_random_uniform(w->ctx, FV_F64, logits.shape, 0, (double)classes);
    NEED(w->batch[w->input_count] = fv_tensor_to(w->ctx, draws, FV_I64));
    return FV_OK;
}

static fv_status prepare(workload *w, const arguments *args) {
    NEED(w->ctx = open_context_in(w->cluster, args, NULL));
    NEED(w->model = load_model(args, w->ctx));
    int count = fv_random_inputs(w->ctx, w->model, args->shapes, w->batch, FV_MAX_CHECK_INPUTS);
    NEED(count >= 0);
    w->input_count = count;
    fv_spec inputs[FV_MAX_CHECK_INPUTS];
    for (int i = 0; i < count; i++)
        inputs[i] = (fv_spec){fv_tensor_dtype(w->batch[i]), fv_tensor_shape(w->batch[i])};
    if (args->infer) {
        NEED(w->predictor = fv_predictor_new(w->ctx, w->model, inputs, count, NULL));
        return FV_OK;
    }
    TRY(add_labels(w, inputs));
    SCOPED fv_layer *loss = make_loss(args, w->model, "cross_entropy");
    NEED(loss);
    const char *name = args->optimizer ? args->optimizer : "adamw";
    SCOPED fv_optimizer *optimizer = make_optimizer(
        w->model, name, strcmp(name, "sgd") == 0 ? "lr=0.01, momentum=0.9" : "lr=0.0001");
    NEED(optimizer && (w->step = fv_step_new(w->ctx, w->model, loss, optimizer)));
    return fv_step_share(w->step, w->cluster);
}

static fv_status run_step(const workload *w) {
    if (w->step) return fv_step_run(w->step, w->batch, w->input_count + 1);
    return fv_predictor_run(w->predictor, w->batch, w->input_count);
}

/* Gives the mean of the ranks, so that all choose the same count of steps. */
static fv_status time_steps(const workload *w, int64_t count, double *seconds_each) {
    TRY(fv_synchronize(w->ctx));
    double start = seconds_now();
    for (int64_t i = 0; i < count; i++) TRY(run_step(w));
    TRY(fv_synchronize(w->ctx));
    *seconds_each = (seconds_now() - start) / (double)(count * fv_cluster_size(w->cluster));
    return fv_cluster_sum(w->cluster, seconds_each, 1);
}

/* A time for arithmetic that went wrong means nothing. */
static fv_status check_loss(const workload *w) {
    double loss = 0;
    if (w->step) TRY(fv_step_loss(w->step, &loss));
    return isfinite(loss) ? FV_OK : fv_fail(FV_ERROR_VALUE, "the loss is not finite: %g", loss);
}

static int compare_numbers(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static fv_status measure(const workload *w, double start, figures *f) {
    double seconds;
    TRY(time_steps(w, WARM_UP_STEPS, &seconds));
    f->warm_up_seconds = seconds_now() - start;
    TRY(check_loss(w));
    TRY(time_steps(w, WARM_UP_STEPS, &seconds));
    int64_t count = (int64_t)(round_seconds / (seconds > 1e-7 ? seconds : 1e-7) + 0.5);
    if (count < 1) count = 1;
    f->profiled_steps = count < MOST_PROFILED_STEPS ? count : MOST_PROFILED_STEPS;
    for (int i = 0; i < ROUNDS; i++) {
        TRY(time_steps(w, count, &seconds));
        f->round_ms[i] = 1e3 * seconds;
    }
    qsort(f->round_ms, ROUNDS, sizeof(double), compare_numbers);
    bool on_cpu = strcmp(fv_context_device(w->ctx), "cpu") == 0;
    f->peak_mib =
        (on_cpu ? peak_resident_bytes() : fv_context_count(w->ctx, FV_COUNT_PEAK_BYTES)) >> 20;
    return FV_OK;
}

static fv_profile *profile_steps(const workload *w, int64_t count, const char *options) {
    double seconds;
    bool has_run =
        fv_profile_start(w->ctx, options) == FV_OK && time_steps(w, count, &seconds) == FV_OK;
    return has_run ? fv_profile_stop(w->ctx) : NULL;
}

/* A profiled step replays no graph, so the first one takes memory that the later ones reuse. */
static fv_profile *make_profile(const arguments *args, const workload *w, int64_t count) {
    SCOPED fv_profile *first = profile_steps(w, 1, "limits=false");
    return first ? profile_steps(w, count, args->profile ? NULL : "limits=false") : NULL;
}

static void print_json_string(const char *text) {
    putchar('"');
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        printf(*c < ' ' || *c == '"' || *c == '\\' ? "\\u%04x" : "%c", *c);
    putchar('"');
}

static double share(double part, double whole) {
    return whole > 0 ? part / whole : 0;
}

static void print_json_rows(const fv_profile *profile, double steps) {
    static const char *const directions[] = {"\"forward\"", "\"backward\"", "null"};
    printf(", \"profile\": [");
    const fv_profile_row *row;
    for (int64_t i = 0; (row = fv_profile_row_at(profile, i)); i++) {
        printf("%s{\"layer\": ", i ? ", " : "");
        print_json_string(row->path);
        printf(", \"type\": ");
        print_json_string(row->type);
        printf(
            ", \"direction\": %s, \"calls\": %g, \"ms\": %.5g, \"flops\": %.0f, \"bytes\": %.0f, "
            "\"of_arithmetic_limit\": %.3g, \"of_memory_limit\": %.3g}",
            directions[row->direction], (double)row->calls / steps, 1e3 * row->seconds / steps,
            row->flops / steps, row->bytes / steps, share(row->arithmetic_seconds, row->seconds),
            share(row->memory_seconds, row->seconds));
    }
    printf("]");
}

/* These two take a NULL profile for none. */
static void print_json(const arguments *args, const workload *w, const figures *f,
                       const fv_profile *profile) {
    printf("{\"workload\": ");
    print_json_string(args->model);
    fv_shape shape = fv_tensor_shape(w->batch[0]);
    printf(", \"shape\": [");
    for (int i = 0; i < shape.rank; i++) printf("%s%lld", i ? ", " : "", (long long)shape.dims[i]);
    printf("], \"infer\": %s, \"step_ms\": %.5g, \"spread_ms\": [%.5g, %.5g], \"warm_up_s\": %.3f, "
           "\"peak_mib\": %lld, \"device\": ",
           args->infer ? "true" : "false", f->round_ms[ROUNDS / 2], f->round_ms[0],
           f->round_ms[ROUNDS - 1], f->warm_up_seconds, f->peak_mib);
    print_json_string(fv_context_device_description(w->ctx));
    printf(", \"fovea\": \"%s\"", fv_version());
    if (profile) print_json_rows(profile, (double)f->profiled_steps);
    printf("}\n");
}

static fv_status print_text(const workload *w, const figures *f, const fv_profile *profile) {
    printf("%.4g ms a step (%.4g to %.4g), warm-up %.2f s, peak %lld MiB, on %s\n",
           f->round_ms[ROUNDS / 2], f->round_ms[0], f->round_ms[ROUNDS - 1], f->warm_up_seconds,
           f->peak_mib, fv_context_device_description(w->ctx));
    if (!profile) return FV_OK;
    SCOPED fv_buffer *tables = fv_profile_describe(profile, f->profiled_steps);
    NEED(tables);
    printf("\nProfiled: %s", fv_buffer_data(tables));
    return FV_OK;
}

static fv_status bench(const arguments *args, fv_cluster *cluster) {
    double start = seconds_now();
    __attribute__((cleanup(release_workload))) workload w = {.cluster = cluster};
    figures f;
    TRY(prepare(&w, args));
    TRY(measure(&w, start, &f));
    TRY(args->infer ? check_finite(fv_predictor_output(w.predictor), "output") : check_loss(&w));
    SCOPED fv_profile *profile = NULL;
    if (args->profile || args->trace) NEED(profile = make_profile(args, &w, f.profiled_steps));
    if (fv_cluster_rank(cluster) > 0) return FV_OK;
    if (args->trace) TRY(fv_profile_save_trace(profile, args->trace));
    const fv_profile *shown = args->profile ? profile : NULL;
    if (!args->json) return print_text(&w, &f, shown);
    print_json(args, &w, &f, shown);
    return FV_OK;
}

static fv_status run(const arguments *args) {
    return run_in_cluster(args, bench);
}

const command bench_command = {"bench", "Times a training step, or inference, on random data.",
                               flags, run};
