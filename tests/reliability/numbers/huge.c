/* Tensors of more than 2^31 elements, in the long form only. A huge batch is zeros but for three
 * blocks of items: its first, the one in which element 2^31 lies, and its last. Those, and a block
 * of zeros, must give what they give as a small batch. */
#include "reliability/numbers/outcome.h"

#include "core/layer.h"
#include "core/ops.h"
#include "core/pass.h"
#include "core/philox.h"

#include <stdlib.h>

#define INT_RANGE ((int64_t)1 << 31)
enum { PROBES = 4, BLANK = PROBES - 1, BLOCK_ITEMS = 3 };

typedef struct huge_case {
    const char *layers;
    fv_shape item;
    bool is_even; /* every block is alike, for a layer whose statistics span the batch */
    bool is_for_gpus;
} huge_case;

static int64_t available_bytes(void) {
    long long kibibytes = 0;
    char line[128];
    FILE *file = fopen("/proc/meminfo", "r");
    while (file && !kibibytes && fgets(line, sizeof line, file))
        if (strncmp(line, "MemAvailable:", 13) == 0) kibibytes = strtoll(line + 13, NULL, 10);
    if (file) fclose(file);
    return kibibytes * 1024;
}

/* A limit makes a lack of the host's memory an error, which skips the test. Timing cuDNN's engines
 * would take minutes. */
static void run_huge(fv_status (*work)(fv_context *ctx, const huge_case *c), const huge_case *c) {
    if (!test_is_thorough() || (c && c->is_for_gpus && !test_on_cuda())) {
        test_skip(test_is_thorough() ? "too slow here" : "only with FOVEA_TEST_THOROUGH=1");
        return;
    }
    FV_SCOPED fv_context *ctx = test_context("training=true, deterministic=true");
    if (!test_on_cuda()) REQUIRE_OK(fv_limit_memory(ctx, available_bytes() / 8 * 7 + 1));
    fv_status status = work(ctx, c);
    if (status == FV_ERROR_MEMORY)
        test_skip("too little memory");
    else
        EXPECT_OK(status);
    EXPECT_OK(fv_limit_memory(ctx, 0));
}

/* On the host, pages that are only read take no memory. */
static fv_tensor *zeros_like(fv_context *ctx, const fv_tensor *small, int64_t items) {
    fv_shape shape = small->shape;
    shape.dims[0] = items;
    if (test_on_gpu()) {
        FV_SCOPED fv_tensor *zeros =
            fv_tensor_empty_in(ctx, small->dtype, shape, fv_layout_of(small));
        return fv_fill(ctx, zeros, 0) == FV_OK ? fv_steal(&zeros) : NULL;
    }
    int64_t strides[FV_MAX_RANK];
    fv_layout_strides(&shape, fv_layout_of(small), strides);
    void *memory = calloc((size_t)fv_shape_count(shape), fv_dtype_size(small->dtype));
    if (!memory) return FV_FAIL_NULL(FV_ERROR_MEMORY, "no room for zeros");
    return fv_tensor_wrap(small->dtype, shape, strides, memory, free, memory);
}

typedef struct probing {
    fv_context *ctx;
    int64_t blocks, at[PROBES];
    bool is_even;
} probing;

static probing probing_for(fv_context *ctx, int64_t item_size, bool is_even) {
    int64_t crossing = INT_RANGE / (BLOCK_ITEMS * item_size);
    return (probing){ctx, crossing + 5, {0, crossing, crossing + 4, crossing + 2}, is_even};
}

static fv_tensor *block_of(fv_tensor *batch, int64_t block) {
    return fv_tensor_narrow(batch, 0, block * BLOCK_ITEMS, BLOCK_ITEMS);
}

static fv_status copy_block(fv_context *ctx, fv_tensor *to, int64_t place, fv_tensor *from,
                            int64_t source) {
    FV_SCOPED fv_tensor *target = block_of(to, place), *values = block_of(from, source);
    FV_NEED(target && values);
    return fv_copy(ctx, target, values);
}

/* Makes every block like the first. */
static fv_status repeat_first_block(fv_context *ctx, fv_tensor *batch) {
    for (int64_t items = batch->shape.dims[0], done = BLOCK_ITEMS; done < items; done *= 2) {
        int64_t count = FV_MIN(done, items - done);
        FV_SCOPED fv_tensor *to = fv_tensor_narrow(batch, 0, done, count);
        FV_SCOPED fv_tensor *from = fv_tensor_narrow(batch, 0, 0, count);
        FV_NEED(to && from);
        FV_TRY(fv_copy(ctx, to, from));
    }
    return FV_OK;
}

static fv_tensor *small_batch(const probing *p, fv_dtype dtype, fv_shape shape, fv_layout layout,
                              int seed) {
    FV_SCOPED fv_tensor *noise = test_noise(FV_BF16, shape, seed);
    FV_SCOPED fv_tensor *batch = fv_copied(p->ctx, noise, dtype, layout);
    FV_SCOPED fv_tensor *blank = block_of(batch, BLANK);
    if (!blank) return NULL;
    fv_status status = p->is_even ? repeat_first_block(p->ctx, batch) : fv_fill(p->ctx, blank, 0);
    return status == FV_OK ? fv_steal(&batch) : NULL;
}

static fv_tensor *huge_batch(const probing *p, fv_tensor *small) {
    fv_shape shape = small->shape;
    shape.dims[0] = p->blocks * BLOCK_ITEMS;
    FV_SCOPED fv_tensor *batch =
        p->is_even ? fv_tensor_empty_in(p->ctx, small->dtype, shape, fv_layout_of(small))
                   : zeros_like(p->ctx, small, shape.dims[0]);
    for (int i = 0; i < BLANK; i++)
        if (copy_block(p->ctx, batch, p->at[i], small, i) != FV_OK) return NULL;
    return !p->is_even || repeat_first_block(p->ctx, batch) == FV_OK ? fv_steal(&batch) : NULL;
}

static fv_status add_probes(fv_dict *outcome, const probing *p, fv_tensor *batch,
                            const char *name) {
    FV_NEED(batch);
    fv_shape shape = batch->shape;
    shape.dims[0] = PROBES * BLOCK_ITEMS;
    FV_SCOPED fv_tensor *probes = fv_tensor_new(FV_F64, shape, NULL);
    for (int i = 0; i < PROBES; i++) FV_TRY(copy_block(p->ctx, probes, i, batch, p->at[i]));
    return fv_dict_put(outcome, name, probes);
}

/* `x` and `dy` are small. The first pass makes `dy`, in the output's own layout. */
static fv_status probe_pass(fv_dict *outcome, const probing *p, fv_layer *net, fv_tensor *x,
                            fv_tensor **dy) {
    FV_SCOPED fv_result *input = fv_watched_take(huge_batch(p, x));
    FV_SCOPED fv_result *y = fv_eval(p->ctx, net, FV_INPUTS(input));
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    FV_NEED(y && deltas && outcome);
    fv_tensor *output = fv_result_tensor(y);
    if (!*dy) FV_NEED(*dy = small_batch(p, output->dtype, output->shape, fv_layout_of(output), 2));
    FV_TRY(add_probes(outcome, p, output, "output"));
    FV_SCOPED fv_tensor *gradient = huge_batch(p, *dy);
    FV_NEED(gradient);
    FV_TRY(fv_accumulate(y, deltas, gradient));
    fv_tensor *dx = fv_deltas_input(deltas, input);
    if (dx) FV_TRY(add_probes(outcome, p, dx, "the input's gradient"));
    int64_t first_weight = fv_dict_count(outcome);
    FV_TRY(add_weights(outcome, p->ctx, net, deltas));
    for (int64_t i = first_weight; p->is_even && i < fv_dict_count(outcome); i++)
        if (!strstr(fv_dict_name(outcome, i), "running"))
            fv_scale(fv_dict_at(outcome, i), 1 / (double)p->blocks);
    return FV_OK;
}

static fv_status compare_with_small(fv_context *ctx, const huge_case *c) {
    FV_SCOPED fv_layer *net = fv_layer_new("network", c->layers);
    FV_TRY(fv_to(net, ctx));
    fv_spec input = {fv_precision_dtype(net->common.precision), {c->item.rank + 1, {1}}}, output;
    memcpy(input.shape.dims + 1, c->item.dims, (size_t)c->item.rank * sizeof *c->item.dims);
    FV_TRY(fv_layer_output(net, &input, 1, &output));
    int64_t item_size = FV_MAX(fv_shape_count(input.shape), fv_shape_count(output.shape));
    probing small = {ctx, PROBES, {0, 1, 2, 3}, c->is_even};
    probing huge = probing_for(ctx, item_size, c->is_even);
    input.shape.dims[0] = PROBES * BLOCK_ITEMS;
    bool is_image = input.shape.rank == 4 && !strstr(c->layers, "attention");
    FV_SCOPED fv_tensor *dy = NULL,
                        *x = small_batch(&small, input.dtype, input.shape,
                                         is_image ? fv_channels_last(4) : fv_row_major(), 1);
    FV_SCOPED fv_dict *expected = fv_dict_new(), *actual = fv_dict_new();
    FV_NEED(x);
    FV_TRY(probe_pass(expected, &small, net, x, &dy));
    FV_TRY(probe_pass(actual, &huge, net, x, &dy));
    /* An even batch's sums have a billion terms, and its small twin a biased variance. */
    return compare_outcomes(actual, expected,
                            input.dtype != FV_F32 ? 2e-2
                            : c->is_even          ? 1e-3
                                                  : 1e-5);
}

#define HUGE_TEST(name, options, ...)                                                              \
    DEVICE_TEST(name) {                                                                            \
        run_huge(compare_with_small, &(huge_case){options, .item = __VA_ARGS__});                  \
    }
#define LAYER(options) "layers=[{" options "}]"
#define BF16 "precision=bf16, "
#define CONVOLUTION(channels, options)                                                             \
    LAYER("type=conv2d, in_channels=" #channels ", out_channels=" #channels ", " options)
#define ARGMAX "{type=reduce, mode=argmax, dims=-1}, "

HUGE_TEST(an_activation, LAYER("type=activation, mode=tanh"), FV_SHAPE(1000))
HUGE_TEST(a_formula_with_a_weight,
          LAYER("type=formula, formula=\"a * x\", parameters={a={shape=[1000], init=3}}"),
          FV_SHAPE(1000))
HUGE_TEST(a_strided_copy, "layers=[{type=permute, dims=[0, 2, 1]}, {type=flatten}]",
          FV_SHAPE(24, 40))
HUGE_TEST(sums_of_rows, LAYER("type=reduce, mode=sum, dims=1"), FV_SHAPE(1000))
HUGE_TEST(maxima_of_columns, LAYER("type=reduce, mode=max, dims=1"), FV_SHAPE(25, 40))
HUGE_TEST(a_softmax, LAYER("type=softmax"), FV_SHAPE(1000))
HUGE_TEST(a_cross_entropy,
          "layers=[" ARGMAX "{type=cross_entropy, reduction=none, from=[input, 0]}]",
          FV_SHAPE(1000))
HUGE_TEST(a_layer_norm, LAYER("type=layer_norm, normalized_shape=1000"), FV_SHAPE(1000))
HUGE_TEST(a_group_norm, LAYER("type=group_norm, num_groups=2, num_channels=16"),
          FV_SHAPE(16, 24, 20))
HUGE_TEST(a_batch_norm, LAYER("type=batch_norm, num_features=16, momentum=1"), FV_SHAPE(16, 24, 20),
          .is_even = true)
HUGE_TEST(max_pooling, LAYER("type=max_pool2d, kernel_size=2"), FV_SHAPE(16, 12, 10))
HUGE_TEST(upsampling, LAYER("type=upsample, scale_factor=2"), FV_SHAPE(16, 6, 5))
HUGE_TEST(an_embeddings_output,
          "layers=[" ARGMAX "{type=embedding, num_embeddings=5, embedding_dim=1000}]", FV_SHAPE(5))
HUGE_TEST(a_dense_layer, LAYER("type=dense, in_features=16, out_features=16"), FV_SHAPE(16))
HUGE_TEST(a_convolution, CONVOLUTION(16, "kernel_size=2, stride=2"), FV_SHAPE(16, 12, 10))
HUGE_TEST(a_depthwise_convolution, CONVOLUTION(16, "kernel_size=2, groups=16"),
          FV_SHAPE(16, 12, 10))
HUGE_TEST(a_convolution_in_bf16, BF16 CONVOLUTION(64, "kernel_size=3, padding=1"),
          FV_SHAPE(64, 28, 28), .is_for_gpus = true)
HUGE_TEST(a_first_convolution_in_bf16,
          BF16 LAYER("type=conv2d, in_channels=3, out_channels=64, kernel_size=3, padding=1"),
          FV_SHAPE(3, 28, 28), .is_for_gpus = true)
HUGE_TEST(a_dense_layer_in_bf16, BF16 LAYER("type=dense, in_features=512, out_features=512"),
          FV_SHAPE(512), .is_for_gpus = true)
HUGE_TEST(more_rows_than_an_int_counts, LAYER("type=dense, in_features=1, out_features=1"),
          FV_SHAPE(1), .is_for_gpus = true)
HUGE_TEST(attention_in_f16,
          "precision=f16, layers=[{type=slice, dim=2, stop=16}, "
          "{type=scaled_dot_product_attention, from=[input, 0, 0]}]",
          FV_SHAPE(2, 256, 64), .is_for_gpus = true)

enum { SPAN = 8, LONG_SIDE = 1 << 10 };
static const int64_t places[] = {0, INT_RANGE - SPAN / 2, INT_RANGE + LONG_SIDE - SPAN};

static fv_status read_span(fv_tensor *vector, int64_t first, double values[SPAN]) {
    FV_SCOPED fv_tensor *span = fv_tensor_narrow(vector, 0, first, SPAN);
    return fv_tensor_read(span, FV_F64, values, SPAN);
}

/* Returns a vector that is 0 but for 1, 2, ... at those places. */
static fv_tensor *marked_vector(fv_context *ctx) {
    FV_SCOPED fv_tensor *one = VECTOR(0), *x = zeros_like(ctx, one, INT_RANGE + LONG_SIDE);
    for (int i = 0; i < FV_LENGTH(places) * SPAN; i++) {
        FV_SCOPED fv_tensor *place = fv_tensor_narrow(x, 0, places[i / SPAN] + i % SPAN, 1);
        if (fv_fill(ctx, place, i + 1) != FV_OK) return NULL;
    }
    return fv_steal(&x);
}

static fv_status reduce_a_vector(fv_context *ctx, const huge_case *unused) {
    (void)unused;
    FV_SCOPED fv_result *x = fv_constant_take(marked_vector(ctx));
    FV_SCOPED fv_result *sum = fv_maths_sum(ctx, fv_ref(x), NULL);
    FV_SCOPED fv_result *largest = fv_maths_max(ctx, fv_ref(x), NULL);
    FV_NEED(sum && largest);
    EXPECT_VALUES(fv_result_tensor(sum), 0, 24 * 25 / 2.0);
    EXPECT_VALUES(fv_result_tensor(largest), 0, 24);
    if (!test_on_cuda()) return FV_OK; /* positions and marks in f64 take 32 GiB */
    FV_SCOPED fv_result *place = fv_maths_argmax(ctx, fv_ref(x), NULL);
    FV_NEED(place);
    EXPECT_VALUES(fv_result_tensor(place), 0, INT_RANGE + LONG_SIDE - 1);
    return FV_OK;
}

DEVICE_TEST(the_sum_and_the_maximum_of_one_vector) {
    run_huge(reduce_a_vector, NULL);
}

static fv_status drop_from_a_vector(fv_context *ctx, const huge_case *unused) {
    (void)unused;
    FV_SCOPED fv_result *x = fv_watched_take(marked_vector(ctx));
    FV_SCOPED fv_result *y = APPLY(ctx, fv_dropout(0.5, NULL), fv_ref(x));
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    FV_NEED(y);
    FV_TRY(fv_accumulate(y, deltas, fv_result_tensor(x)));
    for (int i = 0; i < FV_LENGTH(places); i++) {
        double ys[SPAN], dxs[SPAN];
        FV_TRY(read_span(fv_result_tensor(y), places[i], ys));
        FV_TRY(read_span(fv_deltas_input(deltas, x), places[i], dxs));
        for (int k = 0; k < SPAN; k++) {
            uint64_t at = (uint64_t)(places[i] + k);
            bool stays = fv_random_word(fv_philox(0, 0, at / 4), (int)(at % 4)) >= 1U << 31;
            EXPECT(ys[k] == (stays ? 2 * (i * SPAN + k + 1) : 0) && dxs[k] == ys[k]);
        }
    }
    return FV_OK;
}

DEVICE_TEST(dropout) {
    run_huge(drop_from_a_vector, NULL);
}

/* The table starts as normal noise. Rows that are looked up move by their gradient; one that is
 * not stays. */
static fv_status train_a_table(fv_context *ctx, const huge_case *unused) {
    (void)unused;
    enum { CROSSING = INT_RANGE / LONG_SIDE, ROWS = CROSSING + 3 };
    FV_SCOPED fv_layer *table = fv_embedding(ROWS, LONG_SIDE, NULL);
    FV_TRY(fv_to(table, ctx));
    FV_SCOPED fv_result *rows = fv_constant_take(
        TENSOR(FV_I64, FV_SHAPE(5), 0, CROSSING - 1, CROSSING, ROWS - 1, CROSSING + 1));
    FV_SCOPED fv_result *before = fv_eval(ctx, table, FV_INPUTS(rows));
    FV_SCOPED fv_optimizer *sgd = fv_sgd(table, "lr=0.5");
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    FV_NEED(before && sgd);
    FV_SCOPED fv_tensor *expected = fv_snapshot(ctx, fv_result_tensor(before));
    FV_SCOPED fv_tensor *dy = fv_tensor_new(FV_F64, FV_SHAPE(5, LONG_SIDE), NULL);
    FV_NEED(expected && dy);
    for (int row = 0; row < 5; row++) {
        FV_SCOPED fv_tensor *values = fv_tensor_narrow(expected, 0, row, 1);
        FV_SCOPED fv_tensor *stored =
            fv_tensor_narrow(fv_parameter_tensor(weight_of(table, "weight")), 0, ROWS - 1, 1);
        EXPECT_NEAR(fv_root_mean_square(values), 1, 0.1);
        if (row == 3) EXPECT_CLOSE(values, stored, 0);
    }
    for (int i = 0; i < 4 * LONG_SIDE; i++)
        fv_numbers(expected)[i] -= (fv_numbers(dy)[i] = i % 11) / 2;
    FV_TRY(fv_accumulate(before, deltas, dy));
    FV_TRY(fv_optimizer_step(sgd, deltas));
    FV_SCOPED fv_result *after = fv_eval(ctx, table, FV_INPUTS(rows));
    EXPECT_CLOSE(fv_result_tensor(after), expected, 1e-6);
    return FV_OK;
}

DEVICE_TEST(a_table_is_drawn_read_and_updated) {
    run_huge(train_a_table, NULL);
}
