#include "train/landscape.h"

enum { LOSS, STEEPNESS, SUM, READING_COUNT };

static double lower_of(const fv_rule *rule) {
    return rule->lower > -FV_NO_LIMIT ? rule->lower : -INFINITY;
}

static double upper_of(const fv_rule *rule) {
    return rule->upper < FV_NO_LIMIT ? rule->upper : INFINITY;
}

static double decay_of(const fv_rule *rule) {
    return rule->weight_decay;
}

/* Gives a new vector that has, for each element, this number of its parameter's rule. */
static fv_status spread(const fv_landscape *land, double (*number_of)(const fv_rule *),
                        fv_tensor **vector) {
    const fv_packing *packing = &land->gradients;
    for (int i = 0; i < land->optimizer->count; i++)
        if (packing->parts[i])
            FV_TRY(fv_fill(land->ctx, packing->parts[i], number_of(&land->optimizer->rules[i])));
    FV_NEED(*vector =
                fv_copied(land->ctx, packing->vector, packing->vector->dtype, fv_row_major()));
    return FV_OK;
}

static fv_status apply_rules(fv_landscape *land) {
    bool is_bounded = false, decays = false;
    for (int i = 0; i < land->optimizer->count; i++) {
        const fv_rule *rule = &land->optimizer->rules[i];
        if (!land->values.parts[i]) continue;
        is_bounded |= isfinite(lower_of(rule)) || isfinite(upper_of(rule));
        decays |= decay_of(rule) > 0;
    }
    if (decays) FV_TRY(spread(land, decay_of, &land->decay));
    if (!is_bounded) return FV_OK;
    FV_TRY(spread(land, lower_of, &land->lower));
    FV_TRY(spread(land, upper_of, &land->upper));
    return FV_MAP(land->ctx, land->trial.x, FV_BOUNDED("x"), {"x", .tensor = land->trial.x},
                  {"lower", .tensor = land->lower}, {"upper", .tensor = land->upper});
}

fv_status fv_landscape_make(fv_landscape *land, fv_context *ctx, fv_optimizer *optimizer,
                            fv_function function) {
    *land = (fv_landscape){ctx, optimizer, function, .revision = optimizer->revision};
    FV_SCOPED fv_dict *all = function.network ? fv_named_parameters(function.network, NULL)
                                              : fv_ref(optimizer->parameters);
    FV_NEED(all);
    FV_TRY(fv_packing_make(&land->values, ctx, optimizer->parameters, fv_parameter_trainable));
    FV_TRY(fv_packing_make(&land->gradients, ctx, optimizer->parameters, fv_parameter_trainable));
    FV_TRY(fv_packing_make(&land->statistics, ctx, all, fv_parameter_is_state));
    if (!land->values.vector)
        return fv_fail(
            FV_ERROR_STATE,
            "there is nothing to train: the optimizer has no weights, or all are frozen");
    land->trial = (fv_point){land->values.vector, land->gradients.vector, land->statistics.vector,
                             .loss = NAN};
    FV_NEED(land->terms = fv_tensor_empty(ctx, FV_F64, land->trial.x->shape));
    FV_NEED(land->readings = fv_tensor_empty(ctx, FV_F64, FV_SHAPE(READING_COUNT)));
    FV_TRY(fv_pack(&land->values, ctx));
    FV_TRY(fv_pack(&land->statistics, ctx));
    return apply_rules(land);
}

void fv_landscape_free(fv_landscape *land) {
    fv_packing_free(&land->values);
    fv_packing_free(&land->gradients);
    fv_packing_free(&land->statistics);
    fv_unref_all(FV_TENSORS(land->lower, land->upper, land->decay, land->terms, land->readings));
    *land = (fv_landscape){0};
}

fv_status fv_landscape_sum(const fv_landscape *land, fv_tensor *sum, const char *text,
                           const fv_operand *operands, int count) {
    FV_TRY(fv_map(land->ctx, land->terms, text, operands, count));
    return fv_sum(land->ctx, sum, land->terms, 1);
}

static fv_status pack_gradients(const fv_landscape *land, fv_tensor *const *gradients) {
    if (land->optimizer->revision != land->revision)
        return fv_fail(FV_ERROR_STATE,
                       "the optimizer was changed or used within its own objective");
    for (int i = 0; i < land->optimizer->count; i++) {
        fv_tensor *part = land->gradients.parts[i];
        if (!part) continue;
        FV_TRY(gradients[i] ? fv_copy(land->ctx, part, gradients[i]) : fv_fill(land->ctx, part, 0));
    }
    return FV_OK;
}

static fv_status add_decay(const fv_landscape *land, fv_tensor *loss) {
    const fv_operand operands[] = {{"x", .tensor = land->trial.x},
                                   {"g", .tensor = land->trial.gradient},
                                   {"decay", .tensor = land->decay}};
    FV_TRY(fv_map(land->ctx, land->trial.gradient, "g + decay * x", operands, FV_LENGTH(operands)));
    FV_TRY(fv_map(land->ctx, land->terms, "decay * x * x", operands, FV_LENGTH(operands)));
    return fv_run(land->ctx, FV_OP_SUM, &(fv_sum_args){0.5, .adds = true}, &land->terms, 1, &loss,
                  1);
}

static fv_status unpack_trial(const fv_landscape *land) {
    FV_TRY(fv_unpack(&land->values, land->ctx));
    return fv_unpack(&land->statistics, land->ctx);
}

fv_status fv_landscape_evaluate(fv_landscape *land) {
    int count = land->optimizer->count;
    FV_SCOPED fv_tensor *loss = fv_tensor_item(land->readings, LOSS);
    FV_SCOPED_MEMORY fv_tensor **gradients = fv_alloc_zeros((size_t)count, sizeof *gradients);
    FV_NEED(loss && gradients);
    FV_TRY(unpack_trial(land));
    fv_status status = land->function.evaluate(land->function.state, loss, gradients);
    if (status == FV_OK) status = pack_gradients(land, gradients);
    fv_unref_all(gradients, count);
    FV_TRY(status);
    FV_TRY(fv_pack(&land->statistics, land->ctx));
    return land->decay ? add_decay(land, loss) : FV_OK;
}

/* The product with 0 turns an infinity anywhere into a NaN, which the maximum keeps. */
static fv_status measure_steepness(const fv_landscape *land, fv_tensor *steepness) {
    const char *text = land->lower ? "min(abs(g), where(g > 0, x - lower, upper - x)) + 0 * g * x"
                                   : "abs(g) + 0 * g * x";
    FV_TRY(FV_MAP(land->ctx, land->terms, text, {"x", .tensor = land->trial.x},
                  {"g", .tensor = land->trial.gradient}, {"lower", .tensor = land->lower},
                  {"upper", .tensor = land->upper}));
    return fv_largest(land->ctx, steepness, land->terms);
}

fv_status fv_landscape_read(fv_landscape *land, const char *text, const fv_operand *operands,
                            int count, double *sum) {
    FV_SCOPED fv_tensor *steepness = fv_tensor_item(land->readings, STEEPNESS);
    FV_SCOPED fv_tensor *total = fv_tensor_item(land->readings, SUM);
    FV_TRY(measure_steepness(land, steepness));
    FV_TRY(fv_landscape_sum(land, total, text, operands, count));
    double read[READING_COUNT];
    FV_TRY(fv_read(land->ctx, land->readings, FV_F64, read));
    bool is_finite = isfinite(read[LOSS]) && isfinite(read[STEEPNESS]) && isfinite(read[SUM]);
    land->trial.loss = is_finite ? read[LOSS] : NAN;
    land->trial.steepness = read[STEEPNESS];
    *sum = read[SUM];
    return FV_OK;
}

fv_status fv_landscape_settle(fv_landscape *land, const fv_point *point) {
    FV_TRY(fv_point_copy(land->ctx, &land->trial, point));
    return unpack_trial(land);
}

fv_status fv_point_make(fv_point *point, const fv_landscape *land) {
    const fv_tensor *x = land->trial.x, *statistics = land->trial.statistics;
    point->loss = NAN;
    FV_NEED(point->x = fv_tensor_empty_like(land->ctx, x->dtype, x));
    FV_NEED(point->gradient = fv_tensor_empty_like(land->ctx, x->dtype, x));
    if (statistics)
        FV_NEED(point->statistics = fv_tensor_empty_like(land->ctx, statistics->dtype, statistics));
    return FV_OK;
}

fv_status fv_point_copy(fv_context *ctx, fv_point *to, const fv_point *from) {
    to->loss = NAN;
    FV_TRY(fv_copy(ctx, to->x, from->x));
    FV_TRY(fv_copy(ctx, to->gradient, from->gradient));
    if (from->statistics) FV_TRY(fv_copy(ctx, to->statistics, from->statistics));
    to->loss = from->loss;
    to->steepness = from->steepness;
    return FV_OK;
}

void fv_point_free(fv_point *point) {
    fv_unref_all(FV_TENSORS(point->x, point->gradient, point->statistics));
    *point = (fv_point){0};
}
