/* A device's raw memory, counted against its limit. */
#ifndef FV_CORE_BUDGET_H
#define FV_CORE_BUDGET_H

#include "core/device.h"

/* Gives a handle, or NULL with an error. */
void *fv_device_allocate(fv_device *device, size_t bytes);
void fv_device_release(fv_device *device, void *handle, size_t bytes);

#endif
