#include "core/pass.h"

#include "core/os.h"

TEST(an_object_lives_until_its_last_reference_goes) {
    int64_t before = fv_live_objects("dict"), balance = fv_thread_object_balance();
    fv_dict *dict = fv_dict_new();
    EXPECT(fv_is_unique(dict));
    EXPECT(fv_ref(dict) == dict && !fv_is_unique(dict));
    fv_unref(dict);
    EXPECT(fv_live_objects("dict") == before + 1 && fv_thread_object_balance() == balance + 1);
    fv_unref(dict);
    EXPECT(fv_live_objects("dict") == before && fv_thread_object_balance() == balance);
}

TEST(null_can_be_retained_and_released) {
    EXPECT(fv_ref(NULL) == NULL);
    fv_unref(NULL);
    EXPECT(fv_error_code() == FV_OK);
}

TEST(the_census_counts_by_type) {
    FV_SCOPED fv_tensor *tensor = ZEROS(4);
    FV_SCOPED fv_tensor *view = fv_tensor_narrow(tensor, 0, 1, 2);
    EXPECT(view && fv_live_objects(NULL) == 3 && fv_live_objects("tensor") == 2);
    FV_SCOPED fv_buffer *census = fv_census();
    EXPECT(strstr(fv_buffer_data(census), "storage: 1\ntensor: 2\n") == fv_buffer_data(census));
    EXPECT(fv_live_objects("tensors") == -1 && strstr(fv_error(), "\"tensors\""));
}

TEST(an_object_of_the_wrong_type_is_named) {
    FV_SCOPED void *dict = fv_dict_new();
    EXPECT_NULL(fv_constant(dict), FV_ERROR_ARGUMENT,
                "fv_constant: expected a tensor for `tensor`, got a dict");
}

TEST(the_library_has_the_headers_version) {
    EXPECT_TEXT(fv_version(), FV_VERSION);
}

static void *retain_and_release(void *object) {
    for (int i = 0; i < 20000; i++) fv_unref(fv_ref(object));
    fv_unref(object);
    return NULL;
}

TEST(threads_can_share_an_object) {
    FV_SCOPED fv_dict *dict = fv_dict_new();
    pthread_t threads[4];
    for (int i = 0; i < FV_LENGTH(threads); i++)
        REQUIRE(fv_os_start_thread(&threads[i], retain_and_release, fv_ref(dict)));
    for (int i = 0; i < FV_LENGTH(threads); i++) fv_os_join_thread(threads[i]);
    EXPECT(fv_is_unique(dict));
}
