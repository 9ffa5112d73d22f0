/* Timing a forward and a backward pass on the machine's devices. */
#ifndef FV_REPORT_TIMING_H
#define FV_REPORT_TIMING_H

#include "check/trial.h"

enum { FV_MOST_TIMED_DEVICES = 16 };

typedef struct fv_timed_device {
    fv_device *device; /* NULL if it is not timed */
    char name[32], reason[400];
} fv_timed_device;

typedef struct fv_timed_devices {
    int count;
    fv_timed_device at[FV_MOST_TIMED_DEVICES];
} fv_timed_devices;

/* From the option `devices`; `own` is the one that the checks run on. It fails for a name that is
 * no device's, and only notes a device that is missing. */
fv_status fv_choose_timed_devices(const char *names, fv_device *own, fv_timed_devices *devices);

/* Medians, in seconds. */
typedef struct fv_timing {
    double forward, backward; /* the second is NaN if nothing has a gradient */
    int runs;
    bool fell_back; /* some of the work ran on the CPU instead */
} fv_timing;

/* Times a copy of the layer in training, at the trial's point. `ctx` is on any device. */
fv_status fv_time_passes(const fv_trial *trial, fv_context *ctx, fv_precision precision,
                         fv_timing *timing);

#endif
