#include "refcount/object.h"

#include "refcount/buffer.h"
#include "refcount/tracking.h"

#include <string.h>

static const char *const type_names[FV_TYPE_COUNT] = {
    "buffer",  "cluster", "connections", "context", "data", "deltas",    "dict",      "event",
    "kernel",  "layer",   "legend",      "network", "node", "optimizer", "parameter", "predictor",
    "profile", "result",  "settings",    "sparse",  "step", "storage",   "tensor",    "texture"};

static atomic_llong live[FV_TYPE_COUNT];
static _Thread_local int64_t thread_balance;

/* Objects whose last reference has gone wait here, so that a long chain needs no deep stack. */
static _Thread_local fv_object *released;
static _Thread_local bool releasing;

const char *fv_version(void) {
    return FV_VERSION;
}

const char *fv_type_name(fv_type type) {
    return (unsigned)type < FV_TYPE_COUNT ? type_names[type] : "stray pointer";
}

const char *fv_type_article(fv_type type) {
    return type == FV_TYPE_OPTIMIZER || type == FV_TYPE_EVENT ? "an" : "a";
}

void *fv_object_new(fv_type type, size_t size, void (*destroy)(void *self)) {
    fv_object *object = fv_alloc_zeros(1, size);
    if (!object) return NULL;
    atomic_init(&object->references, 1);
    object->type = type;
    object->destroy = destroy;
    if (!fv_track(object)) {
        fv_free(object);
        return NULL;
    }
    atomic_fetch_add_explicit(&live[type], 1, memory_order_relaxed);
    thread_balance++;
    return object;
}

static bool was_released(const fv_object *object, const char *function) {
    if (!object->origin || atomic_load(&object->references) > 0) return false;
    fv_fail_released(object, function);
    return true;
}

void *fv_ref(void *object) {
    fv_object *header = object;
    if (!header || was_released(header, __func__)) return NULL;
    atomic_fetch_add_explicit(&header->references, 1, memory_order_relaxed);
    return header;
}

void fv_unref(void *object) {
    fv_object *header = object;
    if (!header || was_released(header, __func__)) return;
    if (atomic_fetch_sub_explicit(&header->references, 1, memory_order_acq_rel) != 1) return;
    header->next_released = released;
    released = header;
    if (releasing) return;
    releasing = true;
    while (released) {
        header = released;
        released = header->next_released;
        if (header->destroy) header->destroy(header);
        atomic_fetch_sub_explicit(&live[header->type], 1, memory_order_relaxed);
        thread_balance--;
        if (!header->origin || !fv_keep_as_marker(header)) fv_free(header);
    }
    releasing = false;
}

bool fv_is_unique(const void *object) {
    const fv_object *header = object;
    return atomic_load_explicit(&header->references, memory_order_acquire) == 1;
}

void *fv_steal(void *variable) {
    void *object, *none = NULL;
    memcpy(&object, variable, sizeof object);
    memcpy(variable, &none, sizeof none);
    return object;
}

void fv_replace(void *variable, void *object) {
    void *old = fv_steal(variable);
    memcpy(variable, &object, sizeof object);
    fv_unref(old);
}

void fv_unref_variable(void *variable) {
    fv_unref(fv_steal(variable));
}

void fv_unref_all(const void *array, int64_t count) {
    for (int64_t i = 0; array && i < count; i++) {
        void *object;
        memcpy(&object, (const char *)array + i * (int64_t)sizeof object, sizeof object);
        fv_unref(object);
    }
}

bool fv_object_is(const void *object, fv_type type, const char *function, const char *what) {
    const fv_object *header = object;
    if (!header) {
        fv_fail_null(function, what);
        return false;
    }
    if (was_released(header, function)) return false;
    if (header->type == type) return true;
    fv_fail(FV_ERROR_ARGUMENT, "%s: expected %s %s for `%s`, got %s %s", function,
            fv_type_article(type), fv_type_name(type), what, fv_type_article(header->type),
            fv_type_name(header->type));
    return false;
}

int64_t fv_thread_object_balance(void) {
    return thread_balance;
}

int64_t fv_live_objects(const char *type) {
    int64_t total = 0;
    for (int i = 0; i < FV_TYPE_COUNT; i++) {
        if (type && strcmp(type, type_names[i]) == 0) return atomic_load(&live[i]);
        total += atomic_load(&live[i]);
    }
    if (!type) return total;
    fv_fail(FV_ERROR_ARGUMENT, "no objects have the type \"%s\"", type);
    return -1;
}

fv_buffer *fv_census(void) {
    long long counts[FV_TYPE_COUNT]; /* taken first, to leave out the report itself */
    for (int i = 0; i < FV_TYPE_COUNT; i++) counts[i] = atomic_load(&live[i]);
    fv_buffer *text = fv_buffer_new();
    if (!text) return NULL;
    for (int i = 0; i < FV_TYPE_COUNT; i++)
        if (counts[i]) fv_buffer_print(text, "%s: %lld\n", type_names[i], counts[i]);
    fv_print_origins(text);
    return fv_buffer_finish(text);
}
