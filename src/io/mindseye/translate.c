#include "io/mindseye/translate.h"

#include "core/expression.h"
#include "layers/build.h"

#include <math.h>
#include <string.h>

fv_status fv_mindseye_integer(const cJSON *layer, const char *key, int64_t *value) {
    const cJSON *item = fv_json_get(layer, key);
    if (fv_json_integer(item, value) && *value >= INT32_MIN && *value <= INT32_MAX) return FV_OK;
    return fv_fail(FV_ERROR_FORMAT, "%s must be a whole number, got %s", key,
                   fv_json_describe(item).text);
}

fv_status fv_mindseye_pair(const cJSON *layer, const char *stem, int64_t pair[2]) {
    for (int i = 0; i < 2; i++) {
        char key[32];
        snprintf(key, sizeof key, "%s%c", stem, "YX"[i]);
        FV_TRY(fv_mindseye_integer(layer, key, &pair[i]));
    }
    return FV_OK;
}

const char *fv_mindseye_class_name(const cJSON *layer) {
    const char *name = fv_json_word(fv_json_get(layer, "class"));
    if (!name || !fv_starts_with(name, FV_MINDSEYE_PACKAGE)) return "";
    name += strlen(FV_MINDSEYE_PACKAGE);
    return fv_starts_with(name, "layers.") ? name + strlen("layers.") : name;
}

bool fv_mindseye_is(const cJSON *layer, const char *names) {
    return fv_word_index(names, fv_mindseye_class_name(layer)) >= 0;
}

static fv_short_text span(const char *text, size_t length) {
    fv_short_text copy = {""};
    snprintf(copy.text, sizeof copy.text, "%.*s", (int)length, text);
    return copy;
}

/* A list of one stands for its item. */
static fv_short_text value_of(const cJSON *layer, const char *key, int inputs) {
    if (strcmp(key, "INPUTS") == 0) return fv_number_text(inputs);
    const cJSON *item = fv_json_get(layer, key);
    if (cJSON_IsArray(item) && item->child && !item->child->next) item = item->child;
    const char *word = fv_json_word(item);
    return word ? span(word, strlen(word)) : fv_json_describe(item);
}

static bool holds(const char *condition, const cJSON *layer, int inputs) {
    size_t length = fv_name_length(condition);
    fv_short_text value = value_of(layer, span(condition, length).text, inputs);
    const char *test = condition + length, *end;
    if (*test == '=') return strcmp(value.text, test + 1) == 0;
    if (*test == '>') return fv_read_number(value.text, &end) > 0;
    return fv_word_index("nothing|null", value.text) < 0;
}

/* The first that fails; empty if none does. */
static fv_short_text failed_condition(const char *when, const cJSON *layer, int inputs) {
    for (size_t length; when && (length = strcspn(when, " ")); when += length + !!when[length])
        if (!holds(span(when, length).text, layer, inputs)) return span(when, length);
    return span("", 0);
}

const fv_mindseye_class *fv_mindseye_find_class(const cJSON *layer, int inputs) {
    fv_short_text failed = {""};
    for (const fv_mindseye_class *class = fv_mindseye_classes; class->names; class ++) {
        if (!fv_mindseye_is(layer, class->names)) continue;
        failed = failed_condition(class->when, layer, inputs);
        if (!*failed.text) return class;
    }
    fv_short_text key = span(failed.text, fv_name_length(failed.text));
    if (*key.text)
        return FV_FAIL_NULL(FV_ERROR_FORMAT, "Fovea cannot read it with %s for %s",
                            fv_json_describe(fv_json_get(layer, key.text)).text, key.text);
    const char *name = fv_json_word(fv_json_get(layer, "class"));
    if (!name) return FV_FAIL_NULL(FV_ERROR_FORMAT, "a layer needs a \"class\" in quotes");
    return FV_FAIL_NULL(FV_ERROR_FORMAT, "the class \"%.200s\" is unknown to Fovea", name);
}

/* Only numbers come from the file, so none of its text is read as options. */
static fv_status print_blank(fv_buffer *out, const cJSON *item, const char *aspect) {
    double number;
    if (!*aspect && !cJSON_IsArray(item)) {
        if (!fv_json_number(item, &number) || !isfinite(number))
            return fv_fail(FV_ERROR_FORMAT, "expected a number, got %s",
                           fv_json_describe(item).text);
        fv_buffer_print(out, "%s", fv_number_text(number).text);
        return FV_OK;
    }
    fv_shape shape;
    bool is_tensor = fv_word_index(".shape|.count", aspect) >= 0;
    FV_TRY(is_tensor ? fv_mindseye_tensor_shape(item, &shape)
                     : fv_mindseye_dimensions(item, &shape));
    if (fv_word_index(".product|.count", aspect) >= 0) shape = FV_SHAPE(fv_shape_count(shape));
    for (int i = 0; i < shape.rank; i++)
        fv_buffer_print(out, "%s%lld", i ? ", " : "", (long long)shape.dims[i]);
    return FV_OK;
}

static void print_for_each(fv_buffer *out, const char *text, int inputs) {
    for (int input = 0; input < inputs; input++) {
        if (input) fv_buffer_print(out, ", ");
        for (const char *at = text; *at != ')'; at++) {
            if (*at == '#')
                fv_buffer_print(out, "%d", input);
            else
                fv_buffer_append(out, at, 1);
        }
    }
}

static fv_status fill_in(fv_buffer *out, const char *text, const cJSON *layer, int inputs) {
    while (*text) {
        size_t length = strcspn(text, "$@");
        if (length > 0) {
            fv_buffer_append(out, text, length);
        } else if (*text == '@') {
            print_for_each(out, text + 2, inputs);
            length = strcspn(text, ")") + 1;
        } else {
            fv_short_text key = span(text + 1, fv_name_length(text + 1));
            const char *rest = text + 1 + strlen(key.text);
            fv_short_text aspect = span(rest, *rest == '.' ? 1 + fv_name_length(rest + 1) : 0);
            if (print_blank(out, fv_json_get(layer, key.text), aspect.text) != FV_OK)
                return fv_fail_within("%s", key.text);
            length = 1 + strlen(key.text) + strlen(aspect.text);
        }
        text += length;
    }
    return FV_OK;
}

/* A single entry needs no network around it. */
static fv_layer *build(const fv_buffer *text) {
    FV_SCOPED_JSON cJSON *network =
        fv_buffer_status(text) == FV_OK ? fv_json_from_options(text->data) : NULL;
    if (!network) return NULL;
    cJSON *first = fv_json_get(network, "layers")->child;
    if (!first || first->next) return fv_layer_from_model(network);
    cJSON_DeleteItemFromObjectCaseSensitive(first, "from");
    return fv_layer_from_model(first);
}

fv_layer *fv_mindseye_translate(const fv_mindseye_class *class, const cJSON *layer, int inputs) {
    if (inputs == 0) inputs = FV_MAX(class->inputs, 1);
    if (inputs < class->inputs)
        return FV_FAIL_NULL(FV_ERROR_FORMAT, "it needs %d inputs, got %d", class->inputs, inputs);
    FV_SCOPED fv_buffer *text = fv_buffer_new();
    if (!text || fill_in(text, "type=network, inputs=[@(x#)], layers=[", layer, inputs) != FV_OK)
        return NULL;
    fv_status status = class->print ? class->print(text, layer, inputs)
                                    : fill_in(text, class->entries, layer, inputs);
    fv_buffer_print(text, "]");
    return status == FV_OK ? build(text) : NULL;
}
