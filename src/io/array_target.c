#include "io/array_target.h"

#include <math.h>

/* The place of a row's only 1 among zeros; -1 for any other row. */
static int64_t hot_place(const fv_tensor *rows, int64_t row) {
    const void *values = fv_address(rows);
    int64_t place = -1, width = rows->shape.dims[1];
    for (int64_t i = 0; i < width; i++) {
        double value = fv_float_at(rows, values, row * width + i);
        if (value == 0) continue;
        if (value != 1 || place >= 0) return -1;
        place = i;
    }
    return place;
}

static bool is_one_hot(const fv_tensor *numbers) {
    bool is_so = numbers->shape.rank == 2 && numbers->shape.dims[1] > 1;
    for (int64_t row = 0; is_so && row < numbers->shape.dims[0]; row++)
        is_so = hot_place(numbers, row) >= 0;
    return is_so;
}

/* Floats are classes as a table's numbers are. Integers may be many more, if they look like the
 * numbers of classes: from 0 or 1, with few gaps. */
static fv_status look_like_labels(const fv_tensor *column, bool are_integers, bool *are_labels) {
    FV_SCOPED_TABLE fv_table seen = {0};
    const void *values = fv_address(column);
    int64_t count = fv_count(column);
    double least = INFINITY, greatest = -INFINITY;
    *are_labels = false;
    for (int64_t i = 0; i < count; i++) {
        double value = fv_float_at(column, values, i);
        if (value != floor(value)) return FV_OK;
        FV_TRY(fv_values_include(&seen, value));
        least = fmin(least, value);
        greatest = fmax(greatest, value);
    }
    bool fill_a_range = (least == 0 || least == 1) && 2 * (double)seen.count > greatest;
    *are_labels = are_integers ? seen.count <= FV_MOST_CLASSES_UNASKED || fill_a_range
                               : seen.count <= fv_most_classes_among(count);
    return FV_OK;
}

/* `numbers` is NULL for an array of text. */
static fv_status name_label(const fv_npy *array, const fv_tensor *numbers, int64_t item,
                            fv_buffer *name) {
    if (!numbers) return fv_npy_text(array, item, name);
    double label = numbers->shape.dims[1] > 1 ? (double)hot_place(numbers, item)
                                              : fv_float_at(numbers, fv_address(numbers), item);
    fv_buffer_truncate(name, 0);
    fv_buffer_print(name, "%s", fv_class_text(label).text);
    return fv_buffer_status(name);
}

static fv_status learn_classes(fv_table *classes, const fv_npy *array, const fv_tensor *numbers,
                               fv_buffer *name) {
    int64_t width = numbers ? numbers->shape.dims[1] : 1;
    for (int64_t i = 0; width > 1 && i < width; i++)
        FV_TRY(fv_names_include(classes, fv_class_text((double)i).text));
    for (int64_t item = 0; item < array->shape.dims[0]; item++) {
        FV_TRY(name_label(array, numbers, item, name));
        FV_TRY(fv_names_include(classes, name->data));
    }
    return fv_names_sort(classes);
}

static fv_status number_labels(const fv_array_target *target, const fv_npy *array,
                               const fv_tensor *numbers, fv_tensor **labels) {
    int64_t count = array->shape.dims[0];
    FV_SCOPED fv_buffer *name = fv_buffer_new();
    FV_NEED(name && (*labels = fv_tensor_empty(NULL, FV_I64, FV_SHAPE(count))));
    if (target->learns) FV_TRY(learn_classes(target->classes, array, numbers, name));
    for (int64_t item = 0, *label = fv_address(*labels); item < count; item++) {
        FV_TRY(name_label(array, numbers, item, name));
        if ((label[item] = fv_table_find_name(target->classes, name->data)) >= 0) continue;
        fv_fail_unknown_key(FV_ERROR_FORMAT, "class", name->data, target->classes);
        return fv_fail_within("item %lld, counting from 0", (long long)item);
    }
    return FV_OK;
}

/* They may be probabilities, which a loss needs as they are. */
static bool are_from_0_to_1(const fv_tensor *numbers) {
    const void *values = fv_address(numbers);
    for (int64_t i = 0, count = fv_count(numbers); i < count; i++)
        if (fv_float_at(numbers, values, i) < 0 || fv_float_at(numbers, values, i) > 1)
            return false;
    return true;
}

static fv_status scale_numbers(const fv_array_target *target, fv_tensor *numbers) {
    if (target->learns && target->normalizes && numbers->shape.rank == 2 &&
        !are_from_0_to_1(numbers))
        FV_TRY(fv_scales_learn(target->scales, numbers));
    return fv_scales_apply(target->scales, numbers);
}

static fv_status find_whether_classes(const fv_array_target *target, const fv_npy *array,
                                      const fv_tensor *numbers, bool *are_classes) {
    bool is_column = numbers->shape.rank == 2 && numbers->shape.dims[1] == 1;
    bool may_be = target->learns ? target->task != FV_TASK_REGRESSION : target->classes->count > 0;
    *are_classes = may_be && (is_column || is_one_hot(numbers));
    if (!*are_classes || !is_column || !target->learns || target->task != FV_TASK_AUTO)
        return FV_OK;
    return look_like_labels(numbers, array->kind != 'f', are_classes);
}

static fv_status encode(const fv_array_target *target, const fv_npy *array, fv_tensor **encoded) {
    bool has_one_each = fv_shape_count(array->shape) == array->shape.dims[0];
    if (fv_npy_is_text(array) && has_one_each && target->task != FV_TASK_REGRESSION)
        return number_labels(target, array, NULL, encoded);
    FV_SCOPED fv_tensor *stored = fv_npy_items(array);
    FV_SCOPED fv_tensor *numbers = fv_finite_floats(stored);
    FV_NEED(numbers);
    bool are_classes;
    FV_TRY(find_whether_classes(target, array, numbers, &are_classes));
    if (are_classes) return number_labels(target, array, numbers, encoded);
    bool are_many_labels = stored->dtype == FV_I64 && !has_one_each && /* such as tokens */
                           target->task != FV_TASK_REGRESSION && target->scales->count == 0;
    *encoded = fv_ref(are_many_labels ? stored : numbers);
    return are_many_labels ? FV_OK : scale_numbers(target, numbers);
}

fv_tensor *fv_array_target_encode(const fv_array_target *target, const fv_npy *array) {
    FV_SCOPED fv_tensor *encoded = NULL;
    return encode(target, array, &encoded) == FV_OK ? fv_steal(&encoded) : NULL;
}
