#ifndef TESTS_EXPORTS_H
#define TESTS_EXPORTS_H

#include "support/test.h"

/* Returns a new dictionary whose names are the functions that the public headers declare. */
fv_dict *test_public_functions(void);

#endif
