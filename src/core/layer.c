#include "core/layer.h"

#include "core/floats.h"

#include <math.h>

fv_dtype fv_precision_dtype(fv_precision precision) {
    static const fv_dtype dtypes[FV_PRECISION_COUNT] = {FV_F64, FV_F32, FV_F32, FV_BF16, FV_F16};
    return dtypes[precision];
}

fv_precision fv_dtype_precision(fv_dtype dtype) {
    for (fv_precision precision = 0; precision < FV_PRECISION_COUNT; precision++)
        if (fv_precision_dtype(precision) == dtype) return precision;
    return FV_PRECISION_F32;
}

void fv_declaration_free(fv_declaration *declaration) {
    for (int i = 0; i < declaration->count; i++) fv_unref(declaration->weights[i].parameter);
    fv_free(declaration->weights);
    *declaration = (fv_declaration){0};
}

static fv_status check_weight(const fv_declaration *declaration, const char *name, fv_shape shape,
                              fv_init init, double scale, unsigned flags) {
    if (!*name || strlen(name) >= sizeof declaration->weights->name)
        return fv_fail(FV_ERROR_ARGUMENT, "its name is empty or too long");
    for (int i = 0; i < declaration->count; i++)
        if (strcmp(declaration->weights[i].name, name) == 0)
            return fv_fail(FV_ERROR_ARGUMENT, "it is declared twice");
    if ((unsigned)init > FV_INIT_NORMAL || !isfinite(scale))
        return fv_fail(FV_ERROR_ARGUMENT, "its initial value is unusable");
    if (flags & ~(unsigned)(FV_WEIGHT_STATE | FV_WEIGHT_CHANNELS_LAST))
        return fv_fail(FV_ERROR_ARGUMENT, "it has flags that Fovea %s does not know", FV_VERSION);
    FV_TRY(fv_spec_check(FV_F32, &shape));
    return fv_shape_count(shape) > 0 ? FV_OK : fv_fail(FV_ERROR_SHAPE, "it has no elements");
}

fv_status fv_declare_weight(fv_declaration *declaration, const char *name, fv_shape shape,
                            fv_init init, double scale, unsigned flags) {
    FV_OWN_FLOATS();
    FV_NEED(FV_GIVEN(declaration) && FV_GIVEN(name));
    if (check_weight(declaration, name, shape, init, scale, flags) != FV_OK)
        return fv_fail_within("weight \"%s\"", name);
    fv_weight *weights = fv_grow(declaration->weights, &declaration->capacity,
                                 (size_t)declaration->count + 1, sizeof *weights);
    FV_NEED(weights);
    declaration->weights = weights;
    fv_weight weight = {.parameter = fv_parameter_new(shape, init, scale, flags)};
    FV_NEED(weight.parameter);
    memcpy(weight.name, name, strlen(name) + 1);
    weights[declaration->count++] = weight;
    return FV_OK;
}

static void destroy(void *self) {
    fv_layer *layer = self;
    fv_declaration_free(&layer->declared);
    fv_unref(layer->settings);
    fv_unref(layer->network);
    fv_unref(layer->from);
    fv_free(layer->name);
    fv_free(layer->same_as);
    fv_free(layer->comment);
    fv_free(layer->meta);
    fv_free(layer->import);
}

fv_layer *fv_layer_alloc(const fv_layer_class *class) {
    fv_layer *layer = fv_object_new(FV_TYPE_LAYER, sizeof *layer, destroy);
    if (!layer) return NULL;
    layer->class = class;
    layer->common.precision = FV_PRECISION_F32;
    return layer;
}

fv_settings *fv_settings_new(const fv_layer_class *class, const fv_settings *from) {
    fv_settings *settings =
        fv_object_new(FV_TYPE_SETTINGS, sizeof *settings + class->settings_size, NULL);
    if (settings && from) memcpy(settings->values, from->values, class->settings_size);
    return settings;
}

fv_status fv_declare(const fv_layer_class *class, const fv_settings *settings,
                     fv_declaration *declaration) {
    FV_OWN_FLOATS();
    if (!class->declare) return FV_OK;
    return fv_callback_outcome(FV_CALL_CLASS(class, declare(settings->values, declaration)));
}

static fv_status check_inputs(const fv_layer_class *class, const fv_spec *inputs, int count) {
    int least = FV_MAX(class->min_inputs, 1), most = class->max_inputs ? class->max_inputs : least;
    if (count < least || (most > 0 && count > most)) {
        int limit = count < least ? least : most;
        const char *bound = least == most ? "" : count < least ? "at least " : "at most ";
        return fv_fail(FV_ERROR_SHAPE, "expected %s%d input%s, got %d", bound, limit,
                       limit == 1 ? "" : "s", count);
    }
    for (int i = 0; i < count; i++)
        if (!fv_dtype_is_float(inputs[i].dtype) && !(class->integer_inputs >> FV_MIN(i, 31) & 1))
            return fv_fail(FV_ERROR_SHAPE, "expected floats for input %d, got %s of shape %s", i,
                           fv_dtype_name(inputs[i].dtype), FV_SHOW(inputs[i].shape));
    return FV_OK;
}

fv_status fv_layer_shape(const fv_layer *layer, const fv_spec *inputs, int count, fv_spec *output) {
    FV_OWN_FLOATS();
    const fv_layer_class *class = layer->class;
    if (layer->same_as) return fv_fail(FV_ERROR_STATE, "it has a meaning only inside a network");
    FV_TRY(check_inputs(class, inputs, count));
    fv_dtype dtype = fv_precision_dtype(layer->common.precision);
    fv_spec result = {class->flags & FV_LAYER_LOSS ? fv_dtype_widened(dtype) : dtype,
                      inputs[0].shape};
    if (class->shape)
        FV_TRY(fv_callback_outcome(
            FV_CALL_CLASS(class, shape(layer->settings->values, inputs, count, &result))));
    FV_TRY(fv_spec_check(result.dtype, &result.shape));
    *output = (fv_spec){result.dtype, fv_shape_of(result.shape.dims, result.shape.rank)};
    return FV_OK;
}

const char *fv_layer_type(const fv_layer *layer) {
    return FV_IS(layer, LAYER) ? layer->class->type : NULL;
}

double fv_class_flops(const fv_layer_class *class, const fv_settings *settings,
                      const fv_spec *inputs, const fv_spec *output) {
    if (!class->flops) return (double)fv_shape_count(output->shape);
    double flops = FV_CALL_CLASS(class, flops(settings->values, inputs, output));
    return isfinite(flops) ? flops : 0;
}
