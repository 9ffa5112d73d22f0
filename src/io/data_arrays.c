/* A data set from NumPy arrays. */
#include "core/options.h"
#include "core/transfer.h"
#include "io/array_file.h"
#include "io/data.h"
#include "io/stream.h"

#include <float.h>
#include <math.h>

typedef struct settings {
    int task;
    bool normalize;
} settings;

static const fv_option option_table[] = {
    FV_OPTION(settings, task, CHOICE, "auto", FV_TASK_NAMES, NULL),
    FV_OPTION(settings, normalize, BOOL, "true", NULL, NULL),
    {0}};

typedef struct job {
    const char *path;
    bool learns; /* there is no meta to follow */
    settings settings;
    cJSON *options, *meta;
    fv_scale *scales; /* NULL leaves the input as it is */
    int64_t scale_count;
} job;

static void free_job(job *j) {
    fv_free(j->scales);
    cJSON_Delete(j->options);
    cJSON_Delete(j->meta);
}

/* Of a row-major tensor of f32 or f64. */
static double float_at(const fv_tensor *tensor, const void *values, int64_t index) {
    return tensor->dtype == FV_F64 ? ((const double *)values)[index]
                                   : ((const float *)values)[index];
}

/* Floats that hold every value exactly. */
static fv_tensor *as_floats(fv_tensor *tensor) {
    bool is_wide = tensor && fv_dtype_size(tensor->dtype) == 8;
    FV_SCOPED fv_tensor *floats = fv_converted(NULL, tensor, is_wide ? FV_F64 : FV_F32);
    const void *values = fv_address(floats);
    for (int64_t i = 0, count = floats ? fv_count(floats) : 0; i < count; i++)
        if (!(fabs(float_at(floats, values, i)) <= FLT_MAX))
            return FV_FAIL_NULL(FV_ERROR_VALUE, "item %lld, counting from 0, holds %s",
                                (long long)(i / (count / floats->shape.dims[0])),
                                fv_number_text(float_at(floats, values, i)).text);
    return fv_steal(&floats);
}

/* Each column of a matrix and each channel of images has a scale; other inputs have one. */
static fv_status make_scales(job *j, const fv_shape *shape) {
    j->scale_count = shape->rank == 2 || shape->rank == 4 ? shape->dims[1] : 1;
    FV_NEED(j->scales = fv_alloc_zeros((size_t)j->scale_count, sizeof *j->scales));
    return FV_OK;
}

/* How many neighbouring elements share a scale. */
static int64_t run_length(const job *j, const fv_tensor *input) {
    return fv_count(input) / input->shape.dims[0] / j->scale_count;
}

static fv_status learn_scales(job *j, const fv_tensor *input) {
    FV_TRY(make_scales(j, &input->shape));
    FV_SCOPED_MEMORY fv_spread *spreads = fv_alloc_zeros((size_t)j->scale_count, sizeof *spreads);
    FV_NEED(spreads);
    const void *values = fv_address(input);
    for (int64_t i = 0, count = fv_count(input), run = run_length(j, input); i < count; i++)
        fv_spread_add(&spreads[i / run % j->scale_count], float_at(input, values, i));
    for (int64_t i = 0; i < j->scale_count; i++) j->scales[i] = fv_spread_scale(spreads[i]);
    return FV_OK;
}

static fv_status read_scales(job *j, const cJSON *list, const fv_shape *shape) {
    FV_TRY(make_scales(j, shape));
    if (!cJSON_IsArray(list) || cJSON_GetArraySize(list) != j->scale_count)
        return fv_fail(FV_ERROR_SHAPE,
                       "the model normalises %d features, which do not fit shape %s",
                       cJSON_GetArraySize(list), FV_SHOW(*shape));
    fv_scale *scale = j->scales;
    const cJSON *entry;
    cJSON_ArrayForEach (entry, list) FV_TRY(fv_scale_read(scale++, entry));
    return FV_OK;
}

static void apply_scales(const job *j, fv_tensor *input) {
    void *values = fv_address(input);
    for (int64_t i = 0, count = fv_count(input), run = run_length(j, input); i < count; i++) {
        fv_scale scale = j->scales[i / run % j->scale_count];
        double value = (float_at(input, values, i) - scale.mean) / scale.std;
        if (input->dtype == FV_F64)
            ((double *)values)[i] = value;
        else
            ((float *)values)[i] = (float)value;
    }
}

/* One number for each item is a column. */
static fv_tensor *tensor_of_items(const fv_npy *array) {
    FV_SCOPED fv_tensor *tensor = fv_npy_tensor(array);
    if (array->shape.rank > 1) return fv_steal(&tensor);
    return fv_tensor_reshaped(tensor, FV_SHAPE(array->shape.dims[0], 1));
}

static fv_status load_input(job *j, fv_tensor **input) {
    fv_npy array;
    FV_SCOPED fv_buffer *bytes = fv_array_read(
        j->path, FV_ARRAY_INPUT, fv_json_word(fv_json_get(j->options, "input")), &array);
    FV_NEED(bytes && (*input = tensor_of_items(&array)));
    fv_replace(&bytes, NULL);
    const cJSON *saved = fv_json_get(j->meta, "features");
    bool has_saved = saved && saved->child, learns = j->learns && j->settings.normalize;
    if (!has_saved && !learns && (*input)->dtype == FV_I64) return FV_OK; /* such as tokens */
    fv_replace(input, as_floats(*input));
    FV_NEED(*input);
    if (!has_saved && !learns) return FV_OK;
    FV_TRY(learns ? learn_scales(j, *input) : read_scales(j, saved, &(*input)->shape));
    apply_scales(j, *input);
    return FV_OK;
}

/* `numbers` is NULL for an array of text. */
static fv_status name_label(const fv_npy *array, const fv_tensor *numbers, int64_t item,
                            fv_buffer *name) {
    if (!numbers) return fv_npy_text(array, item, name);
    fv_buffer_truncate(name, 0);
    fv_buffer_print(name, "%s", fv_number_text(float_at(numbers, fv_address(numbers), item)).text);
    return fv_buffer_status(name);
}

static fv_status number_labels(const job *j, const fv_npy *array, fv_table *classes,
                               fv_tensor **labels) {
    int64_t count = array->shape.dims[0];
    FV_SCOPED fv_tensor *numbers = NULL;
    if (!fv_npy_is_text(array)) {
        FV_SCOPED fv_tensor *stored = fv_npy_tensor(array);
        FV_NEED(numbers = as_floats(stored));
    }
    FV_SCOPED fv_buffer *name = fv_buffer_new();
    FV_NEED(name && (*labels = fv_tensor_empty(NULL, FV_I64, FV_SHAPE(count))));
    for (int64_t item = 0; j->learns && item < count; item++) {
        FV_TRY(name_label(array, numbers, item, name));
        FV_TRY(fv_names_include(classes, name->data));
    }
    if (j->learns) FV_TRY(fv_names_sort(classes));
    for (int64_t item = 0, *label = fv_address(*labels); item < count; item++) {
        FV_TRY(name_label(array, numbers, item, name));
        if ((label[item] = fv_table_find_name(classes, name->data)) >= 0) continue;
        fv_fail_unknown_key(FV_ERROR_FORMAT, "class", name->data, classes);
        return fv_fail_within("item %lld, counting from 0", (long long)item);
    }
    return FV_OK;
}

static fv_status load_target(const job *j, fv_data *data) {
    fv_npy array;
    FV_SCOPED fv_buffer *bytes = fv_array_read(
        j->path, FV_ARRAY_TARGET, fv_json_word(fv_json_get(j->options, "target")), &array);
    FV_NEED(bytes);
    if (array.shape.dims[0] != data->size)
        return fv_fail(FV_ERROR_SHAPE, "it has shape %s, but the input has %lld items",
                       FV_SHOW(array.shape), (long long)data->size);
    fv_table *classes = &data->legend->classes;
    FV_TRY(fv_names_read(classes, fv_json_get(j->meta, "classes")));
    int task = j->settings.task;
    bool is_class = task == FV_TASK_AUTO ? array.kind != 'f' : task == FV_TASK_CLASSIFICATION;
    if (fv_shape_count(array.shape) == data->size && (j->learns ? is_class : classes->count > 0))
        return number_labels(j, &array, classes, &data->tensors[1]);
    FV_SCOPED fv_tensor *stored = tensor_of_items(&array);
    FV_NEED(stored);
    bool stays_whole =
        stored->dtype == FV_I64 && task != FV_TASK_REGRESSION && array.shape.rank > 1;
    FV_NEED(data->tensors[1] = stays_whole ? fv_ref(stored) : as_floats(stored));
    return FV_OK;
}

static fv_status fill(job *j, fv_data *data) {
    if (fv_json_get(j->meta, "columns"))
        return fv_fail(FV_ERROR_FORMAT, "the model was trained on a table, not on arrays");
    if (load_input(j, &data->tensors[0]) != FV_OK) return fv_fail_within("the input");
    data->size = data->tensors[0]->shape.dims[0];
    if (data->count == 1) return FV_OK;
    FV_NEED(data->legend = fv_legend_new());
    if (load_target(j, data) != FV_OK) return fv_fail_within("the target");
    fv_buffer *meta = data->legend->meta;
    fv_buffer_print(meta, "\"features\": [");
    for (int64_t i = 0; i < j->scale_count; i++) {
        fv_buffer_print(meta, "%s{", i ? ", " : "");
        fv_scale_print(meta, j->scales[i]);
        fv_buffer_print(meta, "}");
    }
    fv_buffer_print(meta, "]");
    return fv_legend_finish(data->legend);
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
    return FV_GIVEN(path) ? fv_array_data(path, meta, options, true) : NULL;
}
