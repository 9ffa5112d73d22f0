#include "cluster/courier.h"

#include "cluster/mpi.h"
#include "core/ops.h"

#include <limits.h>

static const fv_device_class *class_of(const fv_courier *c) {
    return c->ctx->device->class;
}

static void unload(fv_courier *c) {
    for (int i = 0; i < c->count; i++) {
        fv_unref(c->parcels[i].bucket);
        fv_unref(c->parcels[i].staged);
        if (c->parcels[i].filled) class_of(c)->drop_mark(c->ctx->device, c->parcels[i].filled);
    }
    fv_free(fv_steal(&c->parcels));
    fv_free(fv_steal(&c->requests));
    c->count = 0;
}

void fv_courier_close(fv_courier *c) {
    fv_unref(c->side); /* which waits for its work */
    if (c->summed) class_of(c)->drop_mark(c->ctx->device, c->summed);
    unload(c);
}

static fv_status open_link(fv_cluster *cluster, fv_device *device, fv_invitation *invitation) {
    FV_TRY(fv_cluster_broadcast(cluster, 0, invitation, sizeof *invitation));
    cluster->linked = device;
    fv_status status =
        device->class->link->open(device, invitation, cluster->rank, cluster->size, &cluster->link);
    return status == FV_OK ? FV_OK : fv_cluster_give_up(cluster);
}

/* Leaves the link NULL on all ranks, or on none. Two ranks on one card cannot have one, and a
 * cluster has just one. */
static fv_status try_link(fv_courier *c) {
    const fv_link_class *class = class_of(c)->link;
    fv_cluster *cluster = c->cluster;
    fv_saved_error callers_error = fv_error_save();
    fv_invitation invitation = {0};
    uint64_t card = 0;
    bool is_barred = !class || class->identify(c->ctx->device, &card) != FV_OK ||
                     (cluster->link ? cluster->linked != c->ctx->device
                                    : cluster->rank == 0 && class->invite(&invitation) != FV_OK);
    fv_error_restore(&callers_error);
    int on_card;
    FV_TRY(fv_cluster_count_alike(cluster, card, &on_card));
    is_barred |= on_card > 1;
    FV_TRY(fv_cluster_meet(cluster, FV_OK, (fv_agenda){.title = "linking its GPU"}, &is_barred));
    if (is_barred || !class) return FV_OK;
    if (!cluster->link) FV_TRY(open_link(cluster, c->ctx->device, &invitation));
    c->link = cluster->link;
    return FV_OK;
}

fv_status fv_courier_open(fv_courier *c, fv_cluster *cluster, fv_context *ctx) {
    *c = (fv_courier){.cluster = cluster, .ctx = ctx};
    bool is_plain_cpu = ctx == ctx->host && !class_of(c)->link;
    bool is_ready = is_plain_cpu || (c->side = fv_context_for_copy(ctx->device));
    FV_TRY(fv_cluster_meet(cluster, is_ready ? FV_OK : fv_failure(),
                           (fv_agenda){.title = "sharing a step"}, NULL));
    fv_status status = try_link(c);
    if (status == FV_OK && !is_plain_cpu && !c->link)
        status = fv_context_fall_back(ctx, "the sum over ranks, without NCCL or a GPU for each,");
    return fv_cluster_settle(cluster, status, "sharing a step");
}

const char *fv_courier_means(const fv_courier *c) {
    return c->link ? "NCCL" : c->side ? "MPI, through the host" : "MPI";
}

static fv_status wrap(fv_courier *c, fv_parcel *parcel, fv_tensor *bucket) {
    parcel->bucket = fv_ref(bucket);
    if (!c->link && fv_count(bucket) > INT_MAX)
        return fv_fail(FV_ERROR_SHAPE, "MPI cannot sum %lld values at once",
                       (long long)fv_count(bucket));
    if (c->side && !c->link)
        FV_NEED(parcel->staged = fv_tensor_new(bucket->dtype, bucket->shape, NULL));
    return class_of(c)->signal ? class_of(c)->mark(c->ctx->queue, &parcel->filled) : FV_OK;
}

fv_status fv_courier_load(fv_courier *c, fv_tensor *const *buckets, int count) {
    unload(c);
    FV_NEED(c->parcels = fv_alloc_zeros((size_t)count, sizeof *c->parcels));
    FV_NEED(c->requests = fv_alloc_zeros((size_t)count, sizeof *c->requests));
    c->count = count;
    for (int i = 0; i < count; i++) FV_TRY(wrap(c, &c->parcels[i], buckets[i]));
    return FV_OK;
}

void fv_courier_start(fv_courier *c) {
    c->is_sending = true;
    c->sent = 0;
}

static fv_status post(fv_courier *c, const fv_tensor *values) {
    if (c->cluster->has_failed) return fv_failure();
    void *type = values->dtype == FV_F64 ? fv_mpi.mpi_double : fv_mpi.mpi_float;
    FV_TRY(fv_cluster_note(c->cluster, FV_CALL_MPI(Iallreduce, FV_MPI_IN_PLACE, fv_address(values),
                                                   (int)fv_count(values), type, fv_mpi.mpi_op_sum,
                                                   c->cluster->everyone, &c->requests[c->sent])));
    c->sent++;
    fv_courier_nudge(c);
    return FV_OK;
}

void fv_courier_nudge(fv_courier *c) {
    int are_done;
    if (c->is_sending && c->sent > 0) fv_mpi.Testall(c->sent, c->requests, &are_done, NULL);
}

static fv_status signal_filled(fv_context *ctx, const fv_op *op) {
    return ctx->device->class->signal(ctx->queue, *(void *const *)op->args);
}

fv_status fv_courier_hand_over(fv_courier *c, int bucket) {
    fv_parcel *parcel = &c->parcels[bucket];
    if (parcel->filled) {
        fv_op op = {FV_OP_COPY, (const void *)&parcel->filled, .outputs = &parcel->bucket,
                    .output_count = 1};
        return fv_run_own(c->ctx, signal_filled, &op, sizeof parcel->filled);
    }
    while (!c->side && c->is_sending && c->sent <= bucket)
        FV_TRY(post(c, c->parcels[c->sent].bucket));
    return FV_OK;
}

/* The first failure is kept, and the work goes on, since the other ranks wait for it. */
static void keep_first(fv_saved_error *first, fv_status status) {
    if (status != FV_OK && first->code == FV_OK) *first = fv_error_save();
}

/* The side queue goes by the mark alone: by the storage, it would wait for the whole pass. */
static fv_status await_filling(const fv_courier *c, const fv_parcel *parcel) {
    return parcel->filled ? class_of(c)->await(c->side->queue, parcel->filled) : FV_OK;
}

static fv_status sum_by_link(fv_courier *c) {
    const fv_device_class *class = class_of(c);
    for (const fv_parcel *parcel = c->parcels; parcel < c->parcels + c->count; parcel++) {
        FV_TRY(await_filling(c, parcel));
        FV_TRY(class->link->sum(c->side->queue, c->link, parcel->bucket));
    }
    FV_TRY(class->mark(c->side->queue, &c->summed));
    return class->await(c->ctx->queue, c->summed);
}

static fv_status fetch(const fv_courier *c, const fv_parcel *parcel) {
    const fv_tensor *bucket = parcel->bucket;
    FV_TRY(await_filling(c, parcel));
    return class_of(c)->download(c->side->queue, fv_address(parcel->staged), bucket->storage, 0,
                                 fv_byte_count(bucket));
}

static void sum_by_mpi(fv_courier *c, fv_saved_error *first) {
    for (int i = c->sent; i < c->count; i++) {
        const fv_parcel *parcel = &c->parcels[i];
        if (parcel->staged) keep_first(first, fetch(c, parcel));
        keep_first(first, post(c, parcel->staged ? parcel->staged : parcel->bucket));
    }
    if (c->cluster->has_failed) return;
    keep_first(first,
               fv_cluster_note(c->cluster, FV_CALL_MPI(Waitall, c->sent, c->requests, NULL)));
    for (int i = 0; c->side && i < c->count; i++)
        keep_first(first, fv_copy(c->ctx, c->parcels[i].bucket, c->parcels[i].staged));
}

fv_status fv_courier_finish(fv_courier *c) {
    fv_saved_error first = {0};
    if (!c->link)
        sum_by_mpi(c, &first);
    else if (sum_by_link(c) != FV_OK)
        keep_first(&first, fv_cluster_give_up(c->cluster));
    c->is_sending = false;
    if (first.code != FV_OK) fv_error_restore(&first);
    return first.code;
}
