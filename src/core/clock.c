#include "core/clock.h"

#include "core/floats.h"
#include "core/os.h"

static void **mark_of(fv_clock *clock, size_t reading) {
    return &clock->marks[reading % FV_CLOCK_MARKS];
}

static fv_status learn_next(fv_clock *clock) {
    fv_device *device = clock->queue->device;
    size_t next = clock->known_count;
    double seconds = 0;
    if (next > 0)
        FV_TRY(device->class->seconds_between(device, *mark_of(clock, next - 1),
                                              *mark_of(clock, next), &seconds));
    clock->readings[next] = next > 0 ? clock->readings[next - 1] + seconds : 0;
    clock->known_count++;
    return FV_OK;
}

fv_status fv_clock_read(fv_clock *clock) {
    FV_OWN_FLOATS();
    double *readings =
        fv_grow(clock->readings, &clock->capacity, clock->count + 1, sizeof *readings);
    FV_NEED(readings);
    clock->readings = readings;
    const fv_device_class *class = clock->queue->device->class;
    if (class->mark) {
        /* The last known reading keeps its mark, from which the next is measured. */
        if (clock->count - clock->known_count == FV_CLOCK_MARKS - 1) FV_TRY(learn_next(clock));
        FV_TRY(class->mark(clock->queue, mark_of(clock, clock->count)));
    } else {
        double now = fv_os_seconds();
        if (clock->count == 0) clock->host_start = now;
        readings[clock->known_count++] = now - clock->host_start;
    }
    clock->count++;
    return FV_OK;
}

fv_status fv_clock_settle(fv_clock *clock) {
    while (clock->known_count < clock->count) FV_TRY(learn_next(clock));
    return FV_OK;
}

void fv_clock_free(fv_clock *clock) {
    fv_device *device = clock->queue->device;
    for (int i = 0; i < FV_CLOCK_MARKS && clock->marks[i]; i++)
        device->class->drop_mark(device, clock->marks[i]);
    fv_free(clock->readings);
}
