#include "train/exchange.h"

#include "core/backward.h"
#include "core/deltas.h"
#include "core/floats.h"
#include "train/replicas.h"

void fv_exchange_free(fv_exchange *x) {
    if (!x) return;
    fv_courier_close(&x->courier);
    fv_buckets_free(&x->buckets);
    fv_free(x->is_reached);
    fv_unref(x->cluster);
    fv_free(x);
}

static void forget_reached(const fv_step *step) {
    memset(step->exchange->is_reached, 0, (size_t)step->optimizer->count * sizeof(int64_t));
}

static fv_status lay_out(fv_step *step) {
    fv_exchange *x = step->exchange;
    fv_step_drop_captures(step);
    forget_reached(step);
    x->has_news = true; /* the other ranks may not have forgotten */
    fv_status status =
        fv_buckets_make(&x->buckets, step->ctx, step->optimizer, x->cluster->bucket_bytes);
    if (status == FV_OK)
        status = fv_courier_load(&x->courier, x->buckets.vectors, x->buckets.count);
    if (status != FV_OK) fv_buckets_free(&x->buckets);
    return status;
}

static fv_status attach(fv_step *step, fv_cluster *cluster) {
    FV_NEED(step->exchange = fv_alloc_zeros(1, sizeof *step->exchange));
    step->exchange->cluster = fv_ref(cluster);
    FV_NEED(step->exchange->is_reached =
                fv_alloc_zeros((size_t)step->optimizer->count, sizeof(int64_t)));
    return FV_OK;
}

static fv_status share(fv_step *step, fv_cluster *cluster) {
    FV_TRY(attach(step, cluster));
    FV_TRY(fv_replicas_match(cluster, step));
    FV_TRY(fv_courier_open(&step->exchange->courier, cluster, step->ctx));
    return lay_out(step);
}

static fv_status check_unshared(const fv_step *step) {
    FV_NEED(fv_object_is(step, FV_TYPE_STEP, "fv_step_share", "step"));
    if (!step->exchange && step->pending.batches == 0) return FV_OK;
    return fv_fail(FV_ERROR_STATE, "fv_step_share: the step %s",
                   step->exchange ? "is shared already" : "has batches that wait for an update");
}

fv_status fv_step_share(fv_step *step, fv_cluster *cluster) {
    FV_OWN_FLOATS();
    FV_NEED(FV_IS(cluster, CLUSTER));
    fv_agenda agenda = {.title = "sharing a step"};
    FV_TRY(fv_cluster_meet(cluster, check_unshared(step), agenda, NULL));
    if (!fv_works_jointly(cluster)) return FV_OK;
    fv_status status = fv_cluster_settle(cluster, share(step, cluster), agenda.title);
    if (status != FV_OK) fv_exchange_free(fv_steal(&step->exchange));
    return status;
}

fv_status fv_exchange_start(fv_step *step) {
    const fv_buckets *buckets = &step->exchange->buckets;
    if (buckets->plan != fv_buckets_plan(step->optimizer)) FV_TRY(lay_out(step));
    if (!fv_step_replays(step)) forget_reached(step); /* the data may decide which are used */
    return fv_fill(step->ctx, buckets->vectors[0], 0);
}

/* One batch on its way into the buckets. */
typedef struct filling {
    fv_step *step;
    fv_tensor *keep, *take;
    bool *is_done; /* for each part */
    int *missing;  /* parts, for each bucket */
    int handed;    /* buckets */
} filling;

static void free_filling(filling *f) {
    fv_unref(f->keep);
    fv_unref(f->take);
    fv_free(f->is_done);
    fv_free(f->missing);
}

static fv_status hand_over_full(filling *f) {
    fv_exchange *x = f->step->exchange;
    for (; f->handed < x->buckets.count && f->missing[f->handed] == 0; f->handed++)
        FV_TRY(fv_courier_hand_over(&x->courier, f->handed));
    fv_courier_nudge(&x->courier);
    return FV_OK;
}

static fv_status fill_part(filling *f, int index) {
    const fv_step *step = f->step;
    fv_exchange *x = step->exchange;
    const fv_bucket_part *part = &x->buckets.parts[index];
    if (!part->gradient || f->is_done[index]) return FV_OK;
    fv_tensor *gradient =
        fv_gradient_to_apply(step->deltas, step->optimizer->trained[index].parameter);
    FV_TRY(fv_blend(step->ctx, part->gradient, gradient, f->keep, f->take));
    x->has_news |= gradient && !x->is_reached[index];
    x->is_reached[index] |= gradient != NULL;
    f->is_done[index] = true;
    f->missing[part->bucket]--;
    return hand_over_full(f);
}

static fv_status hear(void *state, const fv_parameter *parameter) {
    filling *f = state;
    const fv_table *numbers = &f->step->exchange->buckets.numbers;
    int64_t index = fv_table_find(numbers, (const void *)&parameter, sizeof(void *));
    return index < 0 ? FV_OK : fill_part(f, (int)index);
}

static fv_status count_parts(filling *f) {
    const fv_buckets *buckets = &f->step->exchange->buckets;
    FV_NEED(f->is_done = fv_alloc_zeros((size_t)buckets->part_count, sizeof *f->is_done));
    FV_NEED(f->missing = fv_alloc_zeros((size_t)buckets->count, sizeof *f->missing));
    for (int i = 0; i < buckets->part_count; i++)
        f->missing[buckets->parts[i].bucket] += buckets->parts[i].gradient != NULL;
    return FV_OK;
}

/* A scalar in f64 would make all the work on gradients in f32 slow. */
static fv_tensor *new_factor(const fv_step *step) {
    const fv_buckets *buckets = &step->exchange->buckets;
    fv_dtype dtype = FV_F32;
    for (int i = 1; i < buckets->count; i++)
        if (buckets->vectors[i]->dtype == FV_F64) dtype = FV_F64;
    return fv_tensor_empty(step->ctx, dtype, (fv_shape){0});
}

/* `weight` and `scale` may be NULL, for 1. */
static fv_status weigh(filling *f, fv_tensor *weight, fv_tensor *scale) {
    fv_context *ctx = f->step->ctx;
    FV_SCOPED fv_tensor *total =
        fv_tensor_item(f->step->exchange->buckets.vectors[0], FV_GRADIENT_WEIGHT);
    FV_NEED(total && (f->keep = new_factor(f->step)) && (f->take = new_factor(f->step)));
    const fv_operand operands[] = {{"total", .tensor = total},
                                   {"weight", .tensor = weight, .number = 1},
                                   {"scale", .tensor = scale, .number = 1}};
    FV_TRY(fv_map(ctx, f->keep, "total != 0", operands, FV_LENGTH(operands)));
    FV_TRY(fv_map(ctx, f->take, "weight / scale", operands, FV_LENGTH(operands)));
    return fv_map(ctx, total, "total + weight", operands, FV_LENGTH(operands));
}

fv_status fv_exchange_add(fv_step *step, fv_result *loss, fv_targets targets, fv_tensor *weight,
                          bool is_scaled) {
    const fv_buckets *buckets = &step->exchange->buckets;
    __attribute__((cleanup(free_filling))) filling f = {.step = step};
    FV_SCOPED fv_tensor *scale = NULL, *start = NULL;
    if (is_scaled) {
        FV_NEED(scale = fv_loss_scale(step->optimizer, step->ctx, loss->tensor->dtype));
        FV_NEED(start = fv_tensor_reshaped(scale, loss->tensor->shape));
    }
    step->deltas->is_scaled = is_scaled;
    FV_TRY(count_parts(&f));
    step->pending.is_torn = !fv_defers_work(step->ctx);
    FV_TRY(fv_loss_add(step->ctx, buckets->vectors[0], step->loss, loss, targets));
    FV_TRY(weigh(&f, weight, scale));
    FV_TRY(hand_over_full(&f));
    FV_TRY(fv_accumulate_telling(loss, step->deltas, start, (fv_listener){hear, &f}));
    for (int i = buckets->part_count - 1; i >= 0; i--) FV_TRY(fill_part(&f, i));
    step->pending.is_torn = false;
    return FV_OK;
}

static fv_status offer_zeros(const fv_step *step) {
    fv_exchange *x = step->exchange;
    for (int i = 0; i < x->buckets.count; i++) {
        FV_TRY(fv_fill(step->ctx, x->buckets.vectors[i], 0));
        FV_TRY(fv_courier_hand_over(&x->courier, i));
    }
    return FV_OK;
}

fv_status fv_exchange_begin(fv_step *step, fv_status status, bool *has_batch) {
    fv_exchange *x = step->exchange;
    if (x->is_split)
        status = fv_fail(FV_ERROR_STATE, "an update failed on some ranks only, so their weights "
                                         "differ: go on from a checkpoint, with a new step");
    if (status == FV_OK && step->pending.batches == 0) status = fv_exchange_start(step);
    if (status == FV_OK && !*has_batch) status = offer_zeros(step);
    fv_agenda agenda = {"taking a step", x->buckets.plan,
                        "the ranks train different weights: freeze the same on each"};
    FV_TRY(fv_cluster_meet(x->cluster, status, agenda, has_batch));
    if (*has_batch) fv_courier_start(&x->courier);
    return FV_OK;
}

fv_status fv_exchange_finish(fv_step *step, fv_status status) {
    fv_exchange *x = step->exchange;
    fv_saved_error cause = fv_error_save();
    fv_status sending = fv_courier_finish(&x->courier);
    if (sending != FV_OK && x->cluster->has_failed) return sending;
    if (status != FV_OK) fv_error_restore(&cause);
    FV_TRY(fv_cluster_meet(x->cluster, status != FV_OK ? status : sending,
                           (fv_agenda){.title = "ending a step"}, &x->has_news));
    if (!x->has_news) return FV_OK;
    x->has_news = false;
    step->pending.revision++;
    return fv_cluster_largest(x->cluster, x->is_reached, x->buckets.part_count);
}

fv_status fv_exchange_confirm(fv_exchange *x, fv_status status) {
    bool has_updated = status == FV_OK;
    status = fv_cluster_meet(x->cluster, status, (fv_agenda){.title = "updating"}, &has_updated);
    x->is_split = status != FV_OK && has_updated;
    return status;
}

static fv_status take_means(const fv_step *step) {
    const fv_buckets *buckets = &step->exchange->buckets;
    FV_SCOPED fv_tensor *total = fv_tensor_item(buckets->vectors[0], FV_GRADIENT_WEIGHT);
    FV_SCOPED fv_tensor *factor = total ? new_factor(step) : NULL;
    FV_TRY(
        FV_MAP(step->ctx, factor, "where(total == 0, 0, 1 / total)", {"total", .tensor = total}));
    for (int i = 1; i < buckets->count; i++)
        FV_TRY(FV_MAP(step->ctx, buckets->vectors[i], "sum * factor",
                      {"sum", .tensor = buckets->vectors[i]}, {"factor", .tensor = factor}));
    return FV_OK;
}

fv_status fv_exchange_add_loss(const fv_step *step) {
    FV_SCOPED fv_tensor *losses =
        fv_tensor_part(step->exchange->buckets.vectors[0], 0, 0, FV_LOSS_TOTALS);
    FV_SCOPED fv_tensor *totals =
        losses ? fv_tensor_part(step->loss_totals, 0, 0, FV_LOSS_TOTALS) : NULL;
    return FV_MAP(step->ctx, totals, "old + new", {"old", .tensor = totals},
                  {"new", .tensor = losses});
}

fv_status fv_exchange_apply(fv_step *step, bool is_scaled) {
    const fv_exchange *x = step->exchange;
    FV_SCOPED_MEMORY fv_tensor **gradients =
        fv_alloc_zeros((size_t)x->buckets.part_count, sizeof *gradients);
    FV_NEED(gradients);
    for (int i = 0; i < x->buckets.part_count; i++)
        gradients[i] = x->is_reached[i] ? x->buckets.parts[i].gradient : NULL;
    if (!fv_loss_is_sum(step->loss)) FV_TRY(take_means(step));
    return fv_optimizer_apply(step->optimizer, step->ctx, gradients, is_scaled);
}

void fv_exchange_describe(const fv_exchange *x, FILE *stream) {
    int ranks = x->cluster->size, buckets = x->buckets.count - 1;
    fprintf(stream, "%d rank%s: each step sums %lld bytes of gradients in %d bucket%s, by %s\n",
            ranks, ranks == 1 ? "" : "s", (long long)fv_buckets_bytes(&x->buckets), buckets,
            buckets == 1 ? "" : "s", fv_courier_means(&x->courier));
}
