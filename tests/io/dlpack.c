/* The other framework is played by Fovea's own tensors, on either device. */
#include "support/test.h"

#ifdef FOVEA_DLPACK

#include <dlpack/dlpack.h>
#include <pthread.h>

/* A description of another tensor's memory, which counts the calls of its deleter. */
typedef struct offer {
    DLManagedTensor managed;
    int64_t dims[FV_MAX_RANK], strides[FV_MAX_RANK];
    int deletions;
} offer;

static void count_deletion(DLManagedTensor *managed) {
    ((offer *)managed)->deletions++;
}

/* Of f32 [2, 3], row-major. */
static DLTensor *make_offer(offer *o, const fv_tensor *memory) {
    DLDevice device = {test_on_cuda() ? kDLCUDA : kDLCPU, 0};
    *o = (offer){.dims = {2, 3}, .strides = {3, 1}};
    o->managed.dl_tensor =
        (DLTensor){fv_tensor_data(memory), device, 2, {kDLFloat, 32, 1}, o->dims, o->strides, 0};
    o->managed.deleter = count_deletion;
    return &o->managed.dl_tensor;
}

static fv_tensor *accept(fv_context *ctx, offer *o) {
    return fv_tensor_from_dlpack(ctx, &o->managed, ctx ? fv_context_stream(ctx) : NULL);
}

static fv_tensor *numbers(fv_context *ctx, fv_dtype dtype) {
    FV_SCOPED fv_tensor *host = TENSOR(dtype, FV_SHAPE(2, 4), 0, 1, 2, 3, 4, 5, 6, 7);
    return fv_tensor_to(ctx, host, dtype);
}

static bool skips_opencl(void) {
    bool is_opencl = test_on_gpu() && !test_on_cuda();
    if (is_opencl) test_skip("OpenCL's memory cannot be shared");
    return is_opencl;
}

DEVICE_TEST(every_type_goes_out_and_comes_back_at_the_same_address) {
    static const DLDataType types[] = {{kDLFloat, 64, 1}, {kDLFloat, 32, 1}, {kDLBfloat, 16, 1},
                                       {kDLFloat, 16, 1}, {kDLInt, 32, 1},   {kDLInt, 64, 1},
                                       {kDLUInt, 8, 1}};
    if (skips_opencl()) return;
    FV_SCOPED fv_context *ctx = test_context(NULL);
    for (fv_dtype dtype = FV_F64; dtype <= FV_U8; dtype++) {
        FV_SCOPED fv_tensor *whole = numbers(ctx, dtype);
        FV_SCOPED fv_tensor *part = fv_tensor_narrow(whole, 1, 1, 2);
        DLManagedTensor *managed = fv_tensor_to_dlpack(part, NULL);
        REQUIRE(managed);
        const DLTensor *out = &managed->dl_tensor;
        EXPECT(out->dtype.code == types[dtype].code && out->dtype.bits == types[dtype].bits);
        EXPECT(out->device.device_type == (test_on_cuda() ? kDLCUDA : kDLCPU));
        EXPECT(out->ndim == 2 && out->shape[1] == 2 && out->strides[0] == 4);
        FV_SCOPED fv_tensor *back = fv_tensor_from_dlpack(NULL, managed, NULL);
        EXPECT(fv_tensor_data(back) == fv_tensor_data(part) && fv_tensor_dtype(back) == dtype);
        EXPECT_VALUES(back, 0, 1, 2, 5, 6);
    }
}

DEVICE_TEST(strides_and_offsets_are_followed) {
    static const struct {
        int64_t strides[2];
        uint64_t offset;
        double sums[2];
    } cases[] = {{{3, 1}, 4, {6, 15}}, {{1, 2}, 8, {12, 15}}, {{0, 1}, 12, {12, 12}}};
    if (skips_opencl()) return;
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *memory = numbers(ctx, FV_F32);
    FV_SCOPED fv_layer *sum = fv_layer_new("reduce", "mode=sum, dims=[1]");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        offer o;
        make_offer(&o, memory)->byte_offset = cases[i].offset;
        o.strides[0] = cases[i].strides[0], o.strides[1] = cases[i].strides[1];
        FV_SCOPED fv_result *y =
            fv_eval_take(ctx, sum, FV_INPUTS(fv_constant_take(accept(ctx, &o))));
        EXPECT_ARRAY(fv_result_tensor(y), 0, cases[i].sums, 2);
        EXPECT(o.deletions == 1);
    }
}

DEVICE_TEST(borrowed_memory_is_never_written) {
    if (skips_opencl()) return;
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *memory = numbers(ctx, FV_F32);
    FV_SCOPED fv_layer *negate = fv_formula("-x", NULL);
    offer o;
    make_offer(&o, memory)->strides = NULL;
    fv_tensor *x = accept(ctx, &o);
    EXPECT_FAILS(fv_tensor_write(x, FV_F32, (float[6]){0}, 6), FV_ERROR_ARGUMENT, "read-only");
    FV_SCOPED fv_result *y = fv_eval_take(ctx, negate, FV_INPUTS(fv_constant_take(x)));
    EXPECT_VALUES(fv_result_tensor(y), 0, 0, -1, -2, -3, -4, -5);
    EXPECT_VALUES(memory, 0, 0, 1, 2, 3, 4, 5, 6, 7);
}

static void *run_deleter(void *managed) {
    ((DLManagedTensor *)managed)->deleter(managed);
    return NULL;
}

DEVICE_TEST(a_loan_keeps_its_values_and_ends_on_any_thread) {
    if (skips_opencl()) return;
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *negate = fv_formula("-x", NULL);
    fv_tensor *x = numbers(ctx, FV_F32);
    DLManagedTensor *managed = fv_tensor_to_dlpack(x, NULL);
    REQUIRE(managed);
    fv_unref(fv_eval_take(ctx, negate, FV_INPUTS(fv_constant_take(x))));
    fv_replace(&ctx, NULL);

    DLManagedTensor unowned = {.dl_tensor = managed->dl_tensor};
    fv_tensor *seen = fv_tensor_from_dlpack(NULL, &unowned, NULL);
    EXPECT_VALUES(seen, 0, 0, 1, 2, 3, 4, 5, 6, 7);
    fv_unref(seen);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, run_deleter, managed) == 0);
    pthread_join(thread, NULL);
}

DEVICE_TEST(the_deleter_waits_for_the_last_view) {
    if (skips_opencl()) return;
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *memory = numbers(ctx, FV_F32);
    offer o;
    make_offer(&o, memory);
    fv_tensor *x = accept(ctx, &o), *row = fv_tensor_narrow(x, 0, 1, 1);
    fv_unref(x);
    EXPECT_VALUES(row, 0, 3, 4, 5);
    EXPECT(o.deletions == 0);
    fv_unref(row);
    EXPECT(o.deletions == 1);
}

TEST(scalars_empty_tensors_booleans_and_unused_strides_are_accepted) {
    FV_SCOPED fv_tensor *memory = numbers(NULL, FV_F32);
    FV_SCOPED fv_tensor *flags = TENSOR(FV_U8, FV_SHAPE(6), 1, 0, 0, 1, 1, 0);
    offer offers[4];
    DLTensor *given = make_offer(&offers[0], memory);
    given->ndim = 0, given->shape = given->strides = NULL, given->byte_offset = 8;
    make_offer(&offers[1], memory)->data = NULL;
    offers[1].dims[0] = 0;
    make_offer(&offers[2], flags)->dtype = (DLDataType){6, 8, 1};
    make_offer(&offers[3], memory);
    offers[3].dims[0] = 1, offers[3].strides[0] = -3;

    fv_tensor *tensors[4];
    for (int i = 0; i < 4; i++) tensors[i] = accept(NULL, &offers[i]);
    EXPECT_VALUES(tensors[0], 0, 2);
    EXPECT(fv_tensor_count(tensors[1]) == 0);
    EXPECT_VALUES(tensors[2], 0, 1, 0, 0, 1, 1, 0);
    EXPECT_VALUES(tensors[3], 0, 0, 1, 2);
    fv_unref_all(tensors, 4);
}

#define EXPECT_REFUSED(change, code, words)                                                        \
    do {                                                                                           \
        offer o;                                                                                   \
        DLTensor *given = make_offer(&o, memory);                                                  \
        (change);                                                                                  \
        EXPECT_NULL(accept(NULL, &o), code, words);                                                \
        EXPECT(o.deletions == 1);                                                                  \
    } while (0)

TEST(a_refusal_names_its_cause_and_calls_the_deleter) {
    FV_SCOPED fv_tensor *memory = numbers(NULL, FV_F32);
    EXPECT_REFUSED(given->dtype.code = kDLComplex, FV_ERROR_SHAPE, "no complex32 elements");
    EXPECT_REFUSED(given->dtype.code = 99, FV_ERROR_SHAPE, "type code 99");
    EXPECT_REFUSED(given->dtype.lanes = 4, FV_ERROR_SHAPE, "1 lane, got 4");
    EXPECT_REFUSED(given->ndim = 9, FV_ERROR_SHAPE, "up to 8 dimensions, got 9");
    EXPECT_REFUSED(given->ndim = -1, FV_ERROR_SHAPE, "got -1");
    EXPECT_REFUSED(given->shape = NULL, FV_ERROR_ARGUMENT, "the shape is NULL");
    EXPECT_REFUSED(given->shape[0] = -2, FV_ERROR_SHAPE, "negative size");
    EXPECT_REFUSED(given->strides[1] = -1, FV_ERROR_SHAPE, "stride -1 of axis 1");
    EXPECT_REFUSED(given->data = NULL, FV_ERROR_ARGUMENT, "is NULL");
    EXPECT_REFUSED(given->byte_offset = 2, FV_ERROR_ARGUMENT, "not aligned");
    EXPECT_REFUSED(given->device.device_type = kDLMetal, FV_ERROR_DEVICE, "device type 8");
    EXPECT_REFUSED(given->device = ((DLDevice){kDLCUDA, 999}), FV_ERROR_DEVICE, "cuda:999");
    EXPECT_NULL(fv_tensor_from_dlpack(NULL, NULL, NULL), FV_ERROR_ARGUMENT, "managed");
    EXPECT_NULL(fv_tensor_to_dlpack(NULL, NULL), FV_ERROR_ARGUMENT, "tensor");
}

OPENCL_TEST(opencl_memory_is_refused) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *x = numbers(ctx, FV_F32);
    EXPECT_NULL(fv_tensor_to_dlpack(x, NULL), FV_ERROR_DEVICE, "cannot be shared");
}

static fv_status go_out_and_back(void) {
    FV_SCOPED fv_tensor *x = fv_tensor_new(FV_F32, FV_SHAPE(3), NULL);
    FV_SCOPED fv_tensor *back = fv_tensor_from_dlpack(NULL, fv_tensor_to_dlpack(x, NULL), NULL);
    return back ? FV_OK : fv_error_code();
}

TEST(an_exchange_survives_allocation_failures) {
    EXPECT_SURVIVES_ALLOCATION_FAILURES(go_out_and_back);
}

#else

TEST(a_build_without_dlpack_names_the_package) {
    FV_SCOPED fv_tensor *x = fv_tensor_new(FV_F32, FV_SHAPE(3), NULL);
    EXPECT_NULL(fv_tensor_to_dlpack(x, NULL), FV_ERROR_UNSUPPORTED, "libdlpack-dev");
    EXPECT_NULL(fv_tensor_from_dlpack(NULL, NULL, NULL), FV_ERROR_UNSUPPORTED, "libdlpack-dev");
}

#endif
