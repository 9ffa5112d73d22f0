/* Seeded networks with branches, views, shared weights and unused values, with `in_place` and
 * `fuse` on and off, against a pass that keeps every value and has both off. */
#include "reliability/numbers/outcome.h"

#include "cpu/trial.h"
#include "fusion/networks.h"
#include "layers/network.h"

enum { MOST_VALUES = 64, STEPS = 3 };

static const char *const settings[] = {"in_place=true, fuse=true", "in_place=true, fuse=false",
                                       "in_place=false, fuse=true", "in_place=false, fuse=false"};
enum { PLAIN = 3 };

typedef struct run {
    int seed;
    const char *precision;
    double tolerance;
    fv_context *ctx;
    fv_tensor *batch[2];
} run;

/* Returns the run's network as it starts, with the context as at the start too. */
static fv_layer *restart(const run *r, int setting) {
    EXPECT_OK(fv_context_set(r->ctx, settings[setting]));
    EXPECT_OK(fv_context_set(r->ctx, "seed=0"));
    fv_layer *net = seeded_network(r->seed, r->precision);
    EXPECT_OK(fv_to(net, r->ctx));
    return net;
}

/* What the caller of a pass made by hand holds on to. */
typedef struct holdings {
    fv_result *values[MOST_VALUES];
    fv_tensor *tensors[MOST_VALUES]; /* of some results, after they have gone */
} holdings;

static void release_holdings(holdings *h) {
    fv_unref_all(h->values, MOST_VALUES);
    fv_unref_all(h->tensors, MOST_VALUES);
}

/* At its last use a value is given away, or lent and then dropped, or its tensor or all of it is
 * kept. Without `choices` all are kept. */
static fv_result *eval_entry(fv_context *ctx, const fv_entry *entry, holdings *h,
                             uint64_t *choices) {
    fv_result *inputs[MOST_VALUES];
    for (int i = 0; i < entry->source_count; i++) {
        int value = entry->sources[i].value;
        inputs[i] = fv_ref(h->values[value]);
    }
    for (int i = 0; choices && i < entry->source_count; i++) {
        int value = entry->sources[i].value, fate = (int)pick(choices, 0, 5);
        if (!entry->sources[i].is_last_use || value == 0 || fate == 0) continue;
        if (fate == 1) h->tensors[value] = fv_ref(fv_result_tensor(h->values[value]));
        fv_replace(&h->values[value], NULL);
    }
    if (choices && pick(choices, 0, 3))
        return fv_eval_take(ctx, entry->layer, inputs, entry->source_count);
    fv_result *output = fv_eval(ctx, entry->layer, inputs, entry->source_count);
    fv_unref_all(inputs, entry->source_count);
    return output;
}

static fv_status pass_by_hand(fv_dict *outcome, const run *r, int setting, holdings *h,
                              uint64_t *choices) {
    FV_SCOPED fv_layer *net = restart(r, setting);
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    FV_NEED(outcome && net && deltas);
    const fv_graph *graph = net->network;
    FV_NEED(h->values[0] = fv_watched(r->batch[0]));
    for (int i = 0; i < graph->entry_count; i++) {
        FV_NEED(h->values[1 + i] = eval_entry(r->ctx, &graph->entries[i], h, choices));
        if (choices && !graph->is_read[1 + i] && pick(choices, 0, 1))
            fv_replace(&h->values[1 + i], NULL);
    }
    fv_result *y = h->values[graph->output];
    FV_SCOPED fv_tensor *dy = gradient_for(fv_result_tensor(y));
    FV_TRY(fv_accumulate(y, deltas, dy));
    FV_TRY(fv_values_add(outcome, fv_snapshot(r->ctx, fv_deltas_input(deltas, h->values[0])),
                         "input 0"));
    FV_TRY(add_weights(outcome, r->ctx, net, deltas));
    return fv_values_add(outcome, fv_snapshot(r->ctx, fv_result_tensor(y)), "output");
}

static fv_status compare_passes(const run *r) {
    __attribute__((cleanup(release_holdings))) holdings all = {0};
    FV_SCOPED fv_dict *expected = fv_dict_new();
    FV_TRY(pass_by_hand(expected, r, PLAIN, &all, NULL));
    uint64_t choices = (uint64_t)r->seed;
    for (int setting = 0; setting < FV_LENGTH(settings); setting++) {
        __attribute__((cleanup(release_holdings))) holdings some = {0};
        FV_SCOPED fv_dict *by_hand = fv_dict_new();
        FV_TRY(pass_by_hand(by_hand, r, setting, &some, &choices));
        if (compare_outcomes(by_hand, expected, r->tolerance) != FV_OK)
            return fv_fail_within("by hand with %s", settings[setting]);
        for (int i = 0; i < MOST_VALUES; i++) {
            fv_tensor *kept = some.values[i] ? fv_result_tensor(some.values[i]) : some.tensors[i];
            if (kept && !EXPECT_CLOSE(kept, fv_result_tensor(all.values[i]), r->tolerance))
                return fv_fail(FV_ERROR_CHECK, "value %d changed with %s", i, settings[setting]);
        }
        FV_SCOPED fv_layer *net = restart(r, setting);
        FV_SCOPED fv_dict *whole = outcome_of(r->ctx, net, r->batch, 1);
        if (compare_outcomes(whole, expected, r->tolerance) != FV_OK)
            return fv_fail_within("as a network with %s", settings[setting]);
    }
    return FV_OK;
}

/* Leaves the weights and statistics that the steps make, and what inference then gives. */
static fv_status train_plainly(const run *r, fv_layer *net, fv_dict **inferred) {
    FV_SCOPED fv_layer *loss = fv_cross_entropy(r->precision);
    FV_SCOPED fv_optimizer *sgd = fv_sgd(net, "lr=0.01");
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    for (int i = 0; i < STEPS; i++) {
        fv_result *y = fv_eval_take(r->ctx, net, FV_INPUTS(fv_constant(r->batch[0])));
        FV_SCOPED fv_result *cost =
            fv_eval_take(r->ctx, loss, FV_INPUTS(y, fv_constant(r->batch[1])));
        FV_TRY(fv_optimizer_accumulate(sgd, cost, deltas));
        FV_TRY(fv_optimizer_step(sgd, deltas));
    }
    FV_TRY(fv_context_set(r->ctx, "training=false"));
    *inferred = outcome_of(r->ctx, net, r->batch, 1);
    return fv_context_set(r->ctx, "training=true");
}

static fv_status compare_steps_and_predictors(const run *r) {
    FV_SCOPED fv_layer *plain = restart(r, PLAIN);
    FV_SCOPED fv_dict *inferred = NULL;
    FV_TRY(train_plainly(r, plain, &inferred));
    /* A predictor packs its weights, and so may sum in another order than a pass does. */
    double rounding = strstr(r->precision, "f64") ? 1e-10 : strstr(r->precision, "f32") ? 1e-4 : 0;
    FV_TRY(compare_prediction(r->ctx, plain, r->batch, 1, inferred, rounding));
    FV_SCOPED fv_dict *predicted = prediction_of(r->ctx, plain, r->batch, 1);
    for (int setting = 0; setting < FV_LENGTH(settings); setting++) {
        SCOPED_TRAINER t = trainer_with(fv_ref(r->ctx), restart(r, setting),
                                        fv_cross_entropy(r->precision), "sgd", "lr=0.01");
        for (int i = 0; i < STEPS; i++) FV_TRY(fv_step_run(t.step, r->batch, 2));
        double distance = train_weight_distance(t.net, plain);
        if (!(distance <= r->tolerance))
            return fv_fail(FV_ERROR_CHECK, "weights are %g off with %s", distance,
                           settings[setting]);
        if (compare_prediction(r->ctx, t.net, r->batch, 1, predicted, r->tolerance) != FV_OK)
            return fv_fail_within("with %s", settings[setting]);
    }
    return FV_OK;
}

/* The CPU gives equal values in every type. A GPU's fused sums run in another order. */
static void try_seeds(fv_status (*compare)(const run *r)) {
    static const char *const precisions[] = {"precision=f64", "precision=f32", "precision=bf16"};
    FV_SCOPED fv_context *ctx = test_context("training=true, threads=1");
    int count = test_on_gpu() ? 2 : test_is_thorough() ? 5000 : 30;
    static const int mixing_layouts[] = {591, 1302, 2058, 2793}; /* in sums of two tensors */
    for (int i = 0; i < count + (test_on_gpu() ? 0 : FV_LENGTH(mixing_layouts)); i++) {
        int seed = i < count ? FIRST_TANGLED_SEED + i : mixing_layouts[i - count];
        run r = {seed, precisions[test_on_gpu() ? 0 : seed % 3], test_on_gpu() ? 1e-10 : 0,
                 .ctx = ctx};
        random_batch(seed, 0, r.batch);
        EXPECT_THAT(compare(&r) == FV_OK, "seed %d, %s", seed, r.precision);
        fv_unref_all(r.batch, 2);
    }
}

DEVICE_TEST(passes_agree_whatever_is_kept_dropped_overwritten_or_fused) {
    try_seeds(compare_passes);
}

DEVICE_TEST(steps_and_predictors_agree_whatever_is_overwritten_or_fused) {
    try_seeds(compare_steps_and_predictors);
}
