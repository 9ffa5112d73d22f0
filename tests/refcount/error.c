#include "core/pass.h"

#include "core/os.h"

TEST(an_error_stays_until_the_next_one_or_until_it_is_cleared) {
    EXPECT(fv_fail(FV_ERROR_IO, "disk %d", 7) == FV_ERROR_IO);
    fv_unref(fv_dict_new());
    EXPECT(fv_error_code() == FV_ERROR_IO);
    EXPECT_TEXT(fv_error(), "disk 7");
    fv_error_clear();
    EXPECT(fv_error_code() == FV_OK);
    EXPECT_TEXT(fv_error(), "");
}

TEST(a_failure_is_never_ok) {
    EXPECT(fv_fail(FV_OK, "oops") == FV_ERROR_ARGUMENT);
}

TEST(a_message_can_quote_the_last_one) {
    fv_fail(FV_ERROR_SHAPE, "cause");
    EXPECT(fv_fail_within("place %d", 1) == FV_ERROR_SHAPE);
    fv_fail(FV_ERROR_VALUE, "<%s>", fv_error());
    EXPECT_TEXT(fv_error(), "<place 1: cause>");
}

TEST(a_long_message_is_cut_short) {
    fv_fail(FV_ERROR_VALUE, "%5000d", 1);
    EXPECT(!fv_constant(NULL));
    EXPECT(strlen(fv_error()) == FV_MESSAGE_SIZE - 1);
    EXPECT_TEXT(fv_error() + FV_MESSAGE_SIZE - 4, "...");
}

TEST(a_null_argument_with_no_earlier_error_is_named) {
    EXPECT_NULL(fv_detach(NULL), FV_ERROR_ARGUMENT, "fv_detach: `result` is NULL");
}

TEST(the_first_error_survives_a_chain_of_nulls) {
    FV_SCOPED fv_layer *network =
        FV_SEQUENTIAL(fv_flatten(NULL), FV_SEQUENTIAL(fv_dense(2, 2, "bais=false")));
    FV_SCOPED fv_result *y = fv_eval_take(NULL, network, FV_INPUTS(fv_constant_take(ZEROS(1, 2))));
    float value;
    EXPECT(fv_tensor_read(fv_result_tensor(y), FV_F32, &value, 1) == FV_ERROR_OPTION);
    EXPECT_TEXT(fv_error(), "dense: unknown option \"bais\"; did you mean \"bias\"? (later, "
                            "fv_tensor_read got NULL for `tensor`)");
}

TEST(getters_have_an_answer_for_null) {
    EXPECT(!fv_buffer_data(NULL) && fv_buffer_size(NULL) == 0 && fv_dict_count(NULL) == 0);
    EXPECT(!fv_context_training(NULL) && !fv_context_device(NULL) && !fv_context_stream(NULL));
    EXPECT(fv_context_count(NULL, FV_COUNT_FALLBACKS) == -1);
    EXPECT(fv_tensor_shape(NULL).rank == -1 && fv_tensor_count(NULL) == -1);
    EXPECT(fv_tensor_dtype(NULL) == FV_F32 && !fv_tensor_data(NULL) && !fv_tensor_strides(NULL));
    EXPECT(!fv_result_alive(NULL) && !fv_result_tensor(NULL) && !fv_deltas_input(NULL, NULL));
    EXPECT(!fv_layer_type(NULL) && !fv_layer_parameters(NULL) && !fv_layer_describe(NULL));
    EXPECT(!fv_parameter_trainable(NULL) && !fv_parameter_is_state(NULL));
    EXPECT(!fv_call_input(NULL, 0) && !fv_call_output(NULL) && !fv_call_gradient(NULL));
}

static void *fail_elsewhere(void *saw_none) {
    *(bool *)saw_none = fv_error_code() == FV_OK;
    fv_fail(FV_ERROR_IO, "there");
    return NULL;
}

TEST(each_thread_has_its_own_error) {
    fv_fail(FV_ERROR_VALUE, "here");
    pthread_t thread;
    bool saw_none = false;
    REQUIRE(fv_os_start_thread(&thread, fail_elsewhere, &saw_none));
    fv_os_join_thread(thread);
    EXPECT(saw_none);
    EXPECT_TEXT(fv_error(), "here");
}
