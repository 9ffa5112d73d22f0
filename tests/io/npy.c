#include "io/files.h"

static fv_data *inputs_of(const char *shape) {
    char file[140] = "\x93NUMPY\1\0\x76";
    snprintf(file + 10, 118, "{'descr': '>i2', 'fortran_order': True, 'shape': %s, }", shape);
    memcpy(file + 128, (char[]){0, 1, 0, 4, 0, 2, 0, 5, 1, 0, -1, -2}, 12);
    return fv_data_from_inputs(put_bytes(test_path("x.npy"), file, sizeof file), NULL, NULL);
}

TEST(a_big_endian_array_in_fortran_order_loads_row_major) {
    FV_SCOPED fv_data *data = inputs_of("(2, 3)");
    EXPECT_VALUES(fv_data_tensor(data, 0), 0, 1, 2, 256, 4, 5, -2);
}

TEST(a_header_may_not_promise_more_than_the_file_holds) {
    EXPECT_NULL(inputs_of("(7,)"), FV_ERROR_FORMAT, "holds 6 elements");
    EXPECT_NULL(inputs_of("(99999999999, 99999999999)"), FV_ERROR_FORMAT, "truncated");
}
