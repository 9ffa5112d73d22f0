/* Host memory, through the user's allocator. A failure leaves FV_ERROR_MEMORY. */
#ifndef FV_REFCOUNT_MEMORY_H
#define FV_REFCOUNT_MEMORY_H

#include "refcount/error.h"

#define FV_LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))
#define FV_MIN(a, b) ((a) < (b) ? (a) : (b))
#define FV_MAX(a, b) ((a) > (b) ? (a) : (b))

static inline int64_t fv_divide_up(int64_t amount, int64_t unit) {
    return (amount + unit - 1) / unit;
}

static inline int64_t fv_round_up(int64_t amount, int64_t unit) {
    return fv_divide_up(amount, unit) * unit;
}

void *fv_alloc(size_t bytes);
void *fv_alloc_zeros(size_t count, size_t size);
void fv_free(void *memory);

char *fv_copy_text(const char *text);
char *fv_copy_span(const char *text, size_t length);

/* No version's are this large, so a larger size was never set. */
enum { FV_LARGEST_PUBLIC_STRUCT = 1024 };

/* Whether a struct of `size` bytes, from a later header, sets a member past the `known` bytes. */
bool fv_has_unknown_members(const void *given, size_t size, size_t known);

/* Returns `array`, or a larger copy, with room for `wanted` items; NULL leaves it as it was. */
void *fv_grow(void *array, size_t *capacity, size_t wanted, size_t item_size);

/* Marks a pointer variable whose memory is freed when it goes out of scope. */
#define FV_SCOPED_MEMORY __attribute__((cleanup(fv_free_variable)))
void fv_free_variable(void *variable);

#endif
