/* Queues: opening them, keeping their work in order, and reporting what it met. */
#include "gpu/gpu.h"

#include "core/floats.h"
#include "gpu/forks.h"

#include <stdlib.h>

#define IDLE_CACHE_BYTES ((size_t)64 << 20)
enum { SHARED_BIT = 63 }; /* among a storage's readers, of all queues from this number on */

void fv_gpu_init(fv_gpu *gpu, const fv_device_class *device_class, const fv_gpu_class *class) {
    gpu->device.class = device_class;
    gpu->class = class;
    pthread_mutex_init(&gpu->modules.lock, NULL);
    pthread_mutex_init(&gpu->queue_lock, NULL);
    fv_gpu_guard_against_forks(gpu);
}

static fv_status equip(fv_gpu_queue *own) {
    FV_TRY(fv_gpu_of(&own->queue)->class->equip(own));
    if (!own->queue.pool) FV_NEED(own->queue.pool = fv_pool_new(&own->queue, false));
    fv_pool_limit(own->queue.pool, SIZE_MAX);
    return FV_OK;
}

/* The oldest, so that one thread's contexts keep finding the same cached memory. */
static fv_gpu_queue *idle_queue(fv_gpu *gpu) {
    fv_gpu_queue *found = NULL;
    for (fv_gpu_queue *known = gpu->queues; known; known = known->next)
        if (!known->in_use) found = known;
    if (found) return found;
    found = calloc(1, gpu->class->queue_size);
    if (!found) return FV_FAIL_NULL(FV_ERROR_MEMORY, "out of memory for a queue");
    found->queue.device = &gpu->device;
    found->number = gpu->queues ? gpu->queues->number + 1 : 0;
    found->next = gpu->queues;
    pthread_mutex_init(&found->fault_lock, NULL);
    return gpu->queues = found;
}

fv_queue *fv_gpu_open_queue(fv_device *device, int threads) {
    (void)threads;
    fv_gpu *gpu = (fv_gpu *)device;
    pthread_mutex_lock(&gpu->queue_lock);
    fv_gpu_queue *own = idle_queue(gpu);
    bool is_ready = own && equip(own) == FV_OK;
    if (is_ready) own->in_use = true;
    pthread_mutex_unlock(&gpu->queue_lock);
    return is_ready ? &own->queue : NULL;
}

void fv_gpu_close_queue(fv_queue *queue) {
    FV_OWN_FLOATS();
    fv_gpu *gpu = fv_gpu_of(queue);
    fv_saved_error before = fv_error_save();
    gpu->device.class->synchronize(queue); /* an unread fault must not reach the next context */
    fv_error_restore(&before);
    atomic_fetch_add(&((fv_gpu_queue *)queue)->turn, 1);
    fv_pool_limit(queue->pool, IDLE_CACHE_BYTES);
    pthread_mutex_lock(&gpu->queue_lock);
    ((fv_gpu_queue *)queue)->in_use = false;
    pthread_mutex_unlock(&gpu->queue_lock);
    if (atomic_load(&gpu->device.live_bytes) == 0) fv_gpu_emptied(&gpu->device);
}

void fv_gpu_emptied(fv_device *device) {
    fv_gpu *gpu = (fv_gpu *)device;
    pthread_mutex_lock(&gpu->queue_lock);
    for (fv_gpu_queue *known = gpu->queues; known; known = known->next)
        if (!known->in_use) fv_pool_close(fv_steal(&known->queue.pool));
    pthread_mutex_unlock(&gpu->queue_lock);
}

void fv_gpu_reclaim(fv_device *device) {
    fv_gpu *gpu = (fv_gpu *)device;
    pthread_mutex_lock(&gpu->queue_lock);
    for (fv_gpu_queue *known = gpu->queues; known; known = known->next)
        if (known->queue.pool) fv_pool_trim(known->queue.pool, 0);
    pthread_mutex_unlock(&gpu->queue_lock);
}

static uint64_t bit_of(const fv_gpu_queue *queue) {
    return (uint64_t)1 << FV_MIN(queue->number, SHARED_BIT);
}

bool fv_gpu_has_read(const fv_gpu_queue *queue, const fv_storage *storage) {
    return atomic_load(&storage->readers) & bit_of(queue);
}

static void wait_for(fv_gpu_queue *own, const fv_queue *writer, uint64_t readers) {
    fv_gpu *gpu = fv_gpu_of(&own->queue);
    pthread_mutex_lock(&gpu->queue_lock);
    for (fv_gpu_queue *other = gpu->queues; other; other = other->next) {
        bool conflicts = &other->queue == writer || (readers & bit_of(other));
        if (other != own && conflicts) gpu->class->wait_for(own, other);
    }
    pthread_mutex_unlock(&gpu->queue_lock);
}

void fv_gpu_order(fv_queue *queue, fv_storage *storage, bool writes) {
    fv_gpu_queue *own = (fv_gpu_queue *)queue;
    uint64_t readers = atomic_load(&storage->readers);
    uint64_t own_bit = own->number < SHARED_BIT ? bit_of(own) : 0;
    const fv_queue *writer = atomic_load(&storage->writer);
    if (writer == queue || (readers & own_bit)) writer = NULL; /* a reader has waited already */
    uint64_t other_readers = writes ? readers & ~own_bit : 0;
    if ((writer || other_readers) && fv_gpu_of(queue)->class->wait_for)
        wait_for(own, writer, other_readers);
    if (writes) {
        atomic_store(&storage->writer, queue);
        atomic_store(&storage->writers_turn, atomic_load(&own->turn));
        atomic_store(&storage->readers, 0);
    } else if (!(readers & own_bit)) {
        atomic_fetch_or(&storage->readers, bit_of(own));
    }
}

/* Nothing is reported if the queue has passed to another context since `turn`. */
static fv_status report_fault(fv_gpu_queue *queue, uint64_t turn) {
    fv_label_fault fault = {0};
    pthread_mutex_lock(&queue->fault_lock);
    bool is_due = atomic_load(&queue->turn) == turn;
    fv_status status = is_due ? fv_gpu_of(&queue->queue)->class->take_fault(queue, &fault) : FV_OK;
    if (fault.is_set) atomic_fetch_add(&queue->queue.reported_faults, 1);
    pthread_mutex_unlock(&queue->fault_lock);
    if (status != FV_OK || !fault.is_set) return status;
    return (fault.is_index ? fv_fail_index : fv_fail_label)(fault.value, fault.at, fault.limit);
}

fv_status fv_gpu_report_faults(fv_queue *queue, fv_storage *read) {
    fv_gpu_queue *own = (fv_gpu_queue *)queue;
    FV_TRY(report_fault(own, atomic_load(&own->turn)));
    fv_queue *writer = read ? atomic_load(&read->writer) : NULL;
    if (!writer || writer == queue) return FV_OK;
    return report_fault((fv_gpu_queue *)writer, atomic_load(&read->writers_turn));
}
