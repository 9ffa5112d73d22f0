/* A model's `meta`, kept as text so that its numbers keep every digit. */
#include "core/json.h"
#include "core/layer.h"

#include <fovea/io.h>

const char *fv_layer_meta(const fv_layer *layer) {
    return FV_IS(layer, LAYER) ? layer->meta : NULL;
}

static fv_status check_object(const char *json, size_t size) {
    FV_SCOPED_JSON cJSON *object = fv_json_parse(json, size);
    FV_NEED(object);
    return FV_OK;
}

/* Copies the object without the space or byte order mark around it. */
static fv_status copy_object(const char *json, char **copy) {
    FV_TRY(check_object(json, strlen(json)));
    /* In a model it lies one level deeper, and must still parse. */
    FV_SCOPED fv_buffer *model = fv_buffer_new();
    FV_NEED(model);
    const char *start = strchr(json, '{');
    size_t length = (size_t)(strrchr(json, '}') + 1 - start);
    fv_buffer_print(model, "{\"meta\": %s}", start);
    FV_TRY(fv_buffer_status(model));
    FV_TRY(check_object(model->data, model->size));
    FV_NEED(*copy = fv_copy_span(start, length));
    return FV_OK;
}

fv_status fv_layer_set_meta(fv_layer *layer, const char *json) {
    FV_NEED(FV_IS(layer, LAYER));
    char *copy = NULL;
    if (json && copy_object(json, &copy) != FV_OK) return fv_fail_within("meta");
    fv_free(layer->meta);
    layer->meta = copy;
    return FV_OK;
}
