#include "core/pass.h"

TEST(a_tracked_object_is_listed_with_its_origin) {
    fv_track_objects(true);
    fv_dict *dict = fv_dict_new();
    fv_buffer *census = fv_census();
    EXPECT(strstr(fv_buffer_data(census), "dict: 1\na dict made at\n    "));
    EXPECT(!strstr(fv_buffer_data(census), "buffer made at"));
    fv_unref(census);
    fv_track_objects(false);
    fv_unref(dict); /* it outlives the tracking, and leaves no marker */
    EXPECT_OK(fv_set_allocator(NULL));
}

TEST(a_use_after_release_is_an_error_that_names_the_object) {
    fv_track_objects(true);
    fv_tensor *tensor = ZEROS(2);
    fv_unref(tensor);
    EXPECT(fv_live_objects(NULL) == 0);
    EXPECT_NULL(fv_constant(tensor), FV_ERROR_STATE,
                "fv_constant: a tensor was used after its release; it was made at");
    EXPECT_NULL(fv_ref(tensor), FV_ERROR_STATE, "fv_ref: a tensor was used after");
    fv_error_clear();
    fv_unref(tensor);
    EXPECT(strstr(fv_error(), "fv_unref: a tensor was used after"));
    fv_track_objects(false);
    EXPECT_OK(fv_set_allocator(NULL)); /* so the markers are gone */
}

static fv_status make_tracked_objects(void) {
    fv_track_objects(true);
    fv_tensor *tensor = ZEROS(2);
    fv_buffer *census = tensor ? fv_census() : NULL;
    fv_status status = census ? FV_OK : fv_error_code();
    fv_unref(census);
    fv_unref(tensor);
    fv_track_objects(false);
    return status;
}

TEST(tracking_survives_allocation_failures) {
    EXPECT_SURVIVES_ALLOCATION_FAILURES(make_tracked_objects);
}
