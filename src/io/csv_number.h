/* Numbers as people write them in a table, whatever the locale. */
#ifndef FV_IO_CSV_NUMBER_H
#define FV_IO_CSV_NUMBER_H

#include <stdbool.h>

/* As options name them, after "auto". */
#define FV_DECIMAL_NAMES "auto|point|comma"
#define FV_DECIMALS "\0.,"

/* Whether the cell is a number with this decimal mark. Thousands may be set off by the other mark,
 * a space or an apostrophe. `value` may be NULL. */
bool fv_csv_number(const char *cell, char decimal, double *value);

/* Whether it was meant as one, like "12%" or "$5", even if it cannot be read. */
bool fv_csv_looks_numeric(const char *cell);

/* Whether it stands for a number that is not known, like "" or "N/A". */
bool fv_csv_is_missing(const char *cell);

#endif
