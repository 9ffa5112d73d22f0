/* A data set from a tensor file or from a folder of IDX files. */
#include "core/dict.h"
#include "core/options.h"
#include "core/transfer.h"
#include "io/stream.h"

#include <fovea/data.h>
#include <fovea/io.h>

enum { TRAIN, TEST };

static const fv_option data_options[] = {
    {"split", FV_OPTION_CHOICE, 0, "train", "train|test", NULL}, {0}};

/* One of a split's two files. */
typedef struct idx_part {
    const char *name;
    int rank;
    const char *shape;
} idx_part;

static const idx_part IMAGES = {"images", 3, "[N, H, W]"}, LABELS = {"labels", 1, "[N]"};

/* Sets `path` to the first of the part's usual names that the folder has. */
static fv_status find_part(fv_buffer *path, const char *folder, int split, const idx_part *part) {
    static const char *const stems[][3] = {[TRAIN] = {"train"}, [TEST] = {"t10k", "test"}};
    for (const char *const *stem = stems[split]; *stem; stem++) {
        for (int spelling = 0; spelling < 4; spelling++) {
            fv_buffer_truncate(path, 0);
            fv_buffer_print(path, "%s%s%s-%s%cidx%d-ubyte%s", folder,
                            fv_ends_with(folder, "/") ? "" : "/", *stem, part->name,
                            spelling / 2 ? '.' : '-', part->rank, spelling % 2 ? ".gz" : "");
            FV_TRY(fv_buffer_status(path));
            if (fv_os_exists(path->data) && !fv_os_is_folder(path->data)) return FV_OK;
        }
    }
    fv_fail(FV_ERROR_IO, "the folder has no file %s-%s-idx%d-ubyte, with or without .gz",
            stems[split][0], part->name, part->rank);
    return fv_fail_in_file(folder);
}

static fv_tensor *load_part(const char *folder, int split, const idx_part *part) {
    FV_SCOPED fv_buffer *path = fv_buffer_new();
    if (!path || find_part(path, folder, split, part) != FV_OK) return NULL;
    FV_SCOPED fv_tensor *tensor = fv_idx_load(path->data);
    if (!tensor || tensor->shape.rank == part->rank) return fv_steal(&tensor);
    fv_fail(FV_ERROR_SHAPE, "expected %s of shape %s, got %s", part->name, part->shape,
            FV_SHOW(tensor->shape));
    fv_fail_in_file(path->data);
    return NULL;
}

static fv_tensor *load_images(const char *folder, int split) {
    FV_SCOPED fv_tensor *stored = load_part(folder, split, &IMAGES);
    FV_SCOPED fv_tensor *images = fv_converted(NULL, stored, FV_F32);
    if (!images) return NULL;
    float *pixels = fv_address(images);
    for (int64_t i = 0, count = fv_count(images); i < count; i++) pixels[i] /= 255;
    const int64_t *dims = images->shape.dims;
    return fv_tensor_reshaped(images, FV_SHAPE(dims[0], 1, dims[1], dims[2]));
}

static fv_tensor *load_labels(const char *folder, int split) {
    FV_SCOPED fv_tensor *stored = load_part(folder, split, &LABELS);
    if (!stored || fv_dtype_is_float(stored->dtype)) return fv_steal(&stored);
    return fv_converted(NULL, stored, FV_I64);
}

static fv_data *from_folder(const char *folder, int split) {
    FV_SCOPED fv_tensor *labels = load_labels(folder, split);
    FV_SCOPED fv_tensor *images = labels ? load_images(folder, split) : NULL;
    if (!images) return NULL;
    fv_data *data = fv_data_new(FV_TENSORS(images, labels));
    if (!data) fv_fail_in_file(folder);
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
        inputs += strncmp(fv_dict_name(tensors, i), "input.", strlen("input.")) == 0;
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
    return fv_data_new(columns, count);
}

static fv_data *from_file(const char *path, int split) {
    FV_SCOPED fv_dict *tensors = fv_tensors_load(path);
    if (!tensors) return NULL;
    fv_data *data = split == TRAIN
                        ? from_tensors(tensors)
                        : FV_FAIL_NULL(FV_ERROR_OPTION, "a tensor file has no test split");
    if (!data) fv_fail_in_file(path);
    return data;
}

fv_data *fv_data_load(const char *path, const char *options) {
    int split;
    if (!FV_GIVEN(path) || fv_options_parse(data_options, options, &split) != FV_OK) return NULL;
    return fv_os_is_folder(path) ? from_folder(path, split) : from_file(path, split);
}
