/* Loading a model, or its weights alone, from any format. */
#include "core/floats.h"
#include "core/json.h"
#include "core/json_text.h"
#include "io/assign.h"
#include "io/encoding.h"
#include "io/foreign.h"
#include "io/import.h"
#include "io/json_weights.h"
#include "io/mindseye/mindseye.h"
#include "io/model_json.h"
#include "io/safetensors.h"
#include "layers/build.h"

#include <fovea/io.h>
#include <fovea/weights.h>

enum { PRECISION_OF_FILE = -1 };

static const fv_option load_options[] = {
    {"precision", FV_OPTION_CHOICE, 0, NULL, FV_PRECISIONS, NULL}, {0}};

static fv_status read_options(const char *options, int *precision) {
    FV_SCOPED_JSON cJSON *given = fv_json_from_options(options);
    FV_NEED(given);
    return fv_options_change(load_options, given, "", precision);
}

typedef enum format { JSON, SAFETENSORS, ARCHIVE } format;

/* A safetensors file starts with a length whose high bytes are zero, which no text does. */
static fv_status detect_format(const fv_reader *reader, format *found) {
    char start[9] = "";
    size_t size = FV_MIN(reader->size, sizeof start);
    FV_TRY(fv_reader_get(reader, 0, start, size));
    bool is_text = !memchr(start, '\0', size);
    bool is_utf16 = fv_is_utf16(start) && (start[2] || start[3]) && (start[4] || start[5]);
    /* The last two bytes open a no-break space and a byte order mark. */
    if (is_utf16 || (is_text && strchr("{[/# \t\r\n\xc2\xef", start[0])))
        *found = JSON;
    else if (fv_may_be_safetensors(start, size))
        *found = SAFETENSORS;
    else if (fv_starts_with(start, "PK\3\4"))
        *found = ARCHIVE;
    else
        return fv_fail_foreign(reader, "a JSON object or a safetensors file");
    return FV_OK;
}

static fv_status check_version(const cJSON *item) {
    int64_t version;
    if (!item)
        return fv_fail(FV_ERROR_FORMAT, "it is not a Fovea model: it lacks \"fovea\": %d",
                       FV_FORMAT_VERSION);
    if (!fv_json_integer(item, &version) || version < 1)
        return fv_fail(FV_ERROR_FORMAT, "\"fovea\" must be the format's version, %d, got %s",
                       FV_FORMAT_VERSION, fv_json_describe(item).text);
    if (version <= FV_FORMAT_VERSION) return FV_OK;
    return fv_fail(FV_ERROR_FORMAT,
                   "it has format version %lld and needs a newer Fovea: %s reads up to version %d",
                   (long long)version, FV_VERSION, FV_FORMAT_VERSION);
}

/* Gives plain JSON in UTF-8, if the file is that but for the way that it was typed and saved. */
static fv_status read_text(const fv_reader *reader, char **text, size_t *size) {
    FV_NEED(*text = fv_reader_text(reader, 0, reader->size));
    *size = (size_t)reader->size;
    if (fv_is_utf16(*text)) FV_TRY(fv_recode(text, size));
    if (strlen(*text) == *size) *size = fv_json_tidy(*text);
    return FV_OK;
}

static cJSON *parse_model(const char *text, size_t size) {
    fv_saved_error before = fv_error_save();
    cJSON *model = fv_json_parse(text, size);
    if (model || fv_error_code() == FV_ERROR_MEMORY || !fv_mindseye_may_have_written(text))
        return model;
    fv_error_restore(&before);
    model = fv_mindseye_parse(text, size);
    if (!model || fv_mindseye_recognises(model)) return model;
    cJSON_Delete(model);
    return fv_json_parse(text, size);
}

/* What has been read of a file. */
typedef struct contents {
    fv_catalog catalog;  /* its weights; for a JSON file, the model is the catalog's tree */
    char *text;          /* of a JSON file */
    fv_layer *mindseyes; /* in place of those, a whole model of MindsEye's */
    bool is_json;        /* and Fovea's */
} contents;

#define SCOPED_CONTENTS __attribute__((cleanup(free_contents)))
static void free_contents(contents *file) {
    fv_catalog_free(&file->catalog);
    fv_free(file->text);
    fv_unref(file->mindseyes);
}

static fv_status open_file(const fv_reader *reader, int precision, contents *file) {
    format found = JSON;
    FV_TRY(detect_format(reader, &found));
    if (found == SAFETENSORS) return fv_safetensors_open(&file->catalog, reader);
    if (found == ARCHIVE) {
        FV_NEED(file->mindseyes = fv_mindseye_load_archive(reader, precision));
        return FV_OK;
    }
    size_t size = 0;
    FV_TRY(read_text(reader, &file->text, &size));
    const cJSON *model = file->catalog.tree = parse_model(file->text, size);
    FV_NEED(model);
    if (fv_mindseye_recognises(model)) {
        fv_free(fv_steal(&file->text));
        FV_NEED(file->mindseyes = fv_mindseye_load(model, precision));
        return FV_OK;
    }
    file->is_json = true;
    const cJSON *version = fv_json_get(model, "fovea");
    FV_TRY_ON(version, check_version(version));
    return fv_json_weights_open(&file->catalog);
}

/* Adds the line and column to an error in a JSON file, whose text may have been freed by now. */
static fv_status locate_error(const fv_reader *reader, contents *file) {
    if (!file->is_json || !fv_error_subject() || fv_error_code() == FV_ERROR_MEMORY)
        return fv_failure();
    fv_saved_error error = fv_error_save();
    size_t size;
    bool has_text = file->text || read_text(reader, &file->text, &size) == FV_OK;
    fv_error_restore(&error);
    return has_text ? fv_json_locate_error(file->catalog.tree, file->text) : fv_failure();
}

static fv_status copy_object(const cJSON *member, const char *text, char **copy) {
    const char *key = member->string;
    if (!cJSON_IsObject(member))
        return fv_fail(FV_ERROR_FORMAT, "%s must be an object, got %s", key,
                       fv_json_describe(member).text);
    FV_TRY(fv_json_copy_member(text, key, copy));
    return *copy ? FV_OK : fv_fail(FV_ERROR_FORMAT, "the key \"%s\" is spelt with escapes", key);
}

static fv_status keep_objects(const cJSON *model, const char *text, fv_layer *layer) {
    const cJSON *meta = fv_json_get(model, "meta"), *import = fv_json_get(model, "import");
    if (meta) FV_TRY_ON(meta, copy_object(meta, text, &layer->meta));
    if (import) FV_TRY_ON(import, copy_object(import, text, &layer->import));
    return import ? fv_import_check(import) : FV_OK; /* now, to refuse a bad one with its file */
}

/* `model` is the parsed `text`. */
static fv_layer *build_model(const cJSON *model, const char *text) {
    FV_SCOPED fv_layer *layer = fv_layer_from_model(model);
    return layer && keep_objects(model, text, layer) == FV_OK ? fv_steal(&layer) : NULL;
}

static fv_layer *build_from_metadata(const fv_catalog *catalog) {
    const char *text = fv_safetensors_model(catalog);
    if (!text)
        return FV_FAIL_NULL(FV_ERROR_FORMAT,
                            "it holds tensors but no model: its metadata has no key \"fovea\"");
    FV_SCOPED_JSON cJSON *model = fv_json_parse(text, strlen(text));
    if (!model) fv_fail_within("the model in its metadata");
    if (!model || check_version(fv_json_get(model, "fovea")) != FV_OK) return NULL;
    if (fv_json_get(model, "weights"))
        return FV_FAIL_NULL(FV_ERROR_FORMAT, "the model in its metadata may not have `weights`");
    return build_model(model, text);
}

static fv_status read_model(contents *file, int precision, fv_layer **loaded) {
    if ((*loaded = fv_steal(&file->mindseyes))) return FV_OK;
    const fv_catalog *catalog = &file->catalog;
    FV_SCOPED fv_layer *layer =
        file->is_json ? build_model(catalog->tree, file->text) : build_from_metadata(catalog);
    FV_NEED(layer);
    const cJSON *weights = file->is_json ? fv_json_get(catalog->tree, "weights") : NULL;
    fv_free(fv_steal(&file->text)); /* it is larger than the weights that are about to be made */
    if (precision != PRECISION_OF_FILE) FV_TRY(fv_set_precision(layer, precision, true));
    if (weights || catalog->names.count > 0) FV_TRY_ON(weights, fv_assign_weights(layer, catalog));
    *loaded = fv_steal(&layer);
    return FV_OK;
}

static fv_status load_model(const fv_reader *reader, int precision, fv_layer **loaded) {
    SCOPED_CONTENTS contents file = {0};
    if (open_file(reader, precision, &file) != FV_OK ||
        read_model(&file, precision, loaded) != FV_OK)
        return locate_error(reader, &file);
    return FV_OK;
}

fv_layer *fv_load(const char *path, const char *options) {
    FV_OWN_FLOATS();
    int precision = PRECISION_OF_FILE;
    if (!FV_GIVEN(path) || read_options(options, &precision) != FV_OK) return NULL;
    FV_SCOPED_READER fv_reader reader = {0};
    fv_layer *layer = NULL;
    if (fv_reader_open(&reader, path) != FV_OK || load_model(&reader, precision, &layer) != FV_OK)
        fv_fail_in_file(path);
    return layer;
}

fv_layer *fv_load_memory(const void *bytes, size_t size, const char *options) {
    FV_OWN_FLOATS();
    int precision = PRECISION_OF_FILE;
    if (!FV_GIVEN(bytes) || read_options(options, &precision) != FV_OK) return NULL;
    fv_layer *layer = NULL;
    fv_reader reader;
    if (fv_reader_of_memory(&reader, bytes, size) != FV_OK ||
        load_model(&reader, precision, &layer) != FV_OK)
        fv_fail_within("the model in memory");
    return layer;
}

static fv_status load_weights(fv_layer *layer, const char *path) {
    FV_SCOPED_READER fv_reader reader = {0};
    SCOPED_CONTENTS contents file = {0};
    FV_TRY(fv_reader_open(&reader, path));
    if (open_file(&reader, FV_PRECISION_F64, &file) != FV_OK) return locate_error(&reader, &file);
    if (file.mindseyes) return fv_copy_weights(NULL, layer, file.mindseyes);
    fv_free(fv_steal(&file.text));
    return fv_assign_weights(layer, &file.catalog) == FV_OK ? FV_OK : locate_error(&reader, &file);
}

fv_status fv_load_weights(fv_layer *layer, const char *path) {
    FV_OWN_FLOATS();
    FV_NEED(FV_IS(layer, LAYER) && FV_GIVEN(path));
    return load_weights(layer, path) == FV_OK ? FV_OK : fv_fail_in_file(path);
}
