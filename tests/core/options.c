/* Option text, and the tables that read it. */
#include "core/pass.h"

#include "core/options.h"

typedef struct settings {
    bool flag;
    int64_t count, pair[2];
    double rate, betas[2];
    int colour;
    fv_shape list, sizes;
    fv_optional_int stop;
    fv_margins margins;
} settings;

static const fv_option table[] = {FV_OPTION(settings, flag, BOOL, "true", NULL, NULL),
                                  FV_OPTION(settings, count, INT, "3", NULL, NULL),
                                  FV_OPTION(settings, rate, NUMBER, "0.5", "(0, 1]", NULL),
                                  FV_OPTION(settings, colour, CHOICE, "red", "red|green", NULL),
                                  FV_OPTION(settings, pair, INT_PAIR, "null", "[1, 9]|same", NULL),
                                  FV_OPTION(settings, betas, NUMBER_PAIR, "[1, 2]", NULL, NULL),
                                  FV_OPTION(settings, list, INT_LIST, "[]", NULL, NULL),
                                  FV_OPTION(settings, sizes, SIZES, "1", "[1, 9]|same", NULL),
                                  FV_OPTION(settings, stop, OPTIONAL_INT, "null", NULL, NULL),
                                  FV_OPTION(settings, margins, MARGINS, "[]", NULL, NULL),
                                  {0}};

static fv_status parse(const char *text) {
    settings s = {0};
    return fv_options_parse(table, text, &s);
}

TEST(options_that_are_left_out_get_their_defaults) {
    settings s = {.pair = {7, 7}, .list.rank = 3};
    REQUIRE_OK(fv_options_parse(table, NULL, &s));
    EXPECT(s.flag && s.count == 3 && s.rate == 0.5 && s.colour == 0 && s.pair[1] == 0);
    EXPECT(s.betas[1] == 2 && s.list.rank == 0);
    for (const fv_option *option = table; option->name; option++)
        EXPECT(fv_option_is_default(option, &s, &(bool){false}));
}

TEST(every_kind_of_option_is_read_from_text) {
    settings s = {0};
    REQUIRE_OK(
        fv_options_parse(table,
                         " flag = false,count=0,\n rate=1e-3, colour=\"green\", pair=[2, 9], "
                         "betas=[-1,.5], list=[4,5,6,], comment=\"a, b = [c\",",
                         &s));
    EXPECT(!s.flag && s.count == 0 && s.rate == 0.001 && s.colour == 1);
    EXPECT(s.pair[0] == 2 && s.pair[1] == 9 && s.betas[0] == -1 && s.betas[1] == 0.5);
    EXPECT(s.list.rank == 3 && s.list.dims[2] == 6);
}

TEST(a_bare_number_is_a_list_of_one) {
    settings s = {0};
    REQUIRE_OK(fv_options_parse(table, "list=7", &s));
    EXPECT(s.list.rank == 1 && s.list.dims[0] == 7);
}

TEST(a_value_prints_as_it_is_read) {
    const char *cases[][2] = {
        {"flag", "false"},
        {"count", "-9223372036854775807"},
        {"colour", "green"},
        {"rate", "0.30000000000000004"},
        {"pair", "4"},
        {"pair", "[1, 2]"},
        {"pair", "same"},
        {"pair", "null"},
        {"list", "[]"},
        {"betas", "[-0.0, 1e+300]"},
        {"list", "[3]"},
        {"sizes", "3"},
        {"sizes", "[2, 2, 2]"},
        {"sizes", "same"},
        {"stop", "0"},
        {"stop", "null"},
        {"margins", "[]"},
        {"margins", "[1, -2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 3, -99999999]"}};
    for (int i = 0; i < FV_LENGTH(cases); i++) {
        settings s = {0};
        const fv_option *option = fv_option_find(table, cases[i][0]);
        EXPECT_OK(fv_option_set_text(option, cases[i][1], &s));
        EXPECT_TEXT(fv_option_text(option, &s, false).text, cases[i][1]);
    }
}

TEST(a_bad_value_is_shown_with_what_was_expected) {
    const char *cases[][2] = {
        {"flag=yes", "flag must be true or false, got yes"},
        {"count=1.5", "count must be a whole number, got 1.5"},
        {"count=99999999999999999999", "count must be a whole number"},
        {"count=\"3\"", "got \"3\""},
        {"count=null", "got null"},
        {"rate=0", "rate must be in (0, 1], got 0"},
        {"rate=nan", "rate must be a finite number"},
        {"rate=0.5x", "got 0.5x"},
        {"colour=blue", "unknown colour \"blue\"; known: red, green"},
        {"pair=[1, 2, 3]", "a list of two, got a list of 3"},
        {"pair=[1, 10]", "must be in [1, 9], got 10"},
        {"pair=smae", "did you mean \"same\"?"},
        {"betas=1", "a list of two numbers"},
        {"list=[1,2,3,4,5,6,7,8,9]", "up to 8 whole numbers"},
        {"sizes=[]", "one whole number or a list of up to 8, got a list of 0"},
        {"stop=end", "stop must be a whole number or null, got end"},
        {"margins=[1, 2, 3]", "up to 8 pairs of whole numbers"},
        {"margins=[1, 100000000]", "each of up to 8 digits, got 100000000"},
        {"color=red", "unknown option \"color\"; did you mean \"colour\"?"},
        {"Flag=true", "did you mean \"flag\"?"},
        {"count=1, count=2", "\"count\" is given twice"}};
    for (int i = 0; i < FV_LENGTH(cases); i++)
        EXPECT_FAILS(parse(cases[i][0]), FV_ERROR_OPTION, cases[i][1]);
}

TEST(bad_syntax_is_shown_with_its_column) {
    const char *cases[][2] = {{"flag", "expected `=` at column 5"},
                              {"flag=", "expected a value at column 6"},
                              {"=1", "expected a name at column 1"},
                              {"count=1 rate=1", "expected a comma at column 9"},
                              {"list=[1, 2", "a comma or a closing bracket at column 11"},
                              {"comment=\"open", "a closing quote"},
                              {"list=[[[[[[[[[[[[[[[[[[[[", "less nesting"}};
    for (int i = 0; i < FV_LENGTH(cases); i++)
        EXPECT_FAILS(parse(cases[i][0]), FV_ERROR_OPTION, cases[i][1]);
}

TEST(every_prefix_of_option_text_is_read_or_refused) {
    const char *whole = "list=[1, 2], comment={a=\"b\", c=[{}]}, pair=same, rate=0.25";
    for (size_t length = 0; length <= strlen(whole); length++) {
        FV_SCOPED_MEMORY char *prefix = fv_copy_span(whole, length);
        fv_status status = parse(prefix);
        EXPECT(status == FV_OK || (status == FV_ERROR_OPTION && whole[length]));
    }
}
