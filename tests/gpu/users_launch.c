/* What a user's kernel can be launched on, and timing it. */
#include "support/test.h"

#include "core/os.h"
#include "core/recording.h"

#include <string.h>

#define SOURCE(text) "#include \"kernels/fovea.cl\"\n" text

static fv_kernel *new_add_twice(void) {
    return fv_kernel_new(SOURCE("KERNEL void add_twice(GLOBAL element *sum, GLOBAL element *copy,\n"
                                "                      GLOBAL const element *x, int count) {\n"
                                "    int i = THREAD_X;\n"
                                "    if (i >= count) return;\n"
                                "    sum[i] = fv_store(fv_load(sum[i]) + 2 * fv_load(x[i]));\n"
                                "    copy[i] = x[i];\n"
                                "}\n"),
                         "add_twice", NULL);
}

static fv_status add_twice(fv_context *ctx, fv_kernel *kernel, fv_tensor *sum, fv_tensor *copy,
                           fv_tensor *x) {
    int count = (int)fv_tensor_count(x);
    return fv_kernel_launch(
        ctx, kernel, fv_tensor_dtype(x), FV_SHAPE(count),
        FV_ARGUMENTS(fv_tensor_argument(sum, FV_IN_OUT), fv_tensor_argument(copy, FV_OUT),
                     fv_tensor_argument(x, FV_IN), fv_value_argument(&count, sizeof count)));
}

/* Takes the tensor. */
static fv_tensor *moved(fv_context *ctx, fv_tensor *tensor) {
    FV_SCOPED fv_tensor *held = tensor;
    return fv_tensor_to(ctx, held, fv_tensor_dtype(held));
}

KERNEL_TEST(one_kernel_serves_every_element_type) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_kernel *kernel = new_add_twice();
    for (fv_dtype dtype = FV_F64; dtype <= FV_U8; dtype++) {
        FV_SCOPED fv_tensor *sum = moved(ctx, TENSOR(dtype, FV_SHAPE(3), 1, 2, 64));
        FV_SCOPED fv_tensor *x = moved(ctx, TENSOR(dtype, FV_SHAPE(3), 0.25, 5, 128));
        FV_SCOPED fv_tensor *copy = moved(ctx, TENSOR(dtype, FV_SHAPE(3), 9, 9, 9));
        int64_t launches = fv_context_count(ctx, FV_COUNT_KERNEL_LAUNCHES);
        EXPECT_OK(add_twice(ctx, kernel, sum, copy, x));
        EXPECT(fv_context_count(ctx, FV_COUNT_KERNEL_LAUNCHES) == launches + 1);
        EXPECT_VALUES(sum, 0, fv_dtype_is_float(dtype) ? 1.5 : 1, 12, dtype == FV_U8 ? 255 : 320);
        EXPECT_CLOSE(copy, x, 0);
    }
}

/* All three are views along `axis`, whose neighbours must stay as they are. */
static void expect_views_are_used(fv_context *ctx, fv_kernel *kernel, fv_context *home, int axis) {
    FV_SCOPED fv_tensor *all = moved(
        home, TENSOR(FV_F32, FV_SHAPE(4, 4), 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15));
    FV_SCOPED fv_tensor *sum = fv_tensor_narrow(all, axis, 1, 1);
    FV_SCOPED fv_tensor *copy = fv_tensor_narrow(all, axis, 0, 1);
    FV_SCOPED fv_tensor *x = fv_tensor_narrow(all, axis, 3, 1);
    EXPECT_OK(add_twice(ctx, kernel, sum, copy, x));
    if (axis == 0)
        EXPECT_VALUES(all, 0, 12, 13, 14, 15, 28, 31, 34, 37, 8, 9, 10, 11, 12, 13, 14, 15);
    else
        EXPECT_VALUES(all, 0, 3, 7, 2, 3, 7, 19, 6, 7, 11, 31, 10, 11, 15, 43, 14, 15);
}

KERNEL_TEST(tensors_may_be_on_the_host_strided_offset_or_empty) {
    FV_SCOPED fv_context *ctx = test_context(NULL), *cpu = fv_context_new("device=cpu");
    FV_SCOPED fv_kernel *kernel = new_add_twice();
    for (int axis = 0; axis < 2; axis++) {
        expect_views_are_used(ctx, kernel, ctx, axis);
        expect_views_are_used(ctx, kernel, cpu, axis);
    }
    FV_SCOPED fv_tensor *empty = fv_tensor_new(FV_F32, FV_SHAPE(0), NULL);
    EXPECT_OK(add_twice(ctx, kernel, empty, empty, empty));
}

KERNEL_TEST(host_arrays_are_copied_as_they_are_marked) {
    enum { COUNT = 1000 };
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_kernel *kernel = new_add_twice();
    for (fv_use use = FV_IN; use <= FV_IN_OUT; use += FV_IN_OUT - FV_IN) {
        float sum[COUNT], copy[COUNT + 1] = {[COUNT] = -1}, x[COUNT];
        int count = COUNT, wrong = 0;
        for (int i = 0; i < COUNT; i++) sum[i] = 1, x[i] = (float)i;
        EXPECT_OK(fv_kernel_launch(ctx, kernel, FV_F32, FV_SHAPE(COUNT),
                                   FV_ARGUMENTS(fv_array_argument(sum, sizeof sum, use),
                                                fv_array_argument(copy, sizeof x, FV_OUT),
                                                fv_array_argument(x, sizeof x, FV_IN),
                                                fv_value_argument(&count, sizeof count))));
        for (int i = 0; i < COUNT; i++)
            wrong += sum[i] != (use == FV_IN ? 1 : 1 + 2 * x[i]) || copy[i] != (float)i;
        EXPECT(wrong == 0 && copy[COUNT] == -1);
    }
}

KERNEL_TEST(values_of_any_size_reach_threads_on_three_axes) {
    enum { X = 9, Y = 10, Z = 5 };
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_kernel *kernel = fv_kernel_new(
        SOURCE("typedef struct box { int sides[3]; double last[40]; } box;\n"
               "KERNEL void ramp(unsigned char start, float3 slope, box b, GLOBAL real *out) {\n"
               "    int x = THREAD_X, y = THREAD_Y, z = THREAD_Z;\n"
               "    if (x >= b.sides[0] || y >= b.sides[1] || z >= b.sides[2]) return;\n"
               "    out[(z * b.sides[1] + y) * b.sides[0] + x] =\n"
               "        start + b.last[39] + slope.x * x + slope.y * y + slope.z * z;\n"
               "}\n"),
        "ramp", NULL);
    struct {
        int sides[3];
        double last[40];
    } box = {{X, Y, Z}, {[39] = 0.5}};
    unsigned char start = 200;
    float slope[3] = {1, X, X * Y};
    FV_SCOPED fv_tensor *out = fv_tensor_new(FV_F32, FV_SHAPE(Z, Y, X), NULL);
    EXPECT_OK(fv_kernel_launch(ctx, kernel, FV_F32, FV_SHAPE(X, Y, Z),
                               FV_ARGUMENTS(fv_value_argument(&start, sizeof start),
                                            fv_value_argument(slope, sizeof slope),
                                            fv_value_argument(&box, sizeof box),
                                            fv_tensor_argument(out, FV_OUT))));
    double expected[X * Y * Z];
    for (int i = 0; i < X * Y * Z; i++) expected[i] = 200.5 + i;
    EXPECT_ARRAY(out, 0, expected, X * Y * Z);
}

/* Hardware weighs neighbours in 256ths, so these places lie on quarters of a pixel. */
KERNEL_TEST(textures_are_filtered_and_clamped) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_kernel *kernel = fv_kernel_new(
        SOURCE("KERNEL void look(GLOBAL float *out, GLOBAL const float *at, TEXTURE grey,\n"
               "                 TEXTURE colour) {\n"
               "    int i = THREAD_X;\n"
               "    if (i < 6) out[i] = fv_sample(grey, at[2 * i], at[2 * i + 1]);\n"
               "    float4 c = fv_sample4(colour, 0.75f, 0.5f);\n"
               "    if (i == 0) out[6] = c.x, out[7] = c.y, out[8] = c.z, out[9] = c.w;\n"
               "}\n"),
        "look", NULL);
    FV_SCOPED fv_tensor *greys = TENSOR(FV_U8, FV_SHAPE(2, 3), 0, 4, 8, 16, 32, 64);
    FV_SCOPED fv_tensor *colours =
        moved(ctx, TENSOR(FV_F32, FV_SHAPE(1, 2, 4), 1, 2, 3, 4, 5, 10, 15, 20));
    FV_SCOPED fv_texture *grey = fv_texture_new(ctx, greys), *colour = fv_texture_new(ctx, colours);
    REQUIRE(grey && colour);
    EXPECT_OK(fv_tensor_fill(NULL, greys, 0)); /* the texture has a copy */
    static const float at[][2] = {{1.5F, 0.5F}, {2.5F, 1.5F}, {0.75F, 0.5F},
                                  {2, 1},       {-5, 9},      {9, -5}};
    FV_SCOPED fv_tensor *out = fv_tensor_new(FV_F32, FV_SHAPE(10), NULL);
    EXPECT_OK(fv_kernel_launch(
        ctx, kernel, FV_F32, FV_SHAPE(6),
        FV_ARGUMENTS(fv_tensor_argument(out, FV_OUT), fv_array_argument(at, sizeof at, FV_IN),
                     fv_texture_argument(grey), fv_texture_argument(colour))));
    EXPECT_VALUES(out, 1e-6, 4, 64, 1, 27, 16, 8, 2, 4, 6, 8);

    FV_SCOPED fv_tensor *three = fv_tensor_new(FV_F32, FV_SHAPE(2, 2, 3), NULL);
    FV_SCOPED fv_tensor *empty = fv_tensor_new(FV_F32, FV_SHAPE(0, 2), NULL);
    EXPECT_NULL(fv_texture_new(ctx, three), FV_ERROR_SHAPE, "[height, width, 4]");
    EXPECT_NULL(fv_texture_new(ctx, empty), FV_ERROR_SHAPE, "[height, width, 4]");
}

enum { DRAWN = 301 };

typedef struct drawing {
    fv_context *ctx;
    fv_kernel *kernel;
    fv_tensor *uniform, *normal;
} drawing;

static fv_status draw_both(void *argument) {
    const drawing *d = argument;
    return fv_kernel_launch(d->ctx, d->kernel, FV_F64, FV_SHAPE(DRAWN),
                            FV_ARGUMENTS(fv_tensor_argument(d->uniform, FV_OUT), fv_draw_argument(),
                                         fv_tensor_argument(d->normal, FV_OUT),
                                         fv_draw_argument()));
}

static void expect_next_draws(const drawing *d, fv_context *cpu) {
    FV_SCOPED fv_tensor *uniform = fv_random_uniform(cpu, FV_F64, FV_SHAPE(DRAWN), 0, 1);
    FV_SCOPED fv_tensor *normal = fv_random_normal(cpu, FV_F64, FV_SHAPE(DRAWN), 0, 1);
    EXPECT_CLOSE(d->uniform, uniform, 0);
    EXPECT_CLOSE(d->normal, normal, 1e-12);
}

KERNEL_TEST(draws_are_the_contexts_own_and_a_replay_makes_new_ones) {
    FV_SCOPED fv_context *ctx = test_context("seed=7"), *cpu = fv_context_new("device=cpu, seed=7");
    FV_SCOPED fv_kernel *kernel = fv_kernel_new(
        SOURCE(
            "KERNEL void both(GLOBAL real *uniform, fv_draw a, GLOBAL real *normal, fv_draw b) {\n"
            "    int i = THREAD_X;\n"
            "    if (i < 301) uniform[i] = fv_uniform(a, i), normal[i] = fv_normal(b, i);\n"
            "}\n"),
        "both", NULL);
    FV_SCOPED fv_tensor *uniform = moved(ctx, fv_tensor_new(FV_F64, FV_SHAPE(DRAWN), NULL));
    FV_SCOPED fv_tensor *normal = moved(ctx, fv_tensor_new(FV_F64, FV_SHAPE(DRAWN), NULL));
    drawing d = {ctx, kernel, uniform, normal};
    for (int i = 0; i < 2; i++) {
        REQUIRE_OK(draw_both(&d));
        expect_next_draws(&d, cpu);
    }
    if (!fv_can_record(ctx)) return;
    fv_recording *recording = fv_record(ctx, draw_both, &d);
    REQUIRE(recording);
    fv_unref(fv_steal(&kernel)); /* the recording holds it */
    for (int i = 0; i < 2; i++) {
        EXPECT_OK(fv_replay(ctx, recording));
        expect_next_draws(&d, cpu);
    }
    fv_recording_free(recording);
}

KERNEL_TEST(events_time_a_kernel_and_the_profiler_counts_its_bytes) {
    enum { COUNT = 1 << 20 };
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_kernel *kernel = new_add_twice();
    FV_SCOPED fv_tensor *zeros = fv_tensor_new(FV_F32, FV_SHAPE(COUNT), NULL);
    FV_SCOPED fv_tensor *sum = fv_tensor_to(ctx, zeros, FV_F32),
                        *x = fv_tensor_to(ctx, zeros, FV_F32);
    FV_SCOPED fv_tensor *copy = fv_tensor_to(ctx, zeros, FV_F32);
    REQUIRE_OK(fv_profile_start(ctx, "limits=false"));
    EXPECT_OK(add_twice(ctx, kernel, sum, copy, x));
    FV_SCOPED fv_profile *profile = fv_profile_stop(ctx);
    const fv_profile_row *row = fv_profile_row_at(profile, 0);
    EXPECT(row && strcmp(row->type, "add_twice") == 0 && row->bytes == 4.0 * COUNT * sizeof(float));

    double before = fv_os_seconds(), seconds = -1;
    FV_SCOPED fv_event *start = fv_event_new(ctx);
    for (int i = 0; i < 20; i++) EXPECT_OK(add_twice(ctx, kernel, sum, copy, x));
    FV_SCOPED fv_event *end = fv_event_new(ctx);
    REQUIRE_OK(fv_event_seconds(start, end, &seconds));
    EXPECT_THAT(seconds > 20e-6 && seconds <= fv_os_seconds() - before, "%g seconds", seconds);
}

ALL_DEVICES_TEST(events_must_be_of_one_context_and_in_order) {
    FV_SCOPED fv_context *ctx = test_context(NULL), *other = test_context(NULL);
    FV_SCOPED fv_event *start = fv_event_new(ctx);
    FV_SCOPED fv_event *end = fv_event_new(ctx);
    FV_SCOPED fv_event *stranger = fv_event_new(other);
    double seconds = -1;
    EXPECT(fv_event_seconds(start, end, &seconds) == FV_OK && seconds >= 0);
    EXPECT(fv_event_seconds(end, end, &seconds) == FV_OK && seconds == 0);
    EXPECT_FAILS(fv_event_seconds(end, start, &seconds), FV_ERROR_ARGUMENT, "the earlier first");
    EXPECT_FAILS(fv_event_seconds(start, stranger, &seconds), FV_ERROR_ARGUMENT, "one context");
}
