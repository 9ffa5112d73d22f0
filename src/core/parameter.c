#include "core/parameter.h"

#include "core/floats.h"
#include "core/random.h"

static void destroy(void *self) {
    fv_unref(atomic_load(&((fv_parameter *)self)->value));
}

fv_parameter *fv_parameter_new(fv_shape shape, fv_init init, double scale, unsigned flags) {
    fv_parameter *parameter = fv_object_new(FV_TYPE_PARAMETER, sizeof *parameter, destroy);
    if (!parameter) return NULL;
    parameter->shape = shape;
    parameter->dtype = FV_F32;
    parameter->flags = flags;
    parameter->init = init;
    parameter->scale = scale;
    parameter->zero_row = -1;
    return parameter;
}

fv_layout fv_parameter_layout(const fv_parameter *parameter) {
    bool channels_last = parameter->flags & FV_WEIGHT_CHANNELS_LAST;
    return channels_last ? fv_channels_last(parameter->shape.rank) : fv_row_major();
}

fv_tensor *fv_parameter_initial(const fv_parameter *parameter, fv_context *ctx) {
    FV_OWN_FLOATS();
    if (fv_holds_indices(parameter)) return fv_initial_indices(&parameter->indices, ctx);
    FV_SCOPED fv_tensor *value = fv_tensor_empty(NULL, parameter->dtype, parameter->shape);
    double scale = parameter->scale;
    fv_random_args uniform = {false, -scale, 2 * scale}, normal = {true, 0, scale};
    fv_status status =
        parameter->init == FV_INIT_CONSTANT
            ? fv_fill(ctx->host, value, scale)
            : fv_draw_on_host(ctx, value, parameter->init == FV_INIT_NORMAL ? &normal : &uniform);
    if (status != FV_OK) return NULL;
    if (parameter->zero_row >= 0) {
        int64_t length = value->strides[0];
        memset(fv_address_at(value, parameter->zero_row * length), 0,
               (size_t)length * fv_dtype_size(value->dtype));
    }
    return fv_arranged(NULL, value, parameter->dtype, fv_parameter_layout(parameter));
}

fv_tensor *fv_parameter_first_value(const fv_parameter *parameter, fv_context *ctx) {
    FV_SCOPED fv_tensor *initial = fv_parameter_initial(parameter, ctx);
    return fv_converted(ctx, initial, parameter->dtype);
}

fv_tensor *fv_parameter_offer(fv_parameter *parameter, fv_tensor *value) {
    fv_tensor *present = NULL;
    value->storage->holds_indices = fv_holds_indices(parameter);
    if (atomic_compare_exchange_strong(&parameter->value, &present, value)) return value;
    fv_unref(value);
    return present;
}

fv_tensor *fv_parameter_value(fv_parameter *parameter, fv_context *ctx) {
    fv_tensor *present = atomic_load(&parameter->value);
    if (present) return present;
    int64_t draws = ctx->host_draws;
    fv_tensor *value = fv_parameter_first_value(parameter, ctx);
    if (value) return fv_parameter_offer(parameter, value);
    ctx->host_draws = draws; /* so that a second try draws the same */
    return NULL;
}

void fv_parameter_replace(fv_parameter *parameter, fv_tensor *value) {
    parameter->dtype = value->dtype;
    if (fv_holds_indices(parameter)) value->storage->holds_indices = true;
    fv_unref(atomic_exchange(&parameter->value, value));
}

fv_tensor *fv_parameter_tensor(const fv_parameter *parameter) {
    return FV_IS(parameter, PARAMETER) ? atomic_load(&parameter->value) : NULL;
}

bool fv_parameter_is_state(const fv_parameter *parameter) {
    return FV_IS(parameter, PARAMETER) && (parameter->flags & FV_WEIGHT_STATE);
}

bool fv_parameter_trainable(const fv_parameter *parameter) {
    return FV_IS(parameter, PARAMETER) && !parameter->frozen && fv_can_train(parameter);
}
