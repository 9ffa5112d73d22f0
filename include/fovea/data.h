/* Training data: a network's inputs and then the target, in memory, in files, or from a callback.
 * docs/data.md says how tables and arrays are read. */
#ifndef FOVEA_DATA_H
#define FOVEA_DATA_H

#include <fovea/tensor.h>

FV_BEGIN_C

#define FV_MAX_DATA_TENSORS 16

/* Returns a new data set over the inputs and then the target. They are kept on the host, and their
 * first dimensions must agree. */
FV_API fv_data *fv_data_new(fv_tensor *const *tensors, int count);

/* Returns a new data set from a tensor file with `input.0`, ... and `target`, or from a folder of
 * IDX files, whose images become [N, 1, H, W] floats divided by 255. Where a folder has several
 * sets, name one's training images. For IDX, the option `split` is train (the default) or test. */
FV_API fv_data *fv_data_load(const char *path, const char *options);

/* Returns a new data set from a CSV or TSV file: f32 inputs [N, F], and i64 labels [N] or f32
 * values [N, 1]. With a NULL `meta` it learns the columns, categories and normalisation from the
 * file. Given a model's or a data set's, it prepares the file as that says.
 *
 *   target        the column to predict (the meta's)
 *   ignore        a column, or a list of them, that is no input
 *   categories    likewise, those in which each different cell is a category, even a number
 *   task          classification, regression, or auto to tell from the target (auto)
 *   normalize     gives each column of numbers a mean of 0 and a deviation of 1 (true)
 *   fill_missing  lets inputs be missing: a number then counts as its column's mean (false, unless
 *                 the meta was made with it)
 *   delimiter     comma, semicolon, tab, bar or auto (auto)
 *   decimal       point, comma or auto (auto)
 *
 * Fails with FV_ERROR_FORMAT, naming the line and the column. */
FV_API fv_data *fv_data_from_table(const char *path, const char *meta, const char *options);

/* The same from NumPy's .npy or .npz, with the options `task`, `normalize` and:
 *
 *   input   the name of an array in the .npz (x, or another usual name)
 *   target  the same (y); beside a .npy file, the path of another
 *   layout  of the input: nhwc or nhw for images, which become [N, C, H, W]; stored to keep its
 *           axes; or auto for the meta's, or else what its shape suggests (auto) */
FV_API fv_data *fv_data_from_arrays(const char *path, const char *meta, const char *options);

/* Returns a new data set with no target, prepared as a model's `meta` says, which may be NULL. The
 * path's ending tells a table (.csv, .tsv, .tab, .txt) or arrays (.npy, .npz); any other is an
 * image or a folder of them. The options are those of that kind; for images they amend the meta.
 * A table also takes `keep`: columns that fv_predict_csv copies. */
FV_API fv_data *fv_data_from_inputs(const char *path, const char *meta, const char *options);

typedef enum fv_data_kind { FV_DATA_OTHER = 0, FV_DATA_TABLE = 1, FV_DATA_ARRAYS = 2 } fv_data_kind;

/* What a path's ending stands for, in any case. It does not open the file. */
FV_API fv_data_kind fv_data_kind_of(const char *path);

/* Fills `batch` with new tensors, which the library takes, for step `step` of epoch `epoch`, both
 * from 0. It leaves them all NULL to end the epoch. */
typedef fv_status (*fv_batch_callback)(void *user, int64_t epoch, int64_t step, fv_tensor **batch);

/* Returns a new data set whose batches, of `count` tensors each, come from a callback. `user` must
 * stay valid while the data set is in use. */
FV_API fv_data *fv_data_from_callback(int count, fv_batch_callback next, void *user);

/* The number of items; -1 for a callback's data or NULL. */
FV_API int64_t fv_data_size(const fv_data *data);

/* Lends one of the row-major host tensors. Fails if out of range, or for data that is not in
 * memory. */
FV_API fv_tensor *fv_data_tensor(const fv_data *data, int index);

/* Fills `batch` with new host tensors, the inputs and then the target, that hold the `count` items
 * whose numbers are given. Fails, leaving NULLs, unless the data set has `tensor_count` tensors and
 * those items, or for a callback's data. */
FV_API fv_status fv_data_read(fv_context *ctx, const fv_data *data, const int64_t *items,
                              int64_t count, fv_tensor **batch, int tensor_count);

/* Gives two new data sets: `validation` gets a random share of the items, which the seed picks, and
 * `training` the rest. Each keeps their order. Tensors in memory are copied. Fails, leaving NULLs,
 * if either would be empty, or for a callback's data. */
FV_API fv_status fv_data_split(fv_data *data, double validation_share, int64_t seed,
                               fv_data **training, fv_data **validation);

/* The number of named classes; 0 unless the data came from images, a table or arrays. */
FV_API int64_t fv_data_class_count(const fv_data *data);

/* Lends the name of the class with this label. Fails if out of range. */
FV_API const char *fv_data_class_name(const fv_data *data, int64_t label);

/* Lends JSON text for fv_layer_set_meta: the class names, and how the inputs were prepared. Fails
 * unless the data came from images, a table or arrays, and has a target. */
FV_API const char *fv_data_meta(const fv_data *data);

FV_END_C

#endif
