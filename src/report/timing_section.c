/* A table of timings for each device. */
#include "report/sections.h"

typedef struct timed_row {
    fv_timing timing; /* no runs if it failed */
    fv_saved_error error;
} timed_row;

static double total_of(const fv_timing *timing) {
    return timing->forward + (isnan(timing->backward) ? 0 : timing->backward);
}

static void write_duration(fv_buffer *page, double seconds) {
    if (isnan(seconds))
        fv_html(page, "<td class=\"n\">none");
    else if (seconds < 0.999e-3)
        fv_html(page, "<td class=\"n\">%.3g&nbsp;&micro;s", 1e6 * seconds);
    else if (seconds < 0.999)
        fv_html(page, "<td class=\"n\">%.3g&nbsp;ms", 1e3 * seconds);
    else
        fv_html(page, "<td class=\"n\">%.2f&nbsp;s", seconds);
}

static void write_row(fv_buffer *page, const timed_row *row, double longest) {
    const fv_timing *timing = &row->timing;
    if (timing->runs == 0) {
        fv_html(page, "<td colspan=\"4\" class=\"cause\">Failed: %s\n", row->error.message);
        return;
    }
    write_duration(page, timing->forward);
    write_duration(page, timing->backward);
    fv_html(page,
            "<td class=\"n\">%d<td class=\"bars\"><i class=\"plus\" style=\"width:%.1f%%\"></i>"
            "<i class=\"minus\" style=\"width:%.1f%%\"></i>",
            timing->runs, 99 * timing->forward / longest,
            99 * (total_of(timing) - timing->forward) / longest);
    fv_html(page, timing->fell_back ? "<p class=\"note\">partly on the CPU</p>\n" : "\n");
}

static void write_table(fv_buffer *page, const fv_trial *trial, fv_context *ctx) {
    timed_row rows[FV_PRECISION_COUNT] = {0};
    double longest = 1e-9;
    for (int i = 0; i < FV_PRECISION_COUNT; i++) {
        if (fv_time_passes(trial, ctx, (fv_precision)i, &rows[i].timing) != FV_OK)
            rows[i].error = fv_error_save();
        longest = fmax(longest, total_of(&rows[i].timing));
    }
    fv_html(page, "<table><tr><th>Precision<th class=\"n\">Forward<th class=\"n\">Backward"
                  "<th class=\"n\">Runs<th class=\"bars\">\n");
    for (int i = 0; i < FV_PRECISION_COUNT; i++) {
        fv_html(page, "<tr><th>%s", fv_word_at(FV_PRECISIONS, i).text);
        write_row(page, &rows[i], longest);
    }
    fv_html(page, "</table>\n");
}

fv_status fv_write_timings(const fv_report *report) {
    fv_buffer *page = report->page;
    const fv_trial *trial = &report->inquiry->trial;
    if (report->devices->count == 0) return fv_fail(FV_ERROR_OPTION, "no device was asked for");
    fv_html(page, "<p>Medians of single passes in training, on the checked shapes, after one to "
                  "warm up.</p>\n<p class=\"note key\"><i class=\"plus\"></i>forward "
                  "<i class=\"minus\"></i>backward</p>\n");
    for (int i = 0; i < report->devices->count; i++) {
        const fv_timed_device *timed = &report->devices->at[i];
        FV_SCOPED fv_context *ctx =
            timed->device ? fv_context_for(trial->ctx, timed->device) : NULL;
        const char *model = timed->device ? timed->device->description : "";
        fv_html(page, "<h3>%s <span class=\"note\">%s</span></h3>\n", timed->name,
                strcmp(model, timed->name) != 0 ? model : "");
        if (ctx)
            write_table(page, trial, ctx);
        else
            fv_html(page, "<p class=\"note\">Not timed: %s</p>\n",
                    timed->device ? fv_error() : timed->reason);
    }
    return FV_OK;
}
