/* What the devices that compile kernels share: their queues, and the primitives that are kernels of
 * src/kernels/. Such a device's memory goes by addresses, real or made up, that can be added to. */
#ifndef FV_GPU_GPU_H
#define FV_GPU_GPU_H

#include "core/ops.h"
#include "gpu/memo.h"
#include "kernels/arguments.h"

typedef struct fv_gpu fv_gpu;
typedef struct fv_lead fv_lead;

/* A queue outlives its context and is handed to a later one: storage remembers the queues that
 * used it, and a temporary context finds handles and cached memory ready. A device's own queue
 * starts with this. */
typedef struct fv_gpu_queue {
    fv_queue queue;
    struct fv_gpu_queue *next;
    int number;
    bool in_use;
    atomic_ullong turn;         /* counts the contexts that have had it */
    void *faulted, *fault;      /* for kernels: an int, and an fv_label_fault */
    pthread_mutex_t fault_lock; /* any thread that reads a tensor may clear the fault */
} fv_gpu_queue;

enum { FV_MOST_FOLDERS = 32 };

typedef struct fv_kernel_source {
    const char *definitions; /* that go before it */
    const char *text;        /* which may include the files of gpu/files.h */
    bool is_users;           /* else its kernels follow the rules of kernels/prelude.cl */
    const char *folders; /* to include from, each ended by a NUL, and then an empty one; or NULL */
} fv_kernel_source;

/* An address is a `void *` into the device's memory, or NULL. */
typedef enum fv_passing { FV_PASS_VALUE, FV_PASS_ADDRESS, FV_PASS_TEXTURE } fv_passing;

typedef struct fv_launch_argument {
    const void *value;
    size_t size;
    fv_passing passing;
} fv_launch_argument;

enum { FV_MOST_ARGUMENTS = 64 };

typedef struct fv_launching {
    void *module;
    const char *kernel;
    bool is_users;
    fv_dtype element; /* of a user's */
    int64_t groups[3], group_size[3];
    const fv_launch_argument *arguments;
    int count;
} fv_launching;

typedef struct fv_gpu_class {
    size_t queue_size;

    /* Makes what a queue lacks, so that a failure can be taken up again. */
    fv_status (*equip)(fv_gpu_queue *queue);

    /* Has one queue's next work follow another's so far; NULL if it does so anyway. */
    void (*wait_for)(fv_gpu_queue *queue, const fv_gpu_queue *other);

    /* Gives the fault that the queue's finished work has left, and clears it. */
    fv_status (*take_fault)(fv_gpu_queue *queue, fv_label_fault *fault);

    /* An error holds the compiler's log. */
    fv_status (*build)(fv_gpu *gpu, const fv_kernel_source *source, void **module);
    void (*unload)(fv_gpu *gpu, void *module);
    fv_status (*launch)(fv_context *ctx, const fv_launching *launching);

    /* The groups of FV_GROUP_SIZE that a multiprocessor holds at once; 0 for no kernel. */
    fv_status (*resident_groups)(fv_gpu *gpu, void *module, const char *kernel, int *count);

    /* Queues a copy of row-major f32 [height, width, channels] on the host into a texture, and
     * gives what a kernel takes for it, and what else must be freed. */
    fv_status (*make_texture)(fv_context *ctx, const fv_tensor *pixels, void *handles[2]);
    void (*drop_texture)(fv_gpu *gpu, void *handles[2]);

    bool users_kernels_take_offsets; /* else their tensors must start where their storage does */
    const fv_lead *own_lead;         /* NULL, or a kernel of its own that can end in a pass */
} fv_gpu_class;

struct fv_gpu {
    fv_device device;
    const fv_gpu_class *class;
    int multiprocessors;
    fv_memo modules;
    pthread_mutex_t queue_lock;
    fv_gpu_queue *queues; /* all that were ever opened, the newest first */
    fv_gpu *opened_before;
};

static inline fv_gpu *fv_gpu_of(const fv_queue *queue) {
    return (fv_gpu *)queue->device;
}

static inline fv_gpu_queue *fv_gpu_queue_of(const fv_context *ctx) {
    return (fv_gpu_queue *)ctx->queue;
}

void fv_gpu_init(fv_gpu *gpu, const fv_device_class *device_class, const fv_gpu_class *class);

/* For the device's class, as device.h describes them. */
fv_queue *fv_gpu_open_queue(fv_device *device, int threads);
void fv_gpu_close_queue(fv_queue *queue);
void fv_gpu_emptied(fv_device *device);
void fv_gpu_reclaim(fv_device *device);
void fv_gpu_order(fv_queue *queue, fv_storage *storage, bool writes);
fv_status fv_gpu_rewrite(fv_context *ctx, fv_tape *tape);

/* Whether the queue may have read the storage since that was last written. */
bool fv_gpu_has_read(const fv_gpu_queue *queue, const fv_storage *storage);

/* Once a queue has been waited for: reports and clears a bad label that it has met, or that the
 * writer of `read` has, which would have spoilt those values. That may be NULL. */
fv_status fv_gpu_report_faults(fv_queue *queue, fv_storage *read);

/* Runs a primitive that is a shared kernel, and declines any other. */
fv_status fv_gpu_run(fv_context *ctx, const fv_op *op);
bool fv_gpu_is_composite(const fv_op *op);

/* out += bias, along its innermost axis. */
fv_status fv_add_bias(fv_context *ctx, const fv_tensor *out, fv_tensor *bias);

/* The shared primitives. */
fv_status fv_gpu_map(fv_context *ctx, const fv_op *op);
fv_status fv_gpu_summing_map(fv_context *ctx, const fv_op *op);
fv_status fv_gpu_random(fv_context *ctx, const fv_op *op);
fv_status fv_gpu_dropout(fv_context *ctx, const fv_op *op);
fv_status fv_gpu_locate(fv_context *ctx, const fv_op *op);
fv_status fv_gpu_gather(fv_context *ctx, const fv_op *op);
fv_status fv_gpu_scatter(fv_context *ctx, const fv_op *op);
fv_status fv_gpu_moments(fv_context *ctx, const fv_op *op);
fv_status fv_gpu_normalize(fv_context *ctx, const fv_op *op);
fv_status fv_gpu_norm_sums(fv_context *ctx, const fv_op *op);
fv_status fv_gpu_row_norm(fv_context *ctx, const fv_op *op);
fv_status fv_gpu_sum(fv_context *ctx, const fv_op *op);
fv_status fv_gpu_positions(fv_context *ctx, const fv_op *op);
fv_status fv_gpu_cell(fv_context *ctx, const fv_op *op);
fv_status fv_gpu_softmax(fv_context *ctx, const fv_op *op);
fv_status fv_gpu_cross_entropy(fv_context *ctx, const fv_op *op);
fv_status fv_gpu_cross_entropy_backward(fv_context *ctx, const fv_op *op);
fv_status fv_gpu_pool(fv_context *ctx, const fv_op *op);
fv_status fv_gpu_resample(fv_context *ctx, const fv_op *op);

#endif
