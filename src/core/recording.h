/* Device work recorded once and replayed, with the memory that it needs kept for it. */
#ifndef FV_CORE_RECORDING_H
#define FV_CORE_RECORDING_H

#include "core/context.h"
#include "core/storage.h"
#include "core/table.h"

typedef struct fv_recording {
    fv_device *device;
    fv_pool *pools[FV_LANES]; /* for the tensors that come and go within it, on each lane */
    int lane;
    fv_table outside; /* the other storage that it uses; the value is set if it writes there */
    fv_table kept;    /* other objects that its work needs, by address */
    fv_table counts;  /* that it has raised, by address */
    void *graph;
    fv_status status;
} fv_recording;

bool fv_can_record(const fv_context *ctx);

/* Whether work is being recorded. If so, that recording will fail when it ends in good order. */
bool fv_refuse_recording(fv_context *ctx);

/* Records what `work` queues, without running it. That must not wait for the device or copy
 * between it and the host, so run it once first. */
fv_recording *fv_record(fv_context *ctx, fv_status (*work)(void *argument), void *argument);

/* Within `work`; tensors made on a lane must go before it is left. */
fv_status fv_enter_lane(fv_context *ctx, int lane);

fv_status fv_replay(fv_context *ctx, const fv_recording *recording);
void fv_recording_free(fv_recording *recording);

/* If the context is recording, has the recording hold a reference to the object. */
fv_status fv_keep_for_replays(fv_context *ctx, void *object);

/* For what is no object: if the context is recording, the count is one more while that lasts. */
fv_status fv_count_recording(fv_context *ctx, atomic_int *recordings);

/* Announces that the context's next work reads or writes the storage. */
void fv_touch(fv_context *ctx, fv_storage *storage, bool writes);

#endif
