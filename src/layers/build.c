#include "layers/build.h"

#include "layers/freeze.h"
#include "layers/registry.h"

#include <stdarg.h>

#define NETWORK_KEYS "layers|inputs|output|tie"

const fv_option fv_common_options[] = {
    FV_OPTION(fv_common, precision, CHOICE, "f32", FV_PRECISIONS, NULL),
    FV_OPTION(fv_common, frozen, BOOL, "false", NULL, NULL),
    {0}};

static const fv_layer_class same_as_class = {.type = "same_as"};

/* One line of a recurrent layer can declare 2,048 weights. So the layers of one text may have only
 * so many in all beyond the first few of each. */
enum { FEW_WEIGHTS = 16, MOST_FURTHER_WEIGHTS = 10000 };

/* What a layer is being made from. */
typedef struct origin {
    const cJSON *object;
    const fv_path *path;
    int nesting;
    bool is_model;
    fv_layer *const *layers; /* a network's, if they were made in C */
    int layer_count;
    int *further_weights; /* so far in the whole text; NULL at its top */
} origin;

static fv_status copy_word(const cJSON *object, const char *key, char **copy) {
    const cJSON *item = fv_json_get(object, key);
    if (!item) return FV_OK;
    if (!fv_json_word(item))
        FV_TRY_ON(item, fv_fail(FV_ERROR_OPTION, "%s must be text in quotes, got %s", key,
                                fv_json_describe(item).text));
    FV_NEED(*copy = fv_copy_text(fv_json_word(item)));
    return FV_OK;
}

static fv_status read_place(fv_layer *layer, const cJSON *object) {
    FV_TRY(copy_word(object, "name", &layer->name));
    if (fv_json_word(fv_json_get(object, "comment")))
        FV_TRY(copy_word(object, "comment", &layer->comment));
    if (fv_json_get(object, "from"))
        FV_NEED(layer->from = fv_json_names(fv_json_get(object, "from")));
    return FV_OK;
}

static fv_status read_own_options(fv_layer *layer, const origin *from) {
    const fv_layer_class *class = layer->class;
    char others[160];
    snprintf(others, sizeof others, "%s%s%s", class == &fv_network_class ? NETWORK_KEYS "|" : "",
             FV_COMMON_KEYS, from->is_model ? "|" FV_MODEL_KEYS : "");
    layer->settings = fv_settings_new(class, NULL);
    FV_NEED(layer->settings);
    FV_TRY(fv_options_read(class->options, from->object, others, layer->settings->values));
    FV_TRY(fv_declare(class, layer->settings, &layer->declared));
    if (!from->further_weights) return FV_OK;
    *from->further_weights += FV_MAX(layer->declared.count - FEW_WEIGHTS, 0);
    if (*from->further_weights <= MOST_FURTHER_WEIGHTS) return FV_OK;
    return fv_fail(FV_ERROR_OPTION,
                   "the layers have more than %d weight tensors beyond the first %d of each",
                   MOST_FURTHER_WEIGHTS, FEW_WEIGHTS);
}

fv_status fv_read_common_options(const cJSON *object, fv_common *common) {
    for (const fv_option *option = fv_common_options; option->name; option++)
        if (fv_json_get(object, option->name))
            FV_TRY(fv_option_set(option, fv_json_get(object, option->name), common));
    return FV_OK;
}

static fv_status fill_in(fv_layer *layer, const origin *from) {
    FV_TRY(read_place(layer, from->object));
    if (layer->class == &same_as_class) {
        FV_TRY(fv_json_check_keys(from->object, "same_as|name|from"));
        layer->settings = fv_settings_new(layer->class, NULL);
        FV_NEED(layer->settings);
        return copy_word(from->object, "same_as", &layer->same_as);
    }
    fv_common common = layer->common;
    FV_TRY(read_own_options(layer, from));
    FV_TRY(fv_read_common_options(from->object, &common));
    if (layer->class == &fv_network_class) {
        if (!from->layers) return fv_fail(FV_ERROR_OPTION, "a network needs `layers`, a list");
        FV_TRY(fv_network_build(layer, from->object, from->layers, from->layer_count));
    }
    if (fv_json_get(from->object, "precision"))
        FV_TRY(fv_set_precision(layer, common.precision, false));
    if (common.frozen) fv_set_frozen(layer, true);
    const cJSON *trainable = fv_json_get(from->object, "trainable");
    if (trainable && fv_read_trainable(layer, trainable) != FV_OK)
        FV_TRY_ON(trainable, fv_fail_within("trainable"));
    return FV_OK;
}

static fv_layer *build_with_layers(const fv_layer_class *class, const origin *from) {
    FV_SCOPED fv_layer *layer = fv_layer_alloc(class);
    if (!layer) return NULL;
    if (fill_in(layer, from) == FV_OK) return fv_steal(&layer);
    fv_fail_in_layer(from->path, class->type);
    return NULL;
}

static fv_layer *build_any(const origin *from);

static fv_layer *build_entry(const origin *network, const cJSON *object, int position) {
    char number[16];
    snprintf(number, sizeof number, "%d", position);
    const char *name = fv_json_word(fv_json_get(object, "name"));
    return build_any(&(origin){object, &(fv_path){network->path, name ? name : number},
                               .nesting = network->nesting + 1,
                               .further_weights = network->further_weights});
}

static fv_layer *build(const fv_layer_class *class, const origin *from) {
    const cJSON *entries = fv_json_get(from->object, "layers"), *entry;
    if (class != &fv_network_class || !cJSON_IsArray(entries))
        return build_with_layers(class, from);
    if (from->nesting >= FV_MAX_NESTING)
        return FV_FAIL_NULL(FV_ERROR_OPTION, "networks are nested more than %d deep",
                            FV_MAX_NESTING);
    FV_SCOPED_MEMORY fv_layer **layers =
        fv_alloc_zeros((size_t)cJSON_GetArraySize(entries), sizeof(fv_layer *));
    if (!layers) return NULL;
    origin whole = *from;
    whole.layers = layers;
    int further_weights = 0;
    if (!whole.further_weights) whole.further_weights = &further_weights;
    cJSON_ArrayForEach (entry, entries) {
        layers[whole.layer_count] = build_entry(&whole, entry, whole.layer_count);
        if (!layers[whole.layer_count]) break;
        whole.layer_count++;
    }
    fv_layer *network = entry ? NULL : build_with_layers(class, &whole);
    fv_unref_all(layers, whole.layer_count);
    return network;
}

static const fv_layer_class *class_of(const origin *from) {
    const cJSON *type = fv_json_get(from->object, "type");
    if (from->path && fv_json_get(from->object, "same_as")) return &same_as_class;
    if (fv_json_word(type)) return fv_find_class(fv_json_word(type));
    if (!cJSON_IsObject(from->object))
        return FV_FAIL_NULL(FV_ERROR_OPTION, "a layer must be an object, got %s",
                            fv_json_describe(from->object).text);
    return FV_FAIL_NULL(FV_ERROR_OPTION, "a layer needs a \"type\" in quotes, got %s",
                        fv_json_describe(type).text);
}

static fv_layer *build_any(const origin *from) {
    const fv_layer_class *class = class_of(from);
    if (!class) {
        fv_blame(fv_json_get(from->object, "type"));
        fv_fail_in_layer(from->path, NULL);
    }
    fv_layer *layer = class ? build(class, from) : NULL;
    if (!layer) fv_blame(from->object);
    return layer;
}

fv_layer *fv_layer_from_model(const cJSON *object) {
    return build_any(&(origin){object, .is_model = true});
}

fv_layer *fv_layer_from_json(const char *json) {
    FV_SCOPED_MEMORY char *text = NULL;
    FV_SCOPED_JSON cJSON *object = FV_GIVEN(json) ? fv_json_parse_typed(json, &text) : NULL;
    fv_layer *layer = object ? build_any(&(origin){.object = object}) : NULL;
    if (!layer) fv_json_locate_error(object, text);
    return layer;
}

static cJSON *parse_options(const fv_layer_class *class, const char *options) {
    cJSON *object = fv_json_from_options(options);
    if (object && !fv_json_get(object, "type")) return object;
    if (object) fv_fail(FV_ERROR_OPTION, "its type is not an option");
    cJSON_Delete(object);
    fv_fail_in_layer(NULL, class->type);
    return NULL;
}

static fv_layer *from_options(const fv_layer_class *class, const char *options) {
    FV_SCOPED_JSON cJSON *object = parse_options(class, options);
    return object ? build(class, &(origin){.object = object}) : NULL;
}

fv_layer *fv_layer_new(const char *type, const char *options) {
    const fv_layer_class *class = FV_GIVEN(type) ? fv_find_class(type) : NULL;
    return class ? from_options(class, options) : NULL;
}

fv_layer *fv_layer_with(const fv_layer_class *class, const char *options, const char *format, ...) {
    char arguments[256];
    va_list list;
    va_start(list, format);
    vsnprintf(arguments, sizeof arguments, format, list);
    va_end(list);
    FV_SCOPED fv_buffer *text = fv_buffer_new();
    if (!text) return NULL;
    fv_buffer_print(text, "%s%s%s", arguments, *arguments ? ", " : "", options ? options : "");
    return fv_buffer_status(text) == FV_OK ? from_options(class, text->data) : NULL;
}

fv_layer *fv_layer_with_text(const fv_layer_class *class, const char *options, const char *name,
                             const char *text) {
    FV_SCOPED_JSON cJSON *object = parse_options(class, options);
    if (!object) return NULL;
    if (fv_json_get(object, name))
        return FV_FAIL_NULL(FV_ERROR_OPTION, "%s: the option \"%s\" is given twice", class->type,
                            name);
    if (!cJSON_AddStringToObject(object, name, text))
        return FV_FAIL_NULL(FV_ERROR_MEMORY, "out of memory while reading options");
    return build(class, &(origin){.object = object});
}

fv_layer *fv_same_as(const char *name, const char *options) {
    return FV_GIVEN(name) ? fv_layer_with_text(&same_as_class, options, "same_as", name) : NULL;
}

static fv_layer *network_of(const char *options, fv_layer *const *layers, int count) {
    if (count < 0 || (count > 0 && !layers))
        return FV_FAIL_NULL(FV_ERROR_ARGUMENT, "fv_network: no array of %d layers", count);
    for (int i = 0; i < count; i++)
        if (!fv_object_is(layers[i], FV_TYPE_LAYER, "fv_network", "layers")) return NULL;
    FV_SCOPED_JSON cJSON *object = parse_options(&fv_network_class, options);
    if (!object) return NULL;
    if (fv_json_get(object, "layers"))
        return FV_FAIL_NULL(FV_ERROR_OPTION, "network: the layers are given twice");
    fv_layer *none = NULL;
    return build_with_layers(&fv_network_class, &(origin){object, .layers = count ? layers : &none,
                                                          .layer_count = count});
}

fv_layer *fv_network(const char *options, fv_layer *const *layers, int count) {
    fv_layer *network = network_of(options, layers, count);
    fv_unref_all(layers, count);
    return network;
}
