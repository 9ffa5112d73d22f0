/* Applying a rule: a GPU runs plasticity.cl, and the CPU's threads share out the synapses. */
#include "plasticity/connections.h"

#include "core/floats.h"
#include "core/options.h"
#include "core/profiler.h"
#include "core/recording.h"

enum { DELTA, WEIGHTS, OTHERS, FIRSTS, SECONDS, TENSOR_COUNT };
enum { SYNAPSES_A_TASK = 1 << 15 };

typedef struct job {
    fv_plasticity rule;
    const fv_connection *table;
    fv_tensor *tensors[TENSOR_COUNT];
} job;

#define real float
#define TYPED(name) name##_f32
#include "plasticity/rules.inc"
#define real double
#define TYPED(name) name##_f64
#include "plasticity/rules.inc"

static void run_task(const void *argument, int64_t task, int thread) {
    (void)thread;
    const job *j = argument;
    int64_t first = task * SYNAPSES_A_TASK,
            end = FV_MIN(first + SYNAPSES_A_TASK, j->rule.synapse_count);
    (j->tensors[DELTA]->dtype == FV_F64 ? apply_f64 : apply_f32)(j, first, end);
}

static bool is_of_synapses(const job *j, int which) {
    return which <= WEIGHTS || (which == OTHERS && j->rule.rule == FV_RULE_SHORT_TERM);
}

static fv_status check_tensor(const fv_context *ctx, const fv_connections *c, const job *j,
                              int which) {
    const fv_tensor *tensor = j->tensors[which], *delta = j->tensors[DELTA];
    bool is_exact = is_of_synapses(j, which);
    int64_t length = is_exact ? c->synapse_count : which == OTHERS ? c->pre_end : c->post_end;
    if (tensor->shape.rank != 1 || !fv_tensor_is_dense(tensor) || fv_count(tensor) < length ||
        (is_exact && fv_count(tensor) > length))
        return fv_fail(FV_ERROR_SHAPE, "expected a dense vector of %s%lld values, got shape %s",
                       is_exact ? "" : "at least ", (long long)length, FV_SHOW(tensor->shape));
    if (tensor->dtype != delta->dtype || (tensor->dtype != FV_F32 && tensor->dtype != FV_F64))
        return fv_fail(FV_ERROR_ARGUMENT, "the tensors must all be f32 or all f64, got %s",
                       fv_dtype_name(tensor->dtype));
    if (fv_device_of(tensor) != ctx->device)
        return fv_fail(FV_ERROR_ARGUMENT, "it is on %s, and the context on %s",
                       fv_device_of(tensor)->name, ctx->device->name);
    if (which == DELTA) return fv_check_not_lent(tensor);
    bool overlaps = tensor->storage == delta->storage &&
                    tensor->offset < delta->offset + fv_count(delta) &&
                    delta->offset < tensor->offset + fv_count(tensor);
    return overlaps ? fv_fail(FV_ERROR_ARGUMENT, "it shares memory with delta") : FV_OK;
}

static fv_status launch(fv_context *ctx, const fv_connections *c, const job *j) {
    fv_argument arguments[2 + TENSOR_COUNT] = {fv_value_argument(&j->rule, sizeof j->rule),
                                               fv_tensor_argument(c->sent, FV_IN)};
    for (int i = 0; i < TENSOR_COUNT; i++)
        arguments[2 + i] = fv_tensor_argument(j->tensors[i], i == DELTA ? FV_OUT : FV_IN);
    return fv_kernel_launch(ctx, c->kernel, j->tensors[DELTA]->dtype, FV_SHAPE(c->synapse_count),
                            arguments, FV_LENGTH(arguments));
}

/* A launch counts its own bytes, in the same way. */
static fv_cost run_on_cpu(fv_context *ctx, const fv_connections *c, const job *j) {
    fv_cost cost = {.bytes = (double)fv_byte_count(c->sent)};
    for (int i = 0; i < TENSOR_COUNT; i++) {
        fv_touch(ctx, j->tensors[i]->storage, i == DELTA);
        cost.bytes += (double)fv_byte_count(j->tensors[i]);
    }
    ctx->device->class->run_tasks(ctx, run_task, j,
                                  fv_divide_up(c->synapse_count, SYNAPSES_A_TASK));
    return cost;
}

/* A neuron's factor counts once for each of its connections. */
static double flops_of(const fv_connections *c, const fv_plasticity *rule) {
    bool is_bcm = rule->rule == FV_RULE_BCM;
    return (double)c->post_reads * (is_bcm ? 3 : 2) +
           (double)c->synapse_count * (is_bcm && rule->limit == 0 ? 1 : 2);
}

/* `names` has the rule's, and then its tensors'. */
static fv_status apply(fv_context *ctx, const fv_connections *c, job *j, const char *const *names) {
    FV_OWN_FLOATS();
    if (fv_device_of(c->sent) != ctx->device)
        return fv_fail(FV_ERROR_ARGUMENT, "%s: the connections are on %s, and the context on %s",
                       names[0], fv_device_of(c->sent)->name, ctx->device->name);
    for (int i = 0; i < TENSOR_COUNT; i++) {
        FV_NEED(fv_object_is(j->tensors[i], FV_TYPE_TENSOR, names[0], names[1 + i]));
        if (check_tensor(ctx, c, j, i) != FV_OK)
            return fv_fail_within("%s: %s", names[0], names[1 + i]);
    }
    if (c->synapse_count == 0) return FV_OK;
    j->table = c->table;
    j->rule.connection_count = c->count;
    j->rule.synapse_count = c->synapse_count;
    FV_SECTION(ctx, &(fv_site){.type = names[0]}, FV_BETWEEN_LAYERS);
    fv_cost cost = {0};
    if (ctx == ctx->host)
        cost = run_on_cpu(ctx, c, j);
    else
        FV_TRY(launch(ctx, c, j));
    cost.flops = flops_of(c, &j->rule);
    cost.precision = fv_dtype_precision(j->tensors[DELTA]->dtype);
    fv_profiler_count(ctx, cost);
    return FV_OK;
}

fv_status fv_bcm(fv_context *ctx, const fv_connections *connections, fv_tensor *delta, fv_tensor *w,
                 fv_tensor *pre, fv_tensor *post, fv_tensor *theta, const char *options) {
    static const fv_option table[] = {
        FV_OPTION(fv_plasticity, rate, NUMBER, NULL, NULL, NULL),
        FV_OPTION(fv_plasticity, limit, NUMBER, "null", "(0, inf)", NULL),
        {0}};
    FV_NEED(FV_IS(ctx, CONTEXT) && FV_IS(connections, CONNECTIONS));
    job j = {{.rule = FV_RULE_BCM}, .tensors = {delta, w, pre, post, theta}};
    if (fv_options_parse(table, options, &j.rule) != FV_OK) return fv_fail_within("bcm");
    return apply(ctx, connections, &j,
                 (const char *[]){"bcm", "delta", "w", "pre", "post", "theta"});
}

fv_status fv_short_term_plasticity(fv_context *ctx, const fv_connections *connections,
                                   fv_tensor *delta, fv_tensor *w, fv_tensor *w0,
                                   fv_tensor *calcium, fv_tensor *resources, const char *options) {
    static const fv_option table[] = {
        {"U", FV_OPTION_NUMBER, offsetof(fv_plasticity, release), "0.2", "(0, 1]", NULL}, {0}};
    static const char *const names[] = {
        "short_term_plasticity", "delta", "w", "w0", "calcium", "resources"};
    FV_NEED(FV_IS(ctx, CONTEXT) && FV_IS(connections, CONNECTIONS));
    job j = {{.rule = FV_RULE_SHORT_TERM}, .tensors = {delta, w, w0, calcium, resources}};
    if (fv_options_parse(table, options, &j.rule) != FV_OK) return fv_fail_within("%s", names[0]);
    return apply(ctx, connections, &j, names);
}
