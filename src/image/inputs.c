/* New data for a trained model, of whichever kind: a table, arrays or images. */
#include "core/floats.h"
#include "image/image.h"
#include "io/data.h"
#include "io/stream.h"

static fv_status check_takes_images(const char *meta) {
    FV_SCOPED_JSON cJSON *tree = fv_meta_parse(meta);
    FV_NEED(tree);
    if (fv_json_get(tree, "columns"))
        return fv_fail(FV_ERROR_FORMAT, "the model was trained on a table: expected .csv or .tsv");
    if (fv_json_get(tree, "features"))
        return fv_fail(FV_ERROR_FORMAT, "the model was trained on arrays: expected .npy or .npz");
    return FV_OK;
}

fv_data *fv_data_from_inputs(const char *path, const char *meta, const char *options) {
    FV_OWN_FLOATS();
    if (!FV_GIVEN(path)) return NULL;
    fv_data_kind kind = fv_data_kind_of(path);
    if (kind == FV_DATA_TABLE) return fv_table_data(path, meta, options, false);
    if (kind == FV_DATA_ARRAYS) return fv_array_data(path, meta, options, false);
    if (check_takes_images(meta) == FV_OK) return fv_image_inputs(path, meta, options);
    fv_fail_in_file(path);
    return NULL;
}
