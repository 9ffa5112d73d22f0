#include "io/archive.h"

#ifdef FOVEA_ZIP

#include "io/limits.h"

#include <zip.h>

enum { PIECE = 1 << 14 };

struct fv_archive {
    zip_t *zip;
    const fv_reader *reader;
    uint64_t position;
    uint64_t bytes_read; /* in all, since entries may overlap or be read again */
    zip_error_t error;
};

static fv_status fail_zip(zip_error_t *error) {
    int code = zip_error_code_zip(error);
    if (code == ZIP_ER_MEMORY) return fv_fail(FV_ERROR_MEMORY, "out of memory in libzip");
    if (code == ZIP_ER_NOZIP)
        return fv_fail(FV_ERROR_FORMAT,
                       "it is a ZIP archive that is truncated: it has no directory");
    return fv_fail(code == ZIP_ER_READ ? FV_ERROR_IO : FV_ERROR_FORMAT,
                   "the ZIP archive is unusable: %s", zip_error_strerror(error));
}

static zip_int64_t serve_bytes(fv_archive *archive, void *bytes, uint64_t size) {
    size = FV_MIN(size, archive->reader->size - archive->position);
    if (fv_reader_get(archive->reader, archive->position, bytes, size) != FV_OK) {
        zip_error_set(&archive->error, ZIP_ER_READ, 0);
        return -1;
    }
    archive->position += size;
    return (zip_int64_t)size;
}

static zip_int64_t serve(void *self, void *data, zip_uint64_t size, zip_source_cmd_t command) {
    fv_archive *archive = self;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_READ: return serve_bytes(archive, data, size);
    case ZIP_SOURCE_TELL: return (zip_int64_t)archive->position;
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&archive->error, data, size);
    case ZIP_SOURCE_SEEK: {
        zip_int64_t to = zip_source_seek_compute_offset(archive->position, archive->reader->size,
                                                        data, size, &archive->error);
        if (to >= 0) archive->position = (uint64_t)to;
        return FV_MIN(to, 0);
    }
    case ZIP_SOURCE_STAT:
        *(zip_stat_t *)data = (zip_stat_t){.valid = ZIP_STAT_SIZE, .size = archive->reader->size};
        return sizeof(zip_stat_t);
    default: return 0;
    }
}

/* Takes the source, unless that is NULL and has left the error. */
static zip_t *open_source(zip_source_t *source, int flags, zip_error_t *error) {
    zip_t *zip = source ? zip_open_from_source(source, flags, error) : NULL;
    if (!zip) fail_zip(error);
    if (!zip) zip_source_free(source);
    zip_error_fini(error);
    return zip;
}

fv_archive *fv_archive_open(const fv_reader *reader) {
    FV_SCOPED_ARCHIVE fv_archive *archive = fv_alloc_zeros(1, sizeof *archive);
    if (!archive) return NULL;
    archive->reader = reader;
    zip_error_t error = {0};
    archive->zip =
        open_source(zip_source_function_create(serve, archive, &error), ZIP_RDONLY, &error);
    return archive->zip ? fv_steal(&archive) : NULL;
}

void fv_archive_close(fv_archive **archive) {
    if (*archive && (*archive)->zip) zip_discard((*archive)->zip);
    fv_free(fv_steal(archive));
}

bool fv_archive_has(const fv_archive *archive, const char *name) {
    return zip_name_locate(archive->zip, name, 0) >= 0;
}

const char *fv_archive_name(const fv_archive *archive, int64_t index) {
    return zip_get_name(archive->zip, (zip_uint64_t)index, ZIP_FL_ENC_RAW);
}

static fv_status find_entry(fv_archive *archive, const char *name, zip_stat_t *entry) {
    if (zip_stat(archive->zip, name, 0, entry) != 0)
        return fv_fail(FV_ERROR_FORMAT, "it is missing");
    uint64_t ratio = entry->comp_method == ZIP_CM_STORE ? 1 : FV_DEFLATE_BEST_RATIO;
    if (entry->size / ratio <= FV_MIN(entry->comp_size, archive->reader->size)) return FV_OK;
    return fv_fail(FV_ERROR_FORMAT, "the archive is too small to hold its %llu bytes",
                   (unsigned long long)entry->size);
}

/* Reads the first `size` bytes into `bytes`, or past them if that is NULL. If they should be all,
 * it asks for more, since libzip compares the checksum when it meets the end. */
static fv_status read_from_start(fv_archive *archive, const zip_stat_t *entry, char *bytes,
                                 uint64_t size) {
    zip_file_t *file = zip_fopen_index(archive->zip, entry->index, 0);
    if (!file) return fail_zip(zip_get_error(archive->zip));
    char piece[PIECE];
    uint64_t done = 0;
    zip_int64_t got = 1;
    for (; got > 0 && done < size; done += (uint64_t)FV_MAX(got, 0))
        got = bytes ? zip_fread(file, bytes + done, size - done)
                    : zip_fread(file, piece, FV_MIN(size - done, sizeof piece));
    zip_int64_t extra = got >= 0 && size == entry->size ? zip_fread(file, piece, 1) : 0;
    fv_status status = FV_OK;
    if (got < 0 || extra < 0)
        status = fail_zip(zip_file_get_error(file));
    else if (done < size || extra > 0)
        status = fv_fail(FV_ERROR_FORMAT, "it is not as long as the directory says");
    zip_fclose(file);
    return status;
}

static fv_status read_into(fv_archive *archive, const zip_stat_t *entry, fv_buffer *bytes,
                           uint64_t size) {
    if (!fv_buffer_extend(bytes, size)) return fv_buffer_status(bytes);
    return read_from_start(archive, entry, bytes->data, size);
}

static fv_status read_entry(fv_archive *archive, const char *name, uint64_t most,
                            fv_buffer *bytes) {
    zip_stat_t entry;
    FV_TRY(find_entry(archive, name, &entry));
    if (entry.size > most)
        return fv_fail(FV_ERROR_FORMAT, "expected at most %llu bytes, got %llu",
                       (unsigned long long)most, (unsigned long long)entry.size);
    archive->bytes_read += entry.size;
    FV_TRY(fv_check_inflation(archive->bytes_read, archive->reader->size, FV_DATA_ALLOWANCE));
    if (entry.size > FV_TAKEN_ON_TRUST && entry.comp_method != ZIP_CM_STORE)
        FV_TRY(read_from_start(archive, &entry, NULL, entry.size));
    return read_into(archive, &entry, bytes, entry.size);
}

static fv_buffer *fail_in_entry(const char *name) {
    fv_fail_within("the entry \"%.80s\"", name);
    return NULL;
}

fv_buffer *fv_archive_read(fv_archive *archive, const char *name, uint64_t most) {
    FV_SCOPED fv_buffer *bytes = fv_buffer_new();
    if (bytes && read_entry(archive, name, most, bytes) == FV_OK) return fv_steal(&bytes);
    return fail_in_entry(name);
}

fv_buffer *fv_archive_peek(fv_archive *archive, const char *name, uint64_t most, uint64_t *size) {
    FV_SCOPED fv_buffer *bytes = fv_buffer_new();
    zip_stat_t entry;
    if (!bytes || find_entry(archive, name, &entry) != FV_OK ||
        read_into(archive, &entry, bytes, FV_MIN(most, entry.size)) != FV_OK)
        return fail_in_entry(name);
    *size = entry.size;
    return fv_steal(&bytes);
}

/* Takes the archive. Weights hardly shrink, so it deflates at the quickest level. */
static fv_status fill(zip_t *zip, const fv_dict *entries) {
    bool is_sound = true;
    for (int64_t i = 0; is_sound && i < fv_dict_count(entries); i++) {
        const fv_buffer *bytes = fv_dict_at(entries, i);
        zip_source_t *source = zip_source_buffer(zip, bytes->data, bytes->size, 0);
        zip_int64_t index = source ? zip_file_add(zip, fv_dict_name(entries, i), source, 0) : -1;
        if (index < 0) zip_source_free(source);
        is_sound = index >= 0 &&
                   zip_set_file_compression(zip, (zip_uint64_t)index, ZIP_CM_DEFLATE, 1) == 0;
    }
    if (is_sound && zip_close(zip) == 0) return FV_OK;
    fv_status status = fail_zip(zip_get_error(zip));
    zip_discard(zip);
    return status;
}

static fv_status copy_out(fv_writer *writer, zip_source_t *memory) {
    if (zip_source_open(memory) != 0) return fail_zip(zip_source_error(memory));
    char piece[PIECE];
    zip_int64_t size;
    while ((size = zip_source_read(memory, piece, sizeof piece)) > 0)
        FV_TRY(fv_writer_put(writer, piece, (size_t)size));
    return size == 0 ? FV_OK : fail_zip(zip_source_error(memory));
}

fv_status fv_archive_write(fv_writer *writer, const fv_dict *entries) {
    zip_error_t error = {0};
    zip_source_t *memory = zip_source_buffer_create(NULL, 0, 0, &error);
    zip_t *zip = open_source(memory, ZIP_TRUNCATE, &error);
    FV_NEED(zip);
    zip_source_keep(memory);
    fv_status status = fill(zip, entries);
    if (status == FV_OK) status = copy_out(writer, memory);
    zip_source_free(memory);
    return status;
}

#else

static fv_status fail_without_libzip(void) {
    return fv_fail(FV_ERROR_UNSUPPORTED,
                   "this build has no ZIP archives: install libzip (the package libzip-dev) and "
                   "build Fovea again with FOVEA_ZIP on");
}

fv_archive *fv_archive_open(const fv_reader *reader) {
    (void)reader;
    fail_without_libzip();
    return NULL;
}

void fv_archive_close(fv_archive **archive) {
    (void)archive;
}

bool fv_archive_has(const fv_archive *archive, const char *name) {
    (void)archive, (void)name;
    return false;
}

const char *fv_archive_name(const fv_archive *archive, int64_t index) {
    (void)archive, (void)index;
    return NULL;
}

fv_buffer *fv_archive_read(fv_archive *archive, const char *name, uint64_t most) {
    (void)archive, (void)name, (void)most;
    fail_without_libzip();
    return NULL;
}

fv_buffer *fv_archive_peek(fv_archive *archive, const char *name, uint64_t most, uint64_t *size) {
    *size = 0;
    return fv_archive_read(archive, name, most);
}

fv_status fv_archive_write(fv_writer *writer, const fv_dict *entries) {
    (void)writer, (void)entries;
    return fail_without_libzip();
}

#endif
