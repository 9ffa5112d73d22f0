#include "cpu/cpu.h"

#include "core/budget.h"
#include "core/cgroup.h"
#include "core/os.h"

enum { ALIGNMENT = 64, ELEMENTS_PER_TASK = 1 << 15 };

/* It only grows, so that work which has run once can run again without allocating. Once memory has
 * run out it starts anew, to leave room for smaller work. */
typedef struct reserve {
    char *memory;
    size_t bytes;
    int64_t failures; /* the pool's, when it was made */
} reserve;

typedef struct cpu_queue {
    fv_queue queue;
    const fv_kernel_set *kernels;
    int thread_count;
    fv_threads *threads;
    reserve scratch, workspace;
} cpu_queue;

/* The byte before the aligned memory says how far back the allocation starts. */
static void *allocate(fv_device *device, size_t bytes) {
    (void)device;
    unsigned char *memory = fv_alloc(bytes + ALIGNMENT);
    if (!memory) return NULL;
    size_t gap = ALIGNMENT - (uintptr_t)memory % ALIGNMENT;
    memory[gap - 1] = (unsigned char)gap;
    return memory + gap;
}

static void release(fv_device *device, void *handle) {
    (void)device;
    unsigned char *aligned = handle;
    if (aligned) fv_free(aligned - aligned[-1]);
}

static const fv_kernel_set *choose_kernels(void) {
    const fv_kernel_set *usable[3];
    int count = 0;
#ifdef FOVEA_X86
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw"))
        usable[count++] = &fv_avx512_kernels;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        usable[count++] = &fv_avx2_kernels;
#elif defined(__aarch64__)
    usable[count++] = &fv_neon_kernels;
#endif
    usable[count++] = &fv_portable_kernels;

    fv_guess guess = {.given = fv_os_variable("FOVEA_CPU_KERNELS")};
    for (int i = 0; i < count; i++) {
        if (!guess.given || strcmp(guess.given, usable[i]->name) == 0) return usable[i];
        fv_guess_consider(&guess, usable[i]->name, strlen(usable[i]->name));
    }
    fv_guess_fail(&guess, FV_ERROR_OPTION, "kernels");
    fv_fail_within("FOVEA_CPU_KERNELS on this processor");
    return NULL;
}

static void drop(fv_device *device, reserve *r) {
    if (r->memory) fv_device_release(device, r->memory, r->bytes);
    *r = (reserve){0};
}

static void close_queue(fv_queue *queue) {
    cpu_queue *own = (cpu_queue *)queue;
    fv_threads_free(own->threads);
    drop(queue->device, &own->scratch);
    drop(queue->device, &own->workspace);
    fv_pool_close(queue->pool);
    fv_free(own);
}

/* The quota is read once, since a call without a context opens a queue each time. */
static int default_thread_count(void) {
    static atomic_int quota;
    if (atomic_load(&quota) == 0) atomic_store(&quota, fv_cgroup_core_limit(""));
    int allowed = atomic_load(&quota), cores = fv_os_core_count();
    return FV_MIN(allowed, cores);
}

static fv_queue *open_queue(fv_device *device, int threads) {
    cpu_queue *own = fv_alloc_zeros(1, sizeof *own);
    if (!own) return NULL;
    own->queue.device = device;
    own->thread_count = threads > 0 ? threads : default_thread_count();
    if ((own->kernels = choose_kernels()) && (own->threads = fv_threads_new(own->thread_count)) &&
        (own->queue.pool = fv_pool_new(&own->queue, false)))
        return &own->queue;
    close_queue(&own->queue);
    return NULL;
}

static fv_status (*const primitives[FV_OP_COUNT])(fv_context *, const fv_op *) = {
#define X(kind, function, name) fv_cpu_##function,
    FV_OPS(X)
#undef X
};

static bool has_16_bits(fv_tensor *const *tensors, int count) {
    for (int i = 0; i < count; i++)
        if (tensors[i] && fv_dtype_widened(tensors[i]->dtype) != tensors[i]->dtype) return true;
    return false;
}

/* These convert as they go, or leave the work to others. */
static bool takes_16_bits(fv_op_kind kind) {
    return kind == FV_OP_COPY || kind == FV_OP_MAP || kind == FV_OP_SUMMING_MAP ||
           primitives[kind] == fv_cpu_attention || primitives[kind] == fv_cpu_activation;
}

static bool needs_widening(const fv_op *op) {
    return !takes_16_bits(op->kind) &&
           (has_16_bits(op->inputs, op->input_count) || has_16_bits(op->outputs, op->output_count));
}

static fv_status run(fv_context *ctx, const fv_op *op) {
    return needs_widening(op) ? fv_run_on_copies(ctx, op, true) : primitives[op->kind](ctx, op);
}

static bool is_composite(fv_context *ctx, const fv_op *op) {
    (void)ctx;
    if (primitives[op->kind] == fv_cpu_activation) return !fv_cpu_has_activation(op);
    return needs_widening(op) || primitives[op->kind] == fv_cpu_attention ||
           op->kind == FV_OP_SUMMING_MAP;
}

fv_device *fv_cpu_device(void) {
    static const fv_device_class class = {.open_queue = open_queue,
                                          .close_queue = close_queue,
                                          .allocate = allocate,
                                          .release = release,
                                          .run = run,
                                          .is_composite = is_composite,
                                          .rewrite = fv_cpu_rewrite,
                                          .run_tasks = fv_cpu_run_tasks,
                                          .thread_count = fv_cpu_thread_count};
    static fv_device device = {.class = &class, .name = "cpu", .description = "cpu"};
    return &device;
}

fv_status fv_cpu_describe(fv_buffer *text) {
    FV_SCOPED fv_context *ctx = fv_context_on(fv_cpu_device());
    if (!ctx && fv_error_code() == FV_ERROR_MEMORY) return FV_ERROR_MEMORY;
    if (ctx)
        fv_buffer_print(text, "cpu: %s kernels, threads: %d\n",
                        ((cpu_queue *)ctx->queue)->kernels->name, fv_cpu_thread_count(ctx));
    else
        fv_buffer_print(text, "cpu: not usable: %s\n", fv_error());
    return FV_OK;
}

const fv_kernels *fv_cpu_kernels(const fv_context *ctx, fv_dtype dtype) {
    const fv_kernel_set *set = ((const cpu_queue *)ctx->queue)->kernels;
    return dtype == FV_F64 ? set->f64 : set->f32;
}

int fv_cpu_thread_count(const fv_context *ctx) {
    return ((const cpu_queue *)ctx->queue)->thread_count;
}

void fv_cpu_run_tasks(fv_context *ctx, fv_task task, const void *job, int64_t count) {
    fv_threads_run(((cpu_queue *)ctx->queue)->threads, task, job, count);
}

typedef struct ranges {
    fv_range_task task;
    const void *job;
    int64_t count, length;
} ranges;

static void run_range(const void *job, int64_t task, int thread) {
    const ranges *r = job;
    r->task(r->job, task * r->length, FV_MIN((task + 1) * r->length, r->count), thread);
}

void fv_cpu_run_ranges(fv_context *ctx, fv_range_task task, const void *job, int64_t count,
                       int64_t cost) {
    ranges r = {task, job, count, fv_divide_up(ELEMENTS_PER_TASK, FV_MAX(cost, 1))};
    fv_cpu_run_tasks(ctx, run_range, &r, fv_divide_up(count, r.length));
}

static char *lend(fv_context *ctx, reserve *r, size_t bytes) {
    int64_t failures = fv_pool_failures(ctx->queue->pool);
    if (bytes <= r->bytes && r->memory && r->failures == failures) return r->memory;
    drop(ctx->device, r);
    char *memory = fv_pool_allocate(ctx->queue->pool, bytes);
    if (memory) *r = (reserve){memory, bytes, failures};
    return memory;
}

char *fv_cpu_scratch(fv_context *ctx, size_t bytes) {
    cpu_queue *own = (cpu_queue *)ctx->queue;
    return lend(ctx, &own->scratch, bytes * (size_t)own->thread_count);
}

void *fv_cpu_workspace(fv_context *ctx, size_t bytes) {
    return lend(ctx, &((cpu_queue *)ctx->queue)->workspace, bytes);
}
