#include "train/replicas.h"

#include "core/random.h"

#define SEED_STRIDE 0x9e3779b97f4a7c15U /* between ranks, far from any seed that people choose */

static uint64_t hash_of_spec(uint64_t hash, const fv_tensor *tensor) {
    hash = fv_hash(hash, &tensor->dtype, sizeof tensor->dtype);
    return fv_hash(hash, tensor->shape.dims, (size_t)tensor->shape.rank * sizeof(int64_t));
}

/* A sparse layer's indices are never written, so they must be the same already. */
static fv_status copy_weight(fv_cluster *cluster, fv_context *ctx, fv_parameter *parameter,
                             int64_t count) {
    fv_tensor *value = fv_parameter_value(parameter, ctx);
    FV_SCOPED fv_tensor *copy = fv_copied(ctx->host, value, parameter->dtype, fv_row_major());
    FV_NEED(copy);
    uint64_t terms = hash_of_spec((uint64_t)count, copy);
    if (fv_holds_indices(parameter)) terms = fv_hash(terms, fv_address(copy), fv_byte_count(copy));
    fv_agenda agenda = {"copying weights", terms, "the ranks have different models"};
    FV_TRY(fv_cluster_meet(cluster, FV_OK, agenda, NULL));
    if (fv_holds_indices(parameter)) return FV_OK;
    FV_TRY(fv_cluster_broadcast(cluster, 0, fv_address(copy), fv_byte_count(copy)));
    return cluster->rank == 0 ? FV_OK : fv_copy(ctx, value, copy);
}

static fv_status copy_weights(fv_cluster *cluster, fv_context *ctx, const fv_dict *parameters,
                              bool only_state) {
    FV_NEED(parameters);
    int64_t count = fv_dict_count(parameters);
    for (int64_t i = 0; i < count; i++) {
        fv_parameter *parameter = fv_dict_at(parameters, i);
        if (!only_state || fv_parameter_is_state(parameter))
            FV_TRY(copy_weight(cluster, ctx, parameter, count));
    }
    return FV_OK;
}

static fv_status copy_random(fv_cluster *cluster, fv_context *ctx) {
    struct {
        int64_t device[2], seed, host_draws;
    } random = {.seed = ctx->modes->seed, .host_draws = ctx->host_draws};
    FV_TRY(fv_ensure_random_state(ctx));
    FV_TRY(fv_read(ctx, ctx->random_state, FV_I64, random.device));
    FV_TRY(fv_cluster_meet(cluster, FV_OK, (fv_agenda){.title = "copying the seed"}, NULL));
    FV_TRY(fv_cluster_broadcast(cluster, 0, &random, sizeof random));
    random.device[0] = (int64_t)((uint64_t)random.seed + (uint64_t)cluster->rank * SEED_STRIDE);
    FV_TRY(fv_write(ctx, ctx->random_state, FV_I64, random.device));
    ctx->modes->seed = random.seed;
    ctx->host_draws = random.host_draws;
    return FV_OK;
}

static fv_status copy_all(fv_cluster *cluster, const fv_step *step, bool only_state) {
    FV_SCOPED fv_dict *weights = fv_named_parameters(step->network, NULL);
    FV_SCOPED fv_dict *of_loss = fv_named_parameters(step->loss, NULL);
    FV_TRY(copy_weights(cluster, step->ctx, weights, only_state));
    FV_TRY(copy_weights(cluster, step->ctx, of_loss, only_state));
    return copy_random(cluster, step->ctx);
}

fv_status fv_replicas_match(fv_cluster *cluster, const fv_step *step) {
    FV_SCOPED fv_buffer *json = fv_optimizer_json(step->optimizer);
    FV_NEED(json);
    fv_readings readings;
    FV_TRY(fv_optimizer_read(step->optimizer, step->ctx, false, &readings));
    uint64_t terms = fv_hash((uint64_t)readings.tally[FV_TALLY_STEPS], json->data, json->size);
    fv_agenda agenda = {"comparing optimizers", terms,
                        "the ranks' optimizers differ in their options or their count of steps"};
    FV_TRY(fv_cluster_meet(cluster, FV_OK, agenda, NULL));
    return copy_all(cluster, step, false);
}

fv_status fv_replicas_rematch(fv_cluster *cluster, const fv_step *step) {
    return fv_works_jointly(cluster) ? copy_all(cluster, step, true) : FV_OK;
}
