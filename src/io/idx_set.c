#include "io/idx_set.h"

#include "core/os.h"
#include "core/text.h"

#include <string.h>

#define SEPARATORS "-._"

static const char *const stems[][2] = {
    [FV_SPLIT_TRAIN] = {"train"}, [FV_SPLIT_TEST] = {"t10k", "test"}};
static const char *const parts[] = {
    [FV_IDX_IMAGES] = "images-idx3-ubyte", [FV_IDX_LABELS] = "labels-idx1-ubyte"};

typedef struct idx_name {
    const char *text; /* NULL if it is not a set's */
    int prefix_length;
    fv_split split;
    fv_idx_part part;
} idx_name;

/* Shortens `*length` by an ending in which "-" stands for any separator. */
static bool strip(const char *text, size_t *length, const char *ending) {
    size_t count = strlen(ending);
    if (count > *length) return false;
    const char *tail = text + *length - count;
    for (size_t i = 0; i < count; i++)
        if (ending[i] == '-' ? !strchr(SEPARATORS, tail[i]) : tail[i] != ending[i]) return false;
    *length -= count;
    return true;
}

static bool is_named(const char *text, const char *stem, const char *part, int *prefix_length) {
    size_t length = strlen(text);
    strip(text, &length, ".gz");
    if (!stem || !strip(text, &length, part) || !strip(text, &length, "-") ||
        !strip(text, &length, stem))
        return false;
    *prefix_length = (int)length;
    return length == 0 || strip(text, &length, "-");
}

static idx_name parse_name(const char *text) {
    if (text[0] == '.') return (idx_name){0}; /* macOS leaves a "._NAME" beside each file */
    int length;
    for (int split = 0; split < FV_LENGTH(stems); split++)
        for (int stem = 0; stem < FV_LENGTH(stems[split]); stem++)
            for (int part = 0; part < FV_LENGTH(parts); part++)
                if (is_named(text, stems[split][stem], parts[part], &length))
                    return (idx_name){text, length, split, part};
    return (idx_name){0};
}

static bool in_same_set(idx_name a, idx_name b) {
    return a.prefix_length == b.prefix_length && !memcmp(a.text, b.text, (size_t)a.prefix_length);
}

static const char *last_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool fv_is_idx_set(const char *path) {
    return fv_os_is_folder(path) || (parse_name(last_name(path)).text && fv_os_exists(path));
}

typedef struct listing {
    fv_buffer *folder, *names;
} listing;

static void list_if_idx(const char *name, void *user) {
    const listing *l = user;
    if (!parse_name(name).text) return;
    size_t length = l->folder->size;
    fv_buffer_print(l->folder, "%s", name);
    if (!l->folder->failed && !fv_os_is_folder(l->folder->data))
        fv_buffer_append(l->names, name, strlen(name) + 1);
    fv_buffer_truncate(l->folder, length);
}

/* Appends the names of the folder's IDX files, each followed by a NUL. */
static fv_status list_files(fv_buffer *folder, fv_buffer *names) {
    FV_TRY(fv_buffer_status(folder));
    const char *path = folder->size ? folder->data : ".";
    FV_TRY(fv_os_list_folder(path, list_if_idx, &(listing){folder, names}));
    FV_TRY(fv_buffer_status(folder));
    return fv_buffer_status(names);
}

#define FOR_EACH_NAME(at, names)                                                                   \
    for (size_t at = 0; (at) < (names)->size; (at) += strlen((names)->data + (at)) + 1)

/* Sets `*member` to a name from the set without a prefix, or else from the only one. */
static fv_status choose_set(const fv_buffer *names, idx_name *member) {
    idx_name first = {0}, rival = {0};
    *member = (idx_name){.text = ""};
    FOR_EACH_NAME(at, names) {
        idx_name name = parse_name(names->data + at);
        if (!name.text) continue;
        if (name.prefix_length == 0) return FV_OK;
        if (!first.text) first = name;
        if (!in_same_set(first, name)) rival = name;
    }
    if (first.text) *member = first;
    if (!rival.text) return FV_OK;
    return fv_fail(FV_ERROR_FORMAT,
                   "the folder has several data sets, such as %.*s* and %.*s*: give the path of "
                   "one's training images in place of the folder",
                   first.prefix_length, first.text, rival.prefix_length, rival.text);
}

/* Of several spellings the first in byte order wins, which puts a file before its gzipped copy. */
static const char *choose_file(const fv_buffer *names, idx_name wanted) {
    const char *best = NULL;
    FOR_EACH_NAME(at, names) {
        idx_name name = parse_name(names->data + at);
        if (name.text && in_same_set(name, wanted) && name.split == wanted.split &&
            name.part == wanted.part && (!best || strcmp(name.text, best) < 0))
            best = name.text;
    }
    return best;
}

static fv_status find(fv_buffer *found, const char *path, fv_split split, fv_idx_part part) {
    bool is_folder = fv_os_is_folder(path);
    idx_name wanted = is_folder ? (idx_name){0} : parse_name(last_name(path));
    if (wanted.split == FV_SPLIT_TEST && split == FV_SPLIT_TRAIN)
        return fv_fail(FV_ERROR_FORMAT, "it is of the test split, but the training split is read");
    if (is_folder)
        fv_buffer_print(found, "%s%s", path, fv_ends_with(path, "/") ? "" : "/");
    else
        fv_buffer_append(found, path, (size_t)(last_name(path) - path));
    FV_SCOPED fv_buffer *names = fv_buffer_new();
    FV_NEED(names);
    FV_TRY(list_files(found, names));
    if (!wanted.text) FV_TRY(choose_set(names, &wanted));

    const char *name =
        choose_file(names, (idx_name){wanted.text, wanted.prefix_length, split, part});
    if (!name)
        return fv_fail(FV_ERROR_IO, "the folder has no file %.*s%s-%s, with or without .gz",
                       wanted.prefix_length, wanted.text, stems[split][0], parts[part]);
    fv_buffer_print(found, "%s", name);
    return fv_buffer_status(found);
}

fv_buffer *fv_idx_set_find(const char *path, fv_split split, fv_idx_part part) {
    FV_SCOPED fv_buffer *found = fv_buffer_new();
    return found && find(found, path, split, part) == FV_OK ? fv_steal(&found) : NULL;
}
