#include "core/pass.h"
#include "io/files.h"

#include "io/csv.h"

#define SCOPED_CSV __attribute__((cleanup(fv_csv_free))) fv_csv

static fv_status read_bytes(const char *bytes, size_t size) {
    SCOPED_CSV csv = {0};
    return fv_csv_read(&csv, put_bytes(test_path("t.csv"), bytes, size), 0);
}

#define READ(literal) read_bytes(literal, sizeof(literal) - 1)

TEST(quoted_cells_keep_delimiters_quotes_and_line_breaks) {
    SCOPED_CSV csv = {0};
    const char *text =
        "\"a,b\", \"say \"\"hi\"\"\" ,\"two\r\nlines\"\r\n\r\n5\" disk,\u00a0x\u00a0,\r\n";
    REQUIRE_OK(fv_csv_read(&csv, put_text(test_path("t.csv"), text), 0));
    REQUIRE(csv.row_count == 2 && csv.cell_count == 6);
    static const char *const cells[] = {"a,b", "say \"hi\"", "two\nlines", "5\" disk", "x", ""};
    for (size_t i = 0; i < 6; i++) EXPECT_TEXT(fv_csv_cell(&csv, i / 3, i % 3), cells[i]);
    EXPECT(csv.rows[0].line == 1 && csv.rows[1].line == 4);
}

TEST(the_delimiter_is_the_one_that_the_lines_agree_on) {
    static const char *const cases[][2] = {
        {"a,b\n1,2\n", ","},        {"a, x;b\n1,5;2\n", ";"}, {"Sales; by month\na,b\n1,2\n", ","},
        {"a\tb\n1,5\t2,5\n", "\t"}, {"a|b\n1|2\n", "|"},      {"\"a;b\",c\n\"1;2\",3\n", ","},
        {"sep=;\na,b,c;d\n", ";"},  {"a\n1\n", ","}};
    for (int i = 0; i < FV_LENGTH(cases); i++) {
        SCOPED_CSV csv = {0};
        REQUIRE_OK(fv_csv_read(&csv, put_text(test_path("t.csv"), cases[i][0]), 0));
        EXPECT_THAT(csv.delimiter == *cases[i][1], "%s", cases[i][0]);
    }
}

TEST(what_is_no_table_of_text_is_named) {
    EXPECT_FAILS(READ(""), FV_ERROR_FORMAT, "it is empty");
    EXPECT_FAILS(READ("\xef\xbb\xbf\r\n,,\r\n"), FV_ERROR_FORMAT, "it is empty");
    EXPECT_FAILS(READ("PK\3\4\0"), FV_ERROR_FORMAT, "a workbook");
    EXPECT_FAILS(READ("a\n1\0"), FV_ERROR_FORMAT, "not a table of UTF-8 text");
    EXPECT_FAILS(READ("a\r\n\r\n\xe4\xe0"), FV_ERROR_FORMAT, "line 3: save the sheet as");
    EXPECT_FAILS(READ("a\n\"open\nb\n"), FV_ERROR_FORMAT, "line 2: a quote is opened");
    EXPECT_FAILS(READ("a\n\"open\n\"b\"\n"), FV_ERROR_FORMAT, "line 2: a quote is opened");
}

static void expect_last_cell(const char *bytes, size_t size, const char *expected) {
    SCOPED_CSV csv = {0};
    REQUIRE_OK(fv_csv_read(&csv, put_bytes(test_path("t.csv"), bytes, size), 0));
    REQUIRE(csv.cell_count == 2);
    EXPECT_TEXT(csv.cells[0], "x");
    EXPECT_TEXT(csv.cells[1], expected);
}

#define EXPECT_LAST_CELL(literal, expected) expect_last_cell(literal, sizeof(literal) - 1, expected)

TEST(utf16_and_windows_1252_give_the_same_cells_as_utf8) {
    EXPECT_LAST_CELL("\xff\xfex\0\t\0\xe9\0\xac\x20\x3d\xd8\x27\xdc\r\0\n\0", "é€\U0001f427");
    EXPECT_LAST_CELL("\xfe\xff\0x\0\t\0\xe9\x20\xac\xd8\x3d\xdc\x27", "é€\U0001f427");
    EXPECT_LAST_CELL("x;Gr\xf6\xdf\x65 \xe0 5 \x80, l\x92\xe9t\xe9, m\xb2",
                     "Größe à 5 €, l’été, m²");
}

TEST(text_that_may_be_in_another_encoding_is_refused) {
    static const char *const cases[] = {
        "x\n\xea\xee\xf8\xea\xe0", /* Cyrillic */
        "x\nbia\xb3y",             /* Polish */
        "x\n\x8et\x8e",            /* a Macintosh's French */
        "x\nsch\x94n",             /* DOS's German */
        "x\n\x93\x8c\x8b\x9e",     /* Shift JIS */
        "\xc3\xa9\n\xe9t\xe9",     /* partly UTF-8 */
    };
    for (int i = 0; i < FV_LENGTH(cases); i++)
        EXPECT_FAILS(read_bytes(cases[i], strlen(cases[i])), FV_ERROR_FORMAT, "line 2: save the");
    EXPECT_FAILS(READ("\xff\xfe\n\0\x3d\xd8x\0"), FV_ERROR_FORMAT, "line 2: save the");
    EXPECT_FAILS(READ("\xff\xfex\0y"), FV_ERROR_FORMAT, "line 1: save the");
    EXPECT_FAILS(READ("\xff\xfe\0\0x\0\0\0"), FV_ERROR_FORMAT, "not a table"); /* UTF-32 */
}

static const char *recoded_path;

static fv_status read_recoded(void) {
    SCOPED_CSV csv = {0};
    return fv_csv_read(&csv, recoded_path, 0);
}

TEST(recoding_survives_each_failed_allocation) {
    recoded_path = put_text(test_path("t.csv"), "\xe9t\xe9");
    EXPECT_SURVIVES_ALLOCATION_FAILURES(read_recoded);
}

TEST(a_written_cell_is_never_a_formula) {
    static const char *const cases[][2] = {{"cat", "cat"},
                                           {"a-b", "a-b"},
                                           {"-1.5", "-1.5"},
                                           {"-1,5", "\"-1,5\""},
                                           {"a;=b", "\"a;=b\""},
                                           {"5\" disk", "\"5\"\" disk\""},
                                           {"two\nlines", "\"two\nlines\""},
                                           {"=1+1", "\"'=1+1\""},
                                           {" =A1", "\"' =A1\""},
                                           {"+A1", "\"'+A1\""},
                                           {"-2+3", "\"'-2+3\""},
                                           {"@SUM(A1)", "\"'@SUM(A1)\""},
                                           {"\t=A1", "\"'\t=A1\""}};
    for (int i = 0; i < FV_LENGTH(cases); i++) {
        FV_SCOPED fv_buffer *out = fv_buffer_new();
        REQUIRE(out);
        fv_csv_print_text(out, cases[i][0]);
        EXPECT_TEXT(out->data, cases[i][1]);
    }
}
