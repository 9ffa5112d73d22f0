#include "train/buckets.h"

enum { LEAST_CHOSEN = 256 << 10, MOST_CHOSEN = 25 << 20, BUCKETS_WANTED = 8 };
enum { ALIGNMENT = 8 }; /* in elements, for the devices' widest loads */

static int64_t room_for(const fv_parameter *parameter) {
    return fv_is_stepped(parameter) ? fv_round_up(fv_shape_count(parameter->shape), ALIGNMENT) : 0;
}

static int64_t bytes_for(const fv_parameter *parameter) {
    return room_for(parameter) * (int64_t)fv_dtype_size(parameter->dtype);
}

uint64_t fv_buckets_plan(const fv_optimizer *optimizer) {
    uint64_t plan = FV_HASH_START;
    for (int i = 0; i < optimizer->count; i++) {
        const fv_parameter *parameter = optimizer->trained[i].parameter;
        int64_t terms[] = {room_for(parameter), parameter->dtype};
        plan = fv_hash(plan, terms, sizeof terms);
    }
    return plan;
}

/* Small ones start sooner, and each costs a round of messages. */
static int64_t choose_bytes(const fv_optimizer *optimizer) {
    int64_t total = 0;
    for (int i = 0; i < optimizer->count; i++) total += bytes_for(optimizer->trained[i].parameter);
    return FV_MIN(FV_MAX(total / BUCKETS_WANTED, LEAST_CHOSEN), MOST_CHOSEN);
}

static fv_tensor *part_of(const fv_tensor *vector, int64_t start, const fv_parameter *parameter) {
    fv_tensor *part = fv_tensor_view(vector);
    if (!part) return NULL;
    part->offset += start;
    part->shape = parameter->shape;
    fv_layout_strides(&part->shape, fv_parameter_layout(parameter), part->strides);
    return part;
}

/* Of the parameters from `first` to `last`, of which the last is stepped. */
static fv_status add_bucket(fv_buckets *b, fv_context *ctx, const fv_trained *trained, int first,
                            int last) {
    int64_t length = 0;
    for (int i = first; i <= last; i++) length += room_for(trained[i].parameter);
    fv_tensor *vector = fv_filled(ctx, trained[last].parameter->dtype, FV_SHAPE(length), 0);
    FV_NEED(b->vectors[b->count++] = vector);
    for (int i = first; i <= last; i++) {
        const fv_parameter *parameter = trained[i].parameter;
        if (!fv_is_stepped(parameter)) continue;
        length -= room_for(parameter);
        b->parts[i] = (fv_bucket_part){part_of(vector, length, parameter), b->count - 1};
        FV_NEED(b->parts[i].gradient);
    }
    return FV_OK;
}

/* A parameter that is a bucket's worth alone does not hold up those that are ready before it. */
static int find_first(const fv_trained *trained, int last, int64_t bytes) {
    int first = last;
    for (int64_t held = bytes_for(trained[last].parameter); first > 0 && held < bytes; first--) {
        const fv_parameter *next = trained[first - 1].parameter;
        bool is_apart = next->dtype != trained[last].parameter->dtype ||
                        (bytes_for(next) >= bytes && held >= LEAST_CHOSEN);
        if (fv_is_stepped(next) && is_apart) break;
        held += bytes_for(next);
    }
    return first;
}

fv_status fv_buckets_make(fv_buckets *b, fv_context *ctx, const fv_optimizer *optimizer,
                          int64_t bytes) {
    fv_buckets_free(b);
    FV_NEED(b->vectors = fv_alloc_zeros((size_t)optimizer->count + 1, sizeof(fv_tensor *)));
    FV_NEED(b->parts = fv_alloc_zeros((size_t)optimizer->count, sizeof *b->parts));
    b->part_count = optimizer->count;
    FV_NEED(b->vectors[b->count++] = fv_filled(ctx, FV_F64, FV_SHAPE(FV_BATCH_TOTALS), 0));
    const fv_trained *trained = optimizer->trained;
    for (int i = 0; i < optimizer->count; i++)
        FV_TRY(
            fv_table_add(&b->numbers, (const void *)&trained[i].parameter, sizeof(void *), NULL));
    if (bytes == 0) bytes = choose_bytes(optimizer);
    for (int last = optimizer->count - 1; last >= 0; last--) {
        if (!fv_is_stepped(trained[last].parameter)) continue;
        int first = find_first(trained, last, bytes);
        FV_TRY(add_bucket(b, ctx, trained, first, last));
        last = first;
    }
    b->plan = fv_buckets_plan(optimizer);
    return FV_OK;
}

void fv_buckets_free(fv_buckets *b) {
    for (int i = 0; i < b->part_count; i++) fv_unref(b->parts[i].gradient);
    fv_unref_all(b->vectors, b->count);
    fv_free(b->parts);
    fv_free(b->vectors);
    fv_table_free(&b->numbers);
    *b = (fv_buckets){0};
}

int64_t fv_buckets_bytes(const fv_buckets *b) {
    int64_t bytes = 0;
    for (int i = 1; i < b->count; i++) bytes += (int64_t)fv_byte_count(b->vectors[i]);
    return bytes;
}
