/* A profile in Chrome's trace event format: an event for each section, with its primitives
 * inside. */
#include "profile/profile.h"

#include "core/floats.h"
#include "io/stream.h"

#include <math.h>

static const char *const op_kinds[FV_OP_COUNT] = {
#define X(kind, function, name) #kind,
    FV_OPS(X)
#undef X
};

static long long nanoseconds(const fv_profile *profile, size_t reading) {
    return llround(1e9 * profile->readings[reading]);
}

/* As whole numbers, which no locale changes, and whose differences nest exactly. */
static void print_microseconds(fv_buffer *text, const char *key, long long amount) {
    fv_buffer_print(text, ", \"%s\": %lld.%03lld", key, amount / 1000, amount % 1000);
}

/* A section's is that of its primitives too. */
static fv_cost whole_cost(const fv_profile *profile, const fv_span *span) {
    fv_cost cost = span->cost;
    if (span->kind != FV_WHOLE_SECTION) return cost;
    while (++span < profile->spans + profile->span_count && span->kind != FV_WHOLE_SECTION) {
        cost.flops += span->cost.flops;
        cost.bytes += span->cost.bytes;
    }
    return cost;
}

static fv_status print_event(fv_buffer *text, const fv_profile *profile, const fv_span *span) {
    const fv_profile_row *row = &profile->rows[span->row];
    bool is_section = span->kind == FV_WHOLE_SECTION;
    FV_SCOPED fv_buffer *name = fv_buffer_new();
    FV_NEED(name);
    fv_buffer_print(name, "%s", is_section ? row->type : op_kinds[span->kind]);
    if (is_section && *row->path) fv_buffer_print(name, " %s", row->path);
    FV_TRY(fv_buffer_status(name));
    fv_buffer_print(text, ",\n{\"name\": ");
    fv_json_print_string(text, name->data);
    fv_buffer_print(text, ", \"cat\": \"%s\", \"ph\": \"X\", \"pid\": 1, \"tid\": 1",
                    is_section ? fv_direction_name(row->direction) : "primitive");
    long long start = nanoseconds(profile, span->start);
    print_microseconds(text, "ts", start);
    print_microseconds(text, "dur", nanoseconds(profile, span->end) - start);
    fv_cost cost = whole_cost(profile, span);
    fv_buffer_print(text, ", \"args\": {\"flops\": %s, \"bytes\": %s}}",
                    fv_number_text(cost.flops).text, fv_number_text(cost.bytes).text);
    return FV_OK;
}

static fv_status write_trace(fv_writer *writer, const void *subject) {
    const fv_profile *profile = subject;
    FV_SCOPED fv_buffer *text = fv_buffer_new();
    FV_NEED(text);
    fv_buffer_print(text, "{\"traceEvents\": [\n{\"name\": \"process_name\", \"ph\": \"M\", "
                          "\"pid\": 1, \"args\": {\"name\": ");
    fv_json_print_string(text, profile->device->description);
    fv_buffer_print(text, "}}");
    for (size_t i = 0; i < profile->span_count; i++) {
        FV_TRY(print_event(text, profile, &profile->spans[i]));
        FV_TRY(fv_writer_drain(writer, text));
    }
    fv_buffer_print(text, "]}\n");
    return fv_writer_drain(writer, text);
}

fv_status fv_profile_save_trace(const fv_profile *profile, const char *path) {
    FV_OWN_FLOATS();
    FV_NEED(FV_IS(profile, PROFILE) && FV_GIVEN(path));
    return fv_write_file(path, write_trace, profile);
}
