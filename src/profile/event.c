/* Events, for timing a stretch of a context's work. */
#include "core/context.h"
#include "core/floats.h"
#include "core/os.h"

#include <fovea/kernel.h>

struct fv_event {
    fv_object object;
    fv_context *ctx;
    void *mark;     /* on a device that runs behind its host */
    double seconds; /* on the CPU */
    uint64_t number;
};

static void destroy(void *self) {
    fv_event *event = self;
    if (event->mark) event->ctx->device->class->drop_mark(event->ctx->device, event->mark);
    fv_unref(event->ctx);
}

fv_event *fv_event_new(fv_context *ctx) {
    FV_OWN_FLOATS();
    static atomic_ullong made;
    if (!FV_IS(ctx, CONTEXT)) return NULL;
    if (fv_defers_work(ctx))
        return FV_FAIL_NULL(FV_ERROR_STATE, "an event cannot be made while a step is recorded");
    FV_SCOPED fv_event *event = fv_object_new(FV_TYPE_EVENT, sizeof *event, destroy);
    if (!event) return NULL;
    const fv_device_class *class = ctx->device->class;
    event->ctx = fv_ref(ctx);
    event->seconds = fv_os_seconds();
    event->number = atomic_fetch_add(&made, 1);
    return !class->mark || class->mark(ctx->queue, &event->mark) == FV_OK ? fv_steal(&event) : NULL;
}

fv_status fv_event_seconds(const fv_event *start, const fv_event *end, double *seconds) {
    FV_OWN_FLOATS();
    FV_NEED(FV_IS(start, EVENT) && FV_IS(end, EVENT) && FV_GIVEN(seconds));
    if (start->ctx != end->ctx || start->number > end->number)
        return fv_fail(FV_ERROR_ARGUMENT,
                       "%s: the events must be of one context, the earlier first", __func__);
    fv_device *device = start->ctx->device;
    if (start->mark) return device->class->seconds_between(device, start->mark, end->mark, seconds);
    *seconds = end->seconds - start->seconds;
    return FV_OK;
}
