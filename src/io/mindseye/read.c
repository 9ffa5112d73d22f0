#include "io/mindseye/read.h"

#include "io/mindseye/origin.h"
#include "io/mindseye/weights.h"
#include "layers/tree.h"
#include "layers/weights.h"

#include <fovea/layers.h>
#include <string.h>

enum { LEAST_TILE_FOR_MEMORY = 256 }; /* their side is sqrt(2^21 / k) for a kernel of side k */

/* For these the stored graph is what runs. */
#define NETWORKS                                                                                   \
    "network.PipelineNetwork|network.DAGNetwork|network.SimpleLossNetwork|java.AutoEntropyLayer|"  \
    "java.TargetValueLayer|java.SignReducerLayer|java.NormalizationMetaLayer|java."                \
    "StdDevMetaLayer|cudnn.MeanSqLossLayer|cudnn.ScaleLayer"

#define WRAPPERS                                                                                   \
    "java.VariableLayer|LoggingWrapperLayer|java.LoggingWrapperLayer|MonitoringWrapperLayer|java." \
    "MonitoringWrapperLayer"

const char *fv_mindseye_name(const cJSON *json) {
    const char *name = fv_json_word(fv_json_get(json, "name")),
               *class = fv_mindseye_class_name(json);
    if (name && *name) return name;
    const char *last = strrchr(class, '.') ? strrchr(class, '.') + 1 : class;
    return *last ? last : "layer";
}

static fv_status set_precision(const fv_mindseye_file *file, fv_layer *layer, const cJSON *json) {
    const cJSON *given = fv_starts_with(fv_mindseye_class_name(json), "cudnn.")
                             ? fv_json_get(json, "precision")
                             : NULL;
    int own = given ? fv_word_index("Double|Float", fv_json_word(given) ? fv_json_word(given) : "")
                    : fv_mindseye_is(json, "cudnn.ValueLayer");
    if (own < 0)
        return fv_fail(FV_ERROR_FORMAT, "precision must be \"Double\" or \"Float\", got %s",
                       fv_json_describe(given).text);
    int precision = file->precision >= 0 ? file->precision
                    : own                ? FV_PRECISION_F32
                                         : FV_PRECISION_F64;
    return fv_set_precision(layer, precision, true);
}

static fv_status read_weights(const fv_mindseye_file *file, fv_layer *layer, const cJSON *json,
                              const fv_stored_weights *stored) {
    const cJSON *tensor = fv_json_get(json, stored->key);
    fv_shape shape;
    FV_TRY(fv_mindseye_tensor_shape(tensor, &shape));
    FV_SCOPED fv_buffer *values = fv_buffer_new();
    FV_NEED(values);
    FV_TRY(fv_mindseye_read_tensor(tensor, file->archive, values));
    return fv_mindseye_set_weights(layer, stored, values);
}

static fv_layer *read_from_table(const fv_mindseye_file *file, const cJSON *json, int inputs) {
    const fv_mindseye_class *class = fv_mindseye_find_class(json, inputs);
    FV_SCOPED fv_layer *layer = class ? fv_mindseye_translate(class, json, inputs) : NULL;
    if (!layer || set_precision(file, layer, json) != FV_OK) return NULL;
    if (class->weights.key && read_weights(file, layer, json, &class->weights) != FV_OK) {
        fv_fail_within("%s", class->weights.key);
        return NULL;
    }
    if (cJSON_IsTrue(fv_json_get(json, "isFrozen"))) fv_set_frozen(layer, true);
    return fv_mindseye_note_origin(layer, json, class) == FV_OK ? fv_steal(&layer) : NULL;
}

/* A layer that two networks share is written in full in each. */
static fv_layer *read_once(fv_mindseye_file *file, const cJSON *json, int inputs) {
    const char *id = fv_json_word(fv_json_get(json, "id"));
    if (!id || !*fv_mindseye_class_name(json)) return read_from_table(file, json, inputs);
    FV_SCOPED fv_buffer *key = fv_buffer_new();
    if (!key) return NULL;
    fv_buffer_print(key, "%s %s %d", fv_mindseye_class_name(json), id, inputs);
    if (fv_buffer_status(key) != FV_OK) return NULL;
    if (fv_dict_find(file->layers, key->data)) return fv_ref(fv_dict_find(file->layers, key->data));
    FV_SCOPED fv_layer *layer = read_from_table(file, json, inputs);
    return layer && fv_dict_put(file->layers, key->data, layer) == FV_OK ? fv_steal(&layer) : NULL;
}

/* Returns a network of one layer, which can have a name of its own even if that layer is shared. */
static fv_layer *enclosed(fv_layer *layer, const char *name) {
    if (!layer) return NULL;
    fv_free(fv_steal(&layer->name));
    fv_replace(&layer->from, NULL);
    FV_SCOPED fv_layer *network = fv_mindseye_network_of(NULL, &layer, 1);
    return network && (network->name = fv_copy_text(name)) ? fv_steal(&network) : NULL;
}

typedef struct census {
    int convolutions, others; /* apart from padding */
} census;

static fv_status survey(fv_layer *layer, const fv_path *path, void *state) {
    (void)path;
    census *seen = state;
    if (fv_word_index("conv2d|filter_bank", layer->class->type) >= 0)
        seen->convolutions++;
    else if (!layer->network && strcmp(layer->class->type, "pad") != 0)
        seen->others++;
    return FV_OK;
}

/* MindsEye cuts a large image into overlapping tiles for a convolution, to save memory, and then
 * fails to trim them. Smaller tiles are the model's own. */
static bool tiles_only_save_memory(const fv_layer *inner, const int64_t *size) {
    census seen = {0};
    fv_walk(inner, survey, &seen);
    return seen.convolutions == 1 && seen.others == 0 &&
           FV_MIN(size[0], size[1]) >= LEAST_TILE_FOR_MEMORY;
}

static fv_layer *read_tiled(fv_mindseye_file *file, const cJSON *json) {
    int64_t size[2], stride[2];
    if (fv_mindseye_integer(json, "height", &size[0]) != FV_OK ||
        fv_mindseye_integer(json, "width", &size[1]) != FV_OK ||
        fv_mindseye_pair(json, "stride", stride) != FV_OK)
        return NULL;
    FV_SCOPED fv_layer *inner = fv_mindseye_read_layer(file, fv_json_get(json, "inner"), 1);
    if (!inner || tiles_only_save_memory(inner, size)) return fv_steal(&inner);
    char split[96], join[128];
    snprintf(split, sizeof split, "size=[%d, %d], stride=[%d, %d]", (int)size[0], (int)size[1],
             (int)stride[0], (int)stride[1]);
    snprintf(join, sizeof join, "%s, from=[inner, input]", split);
    FV_SCOPED fv_layer *first = fv_split_tiles(0, split);
    FV_SCOPED fv_layer *middle = first ? enclosed(inner, "inner") : NULL;
    FV_SCOPED fv_layer *last = middle ? fv_join_tiles(0, join) : NULL;
    return last ? fv_mindseye_network_of(NULL, FV_LIST(fv_layer *, first, middle, last)) : NULL;
}

/* Makes a leg's two entries. */
static fv_status read_leg(fv_mindseye_file *file, const cJSON *leg, int number,
                          fv_layer **entries) {
    int64_t first, end;
    FV_TRY(fv_mindseye_integer(leg, "fromBand", &first));
    FV_TRY(fv_mindseye_integer(leg, "toBand", &end));
    char options[64];
    snprintf(options, sizeof options, "start=%d, stop=%d, from=input", (int)first, (int)end);
    FV_NEED(entries[0] = fv_slice(1, options));
    char name[16];
    snprintf(name, sizeof name, "leg%d", number);
    FV_SCOPED fv_layer *inner = fv_mindseye_read_layer(file, fv_json_get(leg, "network"), 1);
    FV_NEED(entries[1] = enclosed(inner, name));
    return FV_OK;
}

static fv_layer *sum_of_legs(fv_mindseye_file *file, const cJSON *legs, fv_layer **entries) {
    FV_SCOPED fv_buffer *sum = fv_buffer_new();
    if (!sum) return NULL;
    fv_buffer_print(sum, "from=[");
    int count = 0;
    for (const cJSON *leg = legs->child; leg; leg = leg->next, count += 2) {
        if (read_leg(file, leg, count / 2, entries + count) != FV_OK) return NULL;
        fv_buffer_print(sum, "leg%d, ", count / 2);
    }
    fv_buffer_print(sum, "]");
    if (fv_buffer_status(sum) != FV_OK || (count > 2 && !(entries[count++] = fv_add(sum->data))))
        return NULL;
    return fv_mindseye_network_of(NULL, entries, count);
}

static fv_layer *read_legs(fv_mindseye_file *file, const cJSON *legs) {
    if (!cJSON_IsArray(legs) || !legs->child)
        return FV_FAIL_NULL(FV_ERROR_FORMAT, "legs must be a list, got %s",
                            fv_json_describe(legs).text);
    int most = 2 * cJSON_GetArraySize(legs) + 1;
    FV_SCOPED_MEMORY fv_layer **entries = fv_alloc_zeros((size_t)most, sizeof(fv_layer *));
    fv_layer *network = entries ? sum_of_legs(file, legs, entries) : NULL;
    fv_unref_all(entries, most);
    return network;
}

static const cJSON *unwrapped(const cJSON *json) {
    while (fv_mindseye_is(json, WRAPPERS)) json = fv_json_get(json, "inner");
    return json;
}

bool fv_mindseye_holds_layers(const cJSON *json) {
    return fv_mindseye_is(unwrapped(json),
                          NETWORKS "|cudnn.ImgTileSubnetLayer|cudnn.ImgLinearSubnetLayer");
}

fv_layer *fv_mindseye_read_layer(fv_mindseye_file *file, const cJSON *json, int inputs) {
    json = unwrapped(json);
    fv_layer *layer = fv_mindseye_is(json, NETWORKS) ? fv_mindseye_read_network(file, json)
                      : fv_mindseye_is(json, "cudnn.ImgTileSubnetLayer") ? read_tiled(file, json)
                      : fv_mindseye_is(json, "cudnn.ImgLinearSubnetLayer")
                          ? read_legs(file, fv_json_get(json, "legs"))
                          : read_once(file, json, inputs);
    if (!layer && !fv_mindseye_is(json, NETWORKS))
        fv_fail_within("layer \"%.100s\"", fv_mindseye_name(json));
    return layer;
}
