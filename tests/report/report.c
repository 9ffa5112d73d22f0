/* The public call: what its page says, and how it fails. */
#include "check/specimen.h"
#include "cli/program.h"
#include "report/pages.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>

#define RESULT(check, tag) "<th>" check "<td><span class=\"tag " tag "</span><td class=\"n\">"

DEVICE_TEST(a_sound_layers_page_has_every_part) {
    char options[64];
    snprintf(options, sizeof options, "devices=\"%s|cpu\"", test_device());
    FV_SCOPED fv_buffer *page = page_of(fv_dense(2, 6, "name=fc"), "4,2", options, FV_OK);
    const char *parts[] = {"<title>Passed: fc</title>", "18 parameters", "&#34;in_features&#34;: 2",
                           "By weight &#34;bias&#34;",  ">192 agree<",   "</html>\n"};
    for (int i = 0; i < FV_LENGTH(parts); i++) EXPECT_IN(page, parts[i]);
    EXPECT(count_in(page, ">passed<") == 14 + test_on_gpu());
    EXPECT(count_in(page, "<td class=\"bars\">") == 5 * (1 + test_on_gpu()));
    EXPECT(count_in(page, ">recovered<") == 2 && count_in(page, "<polyline") == 2);
    EXPECT_NOT_IN(page, "z\" class=\"wrong\"");
    EXPECT_NOT_IN(page, "Left out");
    double f32 = number_in(page, RESULT("f32", "good\">passed"));
    double bf16 = number_in(page, RESULT("bf16", "good\">passed"));
    EXPECT(f32 > 1e-9 && f32 < 1e-6 && bf16 > 1e-4 && bf16 < 0x1p-6);
}

DEVICE_TEST(a_broken_layers_page_shows_how_far_off_it_is_and_where) {
    FV_SCOPED fv_buffer *page =
        page_of(specimen_new("fault=one_element"), "200,3", BRIEF, FV_ERROR_CHECK);
    EXPECT_IN(page, "It fails the check <code>gradients</code>");
    EXPECT_IN(page, "id=\"fault\"");
    EXPECT_IN(page, "Not run after that: sums, frozen,");
    EXPECT_IN(page, ">1 of 576 disagree<");
    EXPECT_IN(page, "<tr><td>[33, 1]<td>[33, 1]<td");
    EXPECT_IN(page, "h1v1h-1z\" class=\"wrong\"");
    double error = number_in(page, RESULT("gradients", "bad\">failed"));
    EXPECT(error > 1e-5 && error < 0.01);
}

DEVICE_TEST(a_networks_page_pictures_its_layer_at_fault) {
    FV_SCOPED fv_buffer *page =
        page_of(FV_SEQUENTIAL(fv_dense(4, 3, NULL),
                              FV_NETWORK("name=inner", specimen_new("fault=wrong_sign"))),
                "2,4", BRIEF, FV_ERROR_CHECK);
    EXPECT_IN(page, "first layer at fault is <a href=\"#fault\"><code>inner.0</code>");
    EXPECT_IN(page, "<h3>inner.0, in training");
    EXPECT_IN(page,
              "By input 0 <span class=\"shape\">[2, 3]</span> <span class=\"tag bad\">6 of 36");
}

TEST(parts_that_do_not_apply_say_why) {
    const char *few = "samples=2, devices=cpu, steps=2";
    FV_SCOPED fv_buffer *tokens = page_of(fv_embedding(3, 2, "frozen=true"), "4", few, FV_OK);
    EXPECT_IN(tokens, "Does not apply: the inputs are integers");
    EXPECT_IN(tokens, "Does not apply: there are no trainable weights");
    EXPECT_IN(tokens, "Left out: nothing here has a gradient");
    EXPECT(count_in(tokens, ">none<") == 5);
    FV_SCOPED fv_buffer *leaky =
        page_of(specimen_new("fault=leaks_a_tensor"), "2,3", few, FV_ERROR_CHECK);
    EXPECT(count_in(leaky, "Left out: each pass would leak") == 2);
    FV_SCOPED fv_buffer *broken =
        page_of(specimen_new("fault=not_finite"), "2,3", few, FV_ERROR_CHECK);
    EXPECT_IN(broken, "a loss that is not finite");
    EXPECT_IN(broken, "Left out: the checks stopped before");
}

TEST(recovery_tells_its_outcomes_apart) {
    FV_SCOPED fv_buffer *many = page_of(fv_dense(6, 1, NULL), "2,6", "devices=none", FV_OK);
    EXPECT(count_in(many, ">same output from other values<") == 2);
    FV_SCOPED fv_buffer *late =
        page_of(fv_dense(2, 6, NULL), "4,2", "devices=none, seconds=0", FV_OK);
    EXPECT(count_in(late, ">not recovered<") == 2);
    EXPECT(count_in(late, "limit of 0 s, after 1 of 2,000 steps") == 2);
}

TEST(a_missing_device_is_named_and_fails_nothing) {
    FV_SCOPED fv_buffer *page =
        page_of(fv_flatten(NULL), "2,3", "steps=0, devices=\"cuda:99,cpu\"", FV_OK);
    EXPECT_IN(page, "Not timed: cannot use cuda:99: ");
    EXPECT(count_in(page, "<td class=\"bars\">") == 5);
}

GPU_TEST(a_check_on_the_cpu_times_the_gpu_too) {
    FV_SCOPED fv_layer *layer = fv_activation(FV_TANH, NULL);
    REQUIRE_OK(fv_check_and_report(NULL, layer, "2,3", NULL, test_path("all.html"), NULL));
    FV_SCOPED fv_buffer *page = page_at(test_path("all.html"));
    EXPECT(count_in(page, "<h3>cuda:0 ") == 1 && count_in(page, "<h3>opencl") == 1);
    EXPECT(count_in(page, "<td class=\"bars\">") >= 10);
}

DEVICE_TEST(the_text_the_error_the_layer_and_the_context_are_as_after_fv_check) {
    FV_SCOPED fv_context *ctx = test_context("seed=3, strict=false");
    FV_SCOPED fv_context *twin = test_context("seed=3, strict=false");
    FV_SCOPED fv_layer *layer =
        FV_SEQUENTIAL(fv_dropout(0.5, NULL), specimen_new("fault=wrong_sign"));
    FV_SCOPED fv_buffer *before = fv_save_memory(layer, "json");
    FV_SCOPED fv_buffer *plain = NULL;
    FV_SCOPED fv_buffer *text = NULL;
    REQUIRE(fv_check(ctx, layer, "2,3", NULL, &plain) == FV_ERROR_CHECK);
    fv_saved_error error = fv_error_save();
    EXPECT_FAILS(fv_check_and_report(ctx, layer, "2,3", "steps=5, devices=\"cpu|cuda:99\"",
                                     test_path("report.html"), &text),
                 FV_ERROR_CHECK, error.message);
    FV_SCOPED fv_buffer *after = fv_save_memory(layer, "json");
    REQUIRE(text && before && after);
    EXPECT(strcmp(fv_buffer_data(text), fv_buffer_data(plain)) == 0);
    EXPECT(strcmp(fv_buffer_data(after), fv_buffer_data(before)) == 0);
    EXPECT(!fv_context_training(ctx));
    FV_SCOPED fv_tensor *drawn = fv_random_normal(ctx, FV_F64, FV_SHAPE(3), 0, 1);
    FV_SCOPED fv_tensor *undisturbed = fv_random_normal(twin, FV_F64, FV_SHAPE(3), 0, 1);
    EXPECT_CLOSE(drawn, undisturbed, 0);
}

TEST(bad_arguments_are_noticed_before_any_check_and_leave_the_old_page) {
    /* Were it run at all, this layer would leak, and the test would fail for that. */
    FV_SCOPED fv_layer *layer = specimen_new("fault=leaks_a_tensor");
    const char *old = file_of_text("old.html", "old");
    EXPECT_FAILS(fv_check_and_report(NULL, layer, "2,3", BRIEF, test_path("no/such.html"), NULL),
                 FV_ERROR_IO, "such.html\": cannot write");
    EXPECT_FAILS(fv_check_and_report(NULL, layer, "2,3", BRIEF, test_path(""), NULL), FV_ERROR_IO,
                 "not a regular file");
    EXPECT_FAILS(fv_check_and_report(NULL, layer, "2,3", BRIEF, "", NULL), FV_ERROR_IO, "empty");
    EXPECT_FAILS(fv_check_and_report(NULL, layer, "2,3", BRIEF, NULL, NULL), FV_ERROR_ARGUMENT,
                 "path");
    EXPECT_FAILS(fv_check_and_report(NULL, layer, "2,3", "devices=cdua", old, NULL),
                 FV_ERROR_OPTION, "\"cuda\"");
    EXPECT_FAILS(fv_check_and_report(NULL, layer, "2,3", "steps=-1", old, NULL), FV_ERROR_OPTION,
                 "steps");
    EXPECT_FAILS(fv_check_and_report(NULL, layer, "0,3", BRIEF, old, NULL), FV_ERROR_SHAPE,
                 "nothing to check");
    FV_SCOPED fv_buffer *kept = page_at(old);
    EXPECT(kept && strcmp(fv_buffer_data(kept), "old") == 0);
    glob_t files = {0};
    EXPECT(glob(test_path("*"), 0, NULL, &files) == 0 && files.gl_pathc == 1);
    globfree(&files);
}

static const char *page_path;

static fv_status report_a_tiny_network(void) {
    FV_SCOPED fv_context *ctx = fv_context_new("device=cpu, threads=1");
    FV_SCOPED fv_layer *network = ctx ? FV_SEQUENTIAL(fv_formula("x / 0", NULL)) : NULL;
    FV_SCOPED fv_buffer *text = NULL;
    FV_NEED(network);
    fv_status status = fv_check_and_report(ctx, network, "1", BRIEF, page_path, &text);
    bool is_whole = status == FV_ERROR_CHECK && strstr(fv_error(), "at fault is \"0\"");
    return is_whole ? FV_OK : status == FV_OK ? FV_ERROR_STATE : status;
}

TEST(allocation_failures_are_survived) {
    page_path = test_path("report.html");
    EXPECT_SURVIVES_ALLOCATION_FAILURES(report_a_tiny_network);
}
