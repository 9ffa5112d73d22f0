#include "core/json.h"
#include "core/json_text.h"
#include "io/foreign.h"
#include "io/limits.h"
#include "io/mindseye/mindseye.h"
#include "io/mindseye/read.h"
#include "layers/weights.h"

#include <string.h>

bool fv_mindseye_may_have_written(const char *text) {
    return strstr(text, "\"" FV_MINDSEYE_PACKAGE) && !strstr(text, "\\\"" FV_MINDSEYE_PACKAGE);
}

/* Copies a string from its opening quote, and gives its length. */
static size_t copy_string(fv_buffer *out, const char *text, bool is_latin) {
    size_t length = (size_t)(fv_json_skip_string(text) - text);
    if (!is_latin) fv_buffer_append(out, text, length);
    for (size_t i = 0; is_latin && i < length; i++)
        fv_buffer_print(out, text[i] & 0x80 ? "\\u%04x" : "%c", (unsigned char)text[i]);
    return length;
}

cJSON *fv_mindseye_parse(const char *text, size_t size) {
    fv_saved_error before = fv_error_save();
    bool is_latin = fv_check_utf8(text) != FV_OK;
    fv_error_restore(&before);
    if (strlen(text) != size || size == 0) return fv_json_parse(text, size);
    FV_SCOPED fv_buffer *plain = fv_buffer_new();
    if (!plain) return NULL;
    for (size_t length; *text; text += length) {
        length = fv_starts_with(text, "NaN")                         ? 3
                 : fv_starts_with(text + (*text == '-'), "Infinity") ? 8 + (*text == '-')
                                                                     : 0;
        if (length)
            fv_buffer_print(plain, "\"%.*s\"", (int)length, text);
        else if (*text == '"')
            length = copy_string(plain, text, is_latin);
        else
            fv_buffer_append(plain, text, length = 1 + strcspn(text + 1, "\"NI-"));
    }
    return fv_buffer_status(plain) == FV_OK ? fv_json_parse(plain->data, plain->size) : NULL;
}

bool fv_mindseye_recognises(const cJSON *model) {
    return !fv_json_get(model, "fovea") && fv_json_word(fv_json_get(model, "class"));
}

static fv_layer *read_model(const cJSON *model, fv_archive *archive, int precision) {
    FV_SCOPED fv_dict *layers = fv_dict_new();
    fv_mindseye_file file = {archive, precision, layers};
    FV_SCOPED fv_layer *layer = layers ? fv_mindseye_read_layer(&file, model, 0) : NULL;
    if (!layer || (precision >= 0 && fv_set_precision(layer, precision, true) != FV_OK))
        return NULL;
    const char *name = fv_json_word(fv_json_get(model, "name"));
    if (name && *name && !(layer->name = fv_copy_text(name))) return NULL;
    for (char *dot; layer->name && (dot = strchr(layer->name, '.'));) *dot = '_';
    return fv_steal(&layer);
}

fv_layer *fv_mindseye_load(const cJSON *model, int precision) {
    return read_model(model, NULL, precision);
}

static cJSON *parse_entry(fv_archive *archive, uint64_t archive_size) {
    /* Less than for data, since a tree is far larger than its text. */
    enum { ALLOWANCE = 16 << 20 };
    uint64_t size = 0;
    FV_SCOPED fv_buffer *text = fv_archive_peek(archive, FV_MINDSEYE_MODEL_ENTRY, 0, &size);
    if (!text || fv_check_inflation(size, archive_size, ALLOWANCE) != FV_OK) return NULL;
    fv_replace(&text, fv_archive_read(archive, FV_MINDSEYE_MODEL_ENTRY, INT32_MAX));
    if (!text) return NULL;
    cJSON *model = fv_mindseye_parse(text->data, text->size);
    if (!model) fv_fail_within(FV_MINDSEYE_MODEL_ENTRY);
    return model;
}

fv_layer *fv_mindseye_load_archive(const fv_reader *reader, int precision) {
    FV_SCOPED_ARCHIVE fv_archive *archive = fv_archive_open(reader);
    if (!archive) return NULL;
    if (!fv_archive_has(archive, FV_MINDSEYE_MODEL_ENTRY)) {
        fv_fail_foreign(reader, "a model, since it has no " FV_MINDSEYE_MODEL_ENTRY);
        return NULL;
    }
    FV_SCOPED_JSON cJSON *model = parse_entry(archive, reader->size);
    return model ? read_model(model, archive, precision) : NULL;
}
