/* The norms against plain loops, at sizes that reach each path of each device's kernels: vectors
 * and single elements, ragged tiles and parts, small teams and whole groups. */
#include "core/pass.h"

#include "core/ops.h"

typedef enum kind { BATCH, GROUP, LAYER, RMS } kind;

/* The input is [items, channels, pixels], or for the last two kinds [items, channels]. */
typedef struct size {
    kind kind;
    int64_t items, channels, pixels, groups;
} size;

static const size sizes[] = {
    {BATCH, 3, 1, 11003, 1},   {BATCH, 5, 64, 211, 64},  {BATCH, 7, 24, 103, 24},
    {BATCH, 141, 267, 1, 267}, {BATCH, 2, 552, 35, 552}, {GROUP, 3, 48, 401, 4},
    {GROUP, 2, 290, 131, 2},   {GROUP, 300, 18, 1, 2},   {LAYER, 37, 768, 1, 1},
    {LAYER, 3, 8200, 1, 1},    {LAYER, 2500, 7, 1, 1},   {LAYER, 150, 301, 1, 1},
    {RMS, 70, 40, 1, 1},       {RMS, 5, 1031, 1, 1}};

static fv_shape shape_of(size s) {
    return s.kind >= LAYER ? FV_SHAPE(s.items, s.channels)
                           : FV_SHAPE(s.items, s.channels, s.pixels);
}

static fv_layer *layer_of(size s, const char *options) {
    if (s.kind == BATCH) return fv_batch_norm(s.channels, options);
    if (s.kind == GROUP) return fv_group_norm(s.groups, s.channels, options);
    return (s.kind == LAYER ? fv_layer_norm : fv_rms_norm)(s.channels, options);
}

enum { X, DY, WEIGHT, BIAS, Y, DX, DWEIGHT, DBIAS, TENSORS };
enum { MEAN, VARIANCE, OFFSET, SLOPE, SUMS };

/* Returns f64 noise about `centre` that bf16 and f16 both hold exactly. */
static fv_tensor *coarse_noise(fv_shape shape, double centre, int seed) {
    fv_tensor *noise = test_noise(FV_F64, shape, seed);
    double *values = fv_tensor_data(noise);
    for (int64_t i = 0; i < fv_tensor_count(noise); i++)
        values[i] = centre + round(16 * values[i]) / 16;
    return noise;
}

/* Each stage needs the totals of the one before it. */
static void run_stage(size s, int stage, double *const *t, double (*sums)[SUMS]) {
    int64_t members = s.channels / s.groups;
    double count = (double)((s.kind == BATCH ? s.items : members) * s.pixels);
    for (int64_t i = 0; i < s.items * s.channels * s.pixels; i++) {
        int64_t c = i / s.pixels % s.channels;
        double *own = sums[s.kind == BATCH ? c : i / s.pixels / members];
        double centred = t[X][i] - own[MEAN], r = 1 / sqrt(own[VARIANCE] + 1e-5);
        double h = centred * r, dh = t[DY][i] * t[WEIGHT][c];
        if (stage == MEAN && s.kind != RMS) own[MEAN] += t[X][i] / count;
        if (stage == VARIANCE) own[VARIANCE] += centred * centred / count;
        if (stage == OFFSET && s.kind != RMS) own[OFFSET] += dh / count;
        if (stage == SLOPE) own[SLOPE] += dh * h / count;
        if (stage != SUMS) continue;
        t[Y][i] = h * t[WEIGHT][c] + (s.kind == RMS ? 0 : t[BIAS][c]);
        t[DX][i] = (dh - own[OFFSET] - h * own[SLOPE]) * r;
        t[DWEIGHT][c] += t[DY][i] * h;
        t[DBIAS][c] += t[DY][i];
    }
}

static void make_reference(size s, fv_tensor **tensors) {
    double *numbers[TENSORS];
    for (int i = 0; i < TENSORS; i++) {
        bool is_whole = i == X || i == DY || i == Y || i == DX;
        fv_shape shape = is_whole ? shape_of(s) : FV_SHAPE(s.channels);
        tensors[i] =
            i < Y ? coarse_noise(shape, i == X ? 3 : 0, i) : fv_tensor_new(FV_F64, shape, NULL);
        REQUIRE(numbers[i] = fv_tensor_data(tensors[i]));
    }
    FV_SCOPED fv_tensor *sums = fv_tensor_new(FV_F64, FV_SHAPE(s.items * s.groups, SUMS), NULL);
    REQUIRE(sums);
    for (int stage = 0; stage <= SUMS; stage++) run_stage(s, stage, numbers, fv_tensor_data(sums));
}

typedef struct precision {
    const char *option;
    double element_tolerance, sum_tolerance;
} precision;

static const precision precisions[] = {{"precision=f64", 1e-10, 1e-10},
                                       {"precision=f32", 1e-5, 3e-4},
                                       {"precision=bf16", 0x1p-8 + 1e-5, 3e-4},
                                       {"precision=f16", 0x1p-11 + 1e-5, 3e-4}};

static void expect_matches(size s, precision p, fv_tensor *const *t) {
    fv_layer *layer = layer_of(s, p.option);
    with_weight(layer, "weight", fv_tensor_data(t[WEIGHT]), (int)s.channels);
    if (s.kind != RMS) with_weight(layer, "bias", fv_tensor_data(t[BIAS]), (int)s.channels);
    PASS(run, layer, fv_ref(t[DY]), fv_ref(t[X]));
    EXPECT_CLOSE(run.y, t[Y], p.element_tolerance);
    EXPECT_CLOSE(run.dx[0], t[DX], p.element_tolerance);
    EXPECT_CLOSE(pass_gradient(&run, "weight"), t[DWEIGHT], p.sum_tolerance);
    if (s.kind != RMS) EXPECT_CLOSE(pass_gradient(&run, "bias"), t[DBIAS], p.sum_tolerance);
}

DEVICE_TEST(norms_match_plain_loops_at_ragged_sizes) {
    for (int i = 0; i < FV_LENGTH(sizes); i++) {
        fv_tensor *tensors[TENSORS] = {0};
        make_reference(sizes[i], tensors);
        for (int set = 0; test_use_kernels(set); set++)
            for (int p = 0; p < (set == 0 ? FV_LENGTH(precisions) : 2); p++)
                expect_matches(sizes[i], precisions[p], tensors);
        fv_unref_all(tensors, TENSORS);
    }
}

DEVICE_TEST(norms_and_dropout_take_an_input_that_is_not_aligned) {
    FV_SCOPED fv_context *ctx = test_context("training=true");
    FV_SCOPED fv_tensor *noise = test_noise(FV_F32, FV_SHAPE(41), 0);
    FV_SCOPED fv_tensor *on_device = fv_tensor_to(ctx, noise, FV_F32);
    FV_SCOPED fv_tensor *tail = fv_tensor_narrow(on_device, 0, 1, 40);
    FV_SCOPED fv_tensor *x = fv_tensor_reshaped(tail, FV_SHAPE(5, 8));
    fv_layer *layers[] = {fv_batch_norm(8, NULL), fv_layer_norm(8, NULL), fv_dropout(0.5, NULL)};
    for (int i = 0; i < FV_LENGTH(layers); i++) {
        PASS(aligned, fv_ref(layers[i]), fv_copied(ctx, x, FV_F32, fv_row_major()),
             fv_copied(ctx, x, FV_F32, fv_row_major()));
        PASS(shifted, layers[i], fv_ref(x), fv_ref(x));
        EXPECT_CLOSE(shifted.y, aligned.y, 1e-5);
        EXPECT_CLOSE(shifted.dx[0], aligned.dx[0], 1e-5);
    }
}

TEST(norms_and_dropout_give_the_same_bits_on_any_number_of_threads) {
    FV_SCOPED fv_tensor *x = test_noise(FV_F32, FV_SHAPE(4, 24, 1100), 0);
    FV_SCOPED fv_layer *net = FV_SEQUENTIAL(fv_batch_norm(24, NULL), fv_dropout(0.5, NULL),
                                            fv_group_norm(3, 24, NULL), fv_layer_norm(1100, NULL));
    test_set_variable("FOVEA_THREADS", "1");
    PASS(one, fv_ref(net), fv_ref(x), fv_ref(x));
    test_set_variable("FOVEA_THREADS", "3");
    PASS(three, fv_ref(net), fv_ref(x), fv_ref(x));
    EXPECT_CLOSE(three.y, one.y, 0);
    EXPECT_CLOSE(three.dx[0], one.dx[0], 0);
    EXPECT_CLOSE(pass_gradient(&three, "3.weight"), pass_gradient(&one, "3.weight"), 0);
}
