#include "core/pass.h"

#include <stdlib.h>

typedef struct ledger {
    int made, released;
} ledger;

static void *allocate(size_t bytes, void *user) {
    ((ledger *)user)->made++;
    return malloc(bytes);
}

static void release(void *memory, void *user) {
    ((ledger *)user)->released++;
    free(memory);
}

TEST(the_users_allocator_serves_until_it_is_taken_away) {
    ledger counts = {0};
    REQUIRE_OK(fv_set_allocator(&(fv_allocator){sizeof(fv_allocator), allocate, release, &counts}));
    fv_tensor *tensor = ZEROS(100);
    EXPECT(counts.made > 0 && counts.released == 0);
    EXPECT((uintptr_t)fv_tensor_data(tensor) % 64 == 0);
    EXPECT_FAILS(fv_set_allocator(NULL), FV_ERROR_STATE, "holds memory");
    fv_unref(tensor);
    EXPECT_OK(fv_set_allocator(NULL));
    int made = counts.made;
    fv_unref(fv_dict_new());
    EXPECT(counts.made == made && counts.released == made);
}

TEST(an_incomplete_allocator_is_refused) {
    EXPECT_FAILS(fv_set_allocator(&(fv_allocator){sizeof(fv_allocator), allocate, NULL, NULL}),
                 FV_ERROR_ARGUMENT, "both functions");
    EXPECT_FAILS(fv_set_allocator(&(fv_allocator){0, allocate, release, NULL}), FV_ERROR_ARGUMENT,
                 "its size");
}

TEST(sizes_that_overflow_are_out_of_memory) {
    size_t capacity = 0;
    EXPECT_NULL(fv_alloc_zeros(SIZE_MAX / 4 + 2, 4), FV_ERROR_MEMORY, "out of memory");
    EXPECT_NULL(fv_grow(NULL, &capacity, SIZE_MAX / 8 + 2, 8), FV_ERROR_MEMORY, "out of memory");
    EXPECT(capacity == 0);
}
