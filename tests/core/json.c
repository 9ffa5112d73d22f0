#include "core/pass.h"

#include "core/json.h"

TEST(bad_json_is_refused_with_its_cause) {
    const char *cases[][2] = {{" \n", "it is empty"},
                              {"[1]", "expected a JSON object, got a list of 1"},
                              {"{\"a\": [1, 2", "truncated"},
                              {"{\"a\": 1,\n \"b\": nope}", "line 2, column 7"},
                              {"{\"a\": [1,\n]}", "line 2, column 1, near `]}`: a comma may not"},
                              {"{\"a\": 1} x", "invalid JSON"},
                              {"{\"a\\u0000b\": 1}", "the character 0"},
                              {"{\"a\": 01}", "leading zero"},
                              {"{\"a\": 1.}", "each side of its point"},
                              {"{\"a\": 1e}", "decimal number"},
                              {"{\"a\": \"\xe9\"}", "the byte 0xe9 is not UTF-8"},
                              {"{\"a\": [{\"b\": 1, \"b\": 2}]}", "the key \"b\" is repeated"}};
    for (int i = 0; i < FV_LENGTH(cases); i++)
        EXPECT_NULL(fv_json_parse(cases[i][0], strlen(cases[i][0])), FV_ERROR_FORMAT, cases[i][1]);
    EXPECT_NULL(fv_json_parse("{}\0x", 4), FV_ERROR_FORMAT, "zero byte");
}

TEST(a_member_is_copied_as_it_stands) {
    const char *text = "{\"a\": {\"meta\": \"}\\\",\"}, \"meta\" : [0.10, 9007199254740993] }";
    FV_SCOPED_MEMORY char *meta = NULL;
    FV_SCOPED_MEMORY char *missing = NULL;
    EXPECT_OK(fv_json_copy_member(text, "meta", &meta));
    EXPECT_TEXT(meta, "[0.10, 9007199254740993]");
    EXPECT(fv_json_copy_member(text, "met", &missing) == FV_OK && !missing);
}

TEST(a_printed_string_parses_back) {
    const char *awkward = "\"\\\n\t\x01 \xc3\xa9";
    FV_SCOPED fv_buffer *text = fv_buffer_new();
    fv_buffer_print(text, "{\"key\": ");
    fv_json_print_string(text, awkward);
    fv_buffer_print(text, "}");
    FV_SCOPED_JSON cJSON *object = fv_json_parse(text->data, text->size);
    EXPECT_TEXT(fv_json_word(fv_json_get(object, "key")), awkward);
}
