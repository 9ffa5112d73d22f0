#include "tuning.h"

#include "data_sets.h"

#include <string.h>

/* All that a meta can say of the classes, or of how to prepare an input. */
#define DATA_KEYS                                                                                  \
    "classes|label_names|id2label|input_shape|channels|upright|resize|filter|crop|mean|std|"       \
    "columns|target|features|layout"

/* The length of a valid JSON object's member, up to the comma or brace after it. */
static size_t member_length(const char *member) {
    int depth = 0;
    bool is_quoted = false;
    const char *at = member;
    for (; is_quoted || depth > 0 || !strchr(",}", *at); at++) {
        if (*at == '\\')
            at++;
        else if (*at == '"')
            is_quoted = !is_quoted;
        else if (!is_quoted)
            depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
    }
    return (size_t)(at - member);
}

bool has_meta_key(const fv_layer *model, const char *name) {
    const char *meta = fv_layer_meta(model);
    for (const char *key = meta ? strchr(meta, '"') : NULL; key;
         key = strchr(key + member_length(key), '"'))
        if (is_among(key + 1, strcspn(key + 1, "\""), name)) return true;
    return false;
}

/* Members are copied as text, so that their numbers keep every digit. */
static fv_status describe_in_meta(fv_layer *model, const fv_data *data) {
    const char *old = fv_layer_meta(model) ? fv_layer_meta(model) : "{}";
    const char *added = fv_data_meta(data);
    size_t size = strlen(old) + strlen(added) + 1;
    SCOPED_MEMORY char *meta = allocate(size, 1);
    NEED(meta);
    size_t used = 0;
    meta[used++] = '{';
    for (const char *key = strchr(old, '"'); key;) {
        size_t length = member_length(key);
        if (!is_among(key + 1, strcspn(key + 1, "\""), DATA_KEYS)) {
            memcpy(meta + used, key, length);
            used += length;
            meta[used++] = ',';
        }
        key = strchr(key + length, '"');
    }
    snprintf(meta + used, size - used, "%s", added + 1);
    return fv_layer_set_meta(model, meta);
}

static fv_status replace_head(fv_layer *model, const char *name, int64_t outputs) {
    const fv_layer *old = fv_layer_find(model, name);
    NEED(old);
    if (strcmp(fv_layer_type(old), "dense") != 0)
        return fv_fail(FV_ERROR_OPTION, "\"%s\" is %s, not dense", name, fv_layer_type(old));
    double features, has_bias;
    TRY(fv_layer_get_number(old, "in_features", &features));
    TRY(fv_layer_get_number(old, "bias", &has_bias));
    return fv_layer_replace_take(
        model, name, fv_dense((int64_t)features, outputs, has_bias != 0 ? NULL : "bias=false"));
}

static fv_status blame(const char *flag_name, fv_status status) {
    if (status == FV_OK || status == FV_ERROR_MEMORY) return status;
    return fail_in(FV_ERROR_ARGUMENT, flag_name);
}

fv_status tune_model(const arguments *args, fv_layer *model, const fv_data *data) {
    if (args->freeze) TRY(blame("--freeze", fv_freeze(model, args->freeze)));
    if (args->thaw) TRY(blame("--thaw", fv_thaw(model, args->thaw)));
    if (args->new_head)
        TRY(blame("--new-head", replace_head(model, args->new_head, output_count(data))));
    return fv_data_meta(data) ? describe_in_meta(model, data) : FV_OK;
}
