/* Order between streams. A second context plays the other framework: it sees the memory through
 * storage of its own, so only the waits of an exchange keep the two apart. */
#include "support/test.h"

#ifdef FOVEA_DLPACK

#include "core/ops.h"
#include "core/transfer.h"
#include "cudnn/cuda_gpu.h"

#include <dlpack/dlpack.h>

enum { COUNT = 1 << 24, ROUNDS = 200 };

/* Keeps the context's stream busy for many milliseconds, and adds ROUNDS times `step`. */
static void add_slowly(fv_context *ctx, fv_tensor *total, fv_tensor *step) {
    for (int round = 0; round < ROUNDS; round++)
        EXPECT_OK(FV_MAP(ctx, total, "x + step", {"x", .tensor = total}, {"step", .tensor = step}));
}

/* The last element, through a description that owns nothing. */
static DLManagedTensor last_of(const fv_tensor *tensor) {
    static int64_t one = 1;
    uint64_t offset = (uint64_t)(fv_count(tensor) - 1) * sizeof(float);
    DLTensor last = {fv_address(tensor), {kDLCUDA, 0}, 1, {kDLFloat, 32, 1}, &one, NULL, offset};
    return (DLManagedTensor){.dl_tensor = last};
}

GPU_TEST(borrowed_values_are_read_after_the_producers_work) {
    FV_SCOPED fv_context *producer = test_context(NULL);
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *total = fv_filled(producer, FV_F32, FV_SHAPE(COUNT), 0);
    FV_SCOPED fv_tensor *step = fv_filled(producer, FV_F32, FV_SHAPE(1), 1);
    REQUIRE(total && step);
    DLManagedTensor last = last_of(total);
    add_slowly(producer, total, step);
    FV_SCOPED fv_tensor *seen = fv_tensor_from_dlpack(ctx, &last, fv_context_stream(producer));
    EXPECT_VALUES(seen, 0, ROUNDS);
}

GPU_TEST(borrowed_memory_goes_back_after_our_reads) {
    FV_SCOPED fv_context *producer = test_context(NULL);
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *total = fv_filled(ctx, FV_F32, FV_SHAPE(COUNT), 0);
    FV_SCOPED fv_tensor *step = fv_filled(producer, FV_F32, FV_SHAPE(1), 1);
    REQUIRE(total && step);
    DLManagedTensor offered = last_of(step);
    fv_tensor *borrowed = fv_tensor_from_dlpack(ctx, &offered, fv_context_stream(producer));
    REQUIRE(borrowed);
    add_slowly(ctx, total, borrowed);
    fv_unref(borrowed);
    EXPECT_OK(fv_fill(producer, step, -1000));
    FV_SCOPED fv_tensor *last = fv_tensor_narrow(total, 0, COUNT - 1, 1);
    EXPECT_VALUES(last, 0, ROUNDS);
}

GPU_TEST(a_consumer_reads_after_our_work_and_before_our_next_write) {
    FV_SCOPED fv_context *consumer = test_context(NULL);
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *ours = fv_filled(ctx, FV_F32, FV_SHAPE(COUNT), 0);
    FV_SCOPED fv_tensor *step = fv_filled(ctx, FV_F32, FV_SHAPE(1), 1);
    FV_SCOPED fv_tensor *theirs = fv_filled(consumer, FV_F32, FV_SHAPE(COUNT), 0);
    REQUIRE(ours && step && theirs);
    DLManagedTensor offered = last_of(ours);
    FV_SCOPED fv_tensor *seen =
        fv_tensor_from_dlpack(consumer, &offered, fv_context_stream(consumer));
    add_slowly(ctx, ours, step);
    DLManagedTensor *loan = fv_tensor_to_dlpack(ours, fv_context_stream(consumer));
    REQUIRE(loan && seen);
    add_slowly(consumer, theirs, seen);
    loan->deleter(loan);
    EXPECT_OK(fv_fill(ctx, ours, -1000));
    FV_SCOPED fv_tensor *last = fv_tensor_narrow(theirs, 0, COUNT - 1, 1);
    EXPECT_VALUES(last, 0, ROUNDS * ROUNDS);
}

GPU_TEST(a_stream_that_is_being_captured_is_refused) {
    FV_SCOPED fv_context *consumer = test_context(NULL);
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *x = fv_filled(ctx, FV_F32, FV_SHAPE(1), 1);
    REQUIRE(consumer && x);
    REQUIRE_OK(fv_cuda_begin_recording(consumer->queue));
    EXPECT_NULL(fv_tensor_to_dlpack(x, fv_context_stream(consumer)), FV_ERROR_STATE, "captured");
    void *graph = NULL;
    REQUIRE_OK(fv_cuda_end_recording(consumer->queue, &graph));
    fv_cuda_discard(consumer->device, graph);
}

#endif
