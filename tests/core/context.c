#include "core/pass.h"

#include "core/context.h"

DEVICE_TEST(a_context_starts_in_inference_on_its_device) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    EXPECT_TEXT(fv_context_device(ctx), test_on_cuda()  ? "cuda:0"
                                        : test_on_gpu() ? "opencl:0"
                                                        : "cpu");
    EXPECT(*fv_context_device_description(ctx));
    EXPECT((fv_context_stream(ctx) != NULL) == test_on_gpu());
    EXPECT(!fv_context_training(ctx) && fv_context_count(ctx, FV_COUNT_FALLBACKS) == 0);
    EXPECT_OK(fv_synchronize(ctx));
}

static bool records(fv_context *ctx, const char *options) {
    EXPECT_OK(fv_context_set(ctx, options));
    FV_SCOPED fv_result *y = APPLY(ctx, fv_dense(1, 1, NULL), fv_watched_take(VECTOR(1)));
    return EXPECT(y) && fv_result_alive(y);
}

TEST(gradients_follow_training_unless_they_are_set) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    EXPECT(!records(ctx, NULL));
    EXPECT(records(ctx, "training=true"));
    EXPECT(!records(ctx, "gradients=false") && fv_context_training(ctx));
    EXPECT(records(ctx, "training=false, gradients=true"));
    EXPECT(!records(ctx, "gradients=auto"));
}

TEST(bad_context_options_name_their_cause_and_change_nothing) {
    EXPECT_NULL(fv_context_new("trianing=true"), FV_ERROR_OPTION, "did you mean \"training\"?");
    EXPECT_NULL(fv_context_new("device=cdua"), FV_ERROR_OPTION, "did you mean \"cuda\"?");
    EXPECT_NULL(fv_context_new("device=cuda:999"), FV_ERROR_DEVICE, "cannot use cuda:999");
    EXPECT_NULL(fv_context_new("threads=0"), FV_ERROR_OPTION,
                "threads must be in [1, 1024], got 0");
    FV_SCOPED fv_context *ctx = test_context(NULL);
    EXPECT_FAILS(fv_context_set(ctx, "device=cpu"), FV_ERROR_OPTION, "keeps its device");
    EXPECT_FAILS(fv_context_set(ctx, "training=true, seed=x"), FV_ERROR_OPTION, "seed must be");
    EXPECT(!fv_context_training(ctx));
    EXPECT(fv_context_count(ctx, FV_COUNT_HELD_BYTES + 1) == -1);
}

TEST(the_environment_gives_defaults_and_options_overrule_it) {
    test_set_variable("FOVEA_STRICT", "1");
    test_set_variable("FOVEA_DEVICE", "abacus");
    test_set_variable("OMP_NUM_THREADS", "many");
    FV_SCOPED fv_context *strict = fv_context_new("device=cpu");
    FV_SCOPED fv_context *lenient = fv_context_new("device=cpu, strict=false");
    EXPECT(strict && strict->modes->strict && lenient && !lenient->modes->strict);
    EXPECT_NULL(fv_context_new(NULL), FV_ERROR_OPTION, "FOVEA_DEVICE: unknown device \"abacus\"");
    test_set_variable("FOVEA_THREADS", "many");
    EXPECT_NULL(fv_context_new("device=cpu"), FV_ERROR_OPTION,
                "FOVEA_THREADS: threads must be a whole number");
}

DEVICE_TEST(live_bytes_follow_the_tensors_on_the_device) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *host = ZEROS(1000);
    int64_t before = fv_context_count(ctx, FV_COUNT_LIVE_BYTES);
    fv_tensor *tensor = fv_tensor_to(ctx, host, FV_F64);
    EXPECT(fv_context_count(ctx, FV_COUNT_LIVE_BYTES) == before + 8000);
    fv_unref(tensor);
    EXPECT(fv_context_count(ctx, FV_COUNT_LIVE_BYTES) == before);
    EXPECT(fv_context_count(ctx, FV_COUNT_PEAK_BYTES) >= before + 8000);
}
