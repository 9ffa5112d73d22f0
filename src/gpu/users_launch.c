/* Launching a user's kernel: what is not already as it needs it is staged on the device. */
#include "gpu/users_kernel.h"

#include "core/floats.h"
#include "core/profiler.h"
#include "core/random.h"
#include "core/recording.h"

enum { TENSOR = 1, ARRAY, VALUE, TEXTURE, DRAW };

fv_argument fv_tensor_argument(fv_tensor *tensor, fv_use use) {
    return (fv_argument){TENSOR, (int)use, .data = tensor};
}

fv_argument fv_array_argument(const void *array, size_t size, fv_use use) {
    return (fv_argument){ARRAY, (int)use, array, size};
}

fv_argument fv_value_argument(const void *value, size_t size) {
    return (fv_argument){VALUE, FV_IN, value, size};
}

fv_argument fv_texture_argument(fv_texture *texture) {
    return (fv_argument){TEXTURE, FV_IN, .data = texture};
}

fv_argument fv_draw_argument(void) {
    return (fv_argument){DRAW, .use = FV_IN};
}

typedef struct staging {
    fv_tensor *given[FV_MOST_ARGUMENTS], *used[FV_MOST_ARGUMENTS];
    void *addresses[FV_MOST_ARGUMENTS];
    fv_launch_argument passed[FV_MOST_ARGUMENTS];
} staging;

static void release_staging(staging *s) {
    fv_unref_all(s->given, FV_MOST_ARGUMENTS);
    fv_unref_all(s->used, FV_MOST_ARGUMENTS);
}

/* Returns the tensor that stands for an argument that is a pointer. */
static fv_tensor *tensor_for(fv_context *ctx, const fv_argument *argument) {
    if (argument->kind == DRAW) return fv_next_draw(ctx);
    if (argument->kind == ARRAY)
        return fv_tensor_wrap(FV_U8, FV_SHAPE((int64_t)argument->size), NULL, argument->data, NULL,
                              NULL);
    fv_tensor *tensor = (fv_tensor *)argument->data;
    if (!fv_object_is(tensor, FV_TYPE_TENSOR, "fv_kernel_launch", "tensor")) return NULL;
    return argument->use == FV_IN || fv_check_not_lent(tensor) == FV_OK ? fv_ref(tensor) : NULL;
}

static fv_tensor *staged(fv_context *ctx, fv_tensor *given, int use) {
    bool starts_well =
        given->offset == 0 || fv_gpu_of(ctx->queue)->class->users_kernels_take_offsets;
    if (fv_device_of(given) == ctx->device && starts_well &&
        fv_tensor_has_layout(given, fv_row_major()))
        return fv_ref(given);
    return use & FV_IN ? fv_copied(ctx, given, given->dtype, fv_row_major())
                       : fv_tensor_empty(ctx, given->dtype, given->shape);
}

static fv_status pass_texture(fv_context *ctx, fv_texture *texture, fv_launch_argument *passed) {
    FV_NEED(fv_object_is(texture, FV_TYPE_TEXTURE, "fv_kernel_launch", "texture"));
    if (&texture->gpu->device != ctx->device)
        return fv_fail(FV_ERROR_ARGUMENT, "the texture is on %s, and the context on %s",
                       texture->gpu->device.name, ctx->device->name);
    *passed = (fv_launch_argument){texture->handles, sizeof *texture->handles, FV_PASS_TEXTURE};
    return fv_keep_for_replays(ctx, texture);
}

static fv_status stage(fv_context *ctx, staging *s, int i, const fv_argument *argument) {
    if (argument->kind < TENSOR || argument->kind > DRAW || argument->use < FV_IN ||
        argument->use > FV_IN_OUT)
        return fv_fail(FV_ERROR_ARGUMENT,
                       "it was not made by a function of fovea/kernel.h, or has no fv_use");
    if (argument->kind == TEXTURE)
        return pass_texture(ctx, (fv_texture *)argument->data, &s->passed[i]);
    if (argument->kind == VALUE) {
        s->passed[i] = (fv_launch_argument){argument->data, argument->size, FV_PASS_VALUE};
        return argument->data && argument->size
                   ? FV_OK
                   : fv_fail(FV_ERROR_ARGUMENT, "its value is NULL or has no bytes");
    }
    FV_NEED((s->given[i] = tensor_for(ctx, argument)) &&
            (s->used[i] = staged(ctx, s->given[i], argument->use)));
    s->addresses[i] = fv_address(s->used[i]);
    s->passed[i] = (fv_launch_argument){&s->addresses[i], sizeof(void *), FV_PASS_ADDRESS};
    return FV_OK;
}

/* Leaves no groups along x if there is nothing to do. */
static fv_status share_threads(fv_launching *l, const fv_kernel *kernel, const fv_shape *threads) {
    static const int64_t usual[3][3] = {{256, 1, 1}, {16, 16, 1}, {8, 8, 4}};
    if (threads->rank < 1 || threads->rank > 3)
        return fv_fail(FV_ERROR_SHAPE, "it needs 1 to 3 counts of threads, got %d", threads->rank);
    const fv_shape *group = &kernel->group;
    for (int axis = 0; axis < 3; axis++) {
        int64_t count = axis < threads->rank ? threads->dims[axis] : 1;
        l->group_size[axis] = group->rank == 0     ? usual[threads->rank - 1][axis]
                              : axis < group->rank ? group->dims[axis]
                                                   : 1;
        if (count < 0 || count / l->group_size[axis] >= INT32_MAX)
            return fv_fail(FV_ERROR_SHAPE, "there cannot be %s threads", FV_SHOW(*threads));
        l->groups[axis] = fv_divide_up(count, l->group_size[axis]);
        if (count == 0) l->groups[0] = 0;
    }
    return FV_OK;
}

static fv_status launch(fv_context *ctx, fv_kernel *kernel, fv_dtype element,
                        const fv_shape *threads, const fv_argument *arguments, int count) {
    if (count < 0 || count > FV_MOST_ARGUMENTS)
        return fv_fail(FV_ERROR_ARGUMENT, "there can be up to %d arguments, got %d",
                       FV_MOST_ARGUMENTS, count);
    __attribute__((cleanup(release_staging))) staging s = {0};
    fv_launching l = {.kernel = kernel->name,
                      .is_users = true,
                      .element = element,
                      .arguments = s.passed,
                      .count = count};
    FV_TRY(share_threads(&l, kernel, threads));
    FV_NEED(l.module = fv_kernel_module(ctx, kernel, element));
    FV_TRY(fv_keep_for_replays(ctx, kernel));
    for (int i = 0; i < count; i++)
        if (stage(ctx, &s, i, &arguments[i]) != FV_OK) return fv_fail_within("argument %d", i);
    if (l.groups[0] == 0) return FV_OK;

    double bytes = 0;
    for (int i = 0; i < count; i++) {
        if (!s.used[i]) continue;
        fv_touch(ctx, s.used[i]->storage, arguments[i].use & FV_OUT);
        bytes += (double)fv_byte_count(s.used[i]) * (arguments[i].use == FV_IN_OUT ? 2 : 1);
    }
    FV_TRY(fv_gpu_of(ctx->queue)->class->launch(ctx, &l));
    ctx->counts[FV_COUNT_KERNEL_LAUNCHES]++;
    fv_profiler_count(
        ctx, (fv_cost){.bytes = bytes, .precision = fv_dtype_precision(fv_dtype_widened(element))});
    for (int i = 0; i < count; i++)
        if (arguments[i].use & FV_OUT && s.used[i] != s.given[i])
            FV_TRY(fv_copy(ctx, s.given[i], s.used[i]));
    return FV_OK;
}

fv_status fv_kernel_launch(fv_context *ctx, fv_kernel *kernel, fv_dtype element, fv_shape threads,
                           const fv_argument *arguments, int count) {
    FV_OWN_FLOATS();
    FV_NEED(FV_IS(ctx, CONTEXT) && FV_IS(kernel, KERNEL) && (count == 0 || FV_GIVEN(arguments)));
    FV_SECTION(ctx, &(fv_site){.type = kernel->name}, FV_BETWEEN_LAYERS);
    if (launch(ctx, kernel, element, &threads, arguments, count) == FV_OK) return FV_OK;
    return fv_fail_within("kernel \"%s\"", kernel->name);
}
