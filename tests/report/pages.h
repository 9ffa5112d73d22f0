/* Making a report, and reading it back. */
#ifndef TESTS_REPORT_PAGES_H
#define TESTS_REPORT_PAGES_H

#include "support/test.h"

/* Returns a new buffer with a file's bytes; NULL if it cannot be read. */
fv_buffer *page_at(const char *path);

/* Takes the layer, expects this status of its report on the test's device, and returns a new buffer
 * with the page. */
fv_buffer *page_of(fv_layer *taken, const char *shapes, const char *options, fv_status expected);

/* How often the words are there. */
int count_in(const fv_buffer *page, const char *words);

/* The number that follows the first `words`; NaN if they are not there. */
double number_in(const fv_buffer *page, const char *words);

#define EXPECT_IN(page, words) EXPECT_THAT(count_in(page, words) > 0, "the page lacks: %s", words)
#define EXPECT_NOT_IN(page, words) EXPECT_THAT(!count_in(page, words), "the page has: %s", words)

/* Options that leave out the slow parts. */
#define BRIEF "samples=2, devices=none, steps=0"

#endif
