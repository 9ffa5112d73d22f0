#include "report/pages.h"

#include "check/specimen.h"
#include "cli/program.h"
#include "io/stream.h"

#include <string.h>

fv_buffer *page_at(const char *path) {
    FV_SCOPED_READER fv_reader reader = {0};
    FV_SCOPED fv_buffer *page = fv_buffer_new();
    if (!page || fv_reader_open(&reader, path) != FV_OK) return NULL;
    char *bytes = fv_buffer_extend(page, reader.size);
    return bytes && fv_reader_get(&reader, 0, bytes, reader.size) == FV_OK ? fv_steal(&page) : NULL;
}

fv_buffer *page_of(fv_layer *taken, const char *shapes, const char *options, fv_status expected) {
    FV_SCOPED fv_layer *layer = taken;
    FV_SCOPED fv_context *ctx = test_context("strict=false");
    const char *path = test_path("report.html");
    remove(path);
    EXPECT(fv_check_and_report(ctx, layer, shapes, options, path, NULL) == expected);
    specimen_release_leaks();
    fv_buffer *page = page_at(path);
    EXPECT(page);
    return page;
}

int count_in(const fv_buffer *page, const char *words) {
    int count = 0;
    for (const char *at = page ? fv_buffer_data(page) : ""; (at = strstr(at, words)); at++) count++;
    return count;
}

double number_in(const fv_buffer *page, const char *words) {
    return number_after(page ? fv_buffer_data(page) : "", words);
}
