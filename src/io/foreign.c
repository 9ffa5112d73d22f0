#include "io/foreign.h"

#include <string.h>

#define KIND_AT(offset, signature, description)                                                    \
    { offset, signature, sizeof(signature) - 1, description }
#define KIND(signature, description) KIND_AT(0, signature, description)

static const struct {
    size_t offset;
    const char *signature;
    size_t size;
    const char *description;
} kinds[] = {
    KIND("PK\3\4", "a ZIP archive, as torch.save and numpy.savez write"),
    KIND("\x80\2\x8a\n", "a pickle, as older versions of torch.save write"),
    KIND("\x93NUMPY", "a NumPy array"),
    KIND("\x89HDF", "an HDF5 file"),
    KIND("\x1f\x8b\x08", "gzipped"),
    KIND("\0\0\x08", "an IDX file"),
    KIND("\xff\xfe", "text in UTF-16 or UTF-32"),
    KIND("\xfe\xff", "text in UTF-16"),
    KIND("version https://git-lfs", "a Git LFS pointer; `git lfs pull` fetches the real file"),
    KIND("```", "Markdown; remove the fence on line 1, and the last"),
    KIND("GGUF", "a GGUF file"),
    KIND("<!DOCTYPE html", "a web page"),
    KIND("<!doctype html", "a web page"),
    KIND("GIF8", "a GIF image"),
    KIND("II*\0", "a TIFF image"),
    KIND("MM\0*", "a TIFF image"),
    KIND_AT(8, "WEBP", "a WebP image"),
    KIND_AT(4, "ftyphei", "a HEIC image"),
    KIND_AT(4, "ftypavi", "an AVIF image"),
};

/* In ASCII written as UTF-16, every other byte is zero. */
static bool is_wide_ascii(const char *start, size_t size) {
    for (size_t i = 0; i < size; i++) {
        bool is_high_half = i % 2 == (start[0] ? 1 : 0);
        if (is_high_half ? start[i] != 0 : start[i] < '\t' || start[i] > '~') return false;
    }
    return size >= 8;
}

fv_status fv_fail_foreign(const fv_reader *reader, const char *expected) {
    char start[32];
    size_t size = FV_MIN(reader->size, sizeof start);
    FV_TRY(fv_reader_get(reader, 0, start, size));
    for (int i = 0; i < FV_LENGTH(kinds); i++)
        if (size >= kinds[i].offset + kinds[i].size &&
            memcmp(start + kinds[i].offset, kinds[i].signature, kinds[i].size) == 0)
            return fv_fail(FV_ERROR_FORMAT, "it is not %s: it is %s", expected,
                           kinds[i].description);
    return fv_fail(FV_ERROR_FORMAT, "it is not %s%s", expected,
                   is_wide_ascii(start, size) ? ": it is text in UTF-16 without a byte order mark"
                                              : "");
}
