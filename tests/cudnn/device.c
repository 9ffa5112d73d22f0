/* What only a device with its own memory and queues can get wrong. */
#include "support/test.h"

#include "core/os.h"
#include "cudnn/cuda_gpu.h"

static fv_result *applied(fv_context *ctx, fv_layer *layer, fv_tensor *x) {
    FV_SCOPED fv_layer *owned = layer;
    return fv_eval_take(ctx, owned, FV_INPUTS(fv_constant(x)));
}

GPU_TEST(the_hosts_cuda_context_is_left_as_it_was) {
    CUresult (*get_current)(CUcontext *);
    void *symbol = fv_os_library_symbol(fv_os_open_library("libcuda.so.1"), "cuCtxGetCurrent");
    REQUIRE(symbol);
    memcpy(&get_current, &symbol, sizeof symbol);
    CUcontext before, after;
    REQUIRE(get_current(&before) == CUDA_SUCCESS && before == NULL);
    {
        FV_SCOPED fv_context *ctx = test_context(NULL);
        FV_SCOPED fv_tensor *x = test_noise(FV_F32, FV_SHAPE(2, 4, 5, 5), 1);
        FV_SCOPED fv_result *y =
            applied(ctx,
                    FV_SEQUENTIAL(fv_conv2d(4, 4, 3, NULL), fv_activation(FV_TANH, NULL),
                                  fv_dense(3, 2, NULL), fv_softmax(NULL)),
                    x);
        EXPECT_OK(fv_synchronize(ctx));
        EXPECT(y && fv_context_count(ctx, FV_COUNT_CUDNN_CALLS) == 2);
        EXPECT(fv_context_count(ctx, FV_COUNT_CUBLAS_CALLS) == 1);
        EXPECT(fv_context_count(ctx, FV_COUNT_KERNEL_LAUNCHES) > 0);
    }
    EXPECT(get_current(&after) == CUDA_SUCCESS && after == before);
}

GPU_TEST(an_upload_larger_than_the_stages_arrives_whole) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *host = test_noise(FV_F64, FV_SHAPE(1300001), 1);
    FV_SCOPED fv_tensor *uploaded = fv_tensor_to(ctx, host, FV_F64);
    EXPECT_CLOSE(uploaded, host, 0);
}

/* One queue is kept busy, so that without the waits the other would run ahead of it. */
GPU_TEST(queues_wait_for_each_others_reads_and_writes) {
    enum { ROUNDS = 200 };
    FV_SCOPED fv_context *slow = test_context(NULL);
    FV_SCOPED fv_context *quick = test_context(NULL);
    FV_SCOPED fv_tensor *large = fv_filled(slow, FV_F32, FV_SHAPE(1 << 24), 0);
    FV_SCOPED fv_tensor *shared = fv_filled(quick, FV_F32, FV_SHAPE(1), 1);
    FV_SCOPED fv_tensor *last = fv_tensor_narrow(large, 0, (1 << 24) - 1, 1);
    REQUIRE(last && shared);
    for (int round = 0; round < ROUNDS; round++)
        REQUIRE_OK(
            FV_MAP(slow, large, "x + one", {"x", .tensor = large}, {"one", .tensor = shared}));
    REQUIRE_OK(fv_fill(quick, shared, -1000));
    FV_SCOPED fv_tensor *seen = fv_copied(quick, last, FV_F32, fv_row_major());
    EXPECT_VALUES(seen, 0, ROUNDS);
}

GPU_TEST(an_unread_bad_label_does_not_reach_the_next_context) {
    FV_SCOPED fv_layer *loss = fv_cross_entropy(NULL);
    FV_SCOPED fv_result *logits = fv_constant_take(TENSOR(FV_F32, FV_SHAPE(1, 2), 0, 0));
    for (int label = 5; label >= 0; label -= 5) {
        FV_SCOPED fv_context *ctx = test_context(NULL);
        FV_SCOPED fv_result *labels = fv_constant_take(TENSOR(FV_I64, FV_SHAPE(1), label));
        FV_SCOPED fv_result *y = fv_eval(ctx, loss, FV_INPUTS(logits, labels));
        REQUIRE(y);
        if (label == 0) EXPECT_VALUES(fv_result_tensor(y), 1e-6, 0.693147181);
    }
}

GPU_TEST(a_tensor_from_an_earlier_context_does_not_take_the_next_ones_bad_label) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *earlier = fv_filled(ctx, FV_F32, FV_SHAPE(1), 7);
    fv_replace(&ctx, NULL);
    ctx = test_context(NULL);
    REQUIRE(ctx && earlier && atomic_load(&earlier->storage->writer) == ctx->queue);
    FV_SCOPED fv_layer *loss = fv_cross_entropy(NULL);
    FV_SCOPED fv_result *y =
        fv_eval_take(ctx, loss,
                     FV_INPUTS(fv_constant_take(TENSOR(FV_F32, FV_SHAPE(1, 2), 0, 0)),
                               fv_constant_take(TENSOR(FV_I64, FV_SHAPE(1), 5))));
    REQUIRE(y);
    EXPECT_VALUES(earlier, 0, 7);
    EXPECT_FAILS(fv_synchronize(ctx), FV_ERROR_VALUE, "label 5");
}

GPU_TEST(engines_are_timed_without_a_graph_if_the_context_forbids_them) {
    test_set_variable("FOVEA_CACHE", "0");
    FV_SCOPED fv_context *ctx = test_context("capture=false");
    FV_SCOPED fv_layer *layer = fv_conv2d(24, 40, 3, NULL);
    FV_SCOPED fv_tensor *x = test_noise(FV_F32, FV_SHAPE(5, 24, 21, 19), 1);
    FV_SCOPED fv_result *expected = applied(NULL, fv_ref(layer), x);
    FV_SCOPED fv_result *y = applied(ctx, fv_ref(layer), x);
    EXPECT_CLOSE(fv_result_tensor(y), fv_result_tensor(expected), 1e-5);
}

/* 1 + 2^-12 is a float, but tf32 has ten bits of mantissa. */
GPU_TEST(f32_is_true_single_precision_and_tf32_is_not) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *x = fv_filled(ctx, FV_F32, FV_SHAPE(16, 64, 32, 64), 1 + 0x1p-12);
    for (int i = 0; i < 4; i++) {
        const char *options = i % 2 ? "bias=false, precision=tf32" : "bias=false";
        FV_SCOPED fv_layer *layer =
            i < 2 ? fv_dense(64, 64, options) : fv_conv2d(64, 64, 1, options);
        REQUIRE_OK(fv_to(layer, ctx));
        FV_SCOPED fv_dict *parameters = fv_layer_parameters(layer);
        REQUIRE_OK(fv_fill(ctx, fv_parameter_tensor(fv_dict_parameter(parameters, "weight")), 1));
        FV_SCOPED fv_result *y = applied(ctx, fv_ref(layer), x);
        FV_SCOPED fv_tensor *mean = fv_tensor_empty(ctx, FV_F64, FV_SHAPE(1));
        REQUIRE_OK(fv_sum(ctx, mean, fv_result_tensor(y), 1 / (double)fv_count(x)));
        EXPECT_VALUES(mean, 0, i % 2 ? 64 : 64 + 0x1p-6);
    }
}

GPU_TEST(tensors_of_more_than_two_billion_elements_work) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    const int64_t count = ((int64_t)1 << 31) + 5;
    FV_SCOPED fv_result *x = fv_constant_take(fv_filled(ctx, FV_F32, FV_SHAPE(count), 3));
    if (!x && fv_error_code() == FV_ERROR_MEMORY) {
        test_skip("this GPU has too little memory");
        return;
    }
    FV_SCOPED fv_layer *relu = fv_activation(FV_RELU, "alpha=2");
    FV_SCOPED fv_result *y = fv_eval_take(ctx, relu, FV_INPUTS(fv_steal(&x)));
    FV_SCOPED fv_tensor *total = fv_tensor_empty(ctx, FV_F64, FV_SHAPE(1));
    REQUIRE_OK(fv_sum(ctx, total, fv_result_tensor(y), 1));
    EXPECT_VALUES(total, 0, 6 * (double)count);
}
