#include "layers/room.h"

#include "core/cgroup.h"
#include "core/floats.h"
#include "core/os.h"
#include "layers/weights.h"

enum { SURELY_FITS = 64 << 20 };

static double bytes_to_come(const fv_parameter *parameter) {
    return atomic_load(&parameter->value) ? 0 : fv_bytes_for(parameter->dtype, parameter->shape);
}

fv_status fv_check_room(const fv_dict *parameters, const fv_device *device) {
    FV_OWN_FLOATS();
    double needed = 0;
    for (int64_t i = 0; i < fv_dict_count(parameters); i++)
        needed += bytes_to_come(fv_dict_at(parameters, i));
    if (needed <= SURELY_FITS) return FV_OK;
    double room =
        (double)(device->memory_bytes ? device->memory_bytes
                                      : fv_os_memory_size((uint64_t)fv_cgroup_memory_limit("")));
    if (needed <= room) return FV_OK;
    return fv_fail(FV_ERROR_MEMORY,
                   "%s is out of memory for the weights: they take %.0f MiB, and it has %.0f MiB",
                   device->name, needed / 0x1p20, room / 0x1p20);
}

static fv_status add_bytes_to_come(fv_layer *layer, const fv_path *path, void *total) {
    (void)path;
    for (int i = 0; i < layer->declared.count; i++)
        *(double *)total += bytes_to_come(layer->declared.weights[i].parameter);
    return FV_OK;
}

/* The walk allocates nothing, but counts a shared weight again in each place. */
fv_status fv_check_room_for_layer(const fv_layer *layer, const fv_device *device) {
    FV_OWN_FLOATS();
    double at_most = 0;
    fv_walk(layer, add_bytes_to_come, &at_most);
    if (at_most <= SURELY_FITS) return FV_OK;
    FV_SCOPED fv_dict *parameters = fv_named_parameters(layer, NULL);
    FV_NEED(parameters);
    return fv_check_room(parameters, device);
}
