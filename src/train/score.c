/* The totals stay on the device, since a language model's logits are too large to fetch. */
#include "train/score.h"

#include "core/floats.h"
#include "core/ops.h"
#include "layers/tree.h"

#include <fovea/train.h>

#include <math.h>

enum { RIGHT = FV_LOSS_TOTALS, JUDGED, TOTAL_COUNT };

typedef struct scorer {
    fv_context *ctx;
    fv_layer *network, *loss;
    bool wants_loss, wants_accuracy;
    fv_tensor *totals;
} scorer;

static fv_status add_to_total(const scorer *s, int which, fv_tensor *values) {
    FV_SCOPED fv_tensor *element = fv_tensor_narrow(s->totals, 0, which, 1);
    FV_SCOPED fv_tensor *total = fv_tensor_reshaped(element, (fv_shape){0});
    FV_NEED(values);
    return fv_run(s->ctx, FV_OP_SUM, &(fv_sum_args){1, .adds = true}, &values, 1, &total, 1);
}

static fv_tensor *class_numbers(fv_context *ctx, int64_t classes, fv_dtype dtype) {
    FV_SCOPED fv_tensor *numbers = fv_tensor_new(FV_I64, FV_SHAPE(classes), NULL);
    for (int64_t i = 0; numbers && i < classes; i++) ((int64_t *)fv_address(numbers))[i] = i;
    return fv_converted(ctx, numbers, dtype);
}

/* Returns for each row how many classes come before its label's: the first of equal logits wins,
 * and a NaN or a label out of range never does. */
static fv_tensor *count_rivals(fv_context *ctx, fv_tensor *logits, fv_tensor *target) {
    FV_SCOPED fv_tensor *rows = fv_as_rows(ctx, logits);
    if (!rows) return NULL;
    int64_t classes = rows->shape.dims[1];
    fv_shape column = FV_SHAPE(rows->shape.dims[0], 1);
    fv_dtype wide = classes < 1 << 24 ? fv_dtype_widened(rows->dtype) : FV_F64;
    FV_SCOPED fv_tensor *converted = fv_converted(ctx, target, wide);
    FV_SCOPED fv_tensor *labels = fv_reshaped(ctx, converted, column);
    FV_SCOPED fv_tensor *numbers = class_numbers(ctx, classes, wide);
    FV_SCOPED fv_tensor *terms = fv_tensor_empty_like(ctx, rows->dtype, rows);
    FV_SCOPED fv_tensor *sums = fv_tensor_empty(ctx, wide, column);
    if (!labels || !numbers || !terms || !sums) return NULL;
    const fv_operand operands[] = {{"x", .tensor = rows},
                                   {"class", .tensor = numbers},
                                   {"label", .tensor = labels},
                                   {"own", .tensor = sums},
                                   {"classes", .number = (double)classes}};
    static const char *const passes[] = {
        "where(class == label, x, 0)",
        "1 - where(class < label, x < own, x <= own) * (label >= 0) * (label < classes)"};
    for (int i = 0; i < FV_LENGTH(passes); i++)
        if (fv_map(ctx, terms, passes[i], operands, FV_LENGTH(operands)) != FV_OK ||
            fv_sum(ctx, sums, terms, 1) != FV_OK)
            return NULL;
    return fv_tensor_reshaped(sums, target->shape);
}

/* Returns 1 for each label but those that the loss, which may be NULL, ignores. */
static fv_tensor *counted_labels(fv_context *ctx, const fv_layer *loss, fv_tensor *labels) {
    const fv_option *option = loss ? fv_option_find(loss->class->options, "ignore_index") : NULL;
    double ignored = -100;
    if (option && fv_option_number(option, loss->settings->values, &ignored) != FV_OK) return NULL;
    FV_SCOPED fv_tensor *given = fv_converted(ctx, labels, labels->dtype);
    FV_SCOPED fv_tensor *counted = given ? fv_tensor_empty(ctx, FV_F64, labels->shape) : NULL;
    fv_status status = FV_MAP(ctx, counted, "label != ignored", {"label", .tensor = given},
                              {"ignored", .number = ignored});
    return status == FV_OK ? fv_steal(&counted) : NULL;
}

static fv_status judge_labels(const scorer *s, fv_tensor *logits, fv_tensor *labels) {
    FV_SCOPED fv_tensor *counted = counted_labels(s->ctx, s->loss, labels);
    FV_SCOPED fv_tensor *rivals = count_rivals(s->ctx, logits, labels);
    FV_NEED(counted && rivals);
    FV_TRY(add_to_total(s, JUDGED, counted));
    FV_TRY(FV_MAP(s->ctx, counted, "counted * (rivals == 0)", {"counted", .tensor = counted},
                  {"rivals", .tensor = rivals}));
    return add_to_total(s, RIGHT, counted);
}

static fv_status judge_sides(const scorer *s, fv_tensor *logits, fv_tensor *target) {
    FV_SCOPED fv_tensor *here = fv_converted(s->ctx, target, target->dtype);
    FV_SCOPED fv_tensor *marks = fv_filled(s->ctx, FV_F32, target->shape, 1);
    FV_NEED(here);
    FV_TRY(add_to_total(s, JUDGED, marks));
    FV_TRY(FV_MAP(s->ctx, marks, "where(t > 0.5, x > 0, x <= 0)", {"x", .tensor = logits},
                  {"t", .tensor = here}));
    return add_to_total(s, RIGHT, marks);
}

/* Other targets have no accuracy. */
static fv_status judge(const scorer *s, fv_tensor *logits, fv_tensor *target) {
    const fv_shape *shape = &logits->shape;
    if (shape->rank == 0 || fv_count(logits) == 0) return FV_OK;
    if (s->loss && strcmp(s->loss->class->type, "bce_with_logits") == 0)
        return fv_shape_equal(shape, &target->shape) ? judge_sides(s, logits, target) : FV_OK;
    fv_shape rows = fv_shape_of(shape->dims, shape->rank - 1);
    bool has_labels = !fv_dtype_is_float(target->dtype) && fv_shape_equal(&rows, &target->shape);
    return has_labels ? judge_labels(s, logits, target) : FV_OK;
}

/* Takes the output. */
static fv_status add_loss(const scorer *s, fv_result *output, fv_targets targets) {
    FV_SCOPED fv_result *loss = fv_batch_loss(s->ctx, s->loss, output, targets);
    FV_NEED(loss);
    FV_TRY(fv_loss_check(loss));
    return fv_loss_add(s->ctx, s->totals, s->loss, loss, targets);
}

static fv_status score_batch(void *state, fv_tensor *const *batch, int count) {
    const scorer *s = state;
    FV_TRY(fv_batch_check(s->network, batch, count));
    fv_targets targets = fv_targets_of(s->network, batch, count);
    FV_SCOPED fv_result *output = fv_batch_output(s->ctx, s->network, batch, count);
    FV_NEED(output);
    if (s->wants_accuracy) {
        FV_SCOPED fv_tensor *logits = fv_converted(s->ctx, output->tensor, output->tensor->dtype);
        FV_NEED(logits);
        FV_TRY(judge(s, logits, targets.tensors[0]));
    }
    if (!s->wants_loss) return FV_OK;
    return add_loss(s, fv_steal(&output), targets);
}

fv_status fv_score_batches(const fv_batches *batches, fv_layer *network, fv_layer *loss,
                           double *mean_loss, double *accuracy) {
    fv_context *ctx = batches->ctx;
    FV_SCOPED fv_tensor *on_device = fv_filled(ctx, FV_F64, FV_SHAPE(TOTAL_COUNT), 0);
    FV_NEED(on_device);
    scorer s = {ctx, network, loss, mean_loss != NULL, accuracy != NULL, on_device};
    FV_TRY(fv_batches_infer(batches, score_batch, &s));

    double totals[TOTAL_COUNT];
    FV_TRY(fv_read(ctx, on_device, FV_F64, totals));
    if (batches->cluster) FV_TRY(fv_cluster_sum(batches->cluster, totals, TOTAL_COUNT));
    if (mean_loss) *mean_loss = fv_mean_loss(totals);
    if (accuracy) *accuracy = totals[JUDGED] ? totals[RIGHT] / totals[JUDGED] : NAN;
    return FV_OK;
}

fv_status fv_score(fv_context *ctx, fv_layer *network, fv_layer *loss, fv_data *data, int64_t batch,
                   double *mean_loss, double *accuracy) {
    FV_OWN_FLOATS();
    FV_NEED((!ctx || FV_IS(ctx, CONTEXT)) && FV_IS(network, LAYER) &&
            ((!loss && !mean_loss) || FV_IS(loss, LAYER)) && FV_IS(data, DATA));
    if (batch < 1)
        return fv_fail(FV_ERROR_ARGUMENT, "fv_score: batch must be at least 1, got %lld",
                       (long long)batch);
    if (fv_data_size(data) == 0)
        return fv_fail(FV_ERROR_SHAPE, "fv_score: the data set has no items");
    FV_SCOPED fv_context *worker = fv_context_or_weights(ctx, network, fv_host_device());
    FV_NEED(worker);
    return fv_score_batches(&(fv_batches){worker, data, .size = batch}, network, loss, mean_loss,
                            accuracy);
}
