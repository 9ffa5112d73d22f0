#include "support/test.h"

#include "io/csv_number.h"

#include <string.h>

TEST(numbers_are_read_as_people_write_them) {
    static const struct {
        const char *cell;
        char decimal;
        double value;
    } cases[] = {{"+5", '.', 5},           {"-.5", '.', -0.5},
                 {"5.", '.', 5},           {"007", '.', 7},
                 {"−2,5", ',', -2.5},      {"1,5E-03", ',', 0.0015},
                 {"1e+2", '.', 100},       {"1,234,567.5", '.', 1234567.5},
                 {"1.234,5", ',', 1234.5}, {"12 345", ',', 12345},
                 {"1'234.5", '.', 1234.5}, {"1\u00a0234\u202f567", ',', 1234567}};
    for (int i = 0; i < FV_LENGTH(cases); i++) {
        double value = 0;
        EXPECT_THAT(fv_csv_number(cases[i].cell, cases[i].decimal, &value), "%s", cases[i].cell);
        EXPECT_NEAR(value, cases[i].value, 0);
    }
}

TEST(what_is_nearly_a_number_is_none) {
    static const char *const cells[] = {"",    "-",    ".",     "1e",    "e5",       "1.2.3",
                                        "1,5", "1,23", "0,123", "1 2",   "1234,567", "0x10",
                                        "inf", "nan",  "5%",    "1.5 kg"};
    for (int i = 0; i < FV_LENGTH(cells); i++)
        EXPECT_THAT(!fv_csv_number(cells[i], '.', NULL), "%s", cells[i]);
    EXPECT(!fv_csv_number("4.696E+03", ',', NULL));
    char endless[400] = "";
    memset(endless, '1', sizeof endless - 1);
    EXPECT(!fv_csv_number(endless, '.', NULL));
}

TEST(amounts_look_numeric_and_dates_do_not) {
    EXPECT(fv_csv_looks_numeric("12%") && fv_csv_looks_numeric("-$5") &&
           fv_csv_looks_numeric("3,50 €") && fv_csv_looks_numeric("(4)"));
    EXPECT(!fv_csv_looks_numeric("2024-01-02") && !fv_csv_looks_numeric("A1") &&
           !fv_csv_looks_numeric("%"));
    EXPECT(fv_csv_is_missing("") && fv_csv_is_missing("NA") && fv_csv_is_missing("#N/A") &&
           fv_csv_is_missing("NaN") && !fv_csv_is_missing("0") && !fv_csv_is_missing("Nancy"));
}
