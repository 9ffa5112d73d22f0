#include "io/arrays.h"

static fv_data *inputs_of(const char *path) {
    return fv_data_from_inputs(path, NULL, NULL);
}

TEST(every_type_loads_in_either_byte_order) {
    static const struct {
        const char *dtype, *bytes;
        double first, second;
    } cases[] = {{"|b1", "\1\0", 1, 0},
                 {"|u1", "\xff\2", 255, 2},
                 {"|i1", "\xff\2", -1, 2},
                 {"<i2", "\xfe\xff\0\1", -2, 256},
                 {">u2", "\xff\xfe\0\1", 65534, 1},
                 {">i4", "\xff\xff\xff\xfd\0\1\0\0", -3, 65536},
                 {"<u4", "\xff\xff\xff\xff\1\0\0\0", 4294967295, 1},
                 {">i8", "\xff\xff\xff\xff\xff\xff\xff\xfc\0\0\0\1\0\0\0\0", -4, 4294967296},
                 {"<u8", "\5\0\0\0\0\0\0\0\0\1\0\0\0\0\0\0", 5, 256},
                 {"<f2", "\0\x3e\0\xc0", 1.5, -2},
                 {">f2", "\x3e\0\xc0\0", 1.5, -2},
                 {"<f4", "\0\0\xc0\x3f\0\0\0\xc0", 1.5, -2},
                 {">f4", "\x3f\xc0\0\0\xc0\0\0\0", 1.5, -2},
                 {">f8", "\x3f\xb9\x99\x99\x99\x99\x99\x9a\xc0\0\0\0\0\0\0\0", 0.1, -2}};
    for (int i = 0; i < FV_LENGTH(cases); i++) {
        size_t size = 2 * (size_t)(cases[i].dtype[2] - '0');
        FV_SCOPED fv_data *data =
            inputs_of(put_npy("x.npy", cases[i].dtype, "(2,)", cases[i].bytes, size));
        EXPECT_VALUES(fv_data_tensor(data, 0), 0, cases[i].first, cases[i].second);
    }
}

TEST(an_array_in_fortran_order_loads_row_major) {
    FV_SCOPED fv_data *data = inputs_of(put_npy_with_header(
        "x.npy", "{'shape': (2L, 3L, 2L), 'descr': '|u1', 'fortran_order': True}",
        (char[]){1, 7, 3, 9, 5, 11, 2, 8, 4, 10, 6, 12}, 12));
    EXPECT_VALUES(fv_data_tensor(data, 0), 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12);
}

TEST(later_versions_have_a_longer_length) {
    char file[] =
        "\x93NUMPY\2\0\x36\0\0\0{'descr':'|u1', 'fortran_order':False, 'shape':(2,)} \n\7\11";
    for (file[6] = 2; file[6] <= 3; file[6]++) {
        FV_SCOPED fv_data *data = inputs_of(put_bytes(test_path("x.npy"), file, sizeof file - 1));
        EXPECT_VALUES(fv_data_tensor(data, 0), 0, 7, 9);
    }
    EXPECT_NULL(inputs_of(put_bytes(test_path("x.npy"), file, sizeof file - 1)), FV_ERROR_FORMAT,
                "expected version 1 to 3, got 4");
}

TEST(an_array_that_cannot_be_read_is_explained) {
    static const char *const cases[][3] = {
        {"|O", "(1,)", "pickled Python objects"},
        {"<c8", "(1,)", "got the dtype \"<c8\""},
        {"<M8[ns]", "(1,)", "got the dtype \"<M8[ns]\""},
        {"<U0", "(1,)", "got the dtype \"<U0\""},
        {"<U1", "(1,)", "expected numbers, got text"},
        {"<u8", "(1,)", "element 0 is too large"},
        {"<f4", "()", "expected an array of items, got shape []"},
        {"<f4", "(0, 3)", "expected an array of items, got shape [0, 3]"},
        {"<f4", "(-1,)", "no shape"},
        {"<f4", "(1, 1, 1, 1, 1, 1, 1, 1, 1)", "no shape of up to 8"},
        {"<f4", "(3,)", "promises shape [3], but it holds 2 elements"},
        {"<f4", "(99999999999, 99999999999)", "truncated"}};
    for (int i = 0; i < FV_LENGTH(cases); i++)
        EXPECT_NULL(inputs_of(PUT_NPY("x.npy", cases[i][0], cases[i][1], int64_t, -1)),
                    FV_ERROR_FORMAT, cases[i][2]);
    EXPECT_NULL(inputs_of(put_npy_with_header("x.npy", "{'descr': [('a', '<f4')]}", "", 0)),
                FV_ERROR_FORMAT, "records with named fields");
    EXPECT_NULL(inputs_of(put_npy_with_header("x.npy", "{'descr': '<f4'}", "", 0)), FV_ERROR_FORMAT,
                "no fortran_order");
    EXPECT_NULL(inputs_of(put_text(test_path("x.npy"), "1,2,3\n4,5,6\n7,8,9\n")), FV_ERROR_FORMAT,
                "not a .npy array");
    EXPECT_NULL(inputs_of(test_path("absent.npy")), FV_ERROR_IO, "absent.npy");
}

TEST(a_cut_file_is_refused_and_a_changed_one_is_read_or_refused) {
    const char *path = PUT_FLOATS("x.npy", "(2, 1)", 1, 2);
    FV_SCOPED fv_buffer *whole = bytes_of_file(path);
    char bytes[136];
    REQUIRE(fv_buffer_size(whole) == sizeof bytes);
    for (size_t at = 0; at < sizeof bytes; at++) {
        memcpy(bytes, fv_buffer_data(whole), sizeof bytes);
        EXPECT_NULL(inputs_of(put_bytes(path, bytes, at)), FV_ERROR_FORMAT, "x.npy");
        bytes[at] = at % 2 ? '\0' : '\'';
        FV_SCOPED fv_data *data = inputs_of(put_bytes(path, bytes, sizeof bytes));
        EXPECT(data ? fv_data_size(data) == 2 : fv_error_code() == FV_ERROR_FORMAT);
    }
}
