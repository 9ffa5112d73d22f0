#include "core/pass.h"

#include "refcount/buffer.h"

TEST(a_buffer_grows_and_always_ends_in_a_nul) {
    FV_SCOPED fv_buffer *buffer = fv_buffer_new();
    EXPECT_TEXT(fv_buffer_data(buffer), "");
    for (int i = 0; i < 1000; i++) fv_buffer_print(buffer, "%03d", i);
    EXPECT(fv_buffer_size(buffer) == 3000);
    EXPECT_TEXT(fv_buffer_data(buffer) + 2994, "998999");
    fv_buffer_truncate(buffer, 6);
    fv_buffer_append(buffer, "ab", 1);
    EXPECT_TEXT(fv_buffer_data(buffer), "000001a");
}

TEST(a_failed_append_is_remembered) {
    fv_buffer *buffer = fv_buffer_new();
    fv_buffer_print(buffer, "start");
    EXPECT(!fv_buffer_extend(buffer, SIZE_MAX - 2));
    fv_buffer_print(buffer, "more");
    EXPECT_TEXT(fv_buffer_data(buffer), "start");
    EXPECT_NULL(fv_buffer_finish(buffer), FV_ERROR_MEMORY, "out of memory");
}
