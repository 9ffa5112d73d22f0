/* NCCL, the link between GPUs. These few calls have not changed since version 2.0, and are declared
 * here so that a build without its header can still use it. */
#include "cudnn/cuda_gpu.h"

#include "core/library.h"
#include "core/table.h"

enum { NCCL_SUM = 0, NCCL_F32 = 7, NCCL_F64 = 8 };

typedef struct functions {
    const char *(*ncclGetErrorString)(int code);
    int (*ncclGetUniqueId)(fv_invitation *id);
    int (*ncclCommInitRank)(void **link, int size, fv_invitation id, int rank);
    int (*ncclCommDestroy)(void *link);
    int (*ncclAllReduce)(const void *from, void *to, size_t count, int type, int op, void *link,
                         CUstream stream);
} functions;

#define SYMBOL(name)                                                                               \
    { #name, offsetof(functions, name) }
static const fv_symbol symbols[] = {SYMBOL(ncclGetErrorString), SYMBOL(ncclGetUniqueId),
                                    SYMBOL(ncclCommInitRank),   SYMBOL(ncclCommDestroy),
                                    SYMBOL(ncclAllReduce),      {0}};

static fv_shared_library library = {"NCCL", "libnccl.so", symbols, .version = 2};
static functions nccl;

#define CALL_NCCL(name, ...) nccl_status(nccl.name(__VA_ARGS__), #name)

static fv_status nccl_status(int code, const char *function) {
    if (code == 0) return FV_OK;
    return fv_fail(FV_ERROR_DEVICE, "%s failed: %s", function, nccl.ncclGetErrorString(code));
}

static fv_status identify(fv_device *device, uint64_t *card) {
    FV_TRY(fv_open_shared_library(&library, &nccl));
    CUuuid name;
    FV_TRY(FV_CALL_DRIVER(cuDeviceGetUuid, &name, ((fv_cuda_gpu *)device)->card));
    *card = fv_hash(FV_HASH_START, &name, sizeof name);
    return FV_OK;
}

static fv_status invite(fv_invitation *invitation) {
    return CALL_NCCL(ncclGetUniqueId, invitation);
}

static fv_status open_link(fv_device *device, const fv_invitation *invitation, int rank, int size,
                           void **link) {
    FV_ON_GPU(device);
    void *opened;
    FV_TRY(CALL_NCCL(ncclCommInitRank, &opened, size, *invitation, rank));
    *link = opened;
    return FV_OK;
}

static void close_link(fv_device *device, void *link) {
    FV_ON_GPU(device);
    nccl.ncclCommDestroy(link);
}

static fv_status sum(fv_queue *queue, void *link, const fv_tensor *values) {
    FV_ON_GPU(queue->device);
    return CALL_NCCL(ncclAllReduce, fv_address(values), fv_address(values),
                     (size_t)fv_count(values), values->dtype == FV_F64 ? NCCL_F64 : NCCL_F32,
                     NCCL_SUM, link, queue->stream);
}

const fv_link_class fv_nccl_link = {identify, invite, open_link, close_link, sum};

void fv_nccl_describe(fv_buffer *text) {
    if (fv_open_shared_library(&library, &nccl) == FV_OK)
        fv_buffer_print(text, "cuda: uses %s\n", library.path);
    else
        fv_buffer_print(text, "cuda: ranks will sum through the host: %s\n", fv_error());
}
