#include "data_sets.h"

#include "data_flags.h"
#include "starter.h"
#include "system.h"
#include "tuning.h"

#include <stdlib.h>
#include <string.h>

enum { CLASSES_SHOWN = 5 };

void release_data_sets(data_sets *sets) {
    fv_unref(sets->test);
    fv_unref(sets->validation);
    fv_unref(sets->training);
}

static bool has_images(const fv_data *data) {
    return fv_data_class_count(data) > 0 && !fv_data_tensor(data, 0);
}

/* Whether it is from a table or arrays, and its target is real numbers. */
static bool is_regression(const fv_data *data) {
    return fv_data_meta(data) && !has_images(data) &&
           fv_dtype_is_float(fv_tensor_dtype(fv_data_tensor(data, 1)));
}

int64_t output_count(const fv_data *data) {
    if (!is_regression(data)) return fv_data_class_count(data);
    return fv_tensor_count(fv_data_tensor(data, 1)) / fv_data_size(data);
}

const char *choose_loss(const arguments *args, const fv_data *data) {
    if (!args->loss) return is_regression(data) ? "mse_loss" : "cross_entropy";
    bool is_table = fv_data_kind_of(args->data) == FV_DATA_TABLE;
    bool is_one_number = is_regression(data) && output_count(data) == 1;
    if (is_table && strstr(args->loss, "bce_with_logits"))
        fv_fail(FV_ERROR_ARGUMENT,
                "--loss: a table's two classes need two outputs and cross_entropy");
    else if (is_one_number && strstr(args->loss, "cross_entropy"))
        fv_fail(FV_ERROR_ARGUMENT,
                "--loss: cross_entropy needs --task classification for this target");
    else if (fv_data_class_count(data) > 0 &&
             is_among(args->loss, strlen(args->loss),
                      "mse_loss|l1_loss|huber_loss|bce_with_logits"))
        fv_fail(FV_ERROR_ARGUMENT, "--loss: %s needs --task regression for this target",
                args->loss);
    else
        return args->loss;
    return NULL;
}

/* A folder with no IDX files, but with folders, is one of images. */
static fv_data *load_set(const arguments *args, const char *path, const char *meta) {
    fv_data_kind kind = fv_data_kind_of(path);
    SCOPED_MEMORY char *options = reading_options(args, kind);
    if (!options) return NULL;
    if (kind == FV_DATA_TABLE) return fv_data_from_table(path, meta, options);
    if (kind == FV_DATA_ARRAYS) return fv_data_from_arrays(path, meta, options);
    fv_data *data = fv_data_load(path, NULL);
    if (data || fv_error_code() != FV_ERROR_IO || !is_folder(path)) return data;
    if (has_subfolder(path)) return fv_data_from_images(path, meta, args->images);
    fail_in(FV_ERROR_IO, "expected IDX files, or a folder of images for each class");
    return NULL;
}

/* Shows at once if, say, "train" and "val" were taken for the classes. */
static void describe(const fv_data *data) {
    long long count = fv_data_class_count(data), size = fv_data_size(data);
    if (has_images(data))
        note("%lld images of ", size);
    else
        note("%lld items of %lld inputs, for ", size,
             (long long)fv_tensor_count(fv_data_tensor(data, 0)) / size);
    if (count > 0)
        note("%lld classes", count);
    else
        note("%s", is_regression(data) ? "regression" : "labels");
    for (int64_t i = 0; i < count && i < CLASSES_SHOWN; i++)
        note("%s%s", i ? ", " : ": ", fv_data_class_name(data, i));
    note("%s\n", count > CLASSES_SHOWN ? ", ..." : "");
}

/* A model that was trained on such data must go on seeing it so, unless it gets a new head. */
static const char *preparation_for(const arguments *args, const fv_layer *model) {
    fv_data_kind kind = fv_data_kind_of(args->data);
    if (kind == FV_DATA_OTHER) return model ? fv_layer_meta(model) : STARTER_IMAGES;
    if (!model || args->new_head ||
        !has_meta_key(model, kind == FV_DATA_TABLE ? "columns" : "features"))
        return NULL;
    note("the data is prepared as the model's meta says\n");
    return fv_layer_meta(model);
}

static fv_status load_training(const arguments *args, const fv_layer *model, fv_data **training) {
    *training = load_set(args, args->data, preparation_for(args, model));
    if (!*training) name_flags_in_error(false);
    if (!*training && fv_error_code() == FV_ERROR_OPTION &&
        (args->images || fv_data_kind_of(args->data) != FV_DATA_OTHER))
        return fail_in(FV_ERROR_ARGUMENT, args->images ? "--images" : NULL);
    NEED(*training);
    if (fv_data_meta(*training))
        describe(*training);
    else if (args->images || args->new_head)
        return fv_fail(FV_ERROR_ARGUMENT, "%s needs --data to be a folder of images by class%s",
                       args->images ? "--images" : "--new-head",
                       args->images ? "" : ", a table or arrays");
    return FV_OK;
}

static bool is_share(const char *text, double *share) {
    char *end;
    *share = strtod(text, &end);
    return !*end && !exists(text);
}

/* Not by --seed: runs that are compared or resumed must hold out the same items. */
static fv_status hold_out(data_sets *sets, double share) {
    SCOPED fv_data *all = sets->training;
    fv_status status = fv_data_split(all, share, 0, &sets->training, &sets->validation);
    return status == FV_OK ? FV_OK : fail_in(status, "--validation");
}

/* Labels are numbered within each folder, so a missing class would shift the others. */
static fv_status check_same_classes(const fv_data *data, const fv_data *validation) {
    int64_t count = fv_data_class_count(data);
    bool same = count == fv_data_class_count(validation);
    for (int64_t i = 0; same && i < count; i++)
        same = strcmp(fv_data_class_name(data, i), fv_data_class_name(validation, i)) == 0;
    return same ? FV_OK : fv_fail(FV_ERROR_VALUE, "--validation has other classes than --data");
}

/* `own` has the flags for the validation data in place of those for the training data. */
static fv_status load_other_data(arguments own, data_sets *sets) {
    if (own.validation_input) own.input = own.validation_input;
    if (own.validation_target) own.target = own.validation_target;
    sets->validation = load_set(&own, own.validation, fv_data_meta(sets->training));
    if (!sets->validation) name_flags_in_error(true);
    NEED(sets->validation);
    return check_same_classes(sets->training, sets->validation);
}

static fv_status load_validation(const arguments *args, data_sets *sets) {
    double share;
    if (is_share(args->validation, &share)) return hold_out(sets, share);
    fv_data_kind kind = fv_data_kind_of(args->data);
    arguments own = *args;
    if (kind == FV_DATA_ARRAYS && strcmp(args->validation, "test") == 0 &&
        fv_data_kind_of(args->target) != FV_DATA_ARRAYS) {
        own.validation = args->data;
        own.input = "x_test";
        own.target = "y_test";
    } else if (fv_data_kind_of(args->validation) != kind) {
        return fv_fail(FV_ERROR_ARGUMENT,
                       "--validation must be a share, or data of the same kind as --data");
    } else if (!args->validation_target && fv_data_kind_of(args->target) == FV_DATA_ARRAYS) {
        return fv_fail(FV_ERROR_ARGUMENT, "--validation needs --validation-target");
    } else if (args->validation_target && !args->validation_input &&
               is_same_place(args->validation, args->data)) {
        return fv_fail(FV_ERROR_ARGUMENT, "--validation-target needs --validation-input");
    }
    return load_other_data(own, sets);
}

/* Leaves `test` NULL if the data has no such split. A damaged one is an error. */
static fv_status load_test_split(const char *path, fv_data **test) {
    *test = fv_data_load(path, "split=test");
    if (*test || fv_error_code() == FV_ERROR_OPTION) return FV_OK; /* a tensor file has none */
    if (fv_error_code() != FV_ERROR_IO) return last_failure();
    note("fovea: there will be no test accuracy: %s\n", fv_error());
    return FV_OK;
}

fv_status load_data_sets(const arguments *args, const fv_layer *model, data_sets *sets) {
    TRY(load_training(args, model, &sets->training));
    bool may_have_test = !fv_data_meta(sets->training);
    if (may_have_test && args->validation && strcmp(args->validation, "test") == 0) {
        sets->test = fv_ref(sets->validation = fv_data_load(args->data, "split=test"));
        return sets->test ? FV_OK : fail_in(fv_error_code(), "--validation test");
    }
    if (args->validation) TRY(load_validation(args, sets));
    return may_have_test ? load_test_split(args->data, &sets->test) : FV_OK;
}

static int tensor_count(const fv_data *data) {
    if (has_images(data)) return 2;
    int count = 0;
    while (fv_data_tensor(data, count)) count++;
    return count;
}

/* Every tensor but the last must be an input: fv_fit would take a spare one for the target. */
static fv_status find_output(const fv_data *data, const fv_layer *model, int64_t batch,
                             fv_spec *output) {
    int count = tensor_count(data);
    fv_tensor *item[FV_MAX_DATA_TENSORS];
    fv_spec specs[FV_MAX_DATA_TENSORS];
    TRY(fv_data_read(NULL, data, &(int64_t){0}, 1, item, count));
    for (int i = 0; i < count; i++) {
        specs[i] = (fv_spec){fv_tensor_dtype(item[i]), fv_tensor_shape(item[i])};
        specs[i].shape.dims[0] = batch < fv_data_size(data) ? batch : fv_data_size(data);
        fv_unref(item[i]);
    }
    return fv_layer_output(model, specs, count - 1, output);
}

static fv_status check_fit(const char *flag_name, const fv_data *data, const fv_layer *model,
                           int64_t batch) {
    if (!data || fv_data_size(data) == 0) return FV_OK;
    fv_spec output;
    bool are_images = has_images(data);
    if (find_output(data, model, batch, &output) != FV_OK) {
        if (are_images) fail_in(FV_ERROR_SHAPE, "with these --images options, or the meta's");
        return fail_in(FV_ERROR_SHAPE, flag_name);
    }
    int64_t classes = fv_data_class_count(data);
    if (classes == 0 || output.shape.rank != 2 || output.shape.dims[1] == classes) return FV_OK;
    return fv_fail(FV_ERROR_SHAPE,
                   "%s has %lld classes, but the model scores %lld: name its last dense layer in "
                   "--new-head",
                   flag_name, (long long)classes, (long long)output.shape.dims[1]);
}

fv_status check_data_sets_fit(const data_sets *sets, const fv_layer *model, int64_t batch) {
    TRY(check_fit("--data", sets->training, model, batch));
    return check_fit("--validation", sets->validation, model, batch);
}

fv_status check_data_finite(const fv_data *data) {
    for (int i = 0; fv_data_tensor(data, i); i++) {
        char name[24] = "target";
        if (fv_data_tensor(data, i + 1)) snprintf(name, sizeof name, "input.%d", i);
        TRY(check_finite(fv_data_tensor(data, i), name));
    }
    return FV_OK;
}
