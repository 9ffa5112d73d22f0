#include "io/gzip.h"

#include "io/limits.h"

enum { INPUT_SIZE = 1 << 16, MOST_OUTPUT = 1 << 30, GZIP_WRAPPER = 16 };

static voidpf allocate(voidpf unused, uInt count, uInt size) {
    (void)unused;
    return fv_alloc_zeros(count, size);
}

static void release(voidpf unused, voidpf memory) {
    (void)unused;
    fv_free(memory);
}

static fv_status fail_zlib(const z_stream *stream, int code) {
    if (code == Z_MEM_ERROR) return fv_fail(FV_ERROR_MEMORY, "out of memory for decompressing");
    if (code == Z_BUF_ERROR) return fv_fail(FV_ERROR_FORMAT, "its gzip data is truncated");
    return fv_fail(FV_ERROR_FORMAT, "its gzip data is corrupt: %s",
                   stream->msg ? stream->msg : zError(code));
}

fv_status fv_gzip_open(fv_gzip *gzip, const fv_reader *reader) {
    *gzip = (fv_gzip){reader, .stream = {.zalloc = allocate, .zfree = release}};
    unsigned char magic[2] = {0};
    FV_TRY(fv_reader_get(reader, 0, magic, FV_MIN(reader->size, sizeof magic)));
    if (magic[0] != 0x1f || magic[1] != 0x8b) return FV_OK;
    FV_NEED(gzip->input = fv_alloc(INPUT_SIZE));
    int code = inflateInit2(&gzip->stream, MAX_WBITS + GZIP_WRAPPER);
    return code == Z_OK ? FV_OK : fail_zlib(&gzip->stream, code);
}

void fv_gzip_close(fv_gzip *gzip) {
    if (gzip->input) inflateEnd(&gzip->stream);
    fv_free(gzip->input);
    *gzip = (fv_gzip){0};
}

static fv_status take(fv_gzip *gzip, void *bytes, size_t size, size_t *got) {
    *got = FV_MIN(size, gzip->reader->size - gzip->offset);
    FV_TRY(fv_reader_get(gzip->reader, gzip->offset, bytes, *got));
    gzip->offset += *got;
    return FV_OK;
}

fv_status fv_gzip_read(fv_gzip *gzip, void *bytes, size_t size, size_t *got) {
    if (!gzip->input) return take(gzip, bytes, size, got);
    z_stream *stream = &gzip->stream;
    for (*got = 0; *got < size; *got = (size_t)(stream->next_out - (Bytef *)bytes)) {
        if (stream->avail_in == 0) {
            size_t taken;
            FV_TRY(take(gzip, gzip->input, INPUT_SIZE, &taken));
            stream->next_in = gzip->input;
            stream->avail_in = (uInt)taken;
        }
        if (gzip->member_ended && stream->avail_in == 0) break;
        if (gzip->member_ended) inflateReset(stream);
        stream->next_out = (Bytef *)bytes + *got;
        stream->avail_out = (uInt)FV_MIN(size - *got, MOST_OUTPUT);
        int code = inflate(stream, Z_NO_FLUSH);
        if (code != Z_OK && code != Z_STREAM_END) return fail_zlib(stream, code);
        gzip->member_ended = code == Z_STREAM_END;
    }
    return FV_OK;
}

/* Reads the content through, until it has passed `enough` bytes. */
static fv_status count_content(const fv_reader *reader, uint64_t enough, uint64_t *count) {
    FV_SCOPED_GZIP fv_gzip gzip = {0};
    FV_SCOPED_MEMORY char *piece = fv_alloc(INPUT_SIZE);
    FV_NEED(piece);
    FV_TRY(fv_gzip_open(&gzip, reader));
    *count = 0;
    for (size_t got = INPUT_SIZE; got == INPUT_SIZE && *count <= enough; *count += got)
        FV_TRY(fv_gzip_read(&gzip, piece, INPUT_SIZE, &got));
    return FV_OK;
}

fv_status fv_gzip_verify_size(const fv_gzip *gzip, uint64_t promised, uint64_t *found) {
    *found = gzip->reader->size;
    if (!gzip->input || promised / FV_DEFLATE_BEST_RATIO > *found) return FV_OK;
    FV_TRY(fv_check_inflation(promised, gzip->reader->size, FV_DATA_ALLOWANCE));
    *found = promised;
    return promised <= FV_TAKEN_ON_TRUST ? FV_OK : count_content(gzip->reader, promised, found);
}
