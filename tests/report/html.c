/* Whatever a model is called or says stays text. */
#include "report/html.h"
#include "check/specimen.h"
#include "report/pages.h"

#include <locale.h>
#include <string.h>

#define HOSTILE "</svg></pre><script>alert('&amp;')</script>%s"
#define TAMED                                                                                      \
    "&#60;/svg&#62;&#60;/pre&#62;&#60;script&#62;alert(&#39;&#38;amp;&#39;)&#60;/script&#62;%s"

static void expect_printed(const char *text, const char *expected) {
    FV_SCOPED fv_buffer *out = fv_buffer_new();
    fv_html(out, "<b>%.8s</b>", text);
    FV_SCOPED fv_buffer *wanted = fv_buffer_new();
    fv_buffer_print(wanted, "<b>%s</b>", expected);
    EXPECT_THAT(strcmp(out->data, wanted->data) == 0, "expected %s, got %s", expected, out->data);
}

TEST(text_is_escaped_mended_and_cut_between_characters) {
    expect_printed("<\"&'>", "&#60;&#34;&#38;&#39;&#62;");
    expect_printed("\xc3\xa9\xe6\x97\xa5\xf0\x9f\x99\x82", "&#233;&#26085;&#128578;");
    expect_printed("\x01\x1b\x7f\xc2\x85", "&#9217;&#9243;&#65533;&#65533;");
    expect_printed((const char[]){'\xe2', '\x80', '\xae', 0}, "&#65533;"); /* right to left */
    expect_printed("\xff\xe2<\xc0\xbc", "&#65533;&#65533;&#60;&#65533;&#65533;");
    expect_printed("\xed\xa0\x80\xf0\x9f", "&#65533;&#65533;&#65533;&#65533;&#65533;");
    expect_printed("1234567\xc3\xa9", "1234567&#233;");
    expect_printed("1234567\xc3\xa9x", "1234567&#233;&hellip;");
}

static void expect_plain_numbers(void) {
    FV_SCOPED fv_buffer *out = fv_buffer_new();
    fv_html(out, "%.2f %.3g %g %d %lld%% %s", 0.5, 1234.5, 2.5, -3, 1LL << 40,
            fv_count_text(1234567, "step").text);
    EXPECT(strcmp(out->data, "0.50 1.23e+03 2.5 -3 1099511627776% 1,234,567 steps") == 0);
}

TEST(numbers_are_printed_as_by_printf) {
    expect_plain_numbers();
}

TEST(numbers_keep_their_point_in_a_comma_locale) {
    if (!setlocale(LC_NUMERIC, "de_DE.UTF-8")) {
        test_skip("the locale de_DE.UTF-8 is not installed");
        return;
    }
    expect_plain_numbers();
    EXPECT(strcmp(localeconv()->decimal_point, ",") == 0);
    setlocale(LC_NUMERIC, "C");
}

/* The page is printable ASCII, and opens no tag but its own. */
static void expect_only_own_markup(const fv_buffer *page) {
    REQUIRE(page);
    const char *tags = "!DOCTYPE|html|head|meta|title|style|body|h1|h2|h3|p|b|i|a|code|pre|nav|div|"
                       "span|details|summary|figure|table|tr|th|td|svg|path|text|polyline";
    for (const char *at = page->data; at < page->data + page->size; at++) {
        REQUIRE(*at == '\n' || (*at >= ' ' && *at <= '~'));
        if (*at != '<') continue;
        char tag[16] = "";
        const char *name = at + 1 + (at[1] == '/');
        memcpy(tag, name, FV_MIN(strcspn(name, " >"), sizeof tag - 1));
        EXPECT_THAT(fv_word_index(tags, tag) >= 0, "a foreign tag: %s", tag);
    }
    EXPECT(count_in(page, "<svg") == count_in(page, "</svg>"));
    EXPECT(count_in(page, "<div") == count_in(page, "</div>"));
    EXPECT(count_in(page, "</pre>") == 1);
    EXPECT(count_in(page, "href=") == count_in(page, "href=\"#"));
}

TEST(names_stay_text_in_every_part_of_the_page) {
    fv_layer *network =
        FV_NETWORK("inputs=[\"in" HOSTILE "\"], comment=\"" HOSTILE "\", "
                   "tie={\"twin.weight\"=\"\x02" HOSTILE ".weight\"}",
                   specimen_new("fault=weight_factor, name=\"\x02" HOSTILE "\""),
                   fv_same_as("\x02" HOSTILE, "from=\"in" HOSTILE "\""), specimen_new("name=twin"));
    FV_SCOPED fv_buffer *page =
        page_of(network, "2,3", "devices=cpu, steps=3, title=\"" HOSTILE "\"", FV_ERROR_CHECK);
    expect_only_own_markup(page);
    const char *places[] = {"<title>Failed: " TAMED,
                            "<h1>" TAMED,
                            "<a href=\"#fault\"><code>&#9218;" TAMED,
                            "<b>in" TAMED,
                            "the same layer as &#9218;" TAMED,
                            "is tied to &#9218;" TAMED,
                            "from in" TAMED,
                            "the gradient of weight &#34;&#9218;" TAMED,
                            "&#34;comment&#34;: &#34;" TAMED};
    for (int i = 0; i < FV_LENGTH(places); i++) EXPECT_IN(page, places[i]);
}

static fv_status complain(fv_call *call) {
    (void)call;
    return fv_fail(FV_ERROR_VALUE, "%s\xff", HOSTILE);
}

TEST(a_layers_options_and_errors_stay_text) {
    static const fv_option options[] = {{"motto", FV_OPTION_TEXT, 0, "none", NULL, NULL}, {0}};
    fv_layer_class class = {.size = sizeof class,
                            .type = "report_complainer",
                            .options = options,
                            .settings_size = FV_MAX_TEXT + 1,
                            .eval = complain,
                            .accumulate = complain};
    REQUIRE_OK(fv_register_layer(&class));
    FV_SCOPED fv_buffer *page = page_of(
        FV_SEQUENTIAL(fv_dense(3, 3, NULL), fv_layer_new(class.type, "motto=\"" HOSTILE "\"")),
        "2,3", "devices=cpu", FV_ERROR_VALUE);
    expect_only_own_markup(page);
    EXPECT_IN(page, "at fault is <a href=\"#fault\"><code>1</code>");
    EXPECT_IN(page, "motto=&#34;" TAMED);
    EXPECT(count_in(page, ">Failed: layer &#34;1&#34; (report_complainer): " TAMED "&#65533;") ==
           5);
    EXPECT(count_in(page, "Training failed: ") == 2);
}

TEST(a_name_that_is_not_utf8_gets_a_page_that_says_so) {
    FV_SCOPED fv_buffer *page =
        page_of(FV_SEQUENTIAL(fv_dense(3, 3, "name=\"a\xff<b\"")), "2,3", NULL, FV_ERROR_FORMAT);
    expect_only_own_markup(page);
    EXPECT_IN(page, "<b>a&#65533;&#60;b</b>");
    EXPECT_IN(page, "the byte 0xff is not UTF-8");
}

TEST(a_huge_name_is_cut) {
    enum { LENGTH = 2000 };
    FV_SCOPED fv_buffer *options = fv_buffer_new();
    fv_buffer_print(options, "fault=weight_factor, name=");
    memset(fv_buffer_extend(options, LENGTH), 'x', LENGTH);
    FV_SCOPED fv_buffer *page =
        page_of(FV_SEQUENTIAL(specimen_new(options->data)), "2,3", BRIEF, FV_ERROR_CHECK);
    EXPECT_IN(page, "xxx&hellip;</b>");
}
