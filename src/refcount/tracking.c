#include "refcount/tracking.h"

#include "refcount/buffer.h"
#include "refcount/lock.h"

#include <stdlib.h>
#include <string.h>

#ifdef __GLIBC__
#include <execinfo.h>
#endif

enum { MAX_FRAMES = 12, OWN_FRAMES = 2 };
enum { UNDECIDED, OFF, ON };

typedef struct fv_origin {
    struct fv_origin *previous, *next;
    fv_object *object;
    bool is_marker;
    int frame_count;
    void *frames[MAX_FRAMES];
} fv_origin;

static atomic_int mode = UNDECIDED;
static fv_lock lock = FV_LOCK(FV_FORK_WAITS);
static fv_origin ring = {.previous = &ring, .next = &ring};

static bool is_on(void) {
    if (atomic_load_explicit(&mode, memory_order_relaxed) == UNDECIDED) {
        const char *wish = getenv("FOVEA_TRACK_OBJECTS");
        int undecided = UNDECIDED;
        atomic_compare_exchange_strong(&mode, &undecided, wish && !strcmp(wish, "1") ? ON : OFF);
    }
    return atomic_load_explicit(&mode, memory_order_relaxed) == ON;
}

static void forget(fv_origin *origin) {
    origin->previous->next = origin->next;
    origin->next->previous = origin->previous;
    fv_free(origin);
}

void fv_track_objects(bool on) {
    fv_lock_take(&lock);
    atomic_store(&mode, on ? ON : OFF);
    for (fv_origin *origin = ring.next, *next; !on && origin != &ring; origin = next) {
        next = origin->next;
        if (!origin->is_marker) continue;
        fv_free(origin->object);
        forget(origin);
    }
    fv_lock_release(&lock);
}

bool fv_track(fv_object *object) {
    if (!is_on()) return true;
    fv_origin *origin = fv_alloc_zeros(1, sizeof *origin);
    if (!origin) return false;
#ifdef __GLIBC__
    origin->frame_count = backtrace(origin->frames, MAX_FRAMES);
#endif
    origin->object = object;
    object->origin = origin;
    fv_lock_take(&lock);
    origin->previous = ring.previous;
    origin->next = &ring;
    ring.previous->next = origin;
    ring.previous = origin;
    fv_lock_release(&lock);
    return true;
}

bool fv_keep_as_marker(fv_object *object) {
    fv_lock_take(&lock);
    bool keep = is_on();
    object->origin->is_marker = keep;
    if (!keep) forget(object->origin);
    fv_lock_release(&lock);
    return keep;
}

static void print_frames(fv_buffer *text, const fv_origin *origin) {
#ifdef __GLIBC__
    char **names = backtrace_symbols(origin->frames, origin->frame_count);
    for (int i = OWN_FRAMES; names && i < origin->frame_count; i++)
        fv_buffer_print(text, "    %s\n", names[i]);
    free(names);
#else
    (void)origin;
    fv_buffer_print(text, "    (this system gives no stack traces)\n");
#endif
}

void fv_fail_released(const fv_object *object, const char *function) {
    FV_SCOPED fv_buffer *frames = fv_buffer_new();
    if (frames) print_frames(frames, object->origin);
    fv_fail(FV_ERROR_STATE, "%s: %s %s was used after its release; it was made at\n%s", function,
            fv_type_article(object->type), fv_type_name(object->type),
            frames ? fv_buffer_data(frames) : "");
}

void fv_print_origins(fv_buffer *text) {
    fv_lock_take(&lock);
    for (const fv_origin *origin = ring.next; origin != &ring; origin = origin->next) {
        if (origin->is_marker || origin->object == &text->object) continue;
        fv_type type = origin->object->type;
        fv_buffer_print(text, "%s %s made at\n", fv_type_article(type), fv_type_name(type));
        print_frames(text, origin);
    }
    fv_lock_release(&lock);
}
