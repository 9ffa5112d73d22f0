/* A user's kernel: its options, and compiling it. */
#include "gpu/users_kernel.h"

#include "core/options.h"

enum { MOST_THREADS = 1024 }; /* in a group */

typedef struct fv_built {
    struct fv_built *next;
    fv_gpu *gpu;
    fv_dtype element;
    void *module;
} built;

static const fv_option options_table[] = {
    FV_OPTION(fv_kernel, group, SIZES, "null", "[1, 1024]", NULL), {0}};

static void destroy(void *self) {
    fv_kernel *kernel = self;
    for (built *one; (one = kernel->built);) {
        kernel->built = one->next;
        one->gpu->class->unload(one->gpu, one->module);
        fv_free(one);
    }
    fv_lock_destroy(&kernel->lock);
    fv_unref(kernel->folders);
    fv_unref(kernel->defines);
    fv_free(kernel->name);
    fv_free(kernel->source);
}

static bool is_name(const char *text) {
    return *text && !text[fv_name_length(text)];
}

static fv_status read_defines(fv_kernel *kernel, const cJSON *defines) {
    FV_NEED(kernel->defines = fv_buffer_new());
    if (defines && !cJSON_IsObject(defines))
        return fv_fail(FV_ERROR_OPTION, "defines must be {NAME=value, ...}, got %s",
                       fv_json_describe(defines).text);
    const cJSON *define;
    cJSON_ArrayForEach (define, defines) {
        const char *value = fv_json_word(define);
        if (!is_name(define->string) || !value || strpbrk(value, "\r\n") ||
            fv_ends_with(value, "\\"))
            return fv_fail(FV_ERROR_OPTION,
                           "defines: \"%s\" is not a name with a value of one line",
                           define->string);
        fv_buffer_print(kernel->defines, "#define %s %s\n", define->string, value);
    }
    return fv_buffer_status(kernel->defines);
}

static fv_status read_folders(fv_kernel *kernel, const cJSON *includes) {
    if (!includes) return FV_OK;
    fv_buffer *folders = kernel->folders = fv_json_names(includes);
    FV_NEED(folders);
    int count = 0;
    for (size_t at = 0; at < folders->size; at += strlen(folders->data + at) + 1)
        if (++count > FV_MOST_FOLDERS || !folders->data[at] || strchr(folders->data + at, '"'))
            return fv_fail(
                FV_ERROR_OPTION,
                "includes takes up to %d folders, whose names are not empty and have no quotes",
                FV_MOST_FOLDERS);
    fv_buffer_append(folders, "", 1);
    return fv_buffer_status(folders);
}

static fv_status read_options(fv_kernel *kernel, const char *options) {
    FV_SCOPED_JSON cJSON *given = fv_json_from_options(options);
    FV_NEED(given);
    FV_TRY(fv_options_read(options_table, given, "defines|includes", kernel));
    if (kernel->group.rank > 3)
        return fv_fail(FV_ERROR_OPTION, "group has up to 3 sizes, got %s", FV_SHOW(kernel->group));
    if (fv_shape_count(kernel->group) > MOST_THREADS)
        return fv_fail(FV_ERROR_OPTION, "a group has up to %d threads, got %s", MOST_THREADS,
                       FV_SHOW(kernel->group));
    FV_TRY(read_defines(kernel, fv_json_get(given, "defines")));
    return read_folders(kernel, fv_json_get(given, "includes"));
}

fv_kernel *fv_kernel_new(const char *source, const char *name, const char *options) {
    if (!FV_GIVEN(source) || !FV_GIVEN(name)) return NULL;
    if (!is_name(name))
        return FV_FAIL_NULL(FV_ERROR_ARGUMENT, "%s: \"%s\" is no function's name", __func__, name);
    FV_SCOPED fv_kernel *kernel = fv_object_new(FV_TYPE_KERNEL, sizeof *kernel, destroy);
    if (!kernel) return NULL;
    kernel->lock = (fv_lock)FV_LOCK(FV_FORK_RESETS);
    if (!(kernel->source = fv_copy_text(source)) || !(kernel->name = fv_copy_text(name)))
        return NULL;
    if (read_options(kernel, options) == FV_OK) return fv_steal(&kernel);
    fv_fail_within("kernel \"%s\"", name);
    return NULL;
}

fv_gpu *fv_gpu_for(const fv_context *ctx, const char *work) {
    if (ctx != ctx->host) return fv_gpu_of(ctx->queue);
    return FV_FAIL_NULL(FV_ERROR_UNSUPPORTED,
                        "%s needs a cuda or opencl device, and the context is on the cpu", work);
}

static fv_buffer *definitions_for(const fv_kernel *kernel, fv_dtype element) {
    static const char *const c_types[] = {
        [FV_F64] = "double",         [FV_F32] = "float", [FV_BF16] = "unsigned short",
        [FV_F16] = "unsigned short", [FV_I32] = "int",   [FV_I64] = "long",
        [FV_U8] = "unsigned char"};
    fv_buffer *text = fv_buffer_new();
    if (!text) return NULL;
    fv_buffer_print(text, "typedef %s element;\ntypedef %s real;\n#define FV_ELEMENT %s\n%s",
                    c_types[element], c_types[fv_dtype_widened(element)], fv_dtype_name(element),
                    fv_buffer_data(kernel->defines));
    return fv_buffer_finish(text);
}

static fv_status build(fv_kernel *kernel, fv_gpu *gpu, fv_dtype element) {
    FV_SCOPED fv_buffer *definitions = definitions_for(kernel, element);
    FV_SCOPED_MEMORY built *one = fv_alloc(sizeof *one);
    FV_NEED(definitions && one);
    *one = (built){kernel->built, gpu, .element = element};
    fv_kernel_source source = {definitions->data, kernel->source, true,
                               kernel->folders ? kernel->folders->data : NULL};
    FV_TRY(gpu->class->build(gpu, &source, &one->module));
    int resident;
    fv_status status = gpu->class->resident_groups(gpu, one->module, kernel->name, &resident);
    if (status == FV_OK && resident == 0)
        status = fv_fail(
            FV_ERROR_ARGUMENT,
            "its source has no kernel of that name; in CUDA C one is extern \"C\" __global__");
    if (status == FV_OK)
        kernel->built = fv_steal(&one);
    else
        gpu->class->unload(gpu, one->module);
    return status;
}

void *fv_kernel_module(fv_context *ctx, fv_kernel *kernel, fv_dtype element) {
    fv_gpu *gpu = fv_gpu_for(ctx, "it");
    if (!gpu) return NULL;
    if ((unsigned)element > FV_U8)
        return FV_FAIL_NULL(FV_ERROR_ARGUMENT, "there is no element type %d", (int)element);
    fv_lock_take(&kernel->lock);
    const built *one = kernel->built;
    while (one && (one->gpu != gpu || one->element != element)) one = one->next;
    if (!one && build(kernel, gpu, element) == FV_OK) one = kernel->built;
    fv_lock_release(&kernel->lock);
    return one ? one->module : NULL;
}

fv_status fv_kernel_compile(fv_context *ctx, fv_kernel *kernel, fv_dtype element) {
    FV_NEED(FV_IS(ctx, CONTEXT) && FV_IS(kernel, KERNEL));
    return fv_kernel_module(ctx, kernel, element) ? FV_OK
                                                  : fv_fail_within("kernel \"%s\"", kernel->name);
}
