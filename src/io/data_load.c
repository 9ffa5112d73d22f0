/* A data set from a tensor file or from IDX files. */
#include "core/dict.h"
#include "core/floats.h"
#include "core/options.h"
#include "core/transfer.h"
#include "io/idx_set.h"
#include "io/stream.h"

#include <fovea/data.h>
#include <fovea/io.h>

static const fv_option data_options[] = {
    {"split", FV_OPTION_CHOICE, 0, "train", "train|test", NULL}, {0}};

/* One of a split's two files. */
typedef struct idx_part {
    fv_idx_part which;
    const char *name;
    int rank;
    const char *shape;
} idx_part;

static const idx_part IMAGES = {FV_IDX_IMAGES, "images", 3, "[N, H, W]"};
static const idx_part LABELS = {FV_IDX_LABELS, "labels", 1, "[N]"};

static fv_tensor *load_part(const char *set, int split, const idx_part *part) {
    FV_SCOPED fv_buffer *path = fv_idx_set_find(set, split, part->which);
    if (!path) {
        fv_fail_in_file(set);
        return NULL;
    }
    FV_SCOPED fv_tensor *tensor = fv_idx_load(path->data);
    if (!tensor || tensor->shape.rank == part->rank) return fv_steal(&tensor);
    fv_fail(FV_ERROR_SHAPE, "expected %s of shape %s, got %s", part->name, part->shape,
            FV_SHOW(tensor->shape));
    fv_fail_in_file(path->data);
    return NULL;
}

static fv_tensor *load_images(const char *set, int split) {
    FV_SCOPED fv_tensor *stored = load_part(set, split, &IMAGES);
    FV_SCOPED fv_tensor *images = fv_converted(NULL, stored, FV_F32);
    if (!images) return NULL;
    float *pixels = fv_address(images);
    for (int64_t i = 0, count = fv_count(images); i < count; i++) pixels[i] /= 255;
    const int64_t *dims = images->shape.dims;
    return fv_tensor_reshaped(images, FV_SHAPE(dims[0], 1, dims[1], dims[2]));
}

static fv_tensor *load_labels(const char *set, int split) {
    FV_SCOPED fv_tensor *stored = load_part(set, split, &LABELS);
    if (!stored || fv_dtype_is_float(stored->dtype)) return fv_steal(&stored);
    return fv_converted(NULL, stored, FV_I64);
}

static fv_data *from_idx_set(const char *set, int split) {
    FV_SCOPED fv_tensor *labels = load_labels(set, split);
    FV_SCOPED fv_tensor *images = labels ? load_images(set, split) : NULL;
    if (!images) return NULL;
    fv_data *data = fv_data_new(FV_TENSORS(images, labels));
    if (!data) fv_fail_in_file(set);
    return data;
}

static fv_status find_tensor(const fv_dict *tensors, const char *name, fv_tensor **tensor) {
    *tensor = fv_dict_find(tensors, name);
    if (*tensor) return FV_OK;
    return fv_fail(FV_ERROR_FORMAT,
                   "it has no tensor \"%s\"; a data set is input.0, input.1, ... and target", name);
}

static fv_data *from_tensors(const fv_dict *tensors) {
    int64_t inputs = 0;
    for (int64_t i = 0; i < fv_dict_count(tensors); i++)
        inputs += fv_starts_with(fv_dict_name(tensors, i), "input.");
    if (inputs >= FV_MAX_DATA_TENSORS)
        return FV_FAIL_NULL(FV_ERROR_FORMAT, "it has %lld inputs, but a data set has up to %d",
                            (long long)inputs, FV_MAX_DATA_TENSORS - 1);
    fv_tensor *columns[FV_MAX_DATA_TENSORS];
    int count = 0;
    do {
        char name[24];
        snprintf(name, sizeof name, "input.%d", count);
        if (find_tensor(tensors, name, &columns[count++]) != FV_OK) return NULL;
    } while (count < inputs);
    if (find_tensor(tensors, "target", &columns[count++]) != FV_OK) return NULL;
    FV_SCOPED fv_data *data = fv_data_new(columns, count);
    if (!data || fv_data_size(data) == 0) return fv_steal(&data);
    for (int i = 0; i < count; i++)
        if (fv_count(columns[i]) > 0) return fv_steal(&data);
    return FV_FAIL_NULL(FV_ERROR_FORMAT, "its header promises %lld items, but they hold no values",
                        (long long)fv_data_size(data));
}

static fv_data *from_file(const char *path, int split) {
    if (split == FV_SPLIT_TEST && fv_os_exists(path)) {
        fv_fail(FV_ERROR_OPTION, "a tensor file has no test split");
        fv_fail_in_file(path);
        return NULL;
    }
    FV_SCOPED fv_dict *tensors = fv_tensors_load(path);
    if (!tensors) return NULL;
    fv_data *data = from_tensors(tensors);
    if (!data) fv_fail_in_file(path);
    return data;
}

fv_data_kind fv_data_kind_of(const char *path) {
    const char *dot = path ? strrchr(path, '.') : NULL;
    /* A workbook counts, so that its reader can say how to save it. */
    if (dot && fv_word_index("csv|tsv|tab|txt|xlsx|xls|ods", dot + 1) >= 0) return FV_DATA_TABLE;
    return dot && fv_word_index("npy|npz", dot + 1) >= 0 ? FV_DATA_ARRAYS : FV_DATA_OTHER;
}

fv_data *fv_data_load(const char *path, const char *options) {
    FV_OWN_FLOATS();
    int split;
    if (!FV_GIVEN(path) || fv_options_parse(data_options, options, &split) != FV_OK) return NULL;
    return fv_is_idx_set(path) ? from_idx_set(path, split) : from_file(path, split);
}
