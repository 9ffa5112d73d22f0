/* A profile as text. */
#include "profile/profile.h"

#include "core/floats.h"

#include <stdlib.h>

enum { WIDEST_NAME = 60 };

typedef struct page {
    fv_buffer *text;
    const fv_profile *profile;
    double steps;
    double seconds; /* in all rows */
    int path_width, type_width;
} page;

static void print_summary(const page *p) {
    const fv_limits *limits = &p->profile->limits;
    fv_buffer_print(p->text, "%.4g ms a step on %s, %.4g ms of it in these rows.\n",
                    1e3 * p->profile->seconds / p->steps, p->profile->device->description,
                    1e3 * p->seconds / p->steps);
    for (int precision = 0; precision < FV_PRECISION_COUNT; precision++)
        if (limits->flops_a_second[precision] > 0)
            fv_buffer_print(p->text, "Limit of a product in %s: %.0f GFLOP/s.\n",
                            fv_word_at(FV_PRECISIONS, precision).text,
                            limits->flops_a_second[precision] / 1e9);
    if (limits->bytes_a_second > 0)
        fv_buffer_print(p->text, "Limit of a copy: %.1f GB/s.\n", limits->bytes_a_second / 1e9);
}

static void print_share(const page *p, double part, double whole) {
    if (part > 0 && whole > 0)
        fv_buffer_print(p->text, " %5.1f%%", 100 * part / whole);
    else
        fv_buffer_print(p->text, " %6s", "-");
}

static void print_work(const page *p, double amount, double seconds, double least_seconds) {
    fv_buffer_print(p->text, " %12.2f %9.1f", amount / p->steps / 1e6,
                    seconds > 0 ? amount / seconds / 1e9 : 0);
    print_share(p, least_seconds, seconds);
}

/* A name comes from a file, and must not steer the terminal. */
static void print_name(const page *p, const char *name, int width) {
    for (; *name; name++, width--)
        fv_buffer_append(p->text, (unsigned char)*name < ' ' ? "?" : name, 1);
    fv_buffer_print(p->text, "%*s", FV_MAX(width, 0) + 2, "");
}

static void print_table(const page *p, const fv_profile_row *rows, int64_t count, bool has_paths) {
    fv_buffer_print(p->text, "\n");
    if (has_paths) print_name(p, "layer", p->path_width);
    print_name(p, "type", p->type_width);
    fv_buffer_print(p->text, "%-9s %6s %10s %6s %12s %9s %6s %12s %9s %6s\n", "direction", "calls",
                    "ms", "share", "MFLOP", "GFLOP/s", "limit", "MB", "GB/s", "limit");
    for (const fv_profile_row *row = rows; row < rows + count; row++) {
        if (has_paths) print_name(p, row->path, p->path_width);
        print_name(p, row->type, p->type_width);
        fv_buffer_print(p->text, "%-9s %6.5g %10.4f", fv_direction_name(row->direction),
                        (double)row->calls / p->steps, 1e3 * row->seconds / p->steps);
        print_share(p, row->seconds, p->seconds);
        print_work(p, row->flops, row->seconds, row->arithmetic_seconds);
        print_work(p, row->bytes, row->seconds, row->memory_seconds);
        fv_buffer_print(p->text, "\n");
    }
}

/* Returns the number of totals. */
static int64_t add_by_type(const fv_profile *profile, fv_profile_row *totals) {
    int64_t count = 0;
    for (const fv_profile_row *row = profile->rows; row->type; row++) {
        fv_profile_row *total = totals;
        while (total->type &&
               (total->direction != row->direction || strcmp(total->type, row->type) != 0))
            total++;
        count += !total->type;
        total->type = row->type;
        total->direction = row->direction;
        total->calls += row->calls;
        total->seconds += row->seconds;
        total->flops += row->flops;
        total->bytes += row->bytes;
        total->arithmetic_seconds += row->arithmetic_seconds;
        total->memory_seconds += row->memory_seconds;
    }
    return count;
}

static int slowest_first(const void *a, const void *b) {
    double x = ((const fv_profile_row *)a)->seconds, y = ((const fv_profile_row *)b)->seconds;
    return (x < y) - (x > y);
}

static void widen(int *width, const char *name) {
    *width = FV_MAX(*width, (int)strnlen(name, WIDEST_NAME));
}

fv_buffer *fv_profile_describe(const fv_profile *profile, int64_t steps) {
    FV_OWN_FLOATS();
    if (!FV_IS(profile, PROFILE)) return NULL;
    if (steps < 1)
        return FV_FAIL_NULL(FV_ERROR_ARGUMENT, "%s: steps must be at least 1, got %lld", __func__,
                            (long long)steps);
    FV_SCOPED_MEMORY fv_profile_row *totals =
        fv_alloc_zeros((size_t)profile->keys.count + 1, sizeof *totals);
    page p = {totals ? fv_buffer_new() : NULL,
              profile,
              (double)steps,
              0,
              strlen("layer"),
              strlen("type")};
    if (!p.text) return NULL;
    for (const fv_profile_row *row = profile->rows; row->type; row++) {
        p.seconds += row->seconds;
        widen(&p.path_width, row->path);
        widen(&p.type_width, row->type);
    }
    int64_t type_count = add_by_type(profile, totals);
    qsort(totals, (size_t)type_count, sizeof *totals, slowest_first);
    print_summary(&p);
    print_table(&p, totals, type_count, false);
    print_table(&p, profile->rows, profile->keys.count, true);
    return fv_buffer_finish(p.text);
}
