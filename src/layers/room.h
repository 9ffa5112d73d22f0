/* Refusing weights that cannot fit, before any is made. A system that overcommits would grant them
 * one by one, and then kill the process. */
#ifndef FV_LAYERS_ROOM_H
#define FV_LAYERS_ROOM_H

#include "core/dict.h"
#include "core/layer.h"

/* These fail if those that have no values yet are more than all the device's memory. */
fv_status fv_check_room(const fv_dict *parameters, const fv_device *device);
fv_status fv_check_room_for_layer(const fv_layer *layer, const fv_device *device);

#endif
