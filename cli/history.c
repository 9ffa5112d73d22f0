#include "history.h"

#include "system.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define HEADER "epoch,loss,validation_loss,validation_accuracy,lr,seconds"

static fv_status add_row(history *h, const double *row) {
    while (h->count > 0 && h->rows[h->count - 1][EPOCH] >= row[EPOCH]) h->count--;
    if (h->count == h->capacity) {
        void *rows = realloc(h->rows, (2 * h->capacity + 16) * sizeof *h->rows);
        if (!rows) return fv_fail(FV_ERROR_MEMORY, "out of memory");
        h->rows = rows;
        h->capacity = 2 * h->capacity + 16;
    }
    memcpy(h->rows[h->count++], row, sizeof *h->rows);
    return FV_OK;
}

static bool parse_row(char *line, double *row) {
    for (int i = 0; i < FIELD_COUNT; i++) {
        char *end;
        row[i] = strtod(line, &end);
        if (end == line) row[i] = NAN;
        if (i < FIELD_COUNT - 1 && *end != ',') return false;
        line = end + 1;
    }
    return isfinite(row[EPOCH]);
}

fv_status begin_history(const arguments *args, history *h) {
    FILE *file = args->resume && args->history ? fopen(args->history, "r") : NULL;
    if (!file) return FV_OK;
    fv_status status = FV_OK;
    char line[256];
    for (long long number = 1; status == FV_OK && fgets(line, sizeof line, file); number++) {
        double row[FIELD_COUNT];
        if (number == 1 && strncmp(line, HEADER, strlen(HEADER)) == 0) continue;
        status = parse_row(line, row) ? add_row(h, row)
                                      : fv_fail(FV_ERROR_FORMAT, "%s: line %lld is not a history's",
                                                args->history, number);
    }
    fclose(file);
    return status;
}

fv_status add_to_history(history *h, const fv_fit_report *r) {
    return add_row(h, (double[]){(double)r->epoch + 1, r->loss, r->validation_loss,
                                 r->validation_accuracy, r->lr, r->seconds});
}

static void print_rows(FILE *file, const void *subject) {
    const history *h = subject;
    fprintf(file, HEADER "\n");
    for (size_t i = 0; i < h->count; i++) {
        for (int field = 0; field < FIELD_COUNT; field++) {
            if (!isnan(h->rows[i][field])) fprintf(file, "%.9g", h->rows[i][field]);
            fputc(field < FIELD_COUNT - 1 ? ',' : '\n', file);
        }
    }
}

fv_status save_history(const arguments *args, const history *h) {
    if (args->history) TRY(save_printed(args->history, print_rows, h));
    return args->plot ? save_printed(args->plot, print_loss_curve, h) : FV_OK;
}
