/* The report's entry: runs the harness, and puts the page together. */
#include "core/floats.h"
#include "io/stream.h"
#include "layers/weights.h"
#include "report/sections.h"

typedef struct settings {
    int64_t samples, steps;
    double seconds;
    char devices[FV_MAX_TEXT + 1], title[FV_MAX_TEXT + 1];
} settings;

static const fv_option option_table[] = {
    FV_SAMPLES_OPTION(settings),
    FV_OPTION(settings, steps, INT, "2000", "[0, 1000000]", NULL),
    FV_OPTION(settings, seconds, NUMBER, "10", "[0, 1000000]", NULL),
    FV_OPTION(settings, devices, TEXT, "auto", NULL, NULL),
    FV_OPTION(settings, title, TEXT, "", NULL, NULL),
    {0}};

static fv_status write_json(const fv_report *report) {
    const fv_buffer *json = report->inquiry->trial.model;
    if (!json) return fv_fail(FV_ERROR_STATE, "the layer has no JSON");
    fv_html(
        report->page,
        "<p>The model without its weights, up to 100,000 characters.</p>\n<pre>%.100000s</pre>\n",
        json->data);
    return FV_OK;
}

typedef struct section {
    const char *id, *title;
    fv_status (*write)(const fv_report *report);
    bool runs_often;
} section;

static const section sections[] = {{"diagram", "Diagram", fv_write_diagram, false},
                                   {"checks", "Checks", fv_write_checks, false},
                                   {"jacobian", "Jacobian", fv_write_jacobians, false},
                                   {"timings", "Timings", fv_write_timings, true},
                                   {"recovery", "Recovery by training", fv_write_recoveries, true},
                                   {"json", "JSON", write_json, false}};

/* Hundreds of passes through a layer that leaks could use up the host's memory. */
static fv_status expect_safe_to_repeat(const fv_record *record) {
    if (record->mode_count == 0) return fv_fail(FV_ERROR_STATE, "the checks could not run");
    if (record->failed && record->failed->run == fv_check_leaks)
        return fv_fail(FV_ERROR_CHECK, "each pass would leak");
    return FV_OK;
}

static void write_section(const fv_report *report, const section *s) {
    fv_html(report->page, "<h2 id=\"%s\">%s</h2>\n", s->id, s->title);
    size_t start = report->page->size;
    if ((!s->runs_often || expect_safe_to_repeat(&report->inquiry->record) == FV_OK) &&
        s->write(report) == FV_OK)
        return;
    fv_buffer_truncate(report->page, start);
    fv_html(report->page, "<p class=\"note\">Left out: %s.</p>\n", fv_error());
}

/* The policy is a second guard: a browser would refuse any script or outside resource. */
static void write_head(const fv_report *report, const char *title) {
    fv_html(report->page,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" "
            "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<title>%s: %.200s</title>\n<style>\n",
            report->inquiry->record.status == FV_OK ? "Passed" : "Failed", title);
    fv_buffer_print(report->page, "%s</style>\n</head>\n<body>\n", fv_report_style);
}

static fv_status write_heading(const fv_report *report, const char *title) {
    const fv_trial *trial = &report->inquiry->trial;
    FV_SCOPED fv_buffer *shapes = fv_buffer_new();
    FV_SCOPED fv_dict *parameters = fv_named_parameters(trial->original, NULL);
    FV_NEED(shapes && parameters);
    fv_signature_print(shapes, &trial->signature);
    int64_t count = 0;
    for (int64_t i = 0; i < fv_dict_count(parameters); i++)
        count += fv_shape_count(((const fv_parameter *)fv_dict_at(parameters, i))->shape);
    fv_html(report->page,
            "<h1>%.200s</h1>\n<p class=\"note\"><code>%s</code> &middot; %s &middot; checked by "
            "Fovea " FV_VERSION " on %s, with seed %lld</p>\n",
            title, fv_buffer_data(shapes), fv_count_text(count, "parameter").text,
            trial->ctx->device->name, (long long)trial->seed);
    return fv_buffer_status(shapes);
}

static fv_status write_page(const fv_report *report, const char *title) {
    const fv_layer *model = report->inquiry->trial.original;
    if (!*title) title = model->name ? model->name : model->class->type;
    write_head(report, title);
    FV_TRY(write_heading(report, title));
    fv_write_verdict(report);
    fv_html(report->page, "<nav>");
    for (int i = 0; i < FV_LENGTH(sections); i++)
        fv_html(report->page, "<a href=\"#%s\">%s</a>", sections[i].id, sections[i].title);
    fv_html(report->page, "</nav>\n");
    for (int i = 0; i < FV_LENGTH(sections); i++) write_section(report, &sections[i]);
    fv_html(report->page, "</body>\n</html>\n");
    return fv_buffer_status(report->page);
}

static fv_status put_page(fv_writer *writer, const void *subject) {
    const fv_buffer *page = subject;
    return fv_writer_put(writer, page->data, page->size);
}

/* The trial file goes at once, so that a run which is interrupted leaves nothing behind. */
static fv_status expect_writable(const char *path) {
    if (!*path) return fv_fail(FV_ERROR_IO, "cannot write the report: its path is empty");
    fv_new_file file = {0};
    if (fv_os_create(&file, path) != FV_OK) return fv_fail_in_file(path);
    fv_os_finish(&file, FV_ERROR_STATE);
    return FV_OK;
}

fv_status fv_check_and_report(fv_context *ctx, fv_layer *layer, const char *shapes,
                              const char *options, const char *path, fv_buffer **text) {
    FV_OWN_FLOATS();
    if (text) *text = NULL;
    FV_NEED((!ctx || FV_IS(ctx, CONTEXT)) && FV_IS(layer, LAYER) && FV_GIVEN(path));
    fv_saved_error earlier = fv_error_save();
    settings chosen;
    fv_timed_devices devices;
    if (fv_options_parse(option_table, options, &chosen) != FV_OK ||
        fv_choose_timed_devices(chosen.devices, ctx ? ctx->device : fv_host_device(), &devices) !=
            FV_OK)
        return fv_fail_within("%s", __func__);
    FV_TRY(expect_writable(path));
    fv_error_restore(&earlier);

    FV_SCOPED_INQUIRY fv_inquiry inquiry = {0};
    FV_TRY(fv_inquire(&inquiry, ctx, layer, shapes, chosen.samples));
    FV_SCOPED fv_buffer *page = fv_buffer_new();
    FV_NEED(page);
    fv_report report = {page, &inquiry, &devices, {chosen.steps, chosen.seconds}};
    FV_TRY(write_page(&report, chosen.title));
    fv_status status = fv_inquiry_conclude(&inquiry, text);
    FV_TRY(fv_write_file(path, put_page, page));
    return status;
}
