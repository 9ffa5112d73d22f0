#include "io/assign.h"

#include "core/transfer.h"
#include "io/mismatch.h"
#include "layers/weights.h"

/* Tries the file as it is, then without its wrapper, then both through `import`. If it fits in no
 * way, the error is about the way that comes nearest. */
static fv_status choose_reading(const fv_layer *layer, const fv_dict *parameters,
                                const fv_catalog *catalog, const fv_import *import,
                                fv_reading *reading) {
    static const fv_import none = {0};
    size_t wrapper_length = fv_wrapper_length(catalog);
    FV_SCOPED_MISMATCH fv_mismatch nearest = {0};
    for (int way = 0; way < (layer->import ? 4 : 2); way++) {
        bool unwraps = way % 2, imports = way / 2;
        if (unwraps && !wrapper_length) continue;
        fv_reading_free(reading);
        *reading = (fv_reading){layer, catalog, imports ? import : &none,
                                .wrapper_length = unwraps ? wrapper_length : 0};
        FV_TRY(fv_reading_prepare(reading));
        FV_SCOPED_MISMATCH fv_mismatch found = {0};
        FV_TRY(fv_mismatch_find(&found, reading, parameters));
        if (found.count == 0) return FV_OK;
        if (way > 0 && found.count >= nearest.count) continue;
        fv_mismatch_free(&nearest);
        nearest = found;
        found = (fv_mismatch){0};
    }
    return fv_mismatch_fail(&nearest);
}

/* Rules that pad, or that read one tensor many times, make more values than the file holds. */
static fv_status check_growth(const fv_dict *parameters, const fv_catalog *catalog) {
    enum { MOST_GROWTH = 16, ALLOWANCE = 1 << 22 };
    double made = 0, held = 0;
    for (int64_t i = 0; i < fv_dict_count(parameters); i++)
        made += (double)fv_shape_count(((const fv_parameter *)fv_dict_at(parameters, i))->shape);
    for (int64_t i = 0; i < catalog->names.count; i++)
        held += (double)fv_shape_count(catalog->items[i].shape);
    if (made <= FV_MAX(ALLOWANCE, MOST_GROWTH * held)) return FV_OK;
    return fv_fail(FV_ERROR_FORMAT,
                   "import would make %.0f values from the file's %.0f, over the limit of %d or %d "
                   "times as many",
                   made, held, ALLOWANCE, MOST_GROWTH);
}

typedef struct assignment {
    const fv_reading *reading;
    fv_context *ctx; /* on the device of the last weight that was not on the host */
} assignment;

static fv_status make_loaded(fv_parameter *parameter, const char *name, void *state,
                             fv_tensor **value) {
    assignment *a = state;
    fv_recipe recipe;
    FV_TRY(fv_recipe_find(&recipe, a->reading, name, parameter));
    FV_SCOPED fv_tensor *stored =
        fv_recipe_read(&recipe, a->reading->catalog, (fv_spec){parameter->dtype, parameter->shape});
    FV_NEED(stored);
    if (fv_check_indices(&parameter->indices, stored) != FV_OK) return fv_fail_in_tensor(name);
    FV_SCOPED fv_tensor *arranged =
        fv_arranged(NULL, stored, parameter->dtype, fv_parameter_layout(parameter));
    FV_NEED(arranged);
    const fv_tensor *old = fv_parameter_tensor(parameter);
    if (!old || fv_device_of(old) == fv_host_device()) {
        *value = fv_steal(&arranged);
        return FV_OK;
    }
    fv_replace(&a->ctx, fv_context_for(a->ctx, fv_device_of(old)));
    FV_NEED(a->ctx && (*value = fv_converted(a->ctx, arranged, parameter->dtype)));
    return FV_OK;
}

fv_status fv_assign_weights(fv_layer *layer, const fv_catalog *catalog) {
    FV_SCOPED fv_dict *parameters = fv_named_parameters(layer, NULL);
    FV_NEED(parameters);
    FV_SCOPED_IMPORT fv_import import = {0};
    if (layer->import) FV_TRY(fv_import_parse(&import, layer->import));
    FV_SCOPED_READING fv_reading reading = {0};
    FV_TRY(choose_reading(layer, parameters, catalog, &import, &reading));
    FV_TRY(check_growth(parameters, catalog));
    assignment a = {&reading, NULL};
    fv_status status = fv_replace_values(parameters, make_loaded, &a);
    fv_unref(a.ctx);
    return status;
}
