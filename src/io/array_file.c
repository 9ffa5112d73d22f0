#include "io/array_file.h"

#include "io/archive.h"

static const char *const role_options[] = {"input", "target"};
static const char *const usual_names[] = {
    "x|x_train|input|inputs|input.0|images|features|data|arr_0",
    "y|y_train|target|targets|label|labels|arr_1"};

static fv_buffer *read_start(const fv_reader *reader, uint64_t size) {
    FV_SCOPED fv_buffer *bytes = fv_buffer_new();
    if (!bytes || !fv_buffer_extend(bytes, (size_t)size)) return NULL;
    return fv_reader_get(reader, 0, bytes->data, bytes->size) == FV_OK ? fv_steal(&bytes) : NULL;
}

/* Lends the entry's name in the archive. */
static const char *find_entry(const fv_archive *archive, fv_array_role role, const char *name) {
    fv_guess guess = {.given = name ? name : ""};
    const char *found = NULL, *entry;
    int matches = 0;
    for (int64_t i = 0; (entry = fv_archive_name(archive, i)); i++) {
        if (!fv_ends_with(entry, ".npy")) continue;
        fv_short_text stem;
        snprintf(stem.text, sizeof stem.text, "%.*s", (int)(strlen(entry) - 4), entry);
        fv_guess_consider(&guess, stem.text, strlen(stem.text));
        if (name ? strcmp(stem.text, name) != 0 : fv_word_index(usual_names[role], stem.text) < 0)
            continue;
        found = entry;
        matches++;
    }
    if (matches == 1) return found;
    if (name)
        fv_guess_fail(&guess, FV_ERROR_FORMAT, "array");
    else
        fv_fail(FV_ERROR_OPTION, "name one of its arrays in `%s`: %s", role_options[role],
                guess.known[0] ? guess.known : "it has none");
    return NULL;
}

static fv_buffer *read_entry(const fv_reader *reader, fv_array_role role, const char *name,
                             fv_npy *array) {
    FV_SCOPED_ARCHIVE fv_archive *archive = fv_archive_open(reader);
    const char *entry = archive ? find_entry(archive, role, name) : NULL;
    uint64_t size = 0;
    FV_SCOPED fv_buffer *start =
        entry ? fv_archive_peek(archive, entry, FV_NPY_LONGEST_START, &size) : NULL;
    if (!start || fv_npy_parse(start, size, array) != FV_OK) return NULL;
    return fv_archive_read(archive, entry, fv_npy_end(array)); /* and `size` is no less */
}

static fv_buffer *read_file(const fv_reader *reader, fv_npy *array) {
    FV_SCOPED fv_buffer *start = read_start(reader, FV_MIN(reader->size, FV_NPY_LONGEST_START));
    if (!start || fv_npy_parse(start, reader->size, array) != FV_OK) return NULL;
    return read_start(reader, fv_npy_end(array));
}

static fv_buffer *read_bytes(const char *path, fv_array_role role, const char *name,
                             fv_npy *array) {
    FV_SCOPED_READER fv_reader reader = {0};
    char start[3] = "";
    if (fv_reader_open(&reader, path) != FV_OK ||
        fv_reader_get(&reader, 0, start, FV_MIN(reader.size, 2)) != FV_OK)
        return NULL;
    if (strcmp(start, "PK") == 0) return read_entry(&reader, role, name, array);
    if (role == FV_ARRAY_INPUT) return read_file(&reader, array);
    if (!name) return FV_FAIL_NULL(FV_ERROR_OPTION, "name another .npy file in `target`");
    fv_buffer *bytes = read_bytes(name, FV_ARRAY_INPUT, NULL, array);
    if (!bytes) fv_fail_in_file(name);
    return bytes;
}

fv_buffer *fv_array_read(const char *path, fv_array_role role, const char *name, fv_npy *array) {
    fv_buffer *bytes = read_bytes(path, role, name, array);
    if (bytes) array->elements = (const unsigned char *)bytes->data + array->offset;
    return bytes;
}
