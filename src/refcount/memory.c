#include "refcount/memory.h"

#include <fovea/object.h>

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static fv_allocator hook;
static atomic_llong live_blocks;

bool fv_has_unknown_members(const void *given, size_t size, size_t known) {
    if (size > FV_LARGEST_PUBLIC_STRUCT) return true;
    for (size_t i = known; i < size; i++)
        if (((const char *)given)[i] != 0) return true;
    return false;
}

fv_status fv_set_allocator(const fv_allocator *allocator) {
    if (allocator && (allocator->size < sizeof hook || !allocator->allocate || !allocator->release))
        return fv_fail(FV_ERROR_ARGUMENT, "an allocator needs its size and both functions");
    if (allocator && fv_has_unknown_members(allocator, allocator->size, sizeof hook))
        return fv_fail(FV_ERROR_ARGUMENT,
                       "the allocator has members that this Fovea does not know");
    if (atomic_load(&live_blocks) != 0)
        return fv_fail(FV_ERROR_STATE, "the allocator cannot change while Fovea holds memory");
    hook = allocator ? *allocator : (fv_allocator){0};
    return FV_OK;
}

void *fv_alloc(size_t bytes) {
    void *memory = NULL;
    if (bytes == 0) bytes = 1;
    if (bytes <= PTRDIFF_MAX)
        memory = hook.allocate ? hook.allocate(bytes, hook.user) : malloc(bytes);
    if (!memory) return FV_FAIL_NULL(FV_ERROR_MEMORY, "out of memory for %zu bytes", bytes);
    atomic_fetch_add_explicit(&live_blocks, 1, memory_order_relaxed);
    return memory;
}

void *fv_alloc_zeros(size_t count, size_t size) {
    size_t bytes = size != 0 && count > SIZE_MAX / size ? SIZE_MAX : count * size;
    void *memory = fv_alloc(bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

void fv_free(void *memory) {
    if (!memory) return;
    if (hook.release)
        hook.release(memory, hook.user);
    else
        free(memory);
    atomic_fetch_sub_explicit(&live_blocks, 1, memory_order_relaxed);
}

void fv_free_variable(void *variable) {
    void *memory;
    memcpy(&memory, variable, sizeof memory);
    fv_free(memory);
}

char *fv_copy_span(const char *text, size_t length) {
    char *copy = fv_alloc(length + 1);
    if (!copy) return NULL;
    memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

char *fv_copy_text(const char *text) {
    return fv_copy_span(text, strlen(text));
}

void *fv_grow(void *array, size_t *capacity, size_t wanted, size_t item_size) {
    if (array && wanted <= *capacity) return array;
    size_t larger = FV_MAX(FV_MAX(wanted, 2 * *capacity), 8);
    void *grown = fv_alloc(larger > SIZE_MAX / item_size ? SIZE_MAX : larger * item_size);
    if (!grown) return NULL;
    if (array) memcpy(grown, array, *capacity * item_size);
    fv_free(array);
    *capacity = larger;
    return grown;
}
