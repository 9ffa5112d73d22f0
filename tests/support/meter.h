/* Measuring the memory that the library and cJSON ask for. */
#ifndef TESTS_SUPPORT_METER_H
#define TESTS_SUPPORT_METER_H

#include <stddef.h>

/* The library must hold no memory at either. In between, it gets no more than 2 GiB in all. */
void test_start_meter(void);
void test_stop_meter(void);

/* What they hold now, and the most that they have wanted at one time. */
size_t test_metered_bytes(void);
size_t test_metered_peak(void);

#endif
