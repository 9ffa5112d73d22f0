/* What a device must provide. A device lasts as long as the process; each context has a queue on
 * it. */
#ifndef FV_CORE_DEVICE_H
#define FV_CORE_DEVICE_H

#include "refcount/buffer.h"

#include <fovea/context.h>

typedef struct fv_device fv_device;
typedef struct fv_op fv_op;
typedef struct fv_pool fv_pool;
typedef struct fv_storage fv_storage;
typedef struct fv_tape fv_tape;

enum { FV_LANES = 4 };

/* A device's own queue starts with this. */
typedef struct fv_queue {
    fv_device *device;
    fv_pool *pool;
    void *stream;
    atomic_llong reported_faults; /* bad labels: work queued before the latest may be spoilt */
} fv_queue;

/* What rank 0 sends the others, so that their devices find its own. */
typedef struct fv_invitation {
    char bytes[128];
} fv_invitation;

/* A direct way between the devices of several processes. */
typedef struct fv_link_class {
    /* Fails if there can be no link; else gives a hash that tells this card from others. */
    fv_status (*identify)(fv_device *device, uint64_t *card);
    fv_status (*invite)(fv_invitation *invitation);
    fv_status (*open)(fv_device *device, const fv_invitation *invitation, int rank, int size,
                      void **link);
    void (*close)(fv_device *device, void *link); /* which may wait for the other ranks' */

    /* Queues the sum over the ranks of dense f32 or f64, in place. */
    fv_status (*sum)(fv_queue *queue, void *link, const fv_tensor *values);
} fv_link_class;

typedef struct fv_device_class {
    /* `threads` is 0 for the default. */
    fv_queue *(*open_queue)(fv_device *device, int threads);
    void (*close_queue)(fv_queue *queue);

    /* Raw memory, as a handle, for core/budget.h. A failure leaves an error. */
    void *(*allocate)(fv_device *device, size_t bytes);
    void (*release)(fv_device *device, void *handle);

    /* Queues a primitive. FV_ERROR_UNSUPPORTED, with no message, means "not on these tensors". */
    fv_status (*run)(fv_context *ctx, const fv_op *op);

    /* Whether `run` does nothing for this op but decline it or call other primitives, which a tape
     * then notes in its place; and the chance to improve a tape before it gets memory. */
    bool (*is_composite)(fv_context *ctx, const fv_op *op);
    fv_status (*rewrite)(fv_context *ctx, fv_tape *tape);

    /* On the CPU alone: runs tasks 0 to count - 1 on the queue's threads, and waits for them. */
    void (*run_tasks)(fv_context *ctx, void (*task)(const void *job, int64_t task, int thread),
                      const void *job, int64_t count);
    int (*thread_count)(const fv_context *ctx);

    /* The rest is for a device with its own memory, and NULL on the CPU. Offsets are in bytes. */
    fv_status (*upload)(fv_queue *queue, fv_storage *to, size_t offset, const void *from,
                        size_t size);
    fv_status (*download)(fv_queue *queue, void *to, fv_storage *from, size_t offset, size_t size);
    fv_status (*synchronize)(fv_queue *queue);

    /* Makes the queue's next work wait for other queues' conflicting use of the storage. */
    void (*order)(fv_queue *queue, fv_storage *storage, bool writes);

    /* For memory shared with another framework, and from any thread: has the queue's next work
     * follow what that framework's stream holds, or the other way round; and waits on the host for
     * all queued reads of the storage. NULL if the device shares none. */
    fv_status (*follow_stream)(fv_queue *queue, void *stream);
    fv_status (*lead_stream)(fv_queue *queue, void *stream);
    void (*finish_reading)(fv_storage *storage);

    /* Called when the last tensor on the device has gone, so that caches can go too. */
    void (*emptied)(fv_device *device);

    /* Called when memory has run out: frees what every queue has cached. */
    void (*reclaim)(fv_device *device);

    /* Work queued between the first two is not run but recorded, as a graph to replay. */
    fv_status (*begin_recording)(fv_queue *queue);
    fv_status (*end_recording)(fv_queue *queue, void **graph);
    fv_status (*replay)(fv_queue *queue, void *graph);
    void (*discard)(fv_device *device, void *graph);

    /* Within a recording: sends the work that follows to one of FV_LANES, which run side by side;
     * and has that lane wait for a mark. Each but lane 0 starts with a wait, and is waited for. */
    fv_status (*enter_lane)(fv_queue *queue, int lane);
    fv_status (*await)(fv_queue *queue, void *mark);

    /* A mark notes when the work queued before it ends. `*mark` is NULL, or one to use again.
     * Measuring waits for the later one. */
    fv_status (*mark)(fv_queue *queue, void **mark);
    fv_status (*seconds_between)(fv_device *device, void *earlier, void *later, double *seconds);
    void (*drop_mark)(fv_device *device, void *mark);

    /* Sets a mark again for other queues to await; within a recording, at each replay. */
    fv_status (*signal)(fv_queue *queue, void *mark);
    const fv_link_class *link;
} fv_device_class;

struct fv_device {
    const fv_device_class *class;
    char name[16];
    char description[128];
    size_t memory_bytes;                  /* 0 for the CPU */
    atomic_llong live_bytes, peak_bytes;  /* in tensors */
    atomic_llong held_bytes, limit_bytes; /* with caches and workspaces; a limit of 0 is none */
};

/* These are in devices.c, which alone knows what this build has. */
fv_device *fv_host_device(void);
fv_device *fv_open_device(const char *name);

/* A name with no number means the NVIDIA GPU whose turn it is. */
fv_device *fv_open_device_in_turn(const char *name, int turn);

#endif
