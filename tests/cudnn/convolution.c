#include "cudnn/cuda_gpu.h"
#include "fusion/networks.h"

/* Given these, cuDNN 9.14 divides by zero, and runs an illegal instruction. */
GPU_TEST(strided_and_dilated_volumes_do_not_harm_the_process) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *one_tap = fv_conv3d(
        10, 3, 0, "kernel_size=[3, 1, 1], dilation=[1, 2, 2], stride=[3, 2, 2], padding=[1, 2, 2]");
    FV_SCOPED fv_layer *spread = fv_conv3d(
        8, 8, 0, "kernel_size=[4, 1, 4], dilation=[3, 2, 2], stride=3, padding=[1, 3, 1]");
    EXPECT_OK(fv_check(ctx, one_tap, "3,10,10,8,9", "samples=2", NULL));
    EXPECT_OK(fv_check(ctx, spread, "2,8,13,5,10", "samples=2", NULL));
}

/* In f32, its convolution and its product are the libraries' own. */
static trainer planned_trainer(fv_context *ctx) {
    fv_layer *net =
        FV_SEQUENTIAL(fv_conv2d(2, 8, 3, NULL), fv_flatten(NULL), fv_dense(64, 3, NULL));
    return trainer_with(ctx, net, fv_cross_entropy(NULL), "sgd", "lr=0.05");
}

/* One size comes back, and is replayed while the others pass through. */
static void train_on_many_sizes(const trainer *t) {
    for (int i = 0; i < 24; i++) {
        int64_t batch = i % 2 ? 30 + i : 29;
        FV_SCOPED fv_tensor *x = test_noise(FV_F32, FV_SHAPE(batch, 2, 4, 6), i);
        FV_SCOPED fv_tensor *labels = fv_tensor_new(FV_I64, FV_SHAPE(batch), NULL);
        EXPECT_OK(fv_step_run(t->step, FV_TENSORS(x, labels)));
    }
}

GPU_TEST(plans_past_the_limit_go_and_those_of_a_recorded_step_stay) {
    enum { LIMIT = 8 };
    SCOPED_TRAINER t = planned_trainer(test_context(NULL));
    SCOPED_TRAINER plain = planned_trainer(fv_context_new("device=cpu"));
    REQUIRE(t.step && plain.step);
    fv_cuda_gpu *gpu = fv_cuda_of(t.ctx->queue);
    int64_t usual[] = {gpu->convolutions.limit, gpu->products.limit};
    gpu->convolutions.limit = gpu->products.limit = LIMIT;
    train_on_many_sizes(&t);
    train_on_many_sizes(&plain);
    EXPECT(gpu->convolutions.count == LIMIT && gpu->products.count == LIMIT);
    EXPECT(fv_context_count(t.ctx, FV_COUNT_GRAPH_REPLAYS) == 11);
    expect_same_training(&t, &plain, 1e-5);
    gpu->convolutions.limit = usual[0], gpu->products.limit = usual[1];
}
