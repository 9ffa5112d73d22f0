/* The parts of the page, each in a file of its own. One that fails leaves an error, which the page
 * shows in its place. */
#ifndef FV_REPORT_SECTIONS_H
#define FV_REPORT_SECTIONS_H

#include "check/check.h"
#include "report/html.h"
#include "report/recovery.h"
#include "report/timing.h"

typedef struct fv_report {
    fv_buffer *page;
    fv_inquiry *inquiry;
    const fv_timed_devices *devices;
    fv_effort effort;
} fv_report;

extern const char fv_report_style[];

void fv_write_verdict(const fv_report *report);
fv_status fv_write_diagram(const fv_report *report);
fv_status fv_write_checks(const fv_report *report);
fv_status fv_write_jacobians(const fv_report *report);
fv_status fv_write_timings(const fv_report *report);
fv_status fv_write_recoveries(const fv_report *report);

#endif
