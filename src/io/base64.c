#include "io/base64.h"

#include <string.h>

static const char DIGITS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/* A group of one to three bytes takes one digit more than that, and is padded to four. */
static void encode_group(char *text, const unsigned char *bytes, size_t count) {
    uint32_t bits = 0;
    for (size_t i = 0; i < 3; i++) bits = bits << 8 | (i < count ? bytes[i] : 0);
    memset(text, '=', 4);
    for (size_t i = 0; i <= count; i++) text[i] = DIGITS[bits >> (18 - 6 * i) & 63];
}

fv_status fv_base64_write(fv_writer *writer, const void *bytes, size_t size) {
    char text[4096];
    for (size_t done = 0; done < size;) {
        size_t used = 0;
        for (; done < size && used < sizeof text; done += 3, used += 4)
            encode_group(text + used, (const unsigned char *)bytes + done, FV_MIN(size - done, 3));
        FV_TRY(fv_writer_put(writer, text, used));
    }
    return FV_OK;
}

fv_status fv_base64_decode(const char *text, void *bytes, size_t size) {
    enum { NO_DIGIT = 64 };
    unsigned char values[256], *out = bytes;
    memset(values, NO_DIGIT, sizeof values);
    for (unsigned char i = 0; i < 64; i++) values[(unsigned char)DIGITS[i]] = i;

    for (size_t done = 0, at = 0; done < size; done += 3) {
        size_t count = FV_MIN(size - done, 3);
        uint32_t bits = 0;
        for (size_t i = 0; i < 4; i++, at++) {
            unsigned value = values[(unsigned char)text[at]];
            if (i <= count ? value == NO_DIGIT : text[at] != '=')
                return fv_fail(FV_ERROR_FORMAT, "character %zu of its base64 should be %s", at + 1,
                               i <= count ? "a letter, a digit, + or /" : "the padding =");
            bits = bits << 6 | (value & 63);
        }
        for (size_t i = 0; i < count; i++) out[done + i] = (unsigned char)(bits >> (16 - 8 * i));
    }
    return FV_OK;
}
