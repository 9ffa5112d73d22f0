/* The variables that fv_optimizer_over is given. */
#include "train/optimizer.h"

/* Returns a new parameter whose value is the tensor itself. */
static fv_parameter *parameter_over(fv_tensor *tensor) {
    if (tensor->dtype != FV_F32 && tensor->dtype != FV_F64)
        return FV_FAIL_NULL(FV_ERROR_SHAPE, "a tensor to optimise must be f32 or f64, got %s",
                            fv_dtype_name(tensor->dtype));
    if (fv_check_not_lent(tensor) != FV_OK) return NULL;
    fv_parameter *parameter = fv_parameter_new(tensor->shape, FV_INIT_CONSTANT, 0, FV_WEIGHT_INPUT);
    if (parameter) fv_parameter_replace(parameter, fv_ref(tensor));
    return parameter;
}

static fv_parameter *parameter_for(void *variable, int method) {
    fv_type type = ((const fv_object *)variable)->type;
    if (type == FV_TYPE_PARAMETER) return fv_ref(variable);
    if (type != FV_TYPE_TENSOR)
        return FV_FAIL_NULL(FV_ERROR_ARGUMENT, "expected a parameter or a tensor, got %s %s",
                            fv_type_article(type), fv_type_name(type));
    if (!fv_method_searches(method))
        return FV_FAIL_NULL(FV_ERROR_ARGUMENT, "only lbfgs and qqn optimise tensors");
    return parameter_over(variable);
}

/* Each copy of a variable would overwrite the other's step. */
static fv_status check_new(fv_table *seen, const fv_parameter *parameter, const char *name) {
    const fv_tensor *value = fv_parameter_tensor(parameter);
    if (value && fv_count(value) == 0) return FV_OK;
    const void *place[] = {value ? (const void *)value->storage : parameter, fv_address(value)};
    const char *earlier = fv_table_get(seen, place, sizeof place);
    if (earlier) return fv_fail(FV_ERROR_ARGUMENT, "it is also there as \"%s\"", earlier);
    return fv_table_add(seen, place, sizeof place, (void *)name);
}

fv_dict *fv_variables_as_parameters(const fv_dict *variables, int method) {
    FV_SCOPED fv_dict *parameters = fv_dict_new();
    FV_SCOPED_TABLE fv_table seen = {0};
    for (int64_t i = 0; parameters && i < fv_dict_count(variables); i++) {
        const char *name = fv_dict_name(variables, i);
        FV_SCOPED fv_parameter *parameter = parameter_for(fv_dict_at(variables, i), method);
        if (parameter && check_new(&seen, parameter, name) == FV_OK &&
            fv_dict_put(parameters, name, parameter) == FV_OK)
            continue;
        fv_fail_within("variable \"%s\"", name);
        return NULL;
    }
    return fv_steal(&parameters);
}
