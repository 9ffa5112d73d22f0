#include "train/progress.h"

#include "core/os.h"

#include <math.h>

#define SECONDS_BETWEEN_BARS 0.2
#define SECONDS_BETWEEN_LINES 30.0
#define ERASE_TO_END "\033[K"
#define STOP_WRAPPING "\033[?7l" /* a line that has wrapped cannot be redrawn */
#define WRAP_AGAIN "\033[?7h"

enum { BAR_WIDTH = 12 }; /* so that a usual line fits in 80 columns */

/* mpirun gives each rank a pipe, and copies that to its own standard error. */
fv_progress fv_progress_for(const fv_fit_options *options) {
    FILE *stream = options->progress;
    bool is_relayed = options->cluster && stream == stderr && fv_os_parent_has_terminal();
    return (fv_progress){stream, options->epochs, options->validation != NULL,
                         .is_terminal = is_relayed || (stream && fv_os_is_terminal(stream))};
}

bool fv_progress_is_due(const fv_progress *progress, double seconds) {
    double pause = progress->is_terminal ? SECONDS_BETWEEN_BARS : SECONDS_BETWEEN_LINES;
    return progress->stream && seconds - progress->shown_at >= pause;
}

static void print_bar(FILE *stream, const fv_fit_report *report) {
    char bar[BAR_WIDTH + 1] = {0};
    int64_t filled = BAR_WIDTH * report->step / report->step_count;
    for (int i = 0; i < BAR_WIDTH; i++) bar[i] = i < filled ? '#' : '.';
    fprintf(stream, "[%s] ", bar);
}

static void print_scores(const fv_progress *progress, const fv_fit_report *report) {
    FILE *stream = progress->stream;
    fprintf(stream, "  loss %.4g", report->loss);
    if (report->skipped_steps > 0)
        fprintf(stream, "  skipped %lld", (long long)report->skipped_steps);
    if (!progress->validates || !report->epoch_finished) return;
    fprintf(stream, "  validation loss %.4g", report->validation_loss);
    if (!isnan(report->validation_accuracy))
        fprintf(stream, "  accuracy %.2f%%", 100 * report->validation_accuracy);
}

static void print_pace(const fv_progress *progress, const fv_fit_report *report) {
    double done = (double)(progress->earlier_steps + report->step - progress->first_step);
    if (done <= 0 || report->seconds <= 0) return;
    double rate = done / report->seconds;
    fprintf(progress->stream, "  %.*f steps/s", (rate < 100) + (rate < 1), rate);
    double left = (double)(progress->epochs - report->epoch) * (double)report->step_count -
                  (double)report->step;
    if (report->step_count <= 0 || left <= 0) return;
    long long seconds = (long long)fmin(ceil(left / rate), 1e12);
    if (seconds >= 3600)
        fprintf(progress->stream, "  %lld:%02lld", seconds / 3600, seconds / 60 % 60);
    else
        fprintf(progress->stream, "  %lld", seconds / 60);
    fprintf(progress->stream, ":%02lld left", seconds % 60);
}

void fv_progress_show(fv_progress *progress, const fv_fit_report *report) {
    FILE *stream = progress->stream;
    if (!stream) return;
    bool is_counted = report->step_count > 0;
    if (progress->is_terminal && !report->epoch_finished) fputs(STOP_WRAPPING, stream);
    fprintf(stream, "%sepoch %lld/%lld  ", progress->is_terminal ? "\r" : "",
            (long long)report->epoch + 1, (long long)progress->epochs);
    progress->line_is_open = progress->is_terminal && !report->epoch_finished;
    bool has_bar = progress->line_is_open && is_counted;
    if (has_bar) print_bar(stream, report);
    fprintf(stream, "%s%lld", has_bar ? "" : "step ", (long long)report->step);
    if (is_counted) fprintf(stream, "/%lld", (long long)report->step_count);
    print_scores(progress, report);
    print_pace(progress, report);
    if (!progress->line_is_open) fprintf(stream, "  %.1f s", report->seconds);
    if (progress->is_terminal) fputs(ERASE_TO_END, stream);
    if (report->epoch_finished) progress->earlier_steps += report->step;
    fputs(progress->line_is_open ? WRAP_AGAIN : "\n", stream);
    fflush(stream);
    progress->shown_at = report->seconds;
}

void fv_progress_finish(fv_progress *progress) {
    if (!progress->line_is_open) return;
    fputc('\n', progress->stream);
    fflush(progress->stream);
    progress->line_is_open = false;
}
