#include "io/foreign.h"

#include <string.h>

#define KIND(signature, description)                                                               \
    { signature, sizeof(signature) - 1, description }

static const struct {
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
    KIND("\xff\xfe", "text in UTF-16; JSON must be saved as UTF-8"),
    KIND("\xfe\xff", "text in UTF-16; JSON must be saved as UTF-8"),
    KIND("version https://git-lfs", "a Git LFS pointer; `git lfs pull` fetches the real file"),
};

fv_status fv_fail_foreign(const fv_reader *reader, const char *expected) {
    char start[32];
    size_t size = FV_MIN(reader->size, sizeof start);
    FV_TRY(fv_reader_get(reader, 0, start, size));
    for (int i = 0; i < FV_LENGTH(kinds); i++)
        if (size >= kinds[i].size && memcmp(start, kinds[i].signature, kinds[i].size) == 0)
            return fv_fail(FV_ERROR_FORMAT, "it is not %s: it is %s", expected,
                           kinds[i].description);
    return fv_fail(FV_ERROR_FORMAT, "it is not %s", expected);
}
