/* Choosing among cuDNN's engines for a graph. */
#include "cudnn/backend.h"

#include "core/budget.h"
#include "core/table.h"
#include "gpu/cache.h"

#define MAX_WORKSPACE ((int64_t)1 << 30)
enum { MAX_CONFIGURATIONS = 64, MAX_TIMED = 24, MAX_NOTES = 32 };

typedef struct search {
    fv_context *ctx;
    cudnnHandle_t cudnn;
    fv_descriptor graph;
    const fv_plan_operands *operands;
    fv_plan_wishes wishes;
    fv_plan best;
    double best_seconds;
    int tried;
    bool lacked_memory;      /* for a trial, so the best may not be */
    int number, best_number; /* of a configuration, in the order that cuDNN offers them */
    int only_number;         /* the one to consider, or -1 for all */
} search;

static void destroy(fv_descriptor *descriptor) {
    if (*descriptor) fv_nvidia.cudnnBackendDestroyDescriptor(*descriptor);
    *descriptor = NULL;
}

static void destroy_plan(fv_plan *plan) {
    destroy(&plan->execution);
    destroy(&plan->configuration);
}

/* A plan may own the code of its kernels. */
void fv_cuda_forget_plan(void *value, void *gpu) {
    fv_cuda_wait_for_queues(gpu);
    destroy_plan(value);
}

static int64_t read_attribute(fv_descriptor from, cudnnBackendAttributeName_t name,
                              cudnnBackendAttributeType_t type, int64_t capacity, void *values) {
    int64_t count = 0;
    cudnnStatus_t result =
        fv_nvidia.cudnnBackendGetAttribute(from, name, type, capacity, &count, values);
    return result == CUDNN_STATUS_SUCCESS ? FV_MIN(count, capacity) : 0;
}

static bool keeps_the_numbers(cudnnBackendNumericalNote_t note, fv_plan_wishes wishes) {
    switch (note) {
    case CUDNN_NUMERICAL_NOTE_TENSOR_CORE: return wishes.dtype != FV_F32 || wishes.tf32;
    case CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC: return wishes.leniency >= FV_FORGIVE_VARYING_SUMS;
    case CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS:
    case CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION:
    case CUDNN_NUMERICAL_NOTE_FFT: return false;
    case CUDNN_NUMERICAL_NOTE_WINOGRAD:
    case CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_4x4:
    case CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_6x6:
    case CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_13x13:
        return wishes.dtype == FV_F32 && wishes.tf32; /* it loses less than tf32 does */
    default: return true;
    }
}

static bool is_acceptable(fv_descriptor configuration, fv_plan_wishes wishes) {
    __attribute__((cleanup(destroy))) fv_descriptor engine = NULL;
    if (fv_nvidia.cudnnBackendCreateDescriptor(CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine) ||
        !read_attribute(configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                        1, &engine))
        return false;
    int notes[MAX_NOTES];
    int64_t count = read_attribute(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                   CUDNN_TYPE_NUMERICAL_NOTE, MAX_NOTES, notes);
    for (int i = 0; i < count; i++)
        if (!keeps_the_numbers(notes[i], wishes)) return false;
    count = read_attribute(engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE,
                           MAX_NOTES, notes);
    for (int i = 0; i < count; i++) /* compiling takes a second or two */
        if (notes[i] == CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION &&
            wishes.leniency < FV_FORGIVE_COST)
            return false;
    return true;
}

static bool finish_plan(const search *s, fv_plan *plan) {
    FV_SCOPED_BACKEND fv_backend backend = {0};
    plan->execution = FV_DESCRIBE(&backend, EXECUTION_PLAN,
                                  FV_VALUE(EXECUTION_PLAN_HANDLE, HANDLE, cudnnHandle_t, s->cudnn),
                                  FV_LINK(EXECUTION_PLAN_ENGINE_CONFIG, plan->configuration));
    if (!plan->execution) return false;
    backend.count = 0; /* the plan owns it now */
    return read_attribute(plan->execution, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                          CUDNN_TYPE_INT64, 1, &plan->workspace_bytes) &&
           (plan->workspace_bytes <= MAX_WORKSPACE || s->wishes.leniency >= FV_FORGIVE_COST);
}

typedef struct trial {
    const search *search;
    const fv_plan *plan;
    void *workspace;
} trial;

static fv_status run_trial(const void *job) {
    const trial *t = job;
    return fv_plan_run(t->search->ctx, t->plan, t->search->operands, t->workspace);
}

/* The workspace is not the pool's, which would keep one of every loser's size. */
static bool time_plan(search *s, const fv_plan *plan, double *seconds) {
    size_t bytes = (size_t)plan->workspace_bytes + 1;
    trial t = {s, plan, fv_device_allocate(s->ctx->device, bytes)};
    fv_status status = t.workspace ? fv_cuda_time(s->ctx, run_trial, &t, seconds) : FV_ERROR_MEMORY;
    if (t.workspace) fv_device_release(s->ctx->device, t.workspace, bytes);
    s->lacked_memory |= status == FV_ERROR_MEMORY;
    return status == FV_OK;
}

/* Takes the configuration. */
static void consider(search *s, fv_descriptor configuration) {
    fv_plan plan = {.configuration = configuration};
    double seconds = 0;
    bool times = s->wishes.is_timed && s->only_number < 0;
    bool is_wanted =
        s->only_number < 0 ? s->tried < (times ? MAX_TIMED : 1) : s->number == s->only_number;
    bool works = is_wanted && is_acceptable(configuration, s->wishes) && finish_plan(s, &plan) &&
                 (!times || time_plan(s, &plan, &seconds));
    if (works && (s->tried == 0 || seconds < s->best_seconds)) {
        destroy_plan(&s->best);
        s->best = plan;
        s->best_seconds = seconds;
        s->best_number = s->number;
    } else {
        destroy_plan(&plan);
    }
    s->tried += works;
    s->number++;
}

static void ask_heuristic(search *s, cudnnBackendHeurMode_t mode) {
    FV_SCOPED_BACKEND fv_backend backend = {0};
    fv_descriptor heuristic =
        FV_DESCRIBE(&backend, ENGINEHEUR, FV_LINK(ENGINEHEUR_OPERATION_GRAPH, s->graph),
                    FV_VALUE(ENGINEHEUR_MODE, HEUR_MODE, cudnnBackendHeurMode_t, mode));
    fv_descriptor configurations[MAX_CONFIGURATIONS];
    int made = 0;
    while (heuristic && made < MAX_CONFIGURATIONS &&
           !fv_nvidia.cudnnBackendCreateDescriptor(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                                                   &configurations[made]))
        made++;
    int64_t found = made ? read_attribute(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                          CUDNN_TYPE_BACKEND_DESCRIPTOR, made, configurations)
                         : 0;
    for (int i = 0; i < made; i++) {
        if (i < found)
            consider(s, configurations[i]);
        else
            destroy(&configurations[i]);
    }
}

static bool find_plan(search *s, int only_number) {
    s->only_number = only_number;
    s->number = 0;
    ask_heuristic(s, CUDNN_HEUR_MODE_A);
    if (!s->best.execution) ask_heuristic(s, CUDNN_HEUR_MODE_FALLBACK);
    return s->best.execution;
}

static void find_timed_plan(search *s) {
    uint64_t digest =
        fv_choice_digest(s->ctx->device, fv_nvidia.cudnnGetVersion(), s->wishes.digest);
    int number = fv_recall_choice(digest);
    if (number >= 0 && find_plan(s, number)) return;
    if (find_plan(s, -1) && !s->lacked_memory) fv_keep_choice(digest, s->best_number);
}

fv_status fv_plan_choose(fv_context *ctx, fv_descriptor graph, fv_plan_wishes wishes,
                         const fv_plan_operands *operands, fv_plan *plan) {
    if (ctx->recording) return fv_fail(FV_ERROR_STATE, "cuDNN cannot plan during a recording");
    search s = {ctx, fv_cuda_cudnn(ctx), graph, operands, .wishes = wishes};
    FV_NEED(s.cudnn);
    fv_saved_error before = fv_error_save(); /* an engine that fails is passed over */
    if (wishes.is_timed) find_timed_plan(&s);
    s.wishes.is_timed = false; /* that no trial ran need not be the engines' fault */
    if (!s.best.execution) find_plan(&s, -1);
    fv_error_restore(&before);
    *plan = s.best;
    return FV_OK;
}
