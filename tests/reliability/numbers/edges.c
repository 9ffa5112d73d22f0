/* Batches of none and of one through every layer; huge logits, masked rows and large means. */
#include "reliability/numbers/outcome.h"

#include "check/inputs.h"
#include "core/ops.h"
#include "core/pass.h"
#include "fusion/networks.h"
#include "layers/registry.h"

typedef struct sample {
    fv_layer *layer;
    fv_signature signature;
    fv_tensor *inputs[FV_MAX_CHECK_INPUTS];
} sample;

#define SCOPED_SAMPLE __attribute__((cleanup(free_sample))) sample
static void free_sample(sample *s) {
    fv_unref(s->layer);
    fv_unref_all(s->inputs, FV_MAX_CHECK_INPUTS);
}

/* Takes the layer. */
static fv_status start_sample(sample *s, fv_layer *layer, const char *shapes) {
    FV_NEED(s->layer = layer);
    FV_TRY(fv_initialize(layer, 1));
    return fv_signature_read(layer, shapes, &s->signature);
}

static fv_status draw_inputs(sample *s) {
    FV_SCOPED fv_context *cpu = fv_context_new("device=cpu, threads=1, seed=2");
    for (int i = 0; i < s->signature.count; i++)
        FV_NEED(s->inputs[i] = fv_random_input(cpu, &s->signature, i, FV_F32));
    return FV_OK;
}

/* Takes one input's first axis for the batch, and scales each first axis that is a multiple. */
static bool resize_by(const fv_layer *layer, fv_signature *s, int input, int64_t batch) {
    if (s->inputs[input].shape.rank == 0) return false;
    int64_t old = s->inputs[input].shape.dims[0];
    for (fv_spec *spec = s->inputs; spec < s->inputs + s->count; spec++)
        if (spec->shape.rank > 0 && spec->shape.dims[0] % old == 0)
            spec->shape.dims[0] = spec->shape.dims[0] / old * batch;
    return fv_signature_complete(layer, s) == FV_OK;
}

/* Returns whether there is a batch axis: one that the output loses with its inputs, or sums. */
static bool resize_batch(sample *s, int64_t batch) {
    for (int i = 0; i < s->signature.count; i++) {
        fv_signature none = s->signature;
        const fv_shape *output = &none.output.shape;
        if (resize_by(s->layer, &none, i, 0) && (output->rank == 0 || output->dims[0] == 0))
            return resize_by(s->layer, &s->signature, i, batch);
    }
    return false;
}

/* OpenCL leaves sparse products to the CPU. */
static fv_context *context_for(const sample *s) {
    bool falls_back = s->layer->class == &fv_sparse_dense_class && !test_on_cuda();
    return test_context(falls_back ? "training=true, strict=false" : "training=true");
}

/* A pass in training, and then a prediction. */
static fv_status compare_with_f64(const sample *s, double tolerance, double absolute) {
    FV_SCOPED fv_context *ctx = context_for(s);
    int count = s->signature.count;
    FV_SCOPED fv_dict *expected = exact_outcome_of(s->layer, true, s->inputs, count);
    FV_SCOPED fv_dict *actual = outcome_of(ctx, s->layer, s->inputs, count);
    FV_TRY(compare_allowing(actual, expected, tolerance, absolute));
    FV_SCOPED fv_dict *inferred = exact_outcome_of(s->layer, false, s->inputs, count);
    return compare_prediction(ctx, s->layer, s->inputs, count, inferred, tolerance);
}

static bool is_all(const fv_tensor *snapshot, double value) {
    for (int64_t i = 0; i < fv_count(snapshot); i++)
        if (isnan(value) ? !isnan(fv_numbers(snapshot)[i]) : fv_numbers(snapshot)[i] != value)
            return false;
    return true;
}

/* No gradient and no change of state. What output there is, is a sum of nothing or its mean. */
static fv_status check_nothing_happens(const sample *s) {
    FV_SCOPED fv_dict *before = fv_dict_new();
    FV_SCOPED fv_deltas *none = fv_deltas_new();
    FV_SCOPED fv_context *ctx = context_for(s);
    FV_TRY(add_weights(before, ctx, s->layer, none));
    FV_SCOPED fv_dict *after = outcome_of(ctx, s->layer, s->inputs, s->signature.count);
    FV_NEED(after);
    const fv_tensor *y = fv_dict_tensor(after, "output");
    if (!fv_shape_equal(&y->shape, &s->signature.output.shape) || !(is_all(y, 0) || is_all(y, NAN)))
        return fv_fail(FV_ERROR_CHECK, "the output is wrong");
    for (int64_t i = 0; i < fv_last_slot(after); i++) {
        const char *name = fv_dict_name(after, i);
        bool holds = fv_dict_has(before, name)
                         ? EXPECT_CLOSE(fv_dict_at(after, i), fv_dict_tensor(before, name), 0)
                         : is_all(fv_dict_at(after, i), 0);
        if (!holds) return fv_fail(FV_ERROR_CHECK, "%s is wrong", name);
    }
    return FV_OK;
}

static fv_status check_by_differences(const sample *s) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_buffer *shapes = fv_buffer_new();
    for (int i = 0; i < s->signature.count; i++) {
        const fv_shape *shape = &s->inputs[i]->shape;
        fv_buffer_print(shapes, shape->rank ? " " : " ()");
        for (int axis = 0; axis < shape->rank; axis++)
            fv_buffer_print(shapes, "%s%d", axis ? "," : "", (int)shape->dims[axis]);
    }
    return fv_check(ctx, s->layer, fv_buffer_data(shapes), NULL, NULL);
}

static fv_status try_batch(sample *s, int64_t batch) {
    FV_TRY(draw_inputs(s));
    if (batch == 0) FV_TRY(check_nothing_happens(s));
    FV_TRY(compare_with_f64(s, 1e-5, 0));
    return batch == 1 && test_is_thorough() && !test_on_gpu() ? check_by_differences(s) : FV_OK;
}

/* Returns how many have a batch axis. A GPU, which compiles for each, stops after the first. */
static int try_examples(const fv_layer_class *class, int64_t batch) {
    int tried = 0;
    for (const fv_example *e = class->examples; e->shapes && !(tried && test_on_gpu()); e++) {
        SCOPED_SAMPLE s = {0};
        if (!EXPECT_OK(start_sample(&s, fv_layer_new(class->type, e->options), e->shapes)) ||
            !resize_batch(&s, batch))
            continue;
        bool has_one_value =
            class == &fv_batch_norm_class && batch == 1 && s.signature.output.shape.rank == 2;
        EXPECT_THAT(try_batch(&s, batch) == (has_one_value ? FV_ERROR_SHAPE : FV_OK),
                    "%s (%s) on %s", class->type, e->options, e->shapes);
        tried++;
    }
    return tried;
}

static void try_every_layer(int64_t batch) {
#define X(name) EXPECT(try_examples(&fv_##name##_class, batch) > 0);
    FV_BUILT_IN_LAYERS(X)
#undef X
}

DEVICE_TEST(every_layer_takes_an_empty_batch) {
    try_every_layer(0);
}

DEVICE_TEST(every_layer_takes_a_batch_of_one) {
    try_every_layer(1);
}

DEVICE_TEST(a_step_refuses_an_empty_batch_and_goes_on_as_if_it_had_not_come) {
    SCOPED_TRAINER plain = classifier_trainer(NULL);
    SCOPED_TRAINER t = classifier_trainer(NULL);
    FV_SCOPED fv_tensor *x = ZEROS(0, TRAIN_FEATURES);
    FV_SCOPED fv_tensor *labels = fv_tensor_new(FV_I64, FV_SHAPE(0), NULL);
    for (int i = 0; i < 4; i++) {
        EXPECT_FAILS((i % 2 ? fv_step_run : fv_step_accumulate)(t.step, FV_TENSORS(x, labels)),
                     FV_ERROR_SHAPE, "the batch is empty");
        EXPECT(train_run(t.step, 1, i) == FV_OK && train_run(plain.step, 1, i) == FV_OK);
    }
    expect_same_training(&t, &plain, 0);
}

typedef struct type_limits {
    fv_dtype dtype;
    double step; /* the deviation of data near 1e4: 1, or the type's own step there */
    double tolerance;
} type_limits;

/* In f32, a mean or a score near 1e4 is rounded by up to 5e-4. */
static const type_limits types[] = {{FV_F32, 1, 1e-3}, {FV_F16, 8, 4e-3}, {FV_BF16, 64, 3e-2}};

/* Makes noise into 1e4 + deviation * noise, as the type holds it. */
static fv_status move_far(fv_tensor **noise, const type_limits *type) {
    FV_SCOPED fv_context *cpu = fv_context_new("device=cpu, threads=1");
    FV_SCOPED fv_tensor *far = fv_tensor_empty(cpu, type->dtype, (*noise)->shape);
    FV_TRY(FV_MAP(cpu, far, "1e4 + step * x", {"x", .tensor = *noise},
                  {"step", .number = type->step}));
    fv_replace(noise, fv_ref(far));
    return FV_OK;
}

typedef struct far_case {
    const char *type, *options, *shapes;
    int far_inputs; /* the first so many */
    /* On the way back, so that its last bit near 1 is left in a small gradient. */
    bool reads_output;
} far_case;

static fv_status try_far(const far_case *c, const type_limits *type) {
    SCOPED_SAMPLE s = {0};
    char options[512];
    snprintf(options, sizeof options, "precision=%s, %s", fv_dtype_name(type->dtype), c->options);
    FV_TRY(start_sample(&s, fv_layer_new(c->type, options), c->shapes));
    FV_TRY(draw_inputs(&s));
    for (int i = 0; i < c->far_inputs; i++) FV_TRY(move_far(&s.inputs[i], type));
    return compare_with_f64(&s, type->tolerance,
                            c->reads_output && type->step > 1 ? type->tolerance / 4 : 0);
}

/* A GPU leaves out bf16, whose kernels are those of f16 but for loads and stores. */
static void expect_right_far_from_zero(const far_case *cases, int count) {
    for (int t = 0; t < FV_LENGTH(types) - test_on_gpu(); t++)
        for (int i = 0; i < count; i++)
            EXPECT_THAT(try_far(&cases[i], &types[t]) == FV_OK, "%s (%s) in %s", cases[i].type,
                        cases[i].options, fv_dtype_name(types[t].dtype));
}

DEVICE_TEST(norms_and_distances_are_right_at_a_mean_of_1e4) {
    static const far_case cases[] = {
        {"batch_norm", "num_features=8, momentum=1", "40,8,9,7", .far_inputs = 1},
        {"batch_norm", "num_features=3, momentum=1", "2001,3", .far_inputs = 1},
        {"group_norm", "num_groups=2, num_channels=8", "3,8,9,7", .far_inputs = 1},
        {"layer_norm", "normalized_shape=37", "9,37", .far_inputs = 1},
        {"layer_norm", "normalized_shape=10000", "2,10000", .far_inputs = 1},
        {"rms_norm", "normalized_shape=37", "9,37", .far_inputs = 1},
        {"local_response_norm", "size=3", "2,5,3,3", .far_inputs = 1},
        {"pairwise_distance", "", "9,2 7,2", .far_inputs = 2},
        {"reduce", "mode=mean, dims=1", "2,30000", .far_inputs = 1},
        {"avg_pool2d", "kernel_size=5", "2,3,5,5", .far_inputs = 1}};
    expect_right_far_from_zero(cases, FV_LENGTH(cases));
}

DEVICE_TEST(softmaxes_and_losses_are_right_at_logits_near_1e4) {
    static const far_case cases[] = {
        {"softmax", "", "40,37", .far_inputs = 1, .reads_output = true},
        {"softmax", "dim=0", "3000,2", .far_inputs = 1, .reads_output = true},
        {"log_softmax", "", "40,37", .far_inputs = 1},
        {"cross_entropy", "", "40,37 40", .far_inputs = 1},
        {"cross_entropy", "label_smoothing=0.1, reduction=none", "40,37 40", .far_inputs = 1},
        {"cross_entropy", "reduction=none", "40,37 40,37", .far_inputs = 1},
        {"bce_with_logits", "", "40,37 40,37", .far_inputs = 1}};
    expect_right_far_from_zero(cases, FV_LENGTH(cases));
}

/* The weights' changes are the gradients, and the running statistics those of the batch. */
DEVICE_TEST(a_compiled_step_and_a_predictor_keep_the_deviation_at_a_mean_of_1e4) {
    static const char layers[] =
        "layers=[{type=conv2d, in_channels=2, out_channels=2, kernel_size=1, frozen=true}, "
        "{type=batch_norm, num_features=2, momentum=1}, {type=activation, mode=tanh, name=a}, "
        "{type=group_norm, num_groups=1, num_channels=2, from=0}, {type=add, from=[a, 3]}, "
        "{type=layer_norm, normalized_shape=8, from=0}, {type=add, from=[4, 5]}]";
    fv_layer *net = WITH_WEIGHT(fv_layer_new("network", layers), "0.weight", 1, 0, 0, 1);
    FV_SCOPED fv_layer *exact = fv_layer_clone(WITH_WEIGHT(net, "0.bias", 1e4, -1e4));
    EXPECT_OK(fv_layer_set(exact, "precision=f64"));
    SCOPED_TRAINER t = trainer_with(test_context(NULL), net, fv_mse_loss(NULL), "sgd", "lr=1");
    SCOPED_TRAINER plain = trainer_with(fv_context_new("device=cpu, fuse=false"), fv_ref(exact),
                                        fv_mse_loss("precision=f64"), "sgd", "lr=1");
    FV_SCOPED fv_tensor *x = test_noise(FV_F32, FV_SHAPE(8, 2, 8, 8), 1);
    for (int i = 0; i < 3; i++)
        EXPECT(fv_step_run(t.step, FV_TENSORS(x, x)) == FV_OK &&
               fv_step_run(plain.step, FV_TENSORS(x, x)) == FV_OK);
    EXPECT_NEAR(train_weight_distance(net, exact), 0, 1e-3);
    FV_SCOPED fv_dict *expected = exact_outcome_of(exact, false, &x, 1);
    EXPECT_OK(compare_prediction(t.ctx, net, &x, 1, expected, 2e-3));
}

static const char *const precisions[] = {"precision=f64", "precision=f32", "precision=f16",
                                         "precision=bf16"};

static fv_layer *with(fv_layer *layer, const char *options) {
    EXPECT_OK(fv_layer_set(layer, options));
    return layer;
}

/* 9984 is the nearest to 1e4 that every type holds. */
DEVICE_TEST(logits_of_either_sign_give_exact_answers_in_every_type) {
    enum { BIG = 9984 };
    for (int i = 0; i < FV_LENGTH(precisions); i++) {
        PASS(p, fv_softmax(precisions[i]), VECTOR(4, 0, 0, 0), VECTOR(BIG, -BIG, BIG, 0));
        EXPECT_VALUES(p.y, 0, 0.5, 0, 0.5, 0);
        EXPECT_VALUES(p.dx[0], 0, 1, 0, -1, 0);
        PASS(logs, fv_log_softmax(precisions[i]), VECTOR(0, 1, 0), VECTOR(BIG, -BIG, 0));
        EXPECT_VALUES(logs.y, 0, 0, -2 * BIG, -BIG);
        EXPECT_VALUES(logs.dx[0], 0, -1, 1, 0);
        PASS(loss, fv_cross_entropy(precisions[i]), NULL, VECTOR(BIG, -BIG, 0),
             TENSOR(FV_I64, (fv_shape){0}, 1));
        EXPECT_VALUES(loss.y, 0, 2 * BIG);
        EXPECT_VALUES(loss.dx[0], 0, 1, -1, 0);
        PASS(binary, with(fv_bce_with_logits("reduction=none"), precisions[i]), NULL,
             VECTOR(BIG, -BIG, BIG, -BIG), VECTOR(0, 1, 1, 0));
        EXPECT_VALUES(binary.y, 0, BIG, BIG, 0, 0);
        EXPECT_VALUES(binary.dx[0], 0, 1, -1, 0, 0);
    }
}

/* Each query has a score of 1e4 with its own key and -1e4 or 0 with the others, so it gets its own
 * value. At these sizes cuDNN's fused kernels take the 16-bit types. */
DEVICE_TEST(attention_with_scores_of_1e4_picks_one_value) {
    enum { STEPS = 32, SIZE = 16 };
    static const double zeros[STEPS * SIZE];
    double keys[STEPS][SIZE] = {{0}};
    for (int i = 0; i < STEPS; i++) keys[i][i / 2] = i % 2 ? 200 : -200;
    FV_SCOPED fv_tensor *k = fv_tensor_new(FV_F64, FV_SHAPE(1, 1, STEPS, SIZE), keys);
    FV_SCOPED fv_tensor *v = fv_tensor_new(FV_F64, k->shape, NULL);
    for (int i = 0; i < STEPS * SIZE; i++) fv_numbers(v)[i] = i % 7 - 3;
    for (int i = 0; i < FV_LENGTH(precisions); i++) {
        PASS(p, fv_scaled_dot_product_attention(precisions[i]), fv_ref(v), fv_ref(k), fv_ref(k),
             fv_ref(v));
        /* cuDNN keeps each row's logarithm of its sum, near 1e4, in f32. */
        double tolerance = test_on_cuda() && i >= 2 ? 8e-3 : 0;
        EXPECT_CLOSE(p.y, v, tolerance);
        EXPECT_CLOSE(p.dx[2], v, tolerance);
        if (tolerance == 0) EXPECT_ARRAY(p.dx[0], 0, zeros, FV_LENGTH(zeros));
    }
}

enum { MASKED_STEPS = 140, MASKED_WIDTH = 16, HIDDEN_STEPS = 131 }; /* past one causal block */

/* Item 0 has no key, and item 1 none among its first steps. */
static fv_tensor *hiding_mask(void) {
    uint8_t keep[2][MASKED_STEPS] = {{0}};
    memset(&keep[1][HIDDEN_STEPS], 1, MASKED_STEPS - HIDDEN_STEPS);
    return fv_tensor_new(FV_U8, FV_SHAPE(2, MASKED_STEPS), keep);
}

static bool is_zero_where_hidden(const fv_tensor *snapshot, bool causal) {
    FV_SCOPED fv_tensor *rows =
        fv_tensor_reshaped(snapshot, FV_SHAPE(2 * MASKED_STEPS, MASKED_WIDTH));
    int64_t count = MASKED_STEPS + (causal ? HIDDEN_STEPS : 0);
    FV_SCOPED fv_tensor *hidden = fv_tensor_narrow(rows, 0, 0, count);
    FV_SCOPED fv_tensor *next = fv_tensor_narrow(rows, 0, count, 1);
    return is_all(hidden, 0) && fv_root_mean_square(next) > 0;
}

static void expect_pieces_give(fv_context *ctx, fv_layer *layer, fv_tensor *const *inputs,
                               fv_tensor *whole, double tolerance) {
    static const int64_t starts[] = {0, 1, HIDDEN_STEPS + 1, MASKED_STEPS};
    FV_SCOPED fv_dict *state = fv_dict_new();
    for (int i = 0; i + 1 < FV_LENGTH(starts); i++) {
        int64_t first = starts[i], count = starts[i + 1] - first;
        FV_SCOPED fv_result *x = fv_constant_take(fv_tensor_narrow(inputs[0], 1, first, count));
        FV_SCOPED fv_result *keep = fv_constant_take(fv_tensor_narrow(inputs[1], 1, first, count));
        FV_SCOPED fv_result *y = fv_eval_carrying(ctx, layer, state, FV_INPUTS(x, keep));
        FV_SCOPED fv_tensor *expected = fv_tensor_narrow(whole, 1, first, count);
        EXPECT_CLOSE(fv_result_tensor(y), expected, tolerance);
    }
}

DEVICE_TEST(fully_masked_rows_are_zeros_in_passes_predictors_and_caches) {
    FV_SCOPED fv_context *ctx = test_context("training=true");
    for (int i = 0; i < 2 * (FV_LENGTH(types) - test_on_gpu()); i++) {
        const type_limits *type = &types[i / 2];
        bool causal = i % 2;
        char options[64];
        snprintf(options, sizeof options, "bias=false, causal=%d, precision=%s", causal,
                 fv_dtype_name(type->dtype));
        SCOPED_SAMPLE s = {.layer = fv_attention(MASKED_WIDTH, 2, options)};
        s.inputs[0] = test_noise(type->dtype, FV_SHAPE(2, MASKED_STEPS, MASKED_WIDTH), 1);
        s.inputs[1] = hiding_mask();
        FV_SCOPED fv_dict *actual = outcome_of(ctx, s.layer, s.inputs, 2);
        FV_SCOPED fv_dict *expected = exact_outcome_of(s.layer, true, s.inputs, 2);
        REQUIRE(actual && expected);
        fv_tensor *y = fv_dict_tensor(actual, "output");
        EXPECT(is_zero_where_hidden(y, causal));
        EXPECT(is_zero_where_hidden(fv_dict_tensor(actual, "input 0"), causal));
        double tolerance = type->dtype == FV_F32 ? 1e-5 : 4 * type->tolerance;
        EXPECT_OK(compare_outcomes(actual, expected, tolerance));
        EXPECT_OK(compare_prediction(ctx, s.layer, s.inputs, 2, expected, tolerance));
        if (causal) expect_pieces_give(ctx, s.layer, s.inputs, y, tolerance);
    }
}

DEVICE_TEST(a_fully_masked_item_adds_nothing_to_a_compiled_step) {
    FV_SCOPED fv_tensor *x = test_noise(FV_F32, FV_SHAPE(2, MASKED_STEPS, MASKED_WIDTH), 1);
    FV_SCOPED fv_tensor *keep = hiding_mask();
    FV_SCOPED fv_tensor *last = fv_tensor_narrow(x, 0, 1, 1);
    FV_SCOPED fv_tensor *last_keep = fv_tensor_narrow(keep, 0, 1, 1);
    trainer t[2];
    for (int i = 0; i < 2; i++) {
        fv_layer *net = FV_NETWORK("inputs=[x, keep]",
                                   fv_attention(MASKED_WIDTH, 2, "bias=false, from=[x, keep]"));
        t[i] =
            trainer_with(test_context(NULL), net, fv_mse_loss("reduction=sum"), "sgd", "lr=1e-3");
        for (int step = 0; step < 3; step++)
            EXPECT_OK(i ? fv_step_run(t[i].step, FV_TENSORS(x, keep, x))
                        : fv_step_run(t[i].step, FV_TENSORS(last, last_keep, last)));
    }
    EXPECT_NEAR(train_weight_distance(t[0].net, t[1].net), 0, 1e-6);
    for (int i = 0; i < 2; i++) trainer_free(&t[i]);
}
