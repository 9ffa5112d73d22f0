/* Tensors to and from DLPack. */
#include "core/tensor.h"

#include <fovea/dlpack.h>

#ifdef FOVEA_DLPACK

#include <dlpack/dlpack.h>
#include <stdlib.h>

#define CUDA_PREFIX "cuda:"

enum { BOOL_CODE = 6 }; /* kDLBool, which headers before 0.8 lack */

static const uint8_t type_codes[] = {
    [FV_F64] = kDLFloat, [FV_F32] = kDLFloat, [FV_BF16] = kDLBfloat, [FV_F16] = kDLFloat,
    [FV_I32] = kDLInt,   [FV_I64] = kDLInt,   [FV_U8] = kDLUInt};

static DLDataType type_of(fv_dtype dtype) {
    return (DLDataType){type_codes[dtype], (uint8_t)(8 * fv_dtype_size(dtype)), 1};
}

static fv_status find_dtype(DLDataType given, fv_dtype *dtype) {
    static const char *const kinds[] = {"int", "uint", "float", "handle", "bfloat", "complex"};
    if (given.lanes != 1)
        return fv_fail(FV_ERROR_SHAPE, "expected elements of 1 lane, got %d", given.lanes);
    if (given.code == BOOL_CODE) given.code = kDLUInt;
    for (size_t i = 0; i < FV_LENGTH(type_codes); i++) {
        *dtype = (fv_dtype)i;
        if (given.code == type_codes[i] && given.bits == type_of(*dtype).bits) return FV_OK;
    }
    if (given.code >= FV_LENGTH(kinds))
        return fv_fail(FV_ERROR_SHAPE, "Fovea has no elements of type code %d", given.code);
    return fv_fail(FV_ERROR_SHAPE, "Fovea has no %s%d elements", kinds[given.code], given.bits);
}

static fv_device *find_device(DLDevice given) {
    if (given.device_type == kDLCPU || given.device_type == kDLCUDAHost) return fv_host_device();
    if (given.device_type != kDLCUDA && given.device_type != kDLCUDAManaged)
        return FV_FAIL_NULL(FV_ERROR_DEVICE, "expected host or CUDA memory, got device type %d",
                            (int)given.device_type);
    if (given.device_id < 0)
        return FV_FAIL_NULL(FV_ERROR_DEVICE, "there is no GPU %d", (int)given.device_id);
    char name[32];
    snprintf(name, sizeof name, CUDA_PREFIX "%d", (int)given.device_id);
    return fv_open_device(name);
}

/* A stride that is never taken may hold anything. */
static void copy_strides(const DLTensor *given, const fv_shape *shape, int64_t *strides) {
    fv_layout_strides(shape, fv_row_major(), strides);
    for (int i = 0; given->strides && fv_shape_count(*shape) > 0 && i < shape->rank; i++)
        if (shape->dims[i] > 1) strides[i] = given->strides[i];
}

/* Returns a new tensor over the memory, which is not yet its own to release. */
static fv_tensor *view_of(const DLTensor *given) {
    fv_dtype dtype = FV_F32;
    if (given->ndim > 0 && !given->shape)
        return FV_FAIL_NULL(FV_ERROR_ARGUMENT, "the shape is NULL");
    fv_shape shape = fv_shape_of(given->shape, given->ndim);
    if (shape.rank < 0 || find_dtype(given->dtype, &dtype) != FV_OK ||
        fv_spec_check(dtype, &shape) != FV_OK)
        return NULL;
    int64_t strides[FV_MAX_RANK];
    copy_strides(given, &shape, strides);
    const char *first = given->data ? (const char *)given->data + given->byte_offset : NULL;
    fv_device *device = find_device(given->device);
    fv_tensor *tensor = device ? fv_tensor_wrap(dtype, shape, strides, first, NULL, NULL) : NULL;
    if (tensor) tensor->storage->device = device;
    return tensor;
}

/* The context's queue waits for the stream and stands as the writer, so other queues wait too. */
static fv_status await_producer(fv_context *ctx, fv_storage *storage, void *stream) {
    const fv_device_class *class = storage->device->class;
    if (!class->follow_stream) return FV_OK;
    FV_SCOPED fv_context *worker =
        ctx ? fv_context_for(ctx, storage->device) : fv_context_for_copy(storage->device);
    FV_NEED(worker);
    FV_TRY(class->follow_stream(worker->queue, stream));
    class->order(worker->queue, storage, true);
    return FV_OK;
}

static void call_deleter(void *user) {
    DLManagedTensor *managed = user;
    if (managed->deleter) managed->deleter(managed);
}

fv_tensor *fv_tensor_from_dlpack(fv_context *ctx, DLManagedTensor *managed, void *stream) {
    if (!FV_GIVEN(managed)) return NULL;
    FV_SCOPED fv_tensor *tensor = !ctx || FV_IS(ctx, CONTEXT) ? view_of(&managed->dl_tensor) : NULL;
    if (!tensor || await_producer(ctx, tensor->storage, stream) != FV_OK) {
        fv_fail_within("from DLPack");
        fv_saved_error cause = fv_error_save(); /* the deleter may call the library */
        call_deleter(managed);
        fv_error_restore(&cause);
        return NULL;
    }
    tensor->storage->release = call_deleter;
    tensor->storage->user = managed;
    return fv_steal(&tensor);
}

typedef struct loan {
    DLManagedTensor managed;
    int64_t dims[FV_MAX_RANK], strides[FV_MAX_RANK];
    fv_storage *storage;
    void *stream;
} loan;

/* The consumer's kernels may not have run yet. One of our queues waits for them and stands as a
 * reader, so that nothing overwrites or reuses the memory before. */
static void await_consumer(fv_storage *storage, void *stream) {
    const fv_device_class *class = storage->device->class;
    if (!class->follow_stream) return;
    fv_queue *queue = atomic_load(&storage->writer);
    fv_saved_error before = fv_error_save(); /* a deleter has nobody to report to */
    class->follow_stream(queue, stream);
    fv_error_restore(&before);
    class->order(queue, storage, false);
}

static void end_loan(DLManagedTensor *managed) {
    loan *lent = managed->manager_ctx;
    await_consumer(lent->storage, lent->stream);
    fv_unref(lent->storage);
    fv_free(lent);
}

static fv_status describe_device(const fv_device *device, DLDevice *described) {
    size_t length = strlen(CUDA_PREFIX);
    if (device == fv_host_device())
        *described = (DLDevice){kDLCPU, 0};
    else if (strncmp(device->name, CUDA_PREFIX, length) == 0)
        *described = (DLDevice){kDLCUDA, (int)strtol(device->name + length, NULL, 10)};
    else
        return fv_fail(FV_ERROR_DEVICE, "memory on %s cannot be shared; fv_tensor_to can move it",
                       device->name);
    return FV_OK;
}

DLManagedTensor *fv_tensor_to_dlpack(fv_tensor *tensor, void *stream) {
    if (!FV_IS(tensor, TENSOR)) return NULL;
    fv_storage *storage = tensor->storage;
    const fv_device_class *class = storage->device->class;
    DLDevice device = {kDLCPU, 0};
    if (describe_device(storage->device, &device) != FV_OK ||
        (class->lead_stream &&
         class->lead_stream(atomic_load(&storage->writer), stream) != FV_OK)) {
        fv_fail_within("to DLPack");
        return NULL;
    }
    loan *lent = fv_alloc(sizeof *lent);
    if (!lent) return NULL;
    memcpy(lent->dims, tensor->shape.dims, sizeof lent->dims);
    memcpy(lent->strides, tensor->strides, sizeof lent->strides);
    lent->storage = fv_ref(storage);
    lent->stream = stream;
    /* The offset goes into the address, since not every consumer reads `byte_offset`. */
    DLTensor described = {.data = fv_count(tensor) ? fv_address(tensor) : NULL,
                          .device = device,
                          .ndim = tensor->shape.rank,
                          .dtype = type_of(tensor->dtype),
                          .shape = lent->dims,
                          .strides = lent->strides};
    lent->managed = (DLManagedTensor){described, lent, end_loan};
    return &lent->managed;
}

#else

#define NO_DLPACK                                                                                  \
    "this build lacks DLPack: install the package libdlpack-dev, and build Fovea again with "      \
    "FOVEA_DLPACK on"

fv_tensor *fv_tensor_from_dlpack(fv_context *ctx, struct DLManagedTensor *managed, void *stream) {
    (void)ctx, (void)managed, (void)stream;
    return FV_FAIL_NULL(FV_ERROR_UNSUPPORTED, NO_DLPACK);
}

struct DLManagedTensor *fv_tensor_to_dlpack(fv_tensor *tensor, void *stream) {
    (void)tensor, (void)stream;
    return FV_FAIL_NULL(FV_ERROR_UNSUPPORTED, NO_DLPACK);
}

#endif
