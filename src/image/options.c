/* How an image is to be prepared: from option text or a model's meta, and back to the latter. */
#include "core/options.h"
#include "image/image.h"

#define SIDE "[1, 1048576]"
#define FILTERS "bilinear|bicubic"

enum { NOT_IN_A_META = 2 }; /* the first options, which are for the caller alone to set */

static const fv_option option_table[] = {
    FV_OPTION(fv_image_options, max_pixels, INT, "134217728", FV_POSITIVE, NULL),
    FV_OPTION(fv_image_options, skip_other_formats, BOOL, "false", NULL, NULL),
    FV_OPTION(fv_image_options, channels, INT, "3", NULL, NULL),
    FV_OPTION(fv_image_options, upright, BOOL, "true", NULL, NULL),
    FV_OPTION(fv_image_options, resize, INT_PAIR, "null", SIDE, NULL),
    FV_OPTION(fv_image_options, filter, CHOICE, "bilinear", FILTERS, NULL),
    FV_OPTION(fv_image_options, crop, INT_PAIR, "null", SIDE, NULL),
    {0}};

static fv_status read_per_channel(const cJSON *object, const fv_option *option, int channels,
                                  double *values) {
    const cJSON *given = fv_json_get(object, option->name);
    bool is_list = cJSON_IsArray(given);
    if (is_list && cJSON_GetArraySize(given) != channels)
        return fv_fail(FV_ERROR_OPTION, "%s must be one number or a list of %d, got a list of %d",
                       option->name, channels, cJSON_GetArraySize(given));
    for (int c = 0; given && c < 3; c++) { /* all, since later options may change `channels` */
        const cJSON *value = is_list ? cJSON_GetArrayItem(given, c % channels) : given;
        FV_TRY(fv_option_set(option, value, &values[c]));
    }
    return FV_OK;
}

static fv_status read_input_shape(const cJSON *meta, fv_image_options *options) {
    static const fv_option input_shape = {"input_shape", FV_OPTION_INT_LIST, 0, NULL, SIDE, NULL};
    if (!fv_json_get(meta, input_shape.name)) return FV_OK;
    fv_shape shape;
    FV_TRY(fv_option_set(&input_shape, fv_json_get(meta, input_shape.name), &shape));
    if (shape.rank != 3)
        return fv_fail(FV_ERROR_OPTION, "input_shape must be [C, H, W], got %s", FV_SHOW(shape));
    options->channels = shape.dims[0];
    memcpy(options->crop, shape.dims + 1, sizeof options->crop);
    return FV_OK;
}

/* A meta's other keys are not ours to judge, and a file must not raise `max_pixels`. */
static fv_status read_members(const cJSON *given, bool is_meta, fv_image_options *options) {
    if (!is_meta) FV_TRY(fv_options_read(option_table, given, "mean|std", &(fv_image_options){0}));
    if (fv_json_get(given, "resize") || fv_json_get(given, "crop")) { /* they work as a pair */
        memset(options->resize, 0, sizeof options->resize);
        memset(options->crop, 0, sizeof options->crop);
        options->keeps_aspect = cJSON_GetArraySize(fv_json_get(given, "resize")) < 2;
    }
    for (const fv_option *option = option_table + (is_meta ? NOT_IN_A_META : 0); option->name;
         option++)
        if (fv_json_get(given, option->name))
            FV_TRY(fv_option_set(option, fv_json_get(given, option->name), options));
    return read_input_shape(given, options);
}

static fv_status amend(const char *text, fv_image_options *options) {
    static const fv_option mean = {"mean", FV_OPTION_NUMBER, 0, NULL, NULL, NULL};
    static const fv_option std = {"std", FV_OPTION_NUMBER, 0, NULL, "(0, inf)", NULL};
    bool is_meta = text && fv_starts_like_json(text);
    FV_SCOPED_JSON cJSON *given =
        is_meta ? fv_json_parse(text, strlen(text)) : fv_json_from_options(text);
    FV_NEED(given);
    FV_TRY(read_members(given, is_meta, options));
    if (options->channels != 1 && options->channels != 3)
        return fv_fail(FV_ERROR_OPTION, "channels must be 1 or 3, got %lld",
                       (long long)options->channels);
    FV_TRY(read_per_channel(given, &mean, (int)options->channels, options->mean));
    return read_per_channel(given, &std, (int)options->channels, options->std);
}

fv_status fv_image_options_amend(const char *text, fv_image_options *options) {
    return amend(text, options) == FV_OK ? FV_OK : fv_fail_within("image options");
}

fv_status fv_image_options_parse(const char *text, fv_image_options *options) {
    *options = (fv_image_options){.std = {1, 1, 1}};
    FV_TRY(fv_options_parse(option_table, NULL, options));
    return fv_image_options_amend(text, options);
}

static void print_per_channel(fv_buffer *out, const char *key, const double *values,
                              int64_t channels) {
    fv_buffer_print(out, ", \"%s\": [", key);
    for (int64_t c = 0; c < channels; c++)
        fv_buffer_print(out, "%s%s", c ? ", " : "", fv_number_text(values[c]).text);
    fv_buffer_print(out, "]");
}

void fv_image_options_print(fv_buffer *out, const fv_image_options *options, fv_extent size) {
    fv_shape shape = FV_SHAPE(options->channels, size.height, size.width);
    /* Without a resize, `input_shape` would cut the middle out of a larger image. */
    bool is_whole = !options->resize[0] && !options->crop[0];
    fv_shape resize =
        is_whole ? FV_SHAPE(size.height, size.width) : fv_shape_of(options->resize, 2);
    fv_buffer_print(out, "\"input_shape\": %s", FV_SHOW(shape));
    if (!options->upright) fv_buffer_print(out, ", \"upright\": false");
    if (options->resize[0] && options->keeps_aspect)
        fv_buffer_print(out, ", \"resize\": %lld", (long long)options->resize[0]);
    else if (options->resize[0] || is_whole)
        fv_buffer_print(out, ", \"resize\": %s", FV_SHOW(resize));
    fv_buffer_print(out, ", \"filter\": \"%s\"", fv_word_at(FILTERS, options->filter).text);
    print_per_channel(out, "mean", options->mean, options->channels);
    print_per_channel(out, "std", options->std, options->channels);
}
