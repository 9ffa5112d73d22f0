/* The verdict at the top of the page, and the tables of checks. */
#include "report/sections.h"

static void write_failure(fv_buffer *page, const fv_record *record) {
    fv_html(page, "the check <code>%s</code>%s.</p>\n<p class=\"cause\">%s</p>\n",
            record->failed->name, record->mode_count > 1 ? " in inference" : "",
            record->cause.message);
}

static int count_of(const fv_record *record, fv_verdict verdict) {
    int count = 0;
    for (int mode = 0; mode < record->mode_count; mode++)
        for (int i = 0; i < FV_CHECK_COUNT; i++) count += record->lines[mode][i].verdict == verdict;
    return count;
}

void fv_write_verdict(const fv_report *report) {
    fv_buffer *page = report->page;
    const fv_record *record = &report->inquiry->record;
    const fv_culprit *culprit = &report->inquiry->culprit;
    fv_html(page, "<div class=\"verdict %s\"><p>", record->status == FV_OK ? "good" : "bad");
    if (record->status == FV_OK) {
        fv_html(page, "<b>Passed.</b> %d checks held, and %d did not apply.</p>\n",
                count_of(record, FV_PASSED), count_of(record, FV_SKIPPED));
    } else if (!record->failed) {
        fv_html(page, "<b>Failed.</b> The checks could not run.</p>\n<p class=\"cause\">%s</p>\n",
                record->cause.message);
    } else if (culprit->layer) {
        fv_html(page,
                "<b>Failed.</b> The first layer at fault is <a href=\"#fault\"><code>%.300s</code>"
                "</a> (%s). On its own it fails ",
                culprit->path->data, culprit->layer->class->type);
        write_failure(page, &culprit->record);
    } else {
        fv_html(page, "<b>Failed.</b> %s ",
                culprit->was_sought ? "No layer fails on its own, but the network fails"
                                    : "It fails");
        write_failure(page, record);
    }
    fv_html(page, "</div>\n");
}

static void write_line(fv_buffer *page, const fv_record *record, int mode, int index) {
    const fv_line *line = &record->lines[mode][index];
    const fv_deviation *deviation = &line->notes.deviation;
    const char *text = fv_line_text(record, line);
    fv_html(page, "<tr><th>%s<td><span class=\"tag %s\">%s</span>", fv_checklist[index].name,
            fv_word_at("idle|good|idle|bad", (int)line->verdict).text,
            fv_word_at("not run|passed|skipped|failed", (int)line->verdict).text);
    /* A check can fail for another reason than the numbers that it had compared by then. */
    if (!deviation->is_measured || (line->verdict == FV_FAILED && deviation->excess <= 1))
        fv_html(page, "<td><td>");
    else
        fv_html(page, "<td class=\"n\">%.2g<td class=\"n\">%.2g", deviation->error,
                deviation->allowed);
    fv_html(page, "<td class=\"words\"><span class=\"note\">%s</span>", fv_checklist[index].claim);
    if (*text)
        fv_html(page, "<p class=\"%s\">%s</p>", line->verdict == FV_FAILED ? "cause" : "remark",
                text);
    fv_html(page, "\n");
}

static void write_tables(fv_buffer *page, const fv_record *record, const char *name) {
    for (int mode = 0; mode < record->mode_count; mode++) {
        fv_html(page,
                "<h3>%.300s, in %s</h3>\n<table class=\"checks\"><tr><th>Check<th>Result"
                "<th class=\"n\">Error<th class=\"n\">Allowed<th class=\"words\">\n",
                name, mode == 0 ? "training" : "inference");
        int index = 0;
        for (; index < FV_CHECK_COUNT && record->lines[mode][index].verdict != FV_NOT_RUN; index++)
            write_line(page, record, mode, index);
        fv_html(page, "</table>\n");
        for (int i = index; i < FV_CHECK_COUNT; i++) {
            fv_html(page, i == index ? "<p class=\"note\">Not run after that: " : ", ");
            fv_html(page, i == FV_CHECK_COUNT - 1 ? "%s.</p>\n" : "%s", fv_checklist[i].name);
        }
    }
    if (record->status == FV_OK && record->mode_count == 1)
        fv_html(page, "<p class=\"note\">In inference it gives the same numbers.</p>\n");
}

fv_status fv_write_checks(const fv_report *report) {
    const fv_inquiry *inquiry = report->inquiry;
    if (inquiry->record.mode_count == 0) return fv_fail(FV_ERROR_STATE, "the checks could not run");
    fv_html(report->page, "<p>The error is that of the number that came nearest to its limit, or "
                          "furthest past it, relative to its own size plus a typical one.</p>\n");
    write_tables(report->page, &inquiry->record,
                 inquiry->trial.original->network ? "The network" : "The layer");
    if (inquiry->culprit.layer)
        write_tables(report->page, &inquiry->culprit.record, inquiry->culprit.path->data);
    return FV_OK;
}
