#include "core/pass.h"
#include "io/files.h"

static const char *path;

static fv_data *table_of(const char *text, const char *meta, const char *options) {
    return fv_data_from_table(path = put_text(test_path("t.csv"), text), meta, options);
}

TEST(tables_as_people_save_them_give_the_clean_result) {
    static const char *const texts[] = {
        "a,c,y\n1000.5,u,no\n1002.5,v,yes\n",
        "\xef\xbb\xbf"
        "a;c;y\r\n1.000,5;u;no\r\n;;\r\n1002,5;v;yes",
        "About y\n\na\tc\ty\t\n 1 000.5 \tu\tno\t\n1002.5\t\"v\"\tyes\t\n",
        ",a,c,y\r0,\"1,000.5\",u,no\r1,1.0025e3,v,yes\r"};
    for (int i = 0; i < FV_LENGTH(texts); i++) {
        FV_SCOPED fv_data *data = table_of(texts[i], NULL, "target=y");
        REQUIRE(data);
        EXPECT_VALUES(fv_data_tensor(data, 0), 0, -1, 1, 0, 1, 0, 1);
        EXPECT_VALUES(fv_data_tensor(data, 1), 0, 0, 1);
        EXPECT(strstr(fv_data_meta(data), "\"mean\": 1001.5, \"std\": 1}"));
    }
}

TEST(a_fault_in_a_table_is_named_with_its_line) {
    static const char *const cases[][2] = {
        {"a,y\n1,p\n\n2,q\nx,p\n", "line 5, column \"a\": expected a number"},
        {"a,y\n1,p\n,q\n", "line 3, column \"a\": the value is missing"},
        {"a,y\n1,5,p\n", "line 2 has 3 cells"},
        {"a;y\n1,234;p\n", "decimals or thousands"},
        {"a,y\n1,\"p\n2,q\n", "line 2: a quote"},
        {"a,y\n1,\xe9\n", "line 2: save the sheet"},
        {"a,y\n1,no\n2,No\n", "line 3, column \"y\": \"No\" differs"},
        {"a,Y\n1,p\n", "did you mean \"Y\""}};
    for (int i = 0; i < FV_LENGTH(cases); i++)
        EXPECT_NULL(table_of(cases[i][0], NULL, "target=y"), FV_ERROR_FORMAT, cases[i][1]);
}

DEVICE_TEST(predictions_follow_the_meta_and_hold_no_formula) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_data *data = table_of("a,y\n1,10.5\n3,20.5\n", NULL, "target=y");
    FV_SCOPED fv_layer *model = fv_flatten(NULL);
    REQUIRE_OK(fv_layer_set_meta(model, fv_data_meta(data)));
    put_text(path, "id,a\n=1+1,4\n-2,0\n");
    FV_SCOPED fv_data *inputs = fv_data_from_inputs(path, fv_layer_meta(model), "keep=id");
    FV_SCOPED fv_buffer *csv = fv_predict_csv(ctx, model, inputs, "batch=1");
    REQUIRE(csv);
    EXPECT_TEXT(fv_buffer_data(csv), "id,prediction\n\"'=1+1\",25.5\n-2,5.5\n");
}

static fv_status read_and_predict(void) {
    FV_SCOPED fv_data *data = fv_data_from_table(path, NULL, "target=y");
    FV_SCOPED fv_layer *model = data ? fv_flatten(NULL) : NULL;
    FV_TRY(fv_layer_set_meta(model, fv_data_meta(data)));
    FV_SCOPED fv_data *inputs = fv_data_from_inputs(path, fv_data_meta(data), "keep=c");
    FV_SCOPED fv_buffer *csv = fv_predict_csv(NULL, model, inputs, "probabilities=true");
    return csv ? FV_OK : fv_failure();
}

TEST(tables_survive_each_failed_allocation) {
    path = put_text(test_path("t.csv"), "c,y\nu,no\nv,yes\n");
    EXPECT_SURVIVES_ALLOCATION_FAILURES(read_and_predict);
}
