/* A folder of images as a data set. It holds the files' names, and decodes them on demand. */
#include "core/context.h"
#include "core/floats.h"
#include "core/json.h"
#include "image/image.h"
#include "io/data.h"
#include "io/stream.h"

#include <stdlib.h>

#define IMAGE_FILE ".jpg, .jpeg, .png, .pgm or .ppm file"
#define READ_ENDINGS "jpg|jpeg|jpe|jfif|png|pgm|ppm"
#define OTHER_ENDINGS "bmp|gif|tif|tiff|webp|heic|heif|avif|jxl|jp2|tga|pbm"
#define SYSTEM_FOLDERS "__MACOSX|__pycache__|@eaDir|$RECYCLE.BIN|System Volume Information"

enum { MOST_DEPTH = 16 }; /* which ends a loop of links */

typedef struct image_file {
    char *path;
    int64_t label;
} image_file;

typedef struct image_set {
    fv_item_source source;
    fv_legend *legend; /* NULL for images with no classes */
    fv_image_options options;
    fv_extent size; /* of the first image, and so of all */
    image_file *files;
    size_t count, capacity;
} image_set;

static void destroy(void *self) {
    image_set *set = self;
    for (size_t i = 0; i < set->count; i++) fv_free(set->files[i].path);
    fv_free(set->files);
    fv_unref(set->legend);
}

/* The paths of what a folder shows, in byte order. */
typedef struct listing {
    const char *folder;
    char **paths;
    size_t count, capacity;
    fv_status status;
} listing;

static void free_listing(listing *l) {
    for (size_t i = 0; i < l->count; i++) fv_free(l->paths[i]);
    fv_free(l->paths);
}

static fv_status add_path(listing *l, const char *name) {
    char **paths = fv_grow(l->paths, &l->capacity, l->count + 1, sizeof *paths);
    FV_NEED(paths);
    l->paths = paths;
    size_t size = strlen(l->folder) + strlen(name) + 2;
    FV_NEED(paths[l->count] = fv_alloc(size));
    snprintf(paths[l->count++], size, "%s%s%s", l->folder, fv_ends_with(l->folder, "/") ? "" : "/",
             name);
    return FV_OK;
}

static void list_unless_hidden(const char *name, void *user) {
    listing *l = user;
    bool is_hidden = name[0] == '.' || fv_word_index(SYSTEM_FOLDERS, name) >= 0;
    if (l->status == FV_OK && !is_hidden) l->status = add_path(l, name);
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static fv_status list(listing *l) {
    if (fv_os_list_folder(l->folder, list_unless_hidden, l) != FV_OK)
        return fv_fail_in_file(l->folder);
    if (l->count) qsort(l->paths, l->count, sizeof *l->paths, compare_paths);
    return l->status;
}

static bool has_ending(const char *path, const char *endings) {
    const char *dot = strrchr(path, '.');
    return dot && fv_word_index(endings, dot + 1) >= 0;
}

/* Takes the path, unless it fails. */
static fv_status add_file(image_set *set, char **path) {
    image_file *files = fv_grow(set->files, &set->capacity, set->count + 1, sizeof *files);
    FV_NEED(files);
    set->files = files;
    files[set->count++] =
        (image_file){fv_steal(path), set->legend ? set->legend->classes.count - 1 : 0};
    return FV_OK;
}

/* Adds the images in a folder and below it to the newest class. */
static fv_status add_images(image_set *set, const char *folder, int depth) {
    if (depth > MOST_DEPTH) {
        fv_fail(FV_ERROR_FORMAT, "folders are nested more than %d deep", MOST_DEPTH);
        return fv_fail_in_file(folder);
    }
    __attribute__((cleanup(free_listing))) listing l = {.folder = folder};
    FV_TRY(list(&l));
    for (size_t i = 0; i < l.count; i++) {
        if (fv_os_is_folder(l.paths[i])) {
            FV_TRY(add_images(set, l.paths[i], depth + 1));
        } else if (has_ending(l.paths[i], READ_ENDINGS)) {
            FV_TRY(add_file(set, &l.paths[i]));
        } else if (!set->options.skip_other_formats && has_ending(l.paths[i], OTHER_ENDINGS)) {
            fv_fail(FV_ERROR_FORMAT,
                    "pictures of this format are not read: convert them to JPEG or "
                    "PNG, or give the image option skip_other_formats=true");
            return fv_fail_in_file(l.paths[i]);
        }
    }
    return FV_OK;
}

static fv_status add_class(image_set *set, const char *folder) {
    const char *name = strrchr(folder, '/') + 1;
    size_t before = set->count;
    if (fv_check_utf8(name) != FV_OK) return fv_fail_in_file(folder);
    FV_TRY(fv_table_add_name(&set->legend->classes, name, NULL));
    FV_TRY(add_images(set, folder, 1));
    if (set->count > before) return FV_OK;
    fv_fail(FV_ERROR_FORMAT, "the class has no " IMAGE_FILE);
    return fv_fail_in_file(folder);
}

static fv_status add_classes(image_set *set, const char *folder) {
    __attribute__((cleanup(free_listing))) listing l = {.folder = folder};
    FV_TRY(list(&l));
    for (size_t i = 0; i < l.count; i++)
        if (fv_os_is_folder(l.paths[i])) FV_TRY(add_class(set, l.paths[i]));
    if (set->count) return FV_OK;
    fv_fail(FV_ERROR_FORMAT, "expected a folder of images for each class, but it has no folder");
    return fv_fail_in_file(folder);
}

static fv_status decode_item(const image_set *set, int64_t item, float *values) {
    const char *path = set->files[item].path;
    FV_SCOPED_RASTER fv_raster raster = {0};
    FV_TRY(fv_image_read(path, &set->options, &raster));
    if (raster.size.height != set->size.height || raster.size.width != set->size.width) {
        fv_fail(FV_ERROR_SHAPE,
                "it comes out as [%lld, %lld], but the first image as [%lld, %lld]: give `resize` "
                "and `crop`",
                (long long)raster.size.height, (long long)raster.size.width,
                (long long)set->size.height, (long long)set->size.width);
        return fv_fail_in_file(path);
    }
    fv_image_normalise(&raster, &set->options, values);
    return FV_OK;
}

typedef struct decoding {
    const image_set *set;
    const int64_t *items;
    fv_tensor *images;
    fv_saved_error *errors; /* for each image, since an error stays in the thread that met it */
} decoding;

static void decode_task(const void *job, int64_t row, int thread) {
    (void)thread;
    const decoding *d = job;
    float *values = (float *)fv_address(d->images) + row * d->images->strides[0];
    if (decode_item(d->set, d->items[row], values) != FV_OK) d->errors[row] = fv_error_save();
}

static fv_status read_items(fv_context *ctx, const fv_item_source *source, const int64_t *items,
                            int64_t count, fv_tensor **batch) {
    const image_set *set = (const image_set *)source;
    fv_shape shape = FV_SHAPE(count, set->options.channels, set->size.height, set->size.width);
    FV_NEED(batch[0] = fv_tensor_empty(ctx, FV_F32, shape));
    if (set->legend) FV_NEED(batch[1] = fv_tensor_empty(ctx, FV_I64, FV_SHAPE(count)));
    FV_SCOPED_MEMORY fv_saved_error *errors = fv_alloc_zeros((size_t)count, sizeof *errors);
    FV_NEED(errors);
    ctx->device->class->run_tasks(ctx, decode_task, &(decoding){set, items, batch[0], errors},
                                  count);
    for (int64_t i = 0; i < count; i++) {
        if (set->legend) ((int64_t *)fv_address(batch[1]))[i] = set->files[items[i]].label;
        if (errors[i].code == FV_OK) continue;
        fv_error_restore(&errors[i]);
        return errors[i].code;
    }
    return FV_OK;
}

static image_set *new_set(const char *meta, const char *options) {
    FV_SCOPED image_set *set = fv_object_new(FV_TYPE_DATA, sizeof *set, destroy);
    if (!set || fv_image_options_parse(meta, &set->options) != FV_OK ||
        fv_image_options_amend(options, &set->options) != FV_OK)
        return NULL;
    set->source.read = read_items;
    return fv_steal(&set);
}

static fv_data *data_of(image_set *set) {
    FV_SCOPED_RASTER fv_raster first = {0};
    if (fv_image_read(set->files[0].path, &set->options, &first) != FV_OK) return NULL;
    set->size = first.size;
    return fv_data_from_source(&set->source, set->legend ? 2 : 1, (int64_t)set->count);
}

fv_data *fv_data_from_images(const char *folder, const char *meta, const char *options) {
    FV_OWN_FLOATS();
    FV_SCOPED image_set *set = FV_GIVEN(folder) ? new_set(meta, options) : NULL;
    if (set) set->legend = fv_legend_new();
    if (!set || !set->legend || add_classes(set, folder) != FV_OK) return NULL;
    FV_SCOPED fv_data *data = data_of(set);
    if (!data) return NULL;
    data->legend = fv_ref(set->legend);
    fv_image_options_print(set->legend->meta, &set->options, set->size);
    return fv_legend_finish(set->legend) == FV_OK ? fv_steal(&data) : NULL;
}

static fv_status add_file_or_folder(image_set *set, const char *path) {
    if (!fv_os_is_folder(path)) {
        FV_SCOPED_MEMORY char *copy = fv_copy_text(path);
        FV_NEED(copy);
        return add_file(set, &copy);
    }
    FV_TRY(add_images(set, path, 0));
    if (set->count) return FV_OK;
    fv_fail(FV_ERROR_FORMAT, "the folder has no " IMAGE_FILE);
    return fv_fail_in_file(path);
}

fv_data *fv_image_inputs(const char *path, const char *meta, const char *options) {
    FV_SCOPED image_set *set = new_set(meta, options);
    if (!set) return NULL;
    FV_SCOPED fv_data *data = add_file_or_folder(set, path) == FV_OK ? data_of(set) : NULL;
    if (data) data->captions = fv_buffer_new();
    if (!data || !data->captions) return NULL;
    data->caption_count = 1;
    fv_buffer_append(data->captions, "file", sizeof "file");
    for (size_t i = 0; i < set->count; i++)
        fv_buffer_append(data->captions, set->files[i].path, strlen(set->files[i].path) + 1);
    return fv_buffer_status(data->captions) == FV_OK ? fv_steal(&data) : NULL;
}
