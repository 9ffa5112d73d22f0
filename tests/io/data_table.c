#include "core/pass.h"
#include "io/files.h"

#define SAMPLE "a,c,y\n1,u,no\n3,v,yes\n"

static const char *path;

static fv_data *table_of(const char *text, const char *meta, const char *options) {
    return fv_data_from_table(path = put_text(test_path("t.csv"), text), meta, options);
}

static fv_data *inputs_of(const char *text, const char *meta, const char *options) {
    return fv_data_from_inputs(put_text(test_path("new.TSV"), text), meta, options);
}

TEST(tables_as_people_save_them_give_the_clean_result) {
    static const char *const texts[] = {
        "a,c,y\n1000.5,u,no\n1002.5,v,yes\n",
        ("\xef\xbb\xbf"
         "a;c;y\r\n1.000,5;u;no\r\n;;\r\n1002,5;v;yes"),
        "About y\n\na\tc\ty\t\n 1 000.5 \tu\tno\t\n1002.5\t\"v\"\tyes\t\n",
        "y,,\nmeasured in 2024,,\n,,\na,c,y\n1000.5,u,no\n\n1002.5,v,yes\n,,\n\n",
        "a,c,Y\n1000.5,u,no\n1002.5,v,yes\n",
        "sep=;\na;c;y\n1000.5;u;no\n1002.5;v;yes\n",
        "y,a,c\nno,\"1000,5\",u\nyes,\"1002,5\",v\n",
        ",a,c,y\r0,\"1,000.5\",u,no\r1,1.0025e3,v,yes\r"};
    for (int i = 0; i < FV_LENGTH(texts); i++) {
        FV_SCOPED fv_data *data = table_of(texts[i], NULL, "target=y");
        REQUIRE(data);
        EXPECT_VALUES(fv_data_tensor(data, 0), 0, -1, 1, 0, 1, 0, 1);
        EXPECT_VALUES(fv_data_tensor(data, 1), 0, 0, 1);
        EXPECT_TEXT(fv_data_meta(data),
                    "{\"columns\": [{\"name\": \"a\", \"mean\": 1001.5, \"std\": 1}, "
                    "{\"name\": \"c\", \"categories\": [\"u\", \"v\"]}], "
                    "\"target\": {\"name\": \"y\"}, \"classes\": [\"no\", \"yes\"]}");
    }
}

TEST(a_point_in_unicode_text_may_set_off_thousands) {
    const char *text = "a\ty\n950\tp\n3.500\tq\n";
    char wide[64] = "\xff\xfe";
    for (size_t i = 0; text[i]; i++) wide[2 + 2 * i] = text[i];
    path = put_bytes(test_path("t.txt"), wide, 2 + 2 * strlen(text));
    EXPECT_NULL(fv_data_from_table(path, NULL, "target=y"), FV_ERROR_FORMAT, "may set off");
    FV_SCOPED fv_data *data =
        fv_data_from_table(path, NULL, "target=y, decimal=comma, normalize=false");
    EXPECT_VALUES(fv_data_tensor(data, 0), 0, 950, 3500);
}

TEST(a_fault_in_a_table_is_named_with_its_line) {
    static const char *const cases[][2] = {
        {"a,y\n1,p\n\n2,q\nx,p\n", "line 5, column \"a\": expected a number, got \"x\""},
        {"a,y\n5%,p\n", "line 2, column \"a\": expected a number, got \"5%\""},
        {"a;y\n1,5;p\n2,5;q\n3.5;p\n",
         "line 4, column \"a\": expected a number with a decimal comma"},
        {"a;y\n1,234;p\n", "line 2, column \"a\": the mark in \"1,234\" may set off decimals or"},
        {"a,y\n1e39,p\n", "line 2, column \"a\": 1e39 is too large"},
        {"a,y\n1,p\n,q\n", "line 3, column \"a\": the value is missing: fill it in, or set"},
        {"a,y\n1,p\nNA,q\n", "line 3, column \"a\": the value is missing"},
        {"a,y\n1,p\n2,\n", "line 3, column \"y\": the value is missing"},
        {"a,y\n1,5,p\n", "line 2 has 3 cells, but the header in line 1 has 2"},
        {"a,y\n1,p\n2\n", "line 3 has 1 cell,"},
        {"a,,y\n1,2,p\n", "line 2 has a value in column 2, which has no name"},
        {"a,a,y\n1,2,p\n", "line 1: two columns are named \"a\""},
        {"a,y\n1,no\n2,No\n", "line 3, column \"y\": \"No\" is almost \"no\""},
        {"a,y\nred,p\nred.,q\n", "line 3, column \"a\": \"red.\" is almost \"red\""},
        {",a,y\nMay,1,2\nJune,3,4\nTotal,4,6\n", "line 4 looks like a row of totals"},
        {";a;y\nMai;1;2\nJuni;3;4\nSumme;4;6\n", "line 4 looks like a row of totals"},
        {"a,y\nb,p\nc,p\nd,p\ne,p\nf,p\ng,p\nh,p\ni,p\nj,p\n", "9 different texts in 9 rows"},
        {"Title\na,b\n1,p\n", "header in line 2: unknown column \"y\""},
        {"\na,y\n", "no row below the header in line 2"},
        {"y\np\n", "no column is left"}};
    for (int i = 0; i < FV_LENGTH(cases); i++)
        EXPECT_NULL(table_of(cases[i][0], NULL, "target=y"), FV_ERROR_FORMAT, cases[i][1]);
}

TEST(a_wrong_option_or_path_is_named) {
    EXPECT_NULL(table_of(SAMPLE, NULL, NULL), FV_ERROR_OPTION, "in `target`: a, c, y");
    EXPECT_NULL(table_of(SAMPLE, NULL, "target=y, ignore=id"), FV_ERROR_FORMAT, "column \"id\"");
    EXPECT_NULL(table_of(SAMPLE, NULL, "target=y, categories=d"), FV_ERROR_FORMAT, "column \"d\"");
    EXPECT_NULL(table_of(SAMPLE, NULL, "target=y, keep=a"), FV_ERROR_OPTION, "unknown option");
    EXPECT_NULL(table_of(SAMPLE, NULL, "target=y, task=regression"), FV_ERROR_FORMAT,
                "line 2, column \"y\": expected a number");
    EXPECT_NULL(table_of("a,b,y\n1,,p\n", NULL, "target=y, categories=b"), FV_ERROR_FORMAT,
                "column \"b\": the column is empty");
    EXPECT_NULL(fv_data_from_table(test_path("absent.csv"), NULL, NULL), FV_ERROR_IO, "absent.csv");
    EXPECT_NULL(fv_data_from_table(NULL, NULL, NULL), FV_ERROR_ARGUMENT, "NULL");
}

TEST(options_settle_what_the_file_leaves_open) {
    const char *text = "a;y\n1,234;p\n";
    FV_SCOPED fv_data *small = table_of(text, NULL, "target=y, normalize=false, decimal=comma");
    FV_SCOPED fv_data *large = table_of(text, NULL, "target=y, normalize=false, decimal=point");
    EXPECT_VALUES(fv_data_tensor(small, 0), 0, 1.234F);
    EXPECT_VALUES(fv_data_tensor(large, 0), 0, 1234);
    FV_SCOPED fv_data *split =
        table_of("a;b,y\n7,p;q\n", NULL, "target=y, normalize=false, delimiter=comma");
    EXPECT_VALUES(fv_data_tensor(split, 0), 0, 7);
}

TEST(columns_are_ignored_or_made_categories_by_name) {
    FV_SCOPED fv_data *data =
        table_of("\"size (\"\")\",\"x, y\",gene,zone,y\n1,2,Aa,10,p\n3,4,aa,9.0,q\n5,6,Aa,9,p\n",
                 NULL, "target=y, ignore=[\"size (\"\")\", \"x, y\"], categories=[gene, zone]");
    REQUIRE(data);
    EXPECT_VALUES(fv_data_tensor(data, 0), 0, 1, 0, 0, 1, 0, 1, 1, 0, 1, 0, 1, 0);
    EXPECT(strstr(fv_data_meta(data), "\"categories\": [\"9\", \"10\"]"));
}

TEST(a_column_that_never_varies_or_a_class_named_total_is_no_fault) {
    FV_SCOPED fv_data *data =
        table_of("y,a\ntotal,0.1\npartial,0.1\ntotal,0.1\n", NULL, "target=y");
    EXPECT_VALUES(fv_data_tensor(data, 0), 0, 0, 0, 0);
    EXPECT_VALUES(fv_data_tensor(data, 1), 0, 1, 0, 1);
}

TEST(whole_numbers_that_repeat_are_classes_and_others_are_normalised) {
    const char *repeated = "a,y\n1,1000000\n2,2\n3,2.0\n4,1000000\n";
    FV_SCOPED fv_data *classes = table_of(repeated, NULL, "target=y");
    EXPECT_VALUES(fv_data_tensor(classes, 1), 0, 1, 0, 0, 1);
    EXPECT_TEXT(fv_data_class_name(classes, 1), "1000000");
    FV_SCOPED fv_data *forced = table_of(repeated, NULL, "target=y, task=regression");
    EXPECT_VALUES(fv_data_tensor(forced, 1), 0, 1, -1, -1, 1);
    const char *varied = "a,y\n1,1\n2,2\n3,3\n4,4\n";
    FV_SCOPED fv_data *numbers = table_of(varied, NULL, "target=y, normalize=false");
    EXPECT_VALUES(fv_data_tensor(numbers, 1), 0, 1, 2, 3, 4);
    FV_SCOPED fv_data *grades = table_of(varied, NULL, "target=y, task=classification");
    EXPECT_VALUES(fv_data_tensor(grades, 1), 0, 0, 1, 2, 3);
}

TEST(missing_inputs_are_filled_in_then_and_later) {
    const char *text = "a,c,y\n1,u,no\nNA,,no\n5,v,yes\n";
    FV_SCOPED fv_data *data = table_of(text, NULL, "target=y, fill_missing=true");
    EXPECT_VALUES(fv_data_tensor(data, 0), 0, -1, 1, 0, 0, 0, 0, 1, 0, 1);
    FV_SCOPED fv_data *plain = table_of(text, NULL, "target=y, fill_missing=true, normalize=false");
    EXPECT_VALUES(fv_data_tensor(plain, 0), 0, 1, 1, 0, 3, 0, 0, 5, 0, 1);
    FV_SCOPED fv_data *later = inputs_of("a,c\n,v\n9,\n", fv_data_meta(plain), NULL);
    EXPECT_VALUES(fv_data_tensor(later, 0), 0, 3, 0, 1, 9, 0, 0);
    EXPECT_NULL(table_of("a,y\n1,2.5\n2,\n", NULL, "target=y, fill_missing=true"), FV_ERROR_FORMAT,
                "line 3, column \"y\": the value is missing");
}

TEST(new_data_follows_the_meta_whatever_its_columns_order) {
    FV_SCOPED fv_data *data = table_of(SAMPLE, NULL, "target=y");
    REQUIRE(data);
    const char *meta = fv_data_meta(data);
    FV_SCOPED fv_data *inputs = inputs_of("note\tC\ta\nany\tv\t4,5\n", meta, NULL);
    EXPECT_VALUES(fv_data_tensor(inputs, 0), 0, 2.5, 0, 1);
    FV_SCOPED fv_data *more = table_of("y,c,a\nyes,u,0\n", meta, "ignore=id");
    REQUIRE(more);
    EXPECT_VALUES(fv_data_tensor(more, 0), 0, -2, 1, 0);
    EXPECT_VALUES(fv_data_tensor(more, 1), 0, 1);
    EXPECT_TEXT(fv_data_meta(more), meta);
    EXPECT_NULL(inputs_of("a,c\n1,w\n", meta, NULL), FV_ERROR_FORMAT,
                "line 2, column \"c\": unknown category \"w\"");
    EXPECT_NULL(inputs_of("a,c\n,u\n", meta, NULL), FV_ERROR_FORMAT, "the value is missing");
    EXPECT_NULL(inputs_of("a\n1\n", meta, NULL), FV_ERROR_FORMAT, "unknown column \"c\"");
    EXPECT_NULL(table_of("a,c,y\n1,u,maybe\n", meta, NULL), FV_ERROR_FORMAT, "category \"maybe\"");
}

TEST(a_name_in_another_case_counts_only_if_it_is_the_one_match) {
    FV_SCOPED fv_data *data = table_of("Y,y\n5,p\n", NULL, "target=y, normalize=false");
    EXPECT_VALUES(fv_data_tensor(data, 0), 0, 5);
    EXPECT_NULL(table_of("Ab,AB\n5,p\n", NULL, "target=ab"), FV_ERROR_FORMAT, "unknown column");
    EXPECT_NULL(table_of("a,Y\n5,p\n", NULL, "target=y, ignore=Y"), FV_ERROR_FORMAT,
                "unknown column \"y\"");
}

TEST(a_meta_that_cannot_be_followed_is_refused) {
    static const char *const cases[][2] = {
        {NULL, "not trained on a table"},
        {"{\"columns\": [", "meta: "},
        {"{\"columns\": [\"a\"]}", "an object with a name"},
        {"{\"columns\": [{\"name\": \"a\", \"std\": 0}]}", "a std above 0"},
        {"{\"columns\": [{\"name\": \"a\", \"fill\": []}]}", "fill must be a number"},
        {"{\"columns\": [{\"name\": \"c\", \"categories\": \"u\"}]}", "must be a list"},
        {"{\"columns\": [{\"name\": \"c\", \"categories\": [\"u\", \"u\"]}]}", "different names"}};
    for (int i = 0; i < FV_LENGTH(cases); i++)
        EXPECT_NULL(inputs_of(SAMPLE, cases[i][0], NULL), FV_ERROR_FORMAT, cases[i][1]);
}

TEST(a_cut_or_changed_table_is_read_or_refused) {
    static const char whole[] = "T\r\n\"a\";c;y\r\n1.000,5;\"u\"\"\u00a0\";no\r\n−2e1;v;yes\r\n";
    static const char hazards[] = "\";,\n\r \xc2";
    uint64_t state = 1;
    for (size_t length = 0; length < 5 * sizeof whole; length++) {
        char text[sizeof whole];
        snprintf(text, FV_MIN(length + 1, sizeof text), "%s", whole);
        if (length >= sizeof whole)
            text[length % (sizeof whole - 1)] = hazards[next_random_bits(&state) % strlen(hazards)];
        FV_SCOPED fv_data *data = table_of(text, NULL, "target=y");
        EXPECT(data ? fv_data_size(data) <= 2 : fv_error_code() == FV_ERROR_FORMAT);
    }
}

static fv_status read_and_predict(void) {
    FV_SCOPED fv_data *data = fv_data_from_table(path, NULL, "target=y, categories=\"c\"");
    FV_SCOPED fv_layer *model = data ? fv_flatten(NULL) : NULL;
    FV_TRY(fv_layer_set_meta(model, fv_data_meta(data)));
    FV_SCOPED fv_data *inputs = fv_data_from_inputs(path, fv_data_meta(data), "keep=c");
    FV_SCOPED fv_buffer *csv = fv_predict_csv(NULL, model, inputs, "probabilities=true");
    return csv ? FV_OK : fv_failure();
}

TEST(tables_survive_each_failed_allocation) {
    path = put_text(test_path("t.csv"), "a,c,y\n1,u,no\n2,u,yes\n");
    EXPECT_SURVIVES_ALLOCATION_FAILURES(read_and_predict);
}
