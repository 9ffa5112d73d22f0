/* A data set from NumPy arrays. */
#include "core/floats.h"
#include "core/options.h"
#include "core/transfer.h"
#include "core/views.h"
#include "io/array_file.h"
#include "io/array_target.h"
#include "io/data.h"
#include "io/stream.h"

#define LAYOUT_NAMES "auto|stored|nhwc|nhw"
enum { LAYOUT_AUTO, LAYOUT_STORED, LAYOUT_NHWC, LAYOUT_NHW };
enum { LEAST_SIDE = 5 }; /* of what passes for an image; a shorter axis may be its channels */

typedef struct settings {
    int layout, task;
    bool normalize;
} settings;

static const fv_option option_table[] = {
    FV_OPTION(settings, layout, CHOICE, "auto", LAYOUT_NAMES, NULL), /* a meta may give it too */
    FV_OPTION(settings, task, CHOICE, "auto", FV_TASK_NAMES, NULL),
    FV_OPTION(settings, normalize, BOOL, "true", NULL, NULL),
    {0}};

typedef struct job {
    const char *path;
    bool learns; /* there is no meta to follow */
    settings settings;
    cJSON *options, *meta;
    fv_scales input_scales, target_scales;
} job;

static void free_job(job *j) {
    fv_scales_free(&j->input_scales);
    fv_scales_free(&j->target_scales);
    cJSON_Delete(j->options);
    cJSON_Delete(j->meta);
}

static int likely_layout(const fv_tensor *input) {
    const int64_t *dims = input->shape.dims;
    int rank = input->shape.rank;
    if (rank < 3 || dims[1] < LEAST_SIDE || dims[2] < LEAST_SIDE) return LAYOUT_STORED;
    if (rank == 4 && (dims[3] == 1 || dims[3] == 3)) return LAYOUT_NHWC;
    return rank == 3 && input->dtype == FV_U8 ? LAYOUT_NHW : LAYOUT_STORED;
}

/* Returns a new row-major tensor, in which images are [N, C, H, W]. */
static fv_tensor *arranged(fv_tensor *input, int layout) {
    if (layout == LAYOUT_STORED) return fv_ref(input);
    const int64_t *dims = input->shape.dims;
    if (input->shape.rank != (layout == LAYOUT_NHWC ? 4 : 3))
        return FV_FAIL_NULL(FV_ERROR_SHAPE, "expected images %s, got shape %s: set `layout`",
                            layout == LAYOUT_NHWC ? "[N, H, W, C]" : "[N, H, W]",
                            FV_SHOW(input->shape));
    if (layout == LAYOUT_NHW)
        return fv_tensor_reshaped(input, FV_SHAPE(dims[0], 1, dims[1], dims[2]));
    FV_SCOPED fv_tensor *view = fv_view_permuted(input, (fv_layout){{0, 3, 1, 2}});
    return view ? fv_contiguous(NULL, view) : NULL;
}

static fv_status choose_layout(job *j, const fv_tensor *input) {
    const cJSON *saved = fv_json_get(j->meta, "layout");
    if (j->settings.layout == LAYOUT_AUTO && saved)
        FV_TRY(fv_option_set(&option_table[0], saved, &j->settings));
    if (j->settings.layout == LAYOUT_AUTO) j->settings.layout = likely_layout(input);
    return FV_OK;
}

static fv_buffer *read_array(const job *j, fv_array_role role, fv_npy *array) {
    const cJSON *name = fv_json_get(j->options, role == FV_ARRAY_INPUT ? "input" : "target");
    return fv_array_read(j->path, role, fv_json_word(name), array);
}

static fv_status load_input(job *j, fv_tensor **input) {
    fv_npy array;
    FV_SCOPED fv_buffer *bytes = read_array(j, FV_ARRAY_INPUT, &array);
    FV_NEED(bytes && (*input = fv_npy_items(&array)));
    fv_replace(&bytes, NULL);
    if ((*input)->dtype == FV_U8 && fv_json_get(j->meta, "input_shape"))
        return fv_fail(FV_ERROR_FORMAT, "the model was trained on image files: give it those, or "
                                        "floats that are prepared as its meta says");
    FV_TRY(choose_layout(j, *input));
    fv_replace(input, arranged(*input, j->settings.layout));
    FV_NEED(*input);
    FV_TRY(fv_scales_read(&j->input_scales, fv_json_get(j->meta, "features")));
    bool learns = j->learns && j->settings.normalize;
    if (!learns && j->input_scales.count == 0 && (*input)->dtype == FV_I64)
        return FV_OK; /* such as tokens */
    fv_replace(input, fv_finite_floats(*input));
    FV_NEED(*input);
    if (learns) FV_TRY(fv_scales_learn(&j->input_scales, *input));
    return fv_scales_apply(&j->input_scales, *input);
}

static fv_status load_target(job *j, fv_data *data) {
    fv_npy array;
    FV_SCOPED fv_buffer *bytes = read_array(j, FV_ARRAY_TARGET, &array);
    FV_NEED(bytes);
    if (array.shape.dims[0] != data->size)
        return fv_fail(FV_ERROR_SHAPE, "it has shape %s, but the input has %lld items",
                       FV_SHOW(array.shape), (long long)data->size);
    fv_array_target target = {j->settings.task, j->settings.normalize, j->learns,
                              &data->legend->classes, &j->target_scales};
    FV_TRY(fv_names_read(target.classes, fv_json_get(j->meta, "classes")));
    FV_TRY(fv_scales_read(target.scales, fv_json_get(j->meta, "target")));
    FV_NEED(data->tensors[1] = fv_array_target_encode(&target, &array));
    return FV_OK;
}

static fv_status write_legend(const job *j, fv_legend *legend) {
    fv_buffer_print(legend->meta, "\"layout\": \"%s\", \"features\": ",
                    fv_word_at(LAYOUT_NAMES, j->settings.layout).text);
    fv_scales_print(legend->meta, &j->input_scales);
    if (j->target_scales.count) {
        fv_buffer_print(legend->meta, ", \"target\": ");
        fv_scales_print(legend->meta, &j->target_scales);
    }
    return fv_legend_finish(legend);
}

static fv_status fill(job *j, fv_data *data) {
    if (fv_json_get(j->meta, "columns"))
        return fv_fail(FV_ERROR_FORMAT, "the model was trained on a table, not on arrays");
    if (load_input(j, &data->tensors[0]) != FV_OK) return fv_fail_within("the input");
    data->size = data->tensors[0]->shape.dims[0];
    if (data->count == 1) return FV_OK;
    FV_NEED(data->legend = fv_legend_new());
    if (load_target(j, data) != FV_OK) return fv_fail_within("the target");
    return write_legend(j, data->legend);
}

fv_data *fv_array_data(const char *path, const char *meta, const char *options, bool has_target) {
    __attribute__((cleanup(free_job))) job j = {.path = path, .learns = has_target && !meta};
    FV_SCOPED fv_data *data = fv_data_empty(1 + has_target);
    j.meta = data ? fv_meta_parse(meta) : NULL;
    j.options = j.meta ? fv_json_from_options(options) : NULL;
    if (!j.options ||
        fv_options_read(option_table, j.options, "input|target", &j.settings) != FV_OK)
        return NULL;
    if (fill(&j, data) == FV_OK) return fv_steal(&data);
    fv_fail_in_file(path);
    return NULL;
}

fv_data *fv_data_from_arrays(const char *path, const char *meta, const char *options) {
    FV_OWN_FLOATS();
    return FV_GIVEN(path) ? fv_array_data(path, meta, options, true) : NULL;
}
