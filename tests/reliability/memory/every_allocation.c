/* Each allocation fails in turn in the life of each small model in serialized/. The call that fails
 * is made again on the same objects, and all numbers must be those of an undisturbed run. */
#include "reliability/hosts/tour.h"

#include "core/dict.h"
#include "core/table.h"
#include "io/files.h"
#include "layers/registry.h"
#include "support/allocation.h"

typedef struct life {
    fv_context *ctx;
    fv_layer *model, *loss, *twin; /* the twin keeps the running statistics from before a pass */
    fv_tensor *batch[FV_MAX_CHECK_INPUTS + 1]; /* the inputs, and then a target */
    fv_result *inputs[FV_MAX_CHECK_INPUTS], *output;
    int count;
    fv_dict *parameters;
    fv_deltas *deltas;
    fv_optimizer *optimizer;
    fv_step *step;
    fv_predictor *predictor;
    fv_buffer *bytes;
    uint64_t digest;
} life;

typedef fv_status (*stage)(life *);

static struct {
    char path[512];
    const char *checkpoint, *format;
    const stage *stages;
    uint64_t undisturbed;
} plan;

#define KEEP(field, value) (fv_replace(&(field), value), (field) ? FV_OK : fv_failure())

static fv_status load(life *l) {
    return KEEP(l->model, fv_load(plan.path, NULL));
}

static fv_status open_context(life *l) {
    return KEEP(l->ctx, test_context("threads=1, deterministic=true, seed=5"));
}

static fv_status move(life *l) {
    return fv_to(l->model, l->ctx);
}

/* What is not under test, or is in another life, runs without failures. */
static fv_status make_batch(life *l) {
    TEST_SPARE_ALLOCATIONS();
    FV_SCOPED fv_context *ctx = fv_context_new("device=cpu, threads=1");
    FV_NEED((l->count = fv_random_inputs(ctx, l->model, NULL, l->batch, FV_MAX_CHECK_INPUTS)) > 0);
    for (int i = 0; i < l->count; i++) {
        bool is_float = fv_dtype_is_float(fv_tensor_dtype(l->batch[i]));
        FV_NEED(l->inputs[i] = (is_float ? fv_watched : fv_constant)(l->batch[i]));
    }
    return FV_OK;
}

static fv_status note_tensor(life *l, const fv_tensor *tensor) {
    TEST_SPARE_ALLOCATIONS();
    return digest_tensor(&l->digest, tensor);
}

static fv_status note_weights(life *l) {
    TEST_SPARE_ALLOCATIONS();
    FV_SCOPED fv_buffer *bytes = fv_save_memory(l->model, "safetensors");
    return digest_buffer(&l->digest, bytes);
}

/* All that a failed pass may leave changed: the random numbers, and running statistics. */
static fv_status rewind_pass(life *l) {
    TEST_SPARE_ALLOCATIONS();
    FV_TRY(fv_context_set(l->ctx, "seed=7"));
    if (!l->parameters) FV_NEED(l->parameters = fv_layer_parameters(l->model));
    if (!l->twin) return KEEP(l->twin, fv_layer_clone(l->model));
    for (int64_t i = 0; i < fv_dict_count(l->parameters); i++) {
        const char *name = fv_dict_name(l->parameters, i);
        if (!fv_parameter_is_state(fv_dict_at(l->parameters, i))) continue;
        fv_tensor *before = fv_parameter_tensor(fv_layer_parameter(l->twin, name));
        FV_TRY(fv_layer_set_parameter(l->model, name, before));
    }
    return FV_OK;
}

static fv_status end_pass(life *l) {
    fv_replace(&l->twin, NULL);
    return note_weights(l);
}

static fv_status infer(life *l) {
    FV_TRY(KEEP(l->output, fv_eval(l->ctx, l->model, l->inputs, l->count)));
    return note_tensor(l, fv_result_tensor(l->output));
}

static fv_status make_predictor(life *l) {
    fv_spec specs[FV_MAX_CHECK_INPUTS];
    for (int i = 0; i < l->count; i++)
        specs[i] = (fv_spec){fv_tensor_dtype(l->batch[i]), fv_tensor_shape(l->batch[i])};
    return KEEP(l->predictor, fv_predictor_new(l->ctx, l->model, specs, l->count, NULL));
}

static fv_status predict(life *l) {
    FV_TRY(fv_predictor_run(l->predictor, l->batch, l->count));
    return note_tensor(l, fv_predictor_output(l->predictor));
}

static fv_status save(life *l) {
    FV_TRY(KEEP(l->bytes, fv_save_memory(l->model, plan.format)));
    return digest_buffer(&l->digest, l->bytes);
}

static fv_status reload(life *l) {
    FV_TRY(KEEP(l->twin, fv_load_memory(fv_buffer_data(l->bytes), fv_buffer_size(l->bytes), NULL)));
    fv_replace(&l->model, fv_steal(&l->twin));
    return note_weights(l);
}

static fv_status prepare_training(life *l) {
    TEST_SPARE_ALLOCATIONS();
    FV_TRY(load(l));
    FV_TRY(open_context(l));
    FV_TRY(make_batch(l));
    FV_TRY(infer(l));
    FV_NEED(l->batch[l->count] =
                test_noise(FV_F32, fv_tensor_shape(fv_result_tensor(l->output)), 1));
    FV_NEED((l->deltas = fv_deltas_new()) && (l->loss = fv_mse_loss(NULL)));
    return fv_context_set(l->ctx, "training=true");
}

static fv_status differentiate(life *l) {
    FV_TRY(rewind_pass(l));
    fv_deltas_clear(l->deltas);
    FV_TRY(KEEP(l->output, fv_eval(l->ctx, l->model, l->inputs, l->count)));
    if (!fv_result_alive(l->output)) return FV_OK;
    FV_TRY(fv_accumulate(l->output, l->deltas, l->batch[l->count]));
    for (int i = 0; i < l->count; i++) {
        bool is_watched = fv_result_alive(l->inputs[i]);
        fv_tensor *gradient = is_watched ? fv_deltas_input(l->deltas, l->inputs[i]) : NULL;
        if (gradient) FV_TRY(note_tensor(l, gradient));
    }
    return FV_OK;
}

static bool has_weights(const life *l) {
    TEST_SPARE_ALLOCATIONS();
    return trained_size(l->model) > 0;
}

static fv_status make_optimizer(life *l) {
    return has_weights(l) ? KEEP(l->optimizer, fv_adamw(l->model, "lr=0.1, clip_norm=1")) : FV_OK;
}

static fv_status update(life *l) {
    return l->optimizer ? fv_optimizer_step(l->optimizer, l->deltas) : FV_OK;
}

static fv_status make_step(life *l) {
    return l->optimizer ? KEEP(l->step, fv_step_new(l->ctx, l->model, l->loss, l->optimizer))
                        : FV_OK;
}

static fv_status take_step(life *l) {
    if (!l->step) return FV_OK;
    FV_TRY(rewind_pass(l));
    return fv_step_run(l->step, l->batch, l->count + 1);
}

static fv_status step_unharmed(life *l) {
    TEST_SPARE_ALLOCATIONS();
    if (!l->optimizer) FV_TRY(make_optimizer(l));
    if (!l->step) FV_TRY(make_step(l));
    FV_TRY(take_step(l));
    return end_pass(l);
}

static fv_status save_checkpoint(life *l) {
    return l->optimizer ? fv_checkpoint_save(l->ctx, l->model, l->optimizer, plan.checkpoint)
                        : FV_OK;
}

static fv_status load_checkpoint(life *l) {
    return l->optimizer ? fv_checkpoint_load(l->ctx, l->model, l->optimizer, plan.checkpoint)
                        : FV_OK;
}

/* Several short lives, since the work grows with the square of a life's length. A last step shows
 * the optimizer's state. */
static const stage evaluating[] = {load,           open_context, make_batch, infer,
                                   make_predictor, predict,      NULL};
static const stage saving[] = {load, save, reload, NULL};
static const stage moving[] = {load, open_context, move, note_weights, NULL};
static const stage learning[] = {prepare_training, differentiate, end_pass, make_optimizer,
                                 update,           step_unharmed, NULL};
static const stage stepping[] = {prepare_training, make_optimizer, make_step,
                                 take_step,        end_pass,       take_step,
                                 end_pass,         step_unharmed,  NULL};
static const stage resuming[] = {
    prepare_training, step_unharmed, save_checkpoint, step_unharmed, load_checkpoint,
    step_unharmed,    NULL};

static fv_status live(uint64_t *digest) {
    life l = {.digest = FV_HASH_START};
    fv_status status = FV_OK;
    for (const stage *next = plan.stages; status == FV_OK && *next; next++) {
        status = (*next)(&l);
        if (status == FV_ERROR_MEMORY && test_end_allocation_failures()) status = (*next)(&l);
    }
    void *objects[] = {l.ctx,    l.model,     l.loss, l.twin,      l.output, l.parameters,
                       l.deltas, l.optimizer, l.step, l.predictor, l.bytes};
    fv_unref_all(objects, FV_LENGTH(objects));
    fv_unref_all(l.batch, FV_LENGTH(l.batch));
    fv_unref_all(l.inputs, FV_LENGTH(l.inputs));
    *digest = l.digest;
    return status;
}

static fv_status live_and_compare(void) {
    uint64_t digest;
    if (live(&digest) != FV_OK) return fv_fail(FV_ERROR_CHECK, "%s: %s", plan.path, fv_error());
    if (digest == plan.undisturbed) return FV_OK;
    return fv_fail(FV_ERROR_CHECK, "%s: the numbers differ", plan.path);
}

/* Returns the number of runs that met a failure. */
static int64_t disturb(const char *type, int stride) {
    const stage *const lives[] = {saving, saving, moving, evaluating, learning, stepping, resuming};
    int64_t failures = 0;
    snprintf(plan.path, sizeof plan.path, SERIALIZED "%s.json", type);
    for (int i = 0; i < FV_LENGTH(lives); i++) {
        plan.stages = lives[i];
        plan.format = model_formats[i % 2];
        if (EXPECT_THAT(live(&plan.undisturbed) == FV_OK, "%s fails undisturbed", type))
            failures += test_fail_some_allocations(live_and_compare, stride, __FILE__, __LINE__);
    }
    return failures;
}

/* A GPU takes a hundred times as long for a life, and gets a sample of the allocations. */
DEVICE_TEST(each_allocation_fails_in_the_life_of_each_small_model) {
#define X(type) #type,
    const char *const types[] = {FV_BUILT_IN_LAYERS(X)};
#undef X
    plan.checkpoint = unsynced_path("checkpoint.safetensors");
    int64_t failures = 0;
    if (test_on_gpu()) {
        failures += disturb("batch_norm", 23);
    } else if (test_is_thorough()) {
        for (int i = 0; i < FV_LENGTH(types); i++) failures += disturb(types[i], 1);
        printf("%lld runs met a failure\n", (long long)failures);
    } else {
        /* These two have running statistics, and weights that are drawn on first use. */
        failures += disturb("batch_norm", 7) + disturb("attention", 7);
        uint64_t seed = 1;
        for (int i = 0; i < 3; i++)
            failures += disturb(types[next_random_bits(&seed) % FV_LENGTH(types)], 7);
    }
    EXPECT(failures > 100);
}

static tour files;

static fv_status tour_and_compare(void) {
    FV_TRY(tour_files(&files));
    return files.digest == plan.undisturbed ? FV_OK : fv_fail(FV_ERROR_CHECK, "the numbers differ");
}

TEST(each_allocation_fails_under_every_kind_of_file) {
    files = (tour){unsynced_path("tour"), .threads = 1};
    REQUIRE_OK(tour_files(&files));
    plan.undisturbed = files.digest;
    int64_t failures = test_fail_some_allocations(tour_and_compare, test_is_thorough() ? 1 : 61,
                                                  __FILE__, __LINE__);
    if (test_is_thorough()) printf("%lld runs met a failure\n", (long long)failures);
}
