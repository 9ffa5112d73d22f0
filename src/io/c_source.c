#include "io/c_source.h"

#include "core/text.h"

#include <string.h>

enum { BYTES_A_LINE = 1000 };

typedef struct source {
    const fv_buffer *bytes;
    const char *name;
} source;

/* The ending keeps it from being a keyword. */
static fv_short_text name_for(const char *path) {
    const char *start = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    fv_short_text name;
    int length = FV_MIN((int)strlen(start) - (int)strlen(".c"), 100);
    snprintf(name.text, sizeof name.text, "%s%.*s_bytes",
             *start >= '0' && *start <= '9' ? "model_" : "", length, start);
    for (char *at = name.text; *at; at++)
        if (!((*at | ' ') >= 'a' && (*at | ' ') <= 'z') && !(*at >= '0' && *at <= '9')) *at = '_';
    return name;
}

/* Compilers read a string many times faster than a list of numbers. */
static void print_line(fv_buffer *out, const char *bytes, size_t size) {
    char line[4 * BYTES_A_LINE], *end = line;
    for (size_t i = 0; i < size; i++) {
        unsigned byte = (unsigned char)bytes[i];
        bool is_plain = byte >= ' ' && byte <= '~' && !strchr("\"\\?", (int)byte);
        *end++ = (char)(is_plain ? byte : '\\');
        for (int shift = 6; !is_plain && shift >= 0; shift -= 3)
            *end++ = (char)('0' + (byte >> shift & 7));
    }
    fv_buffer_print(out, "\n\"%.*s\"", (int)(end - line), line);
}

static fv_status write_source(fv_writer *writer, const void *subject) {
    const source *s = subject;
    FV_SCOPED fv_buffer *text = fv_buffer_new();
    FV_NEED(text);
    fv_buffer_print(
        text,
        "/* A Fovea model, for fv_load_memory(%s, %s_size, NULL). */\n"
        "#include <stddef.h>\n\n"
        "#ifdef __GNUC__\n#pragma GCC diagnostic ignored \"-Woverlength-strings\"\n#endif\n\n"
        "#ifdef __cplusplus\nextern \"C\" {\n#endif\n"
        "extern const unsigned char %s[];\nextern const size_t %s_size;\n"
        "#ifdef __cplusplus\n}\n#endif\n\n"
        "const size_t %s_size = %zu;\nconst unsigned char %s[] =",
        s->name, s->name, s->name, s->name, s->name, s->bytes->size, s->name);
    for (size_t done = 0; done < s->bytes->size; done += BYTES_A_LINE) {
        print_line(text, s->bytes->data + done, FV_MIN(s->bytes->size - done, BYTES_A_LINE));
        FV_TRY(fv_writer_drain(writer, text));
    }
    fv_buffer_print(text, ";\n");
    return fv_writer_drain(writer, text);
}

fv_status fv_save_as_c_source(fv_buffer *bytes, const char *path) {
    if (!bytes) return fv_fail_in_file(path);
    fv_status status = fv_write_file(path, write_source, &(source){bytes, name_for(path).text});
    fv_unref(bytes);
    return status;
}
