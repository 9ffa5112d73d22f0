/* Finding the devices, and handing each primitive to its file. */
#include "opencl/opencl_device.h"

#include "core/os.h"
#include "gpu/forks.h"
#include "opencl/opencl.h"

#include <stdlib.h>

enum { MAX_PLATFORMS = 16, MAX_DEVICES = 64, SCORES_AT_A_TIME = 1 << 23 };

static bool is_product(const fv_op *op) {
    return op->kind == FV_OP_MATMUL || fv_op_convolves(op);
}

/* CLBlast's products in 16 bits would also sum in them. */
static bool needs_widening(const fv_op *op) {
    return is_product(op) && fv_dtype_size(op->inputs[0]->dtype) == 2;
}

static bool is_attention(const fv_op *op) {
    return op->kind == FV_OP_ATTENTION || op->kind == FV_OP_ATTENTION_BACKWARD;
}

static fv_status run(fv_context *ctx, const fv_op *op) {
    if (needs_widening(op)) return fv_run_on_copies(ctx, op, true);
    if (is_product(op))
        return (op->kind == FV_OP_MATMUL ? fv_opencl_matmul : fv_opencl_convolution)(ctx, op);
    if (is_attention(op)) return fv_attend_in_blocks(ctx, op, SCORES_AT_A_TIME);
    return (op->kind == FV_OP_UPDATE ? fv_opencl_update : fv_gpu_run)(ctx, op);
}

static bool is_composite(fv_context *ctx, const fv_op *op) {
    (void)ctx;
    return needs_widening(op) || is_attention(op) || op->kind == FV_OP_ACTIVATION ||
           op->kind == FV_OP_ACTIVATION_BACKWARD || fv_gpu_is_composite(op);
}

static const fv_device_class device_class = {
    .open_queue = fv_gpu_open_queue,
    .close_queue = fv_gpu_close_queue,
    .allocate = fv_opencl_allocate,
    .release = fv_opencl_release,
    .run = run,
    .is_composite = is_composite,
    .rewrite = fv_gpu_rewrite,
    .upload = fv_opencl_upload,
    .download = fv_opencl_download,
    .synchronize = fv_opencl_synchronize,
    .order = fv_gpu_order,
    .emptied = fv_gpu_emptied,
    .reclaim = fv_gpu_reclaim,
    .mark = fv_opencl_mark,
    .seconds_between = fv_opencl_seconds_between,
    .drop_mark = fv_opencl_drop_mark,
};

static const fv_gpu_class gpu_class = {
    .queue_size = sizeof(fv_gpu_queue),
    .equip = fv_opencl_equip,
    .take_fault = fv_opencl_take_fault,
    .build = fv_opencl_build,
    .unload = fv_opencl_unload,
    .launch = fv_opencl_launch,
    .resident_groups = fv_opencl_resident_groups,
    .make_texture = fv_opencl_make_texture,
    .drop_texture = fv_opencl_drop_texture,
};

typedef struct listing {
    cl_device_id ids[MAX_DEVICES];
    int count, gpu_count;
} listing;

static void add_devices(listing *list, const cl_platform_id *platforms, cl_uint platform_count,
                        cl_device_type type) {
    for (cl_uint i = 0; i < platform_count && list->count < MAX_DEVICES; i++) {
        cl_uint room = (cl_uint)(MAX_DEVICES - list->count), found;
        if (fv_cl.clGetDeviceIDs(platforms[i], type, room, list->ids + list->count, &found) ==
            CL_SUCCESS)
            list->count += (int)FV_MIN(found, room);
    }
}

static fv_status list_devices(listing *list) {
    FV_TRY(fv_load_opencl());
    FV_TRY(fv_claim_driver());
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    if (fv_cl.clGetPlatformIDs(MAX_PLATFORMS, platforms, &count) != CL_SUCCESS) count = 0;
    count = FV_MIN(count, MAX_PLATFORMS);
    list->count = 0;
    add_devices(list, platforms, count, CL_DEVICE_TYPE_GPU);
    list->gpu_count = list->count;
    add_devices(list, platforms, count, CL_DEVICE_TYPE_CPU);
    add_devices(list, platforms, count, CL_DEVICE_TYPE_ACCELERATOR);
    return list->count > 0 ? fv_load_clblast()
                           : fv_fail(FV_ERROR_DEVICE, "no OpenCL driver offers a device");
}

#define ASK(id, what, answer)                                                                      \
    FV_CALL_CL(clGetDeviceInfo, id, CL_DEVICE_##what, sizeof(answer), &(answer), NULL)

static fv_status identify(fv_opencl *own, cl_device_id id, int ordinal) {
    char model[256], language[256];
    cl_device_fp_config singles, doubles = 0;
    cl_ulong memory, largest_buffer;
    cl_uint units;
    size_t group_size;
    FV_TRY(ASK(id, NAME, model));
    FV_TRY(ASK(id, OPENCL_C_VERSION, language));
    FV_TRY(ASK(id, GLOBAL_MEM_SIZE, memory));
    FV_TRY(ASK(id, MAX_MEM_ALLOC_SIZE, largest_buffer));
    FV_TRY(ASK(id, MAX_COMPUTE_UNITS, units));
    FV_TRY(ASK(id, MAX_WORK_GROUP_SIZE, group_size));
    FV_TRY(ASK(id, SINGLE_FP_CONFIG, singles));
    if (strncmp(language, "OpenCL C 1.2", strlen("OpenCL C 1.2")) < 0)
        return fv_fail(FV_ERROR_DEVICE, "%s has %s, and not 1.2", model, language);
    FV_TRY(ASK(id, DOUBLE_FP_CONFIG, doubles));
    if (!doubles) return fv_fail(FV_ERROR_DEVICE, "%s has no doubles (cl_khr_fp64)", model);
    if (group_size < FV_GROUP_SIZE)
        return fv_fail(FV_ERROR_DEVICE, "%s has groups of %zu threads, and not %d", model,
                       group_size, FV_GROUP_SIZE);
    fv_device *device = &own->gpu.device;
    own->id = id;
    own->largest_buffer = largest_buffer;
    own->rounds_correctly = singles & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    own->gpu.multiprocessors = (int)units;
    device->memory_bytes = memory;
    snprintf(device->name, sizeof device->name, "opencl:%d", ordinal % MAX_DEVICES);
    snprintf(device->description, sizeof device->description, "%.100s, %d GiB", model,
             (int)(memory >> 30));
    return FV_OK;
}

static fv_status open_device(fv_opencl *own, cl_device_id id, int ordinal) {
    FV_TRY(identify(own, id, ordinal));
    cl_int result;
    own->context = fv_cl.clCreateContext(NULL, 1, &id, NULL, NULL, &result);
    FV_TRY(fv_cl_status(result, "clCreateContext"));
    own->commands =
        fv_cl.clCreateCommandQueue(own->context, id, CL_QUEUE_PROFILING_ENABLE, &result);
    if (result == CL_SUCCESS)
        fv_gpu_init(&own->gpu, &device_class, &gpu_class);
    else
        fv_cl.clReleaseContext(own->context);
    return fv_cl_status(result, "clCreateCommandQueue");
}

fv_device *fv_opencl_device(int ordinal) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static fv_opencl *devices[MAX_DEVICES];
    listing list;
    if (list_devices(&list) != FV_OK) return NULL;
    if (ordinal >= list.count)
        return FV_FAIL_NULL(FV_ERROR_DEVICE, "the last OpenCL device here is opencl:%d",
                            list.count - 1);
    pthread_mutex_lock(&lock);
    fv_opencl *own = devices[ordinal];
    if (!own && !(own = calloc(1, sizeof *own)))
        fv_fail(FV_ERROR_MEMORY, "out of memory for a device");
    if (own && !devices[ordinal] && open_device(own, list.ids[ordinal], ordinal) != FV_OK)
        free(fv_steal(&own));
    devices[ordinal] = own;
    pthread_mutex_unlock(&lock);
    return own ? &own->gpu.device : NULL;
}

/* Listing devices starts every driver, also one for the CPU with its compiler and its threads. */
static bool may_have_gpu(void) {
    static const char *const nodes[] = {"/dev/dri",   "/dev/kfd",     "/dev/nvidiactl",
                                        "/dev/mali0", "/dev/galcore", "/dev/kgsl-3d0",
                                        "/dev/dxg"};
    for (int i = 0; i < FV_LENGTH(nodes); i++)
        if (fv_os_exists(nodes[i])) return true;
    return false;
}

fv_device *fv_opencl_gpu(void) {
    listing list;
    if (!may_have_gpu() || list_devices(&list) != FV_OK) return NULL;
    for (int i = 0; i < list.gpu_count; i++) {
        fv_device *gpu = fv_opencl_device(i);
        if (gpu) return gpu;
    }
    return NULL;
}

void fv_opencl_describe(fv_buffer *text) {
    listing list;
    if (list_devices(&list) != FV_OK) {
        fv_buffer_print(text, "opencl: not usable: %s\n", fv_error());
        return;
    }
    for (int i = 0; i < list.count; i++) {
        fv_opencl own;
        if (identify(&own, list.ids[i], i) == FV_OK)
            fv_buffer_print(text, "opencl:%d: %s%s\n", i, own.gpu.device.description,
                            i < list.gpu_count ? "" : ", no GPU");
        else
            fv_buffer_print(text, "opencl:%d: not usable: %s\n", i, fv_error());
    }
}
