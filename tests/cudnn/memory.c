/* A GPU that is nearly full. These tests take most of its free memory for a moment. */
#include "support/test.h"

#include "core/os.h"
#include "cudnn/cuda_gpu.h"

static double free_bytes(const fv_context *ctx) {
    FV_ON_GPU(ctx->device);
    size_t available = 0, total;
    EXPECT(fv_nvidia.cuMemGetInfo(&available, &total) == CUDA_SUCCESS);
    return (double)available;
}

static fv_tensor *tensor_of_bytes(fv_context *ctx, double bytes) {
    return fv_tensor_empty(ctx, FV_U8, FV_SHAPE((int64_t)bytes));
}

static bool has_cache(void) {
    const char *cache = fv_os_variable("FOVEA_MEMORY_CACHE");
    bool is_on = !cache || strcmp(cache, "0") != 0;
    if (!is_on) test_skip("the memory cache is off");
    return is_on;
}

GPU_TEST(a_tensor_larger_than_the_gpu_is_an_error_and_work_goes_on) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    EXPECT_NULL(fv_random_uniform(ctx, FV_F32, FV_SHAPE((int64_t)1 << 40), 0, 1), FV_ERROR_MEMORY,
                "MiB are free");
    FV_SCOPED fv_tensor *x = fv_random_uniform(ctx, FV_F32, FV_SHAPE(2), 3, 3);
    EXPECT_VALUES(x, 0, 3, 3);
}

GPU_TEST(a_full_gpu_is_an_error_until_another_contexts_cache_can_be_freed) {
    if (!has_cache()) return;
    FV_SCOPED fv_context *first = test_context(NULL);
    FV_SCOPED fv_context *second = test_context(NULL);
    REQUIRE(first && second);
    double most = 0.6 * free_bytes(first);
    FV_SCOPED fv_tensor *large = tensor_of_bytes(first, most);
    REQUIRE(large);
    EXPECT_NULL(tensor_of_bytes(second, most), FV_ERROR_MEMORY, "MiB are free");
    fv_replace(&large, NULL);
    EXPECT(large = tensor_of_bytes(second, most));
}

GPU_TEST(a_tensor_that_outlives_its_context_gives_its_memory_back) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_context *brief = test_context(NULL);
    REQUIRE(ctx && brief);
    double before = free_bytes(ctx);
    FV_SCOPED fv_tensor *staying = tensor_of_bytes(ctx, 1);
    FV_SCOPED fv_tensor *large = tensor_of_bytes(brief, 0.5 * before);
    REQUIRE(staying && large);
    fv_replace(&brief, NULL);
    fv_replace(&large, NULL);
    EXPECT(free_bytes(ctx) > 0.75 * before);
}

/* The hidden values and their gradient take a third of the GPU each. */
static void expect_room_for_two_sizes(const char *options, int64_t replays) {
    enum { BATCH = 4096 };
    FV_SCOPED fv_context *ctx = test_context(options);
    REQUIRE(ctx);
    int64_t width = (int64_t)(free_bytes(ctx) / 3 / BATCH / sizeof(float));
    FV_SCOPED fv_layer *net = FV_SEQUENTIAL(fv_dense(1, width, NULL), fv_dense(width, 1, NULL));
    FV_SCOPED fv_layer *loss = fv_mse_loss(NULL);
    FV_SCOPED fv_optimizer *optimizer = fv_sgd(net, "lr=0");
    FV_SCOPED fv_step *step = fv_step_new(ctx, net, loss, optimizer);
    const int64_t sizes[] = {BATCH, BATCH, BATCH - 1, BATCH, BATCH};
    for (int i = 0; i < FV_LENGTH(sizes); i++) {
        FV_SCOPED fv_tensor *x = test_noise(FV_F32, FV_SHAPE(sizes[i], 1), i);
        REQUIRE_OK(fv_step_run(step, FV_TENSORS(x, x)));
    }
    EXPECT_OK(fv_synchronize(ctx));
    EXPECT_NEAR((double)fv_context_count(ctx, FV_COUNT_GRAPH_REPLAYS), (double)replays, 0);
}

/* Fused steps share their memory, so the first recording stays. */
GPU_TEST(a_recorded_step_makes_room_for_a_batch_of_another_size) {
    if (!has_cache()) return;
    expect_room_for_two_sizes("fuse=false", 2);
    expect_room_for_two_sizes(NULL, 3);
}

GPU_TEST(a_batch_too_large_for_the_gpu_is_an_error_and_a_smaller_one_works) {
    enum { WIDTH = 1 << 20 };
    static const char *const modes[] = {"fuse=false", "capture=false", NULL};
    for (int i = 0; i < FV_LENGTH(modes); i++) {
        FV_SCOPED fv_context *ctx = test_context(modes[i]);
        REQUIRE(ctx);
        int64_t items = (int64_t)(0.6 * free_bytes(ctx) / WIDTH / sizeof(float));
        FV_SCOPED fv_layer *net = FV_SEQUENTIAL(
            fv_dense(1, WIDTH, NULL), fv_activation(FV_TANH, NULL), fv_dense(WIDTH, 1, NULL));
        FV_SCOPED fv_layer *loss = fv_mse_loss(NULL);
        FV_SCOPED fv_optimizer *optimizer = fv_sgd(net, "lr=1e-7");
        FV_SCOPED fv_step *step = fv_step_new(ctx, net, loss, optimizer);
        FV_SCOPED fv_tensor *large = test_noise(FV_F32, FV_SHAPE(items, 1), 1),
                            *small = test_noise(FV_F32, FV_SHAPE(4, 1), 1);
        double steps = 0;
        for (int round = 0; round < 3; round++) {
            EXPECT_FAILS(fv_step_run(step, FV_TENSORS(large, large)), FV_ERROR_MEMORY,
                         "MiB are free");
            EXPECT_OK(fv_step_run(step, FV_TENSORS(small, small)));
        }
        EXPECT(fv_optimizer_get_number(optimizer, "step", &steps) == FV_OK && steps == 3);
    }
}
