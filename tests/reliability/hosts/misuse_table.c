/* A row for each public function, header by header; misuse.h explains them. */
#include "reliability/hosts/misuse.h"

#include "io/arrays.h"

#include <fovea/plasticity.h>

#include <stdlib.h>

#define CTX MAYBE(CONTEXT)
#define X TAKE(RESULT)
#define NUMBER GIVEN(&(double){0})
#define FLOATS GIVEN((float[4]){0})
#define ONE_AND_ZERO GIVEN((int64_t[]){1, 0})

static const fv_spec *vary_spec(void) {
    static fv_spec spec;
    spec = (fv_spec){DTYPE, SHAPE(2, 2)};
    return GIVEN(&spec);
}

/* error.h, object.h */
TAKES_NOTHING(fv_error);
TAKES_NOTHING(fv_error_code);
TAKES_NOTHING(fv_error_clear);
ROW(fv_fail,
    (outcome){fv_fail((fv_status)ANY(FV_ERROR_IO), OR_NULL("%d"), 1) == FV_OK || !*fv_error(),
              true});
TAKES_NOTHING(fv_version);
ROW(fv_ref, (outcome){outcome_of_new(fv_ref(GIVEN(sample_of(DENSE)))).is_refusal, false});
GIVES_NOTHING(fv_unref, choose(1, WORKS, "NULL") ? fv_dict_new() : NULL);
ANSWERS(-1, fv_live_objects, NO_OPTIONS);
TAKES_NOTHING(fv_census);
GIVES_NOTHING(fv_track_objects, false);
LENDS(fv_buffer_data, AN(BUFFER));
ANSWERS(0, fv_buffer_size, AN(BUFFER));
TAKES_NOTHING(fv_dict_new);
NEW(fv_dict_copy, AN(DICT));
STATUS(fv_dict_put, AN(DICT), GIVEN("name"), GIVEN(sample_of(DENSE)));
ANSWERS(0, fv_dict_count, AN(DICT));
ANSWERS(false, fv_dict_has, AN(DICT), TEXT("tensor"));
LENDS(fv_dict_name, AN(DICT), SIZE(0));
LENDS(fv_dict_tensor, AN(DICT), TEXT("tensor"));
LENDS(fv_dict_parameter, AN(DICT), TEXT("parameter"));
LENDS(fv_dict_result, AN(DICT), TEXT("result"));

static void *allocate(size_t bytes, void *user) {
    (void)user;
    return malloc(bytes);
}

static void release(void *memory, void *user) {
    (void)user;
    free(memory);
}

/* FV_ERROR_STATE comes only once the struct has passed. */
static outcome set_allocator(fv_allocator allocator) {
    sample_of(DENSE);
    return (outcome){fv_set_allocator(&allocator) != FV_ERROR_STATE, true};
}
ROW(fv_set_allocator,
    set_allocator((fv_allocator){(size_t)NOT(sizeof(fv_allocator), 0, sizeof(fv_allocator) - 1),
                                 GIVEN(allocate), GIVEN(release), NULL}));

/* tensor.h */
GIVES_SHAPE(fv_shape_of, ONE_AND_ZERO, INDEX(2, FV_MAX_RANK + 1));
ANSWERS(-1, fv_shape_count, SHAPE(2, 2));
ANSWERS(NULL, fv_dtype_name, DTYPE);
ANSWERS(0, fv_dtype_size, DTYPE);
ANSWERS(false, fv_dtype_is_float, DTYPE);
NEW(fv_tensor_new, DTYPE, SHAPE(2, 2), OR_NULL((float[4]){0}));
NEW(fv_tensor_wrap, DTYPE, SHAPE(2, 2), (int64_t[]){SIZE(2), 1}, FLOATS, NULL, NULL);
NEW(fv_random_uniform, AN(CONTEXT), DTYPE, SHAPE(2, 2), REAL(0), REAL(1));
NEW(fv_random_normal, AN(CONTEXT), DTYPE, SHAPE(2, 2), REAL(0), REAL(1));
NEW(fv_tensor_to, CTX, AN(MATRIX), DTYPE);
NEW(fv_tensor_narrow, AN(MATRIX), AXIS(0), SIZE(1), SIZE(1));
GIVES_SHAPE(fv_tensor_shape, AN(MATRIX));
ANSWERS(FV_F32, fv_tensor_dtype, AN(INDICES));
ANSWERS(-1, fv_tensor_count, AN(MATRIX));
LENDS(fv_tensor_strides, AN(MATRIX));
LENDS(fv_tensor_device, AN(MATRIX));
LENDS(fv_tensor_data, AN(MATRIX));
STATUS(fv_tensor_read, AN(MATRIX), DTYPE, FLOATS, NOT(4, 3, -1, INT64_MIN));
STATUS(fv_tensor_write, AN(MATRIX), DTYPE, FLOATS, SIZE(4));

/* context.h, profile.h, cluster.h */
NEW(fv_context_new, OPTIONS("device=cpu, threads=1"));
STATUS(fv_context_set, AN(CONTEXT), OPTIONS("seed=1"));
ANSWERS(false, fv_context_training,
        (fv_context_set(sample_of(CONTEXT), "training=true"), AN(CONTEXT)));
LENDS(fv_context_device, AN(CONTEXT));
LENDS(fv_context_device_description, AN(CONTEXT));
ANSWERS(NULL, fv_context_stream, AN(GPU));
STATUS(fv_synchronize, AN(CONTEXT));
STATUS(fv_limit_memory, AN(CONTEXT), AMOUNT(0));
ANSWERS(-1, fv_context_count, AN(CONTEXT), ENUM(0, FV_COUNT_HELD_BYTES));
TAKES_NOTHING(fv_describe_devices);
STATUS(fv_profile_start, AN(CONTEXT), NO_OPTIONS);
NEW(fv_profile_stop, AN(PROFILED));
ANSWERS(NULL, fv_profile_row_at, AN(PROFILE), SIZE(0));
NEW(fv_profile_describe, AN(PROFILE), NOT(1, 0, -1, INT64_MIN));
STATUS(fv_profile_save_trace, AN(PROFILE), FILE_OUT("trace.json"));
NEW(fv_cluster_join, NO_OPTIONS);
ANSWERS(-1, fv_cluster_rank, AN(CLUSTER));
ANSWERS(-1, fv_cluster_size, AN(CLUSTER));
NEW(fv_cluster_context, AN(CLUSTER), OPTIONS("device=cpu, threads=1"));
STATUS(fv_cluster_agree, AN(CLUSTER), (fv_status)NOT(FV_OK, -1, 99));
STATUS(fv_cluster_sum, AN(CLUSTER), NUMBER, vary_length(1));
STATUS(fv_step_share, AN(STEP), AN(CLUSTER));

/* result.h */
NEW(fv_constant, AN(MATRIX));
NEW(fv_constant_take, TAKE(MATRIX));
NEW(fv_watched, AN(MATRIX));
NEW(fv_watched_take, TAKE(MATRIX));
NEW(fv_detach, AN(RESULT));
LENDS(fv_result_tensor, AN(RESULT));
ANSWERS(false, fv_result_alive, AN(WATCHED));
STATUS(fv_accumulate, AN(ALIVE_LOSS), AN(DELTAS), NULL);
STATUS(fv_accumulate_keep, AN(WATCHED), AN(DELTAS), AN(MATRIX));
TAKES_NOTHING(fv_deltas_new);
GIVES_NOTHING(fv_deltas_clear, AN(DELTAS));
ANSWERS(NULL, fv_deltas_parameter, AN(FILLED_DELTAS), AN(PARAMETER));
ANSWERS(NULL, fv_deltas_input, AN(FILLED_DELTAS), AN(WATCHED));

/* layer.h */
NEW(fv_layer_new, TEXT("add"), NO_OPTIONS);
NEW(fv_layer_from_json, TEXT("{\"type\": \"add\"}"));
LENDS(fv_layer_type, AN(DENSE));
STATUS(fv_layer_set, AN(DENSE), OPTIONS("frozen=true"));
STATUS(fv_layer_get, AN(DENSE), TEXT("bias"), GIVEN((char[5]){0}), (size_t)NOT(5, 0, 4));
STATUS(fv_layer_get_number, AN(DENSE), TEXT("bias"), NUMBER);
LENDS(fv_layer_find, AN(NETWORK), TEXT("fc"));
STATUS(fv_layer_output, AN(NETWORK), vary_spec(), (int)NOT(1, 0, -1, INT_MIN),
       GIVEN(&(fv_spec){0}));
NEW(fv_layer_describe, AN(NETWORK));
NEW(fv_layer_summary, AN(NETWORK), TEXT("2,2"));
NEW(fv_layer_dot, AN(NETWORK), OPTIONS("2,2"));
STATUS(fv_initialize, AN(NETWORK), ANY(1));
STATUS(fv_to, AN(NETWORK), AN(CONTEXT));
NEW(fv_layer_parameters, AN(NETWORK));
LENDS(fv_parameter_tensor, AN(PARAMETER));
ANSWERS(false, fv_parameter_trainable, AN(PARAMETER));
ANSWERS(false, fv_parameter_is_state, AN(STATISTIC));
NEW(fv_eval, CTX, AN(NETWORK), LIST(RESULT, 1));
NEW(fv_eval_take, CTX, AN(LOSS), TAKE_LIST(RESULT, 2));
NEW(fv_eval_carrying, CTX, AN(NETWORK), AN(STATE), LIST(RESULT, 1));
NEW(fv_eval_named, CTX, AN(NETWORK), TEXT("fc"), MAYBE(STATE), LIST(RESULT, 1));
STATUS(fv_predict, CTX, AN(NETWORK), FLOATS, SHAPE(2, 2), FLOATS, NOT(4, 3, -1, INT64_MIN));

/* weights.h, io.h */
#define MODEL "{\"fovea\": 1, \"type\": \"add\"}"
STATUS(fv_freeze, AN(NETWORK), TEXT("fc"));
STATUS(fv_thaw, AN(NETWORK), TEXT("fc"));
LENDS(fv_layer_parameter, AN(NETWORK), TEXT("fc.bias"));
STATUS(fv_layer_set_parameter, AN(NETWORK), TEXT("fc.weight"), AN(MATRIX));
NEW(fv_layer_clone, AN(NETWORK));
STATUS(fv_copy_weights, CTX, AN(NETWORK), AN(OTHER_NETWORK));
STATUS(fv_blend_weights, CTX, AN(NETWORK), AN(OTHER_NETWORK), REAL(0.5));
STATUS(fv_layer_replace, AN(NETWORK), TEXT("fc"), AN(DENSE));
STATUS(fv_layer_replace_take, AN(NETWORK), TEXT("fc"), TAKE(DENSE));
NEW(fv_layer_cut, AN(NETWORK), TEXT("fc"));
NEW(fv_load, FILE_IN("model.safetensors"), NO_OPTIONS);
NEW(fv_load_memory, GIVEN(MODEL), (size_t)NOT(sizeof MODEL - 1, 0, 1, -1), NO_OPTIONS);
STATUS(fv_save, AN(NETWORK), FILE_OUT("saved.json"));
STATUS(fv_save_mindseye, AN(NETWORK), FILE_OUT("saved.json"));
NEW(fv_save_memory, AN(NETWORK), TEXT("json"));
STATUS(fv_load_weights, AN(NETWORK), FILE_IN("model.safetensors"));
ANSWERS(NULL, fv_layer_meta, AN(NETWORK));
STATUS(fv_layer_set_meta, AN(NETWORK), NO_OPTIONS);
NEW(fv_tensors_load, FILE_IN("data.safetensors"));
STATUS(fv_tensors_save, AN(TENSORS), FILE_OUT("saved.safetensors"));
NEW(fv_idx_load, FILE_IN("labels.idx"));

/* layer_class.h. Registering a built-in class again does nothing. */
static const fv_layer_class *vary_class(void) {
    static fv_layer_class copy;
    copy = *fv_registered_layer(1);
    copy.size = (size_t)NOT(sizeof copy, 0, sizeof copy - 1);
    copy.type = GIVEN(copy.type);
    copy.eval = GIVEN(copy.eval);
    copy.accumulate = GIVEN(copy.accumulate);
    copy.settings_size = (size_t)NOT((int64_t)copy.settings_size, 0, -1);
    copy.min_inputs = (int)NOT(copy.min_inputs, -1, INT_MIN);
    copy.max_inputs = (int)NOT(copy.max_inputs, -2, INT_MIN);
    return GIVEN(&copy);
}
STATUS(fv_register_layer, vary_class());
ANSWERS(NULL, fv_registered_layer, INDEX(0, 1000));
TAKES_NOTHING(fv_layer_reference);
STATUS(fv_declare_weight, vary_declaration(), GIVEN("bias"), SHAPE(2), ENUM(0, FV_INIT_NORMAL),
       REAL(1), (unsigned)NOT(0, 1 << 30));
LENDS(fv_call_settings, vary_call(IN_BOTH));
LENDS(fv_call_context, vary_call(IN_BOTH));
GIVES_NOTHING(fv_call_dtype, vary_call(IN_BOTH));
GIVES_NOTHING(fv_call_frozen, vary_call(IN_BOTH));
ANSWERS(0, fv_call_input_count, vary_call(IN_BOTH));
GIVES_SHAPE(fv_call_input_shape, vary_call(IN_BOTH), INDEX(0, 1));
LENDS(fv_call_input, vary_call(IN_BOTH), INDEX(0, 1));
LENDS(fv_call_weight, vary_call(IN_BOTH), INDEX(0, 1));
LENDS(fv_call_output, vary_call(IN_BOTH));
LENDS(fv_call_output_over, vary_call(IN_EVAL), INDEX(0, 1));
ANSWERS(false, fv_call_wants_input, vary_call(IN_BOTH), INDEX(0, 1));
ANSWERS(false, fv_call_wants_weight, vary_call(IN_BOTH), INDEX(0, 1));
GIVES_NOTHING(fv_call_keep_input, vary_call(IN_EVAL), INDEX(0, 1));
GIVES_NOTHING(fv_call_keep_output, vary_call(IN_EVAL));
GIVES_NOTHING(fv_call_keep, vary_call(IN_EVAL), INDEX(1, FV_KEEP_SLOTS), AN(MATRIX));
ANSWERS(false, fv_call_carries, vary_call(IN_EVAL));
NEW(fv_call_carried, vary_call(IN_EVAL), GIVEN("h"), SHAPE(2, 2));
STATUS(fv_call_carry, vary_call(IN_EVAL), GIVEN("h"), AN(MATRIX));
LENDS(fv_call_kept, vary_call(IN_ACCUMULATE), INDEX(0, FV_KEEP_SLOTS));
LENDS(fv_call_gradient, vary_call(IN_ACCUMULATE));
LENDS(fv_call_input_gradient, vary_call(IN_ACCUMULATE), INDEX(0, 1));
LENDS(fv_call_weight_gradient, vary_call(IN_ACCUMULATE), INDEX(0, 1));

/* layers.h. An axis is checked when the layer meets its input. */
NEW(fv_network, NO_OPTIONS, TAKE_LIST(DENSE, 2));
NEW(fv_same_as, GIVEN("fc"), NO_OPTIONS);
NEW(fv_activation, ENUM(FV_RELU, FV_IDENTITY), NO_OPTIONS);
NEW(fv_dropout, REAL(0.5), NO_OPTIONS);
NEW(fv_gaussian_noise, REAL(0.5), NO_OPTIONS);
NEW(fv_pad, ONE_AND_ZERO, INDEX(2, 1), NO_OPTIONS);
NEW(fv_formula, TEXT("x"), NO_OPTIONS);
NEW(fv_reduce, ENUM(FV_SUM_OF, FV_ARGMAX_OF), NO_OPTIONS);
NEW(fv_reshape, SHAPE(2, 2), NO_OPTIONS);
NEW(fv_permute, SHAPE(1, 0), NO_OPTIONS);
NEW(fv_slice, ANY(1), NO_OPTIONS);
NEW(fv_gather, ANY(1), NO_OPTIONS);
NEW(fv_parameter_layer, SHAPE(2, 2), NO_OPTIONS);
NEW(fv_weighted_cross_entropy, GIVEN(&(double){REAL(1)}), SIZE(1), NO_OPTIONS);
NEW(fv_weighted_bce_with_logits, GIVEN(&(double){REAL(1)}), SIZE(1), NO_OPTIONS);
NEW(fv_sparse_dense, SIZE(2), SIZE(2), SIZE(2), NO_OPTIONS);
NEW(fv_conv2d, SIZE(2), SIZE(2), SIZE(2), NO_OPTIONS);
NEW(fv_conv1d, SIZE(2), SIZE(2), SIZE(2), NO_OPTIONS);
NEW(fv_conv3d, SIZE(2), SIZE(2), SIZE(2), NO_OPTIONS);
NEW(fv_conv_transpose2d, SIZE(2), SIZE(2), SIZE(2), NO_OPTIONS);
NEW(fv_dense, SIZE(2), SIZE(2), NO_OPTIONS);
NEW(fv_filter_bank, SIZE(2), SIZE(2), NO_OPTIONS);
NEW(fv_group_norm, SIZE(2), SIZE(2), NO_OPTIONS);
NEW(fv_embedding, SIZE(2), SIZE(2), NO_OPTIONS);
NEW(fv_position_embedding, SIZE(2), SIZE(2), NO_OPTIONS);
NEW(fv_attention, SIZE(2), SIZE(2), NO_OPTIONS);
NEW(fv_lstm, SIZE(2), SIZE(2), NO_OPTIONS);
NEW(fv_gru, SIZE(2), SIZE(2), NO_OPTIONS);
NEW(fv_rbf, SIZE(2), SIZE(2), NO_OPTIONS);
NEW(fv_prelu, SIZE(2), NO_OPTIONS);
NEW(fv_max_pool2d, SIZE(2), NO_OPTIONS);
NEW(fv_avg_pool2d, SIZE(2), NO_OPTIONS);
NEW(fv_adaptive_avg_pool2d, SIZE(2), NO_OPTIONS);
NEW(fv_upsample, SIZE(2), NO_OPTIONS);
NEW(fv_crop_or_pad, SIZE(2), NO_OPTIONS);
NEW(fv_pixel_shuffle, SIZE(2), NO_OPTIONS);
NEW(fv_pixel_unshuffle, SIZE(2), NO_OPTIONS);
NEW(fv_split_tiles, SIZE(2), NO_OPTIONS);
NEW(fv_join_tiles, SIZE(2), NO_OPTIONS);
NEW(fv_batch_norm, SIZE(2), NO_OPTIONS);
NEW(fv_local_response_norm, SIZE(2), NO_OPTIONS);
NEW(fv_layer_norm, SIZE(2), NO_OPTIONS);
NEW(fv_rms_norm, SIZE(2), NO_OPTIONS);
NEW(fv_scaled_dot_product_attention, NO_OPTIONS);
NEW(fv_softmax, NO_OPTIONS);
NEW(fv_log_softmax, NO_OPTIONS);
NEW(fv_add, NO_OPTIONS);
NEW(fv_multiply, NO_OPTIONS);
NEW(fv_subtract, NO_OPTIONS);
NEW(fv_divide, NO_OPTIONS);
NEW(fv_matmul, NO_OPTIONS);
NEW(fv_pairwise_distance, NO_OPTIONS);
NEW(fv_flatten, NO_OPTIONS);
NEW(fv_reshape_as, NO_OPTIONS);
NEW(fv_concat, NO_OPTIONS);
NEW(fv_cross_entropy, NO_OPTIONS);
NEW(fv_mse_loss, NO_OPTIONS);
NEW(fv_l1_loss, NO_OPTIONS);
NEW(fv_huber_loss, NO_OPTIONS);
NEW(fv_bce_with_logits, NO_OPTIONS);

/* maths.h */
static fv_result *sum_of_first(fv_context *ctx, fv_result *const *inputs, int count, void *user) {
    (void)user;
    fv_result *x =
        count ? fv_ref(inputs[0]) : fv_eval(ctx, sample_of(NETWORK), FV_INPUTS(sample_of(RESULT)));
    return fv_maths_sum(ctx, x, NULL);
}
NEW(fv_maths_number, ANY_REAL(1));
NEW(fv_maths_convert, CTX, X, DTYPE);
NEW(fv_maths_add, CTX, X, X);
NEW(fv_maths_subtract, CTX, X, X);
NEW(fv_maths_multiply, CTX, X, X);
NEW(fv_maths_divide, CTX, X, X);
NEW(fv_maths_pow, CTX, X, X);
NEW(fv_maths_minimum, CTX, X, X);
NEW(fv_maths_maximum, CTX, X, X);
NEW(fv_maths_matmul, CTX, X, X);
NEW(fv_maths_negate, CTX, X);
NEW(fv_maths_abs, CTX, X);
NEW(fv_maths_exp, CTX, X);
NEW(fv_maths_log, CTX, X);
NEW(fv_maths_sqrt, CTX, X);
NEW(fv_maths_sum, CTX, X, NO_OPTIONS);
NEW(fv_maths_mean, CTX, X, NO_OPTIONS);
NEW(fv_maths_max, CTX, X, NO_OPTIONS);
NEW(fv_maths_argmax, CTX, X, NO_OPTIONS);
NEW(fv_maths_clamp, CTX, X, REAL(0), REAL(1));
NEW(fv_maths_compare, CTX, X, TEXT("<"), X);
NEW(fv_maths_where, CTX, X, X, X);
NEW(fv_maths_reshape, CTX, X, SHAPE(4));
NEW(fv_maths_permute, CTX, X, SHAPE(1, 0));
NEW(fv_maths_slice, CTX, X, AXIS(0), ANY(0), ANY(1));
NEW(fv_maths_concat, CTX, TAKE_LIST(RESULT, 2), AXIS(0));
NEW(fv_maths_gather, CTX, X, AXIS(0), TAKE(LABELS));
NEW(fv_maths_softmax, CTX, X, AXIS(1));
NEW(fv_maths_log_softmax, CTX, X, AXIS(1));
NEW(fv_maths_activation, CTX, X, ENUM(FV_RELU, FV_IDENTITY));
NEW(fv_maths_apply, CTX, TAKE(LOSS), TAKE_LIST(RESULT, 2));
NEW(fv_custom_loss, GIVEN(sum_of_first), NULL, NO_OPTIONS);

/* algebra.h, sparse.h, plasticity.h */
NEW(fv_tensor_add, CTX, AN(MATRIX), AN(MATRIX));
NEW(fv_tensor_subtract, CTX, AN(MATRIX), AN(MATRIX));
NEW(fv_tensor_multiply, CTX, AN(MATRIX), AN(MATRIX));
NEW(fv_tensor_divide, CTX, AN(MATRIX), AN(MATRIX));
STATUS(fv_tensor_add_into, CTX, AN(OTHER_MATRIX), AN(MATRIX), AN(MATRIX));
STATUS(fv_tensor_subtract_into, CTX, AN(OTHER_MATRIX), AN(MATRIX), AN(MATRIX));
STATUS(fv_tensor_multiply_into, CTX, AN(OTHER_MATRIX), AN(MATRIX), AN(MATRIX));
STATUS(fv_tensor_divide_into, CTX, AN(OTHER_MATRIX), AN(MATRIX), AN(MATRIX));
NEW(fv_tensor_reduce, CTX, AN(MATRIX), ENUM(FV_SUM_OF, FV_ARGMAX_OF), NO_OPTIONS);
NEW(fv_tensor_reshape, CTX, AN(MATRIX), SHAPE(4));
STATUS(fv_tensor_gemm, CTX, AN(OTHER_MATRIX), ANY_REAL(1), AN(MATRIX), AN(MATRIX), ANY_REAL(0),
       NO_OPTIONS);
NEW(fv_tensor_matmul, CTX, AN(MATRIX), AN(MATRIX), NO_OPTIONS);
STATUS(fv_tensor_fill, CTX, AN(INDICES), REAL(1));
STATUS(fv_tensor_fill_uniform, AN(CONTEXT), AN(MATRIX), REAL(0), REAL(1));
STATUS(fv_tensor_fill_normal, AN(CONTEXT), AN(MATRIX), REAL(0), REAL(1));
NEW(fv_ridge_solve, CTX, AN(MATRIX), AN(MATRIX), REAL(1));
NEW(fv_sparse_new, SIZE(2), AMOUNT(2), ONE_AND_ZERO, GIVEN((int64_t[]){SIZE(1), 0}), DTYPE, FLOATS,
    SIZE(2));
NEW(fv_sparse_from_tensors, SIZE(2), AMOUNT(2), AN(INDICES), AN(INDICES), AN(VECTOR));
NEW(fv_sparse_to, CTX, AN(SPARSE), DTYPE);
GIVES_SHAPE(fv_sparse_shape, AN(SPARSE));
ANSWERS(-1, fv_sparse_nonzeros, AN(SPARSE));
LENDS(fv_sparse_row_offsets, AN(SPARSE));
LENDS(fv_sparse_column_indices, AN(SPARSE));
LENDS(fv_sparse_values, AN(SPARSE));
NEW(fv_sparse_matmul, MAYBE(HOST), AN(SPARSE), AN(MATRIX));
STATUS(fv_sparse_matmul_into, MAYBE(HOST), AN(OTHER_MATRIX), AN(SPARSE), AN(MATRIX));
STATUS(fv_sparse_matmul_add, MAYBE(HOST), AN(OTHER_MATRIX), AN(SPARSE), AN(MATRIX));
NEW(fv_sparse_dense_from, AN(SPARSE), NO_OPTIONS);
NEW(fv_sparse_dense_matrix, AN(SPARSE_LAYER));
NEW(fv_connections_new, AN(CONTEXT), GIVEN((int64_t[]){SIZE(0), SIZE(2), SIZE(0), SIZE(2)}),
    SIZE(1));
ANSWERS(-1, fv_synapse_count, AN(CONNECTIONS));
NEW(fv_connection_matrix, AN(CONNECTIONS), AN(SYNAPSES), SIZE(0));
STATUS(fv_bcm, AN(CONTEXT), AN(CONNECTIONS), AN(DELTA), AN(SYNAPSES), AN(VECTOR), AN(VECTOR),
       AN(VECTOR), TEXT("rate=1"));
STATUS(fv_short_term_plasticity, AN(CONTEXT), AN(CONNECTIONS), AN(DELTA), AN(SYNAPSES),
       AN(SYNAPSES), AN(VECTOR), AN(VECTOR), NO_OPTIONS);

/* optimizer.h, minimize.h */
NEW(fv_sgd, AN(NETWORK), NO_OPTIONS);
NEW(fv_adam, AN(NETWORK), NO_OPTIONS);
NEW(fv_adamw, AN(NETWORK), NO_OPTIONS);
NEW(fv_rmsprop, AN(NETWORK), NO_OPTIONS);
NEW(fv_adagrad, AN(NETWORK), NO_OPTIONS);
NEW(fv_lbfgs, AN(NETWORK), NO_OPTIONS);
NEW(fv_qqn, AN(NETWORK), NO_OPTIONS);
NEW(fv_optimizer_new, AN(NETWORK), TEXT("sgd"), NO_OPTIONS);
NEW(fv_optimizer_from_json, AN(NETWORK), TEXT("{\"type\": \"sgd\"}"));
NEW(fv_optimizer_over, AN(TENSORS), TEXT("sgd"), NO_OPTIONS);
STATUS(fv_optimizer_set, AN(OPTIMIZER), OPTIONS("lr=1"));
STATUS(fv_optimizer_get_number, AN(OPTIMIZER), TEXT("lr"), NUMBER);
STATUS(fv_optimizer_accumulate, AN(OPTIMIZER), AN(ALIVE_LOSS), AN(DELTAS));
STATUS(fv_optimizer_step, AN(OPTIMIZER), AN(FILLED_DELTAS));
STATUS(fv_minimize, CTX, AN(SEARCHER), GIVEN(sum_of_first), NULL);
ANSWERS(FV_STOP_NONE, fv_optimizer_stop_reason,
        (fv_minimize(sample_of(CONTEXT), sample_of(SEARCHER), sum_of_first, NULL), AN(SEARCHER)));

/* data.h, image.h */
static const char *target_option(void) {
    static char option[1024];
    snprintf(option, sizeof option, "target=\"%s\"", sample_file("x.npy"));
    return option;
}

/* For the objects that a call gives through pointers. */
static void *given[FV_MAX_CHECK_INPUTS];
#define OUT(index) ((void *)&given[index])
static outcome releasing(outcome got) {
    for (int i = 0; i < FV_MAX_CHECK_INPUTS; i++) fv_unref(fv_steal(&given[i]));
    return got;
}
#define FILLS(f, ...) ROW(f, releasing(outcome_of_status(f(__VA_ARGS__))))

NEW(fv_data_new, vary_list(MATRIX, 2, NEEDED), INDEX(2, FV_MAX_DATA_TENSORS + 1));
NEW(fv_data_load, FILE_IN("data.safetensors"), NO_OPTIONS);
NEW(fv_data_from_table, FILE_IN("table.csv"), NO_OPTIONS, TEXT("target=y"));
NEW(fv_data_from_arrays, FILE_IN("x.npy"), NO_OPTIONS, TEXT(target_option()));
NEW(fv_data_from_inputs, FILE_IN("x.npy"), NO_OPTIONS, NO_OPTIONS);
ANSWERS(FV_DATA_OTHER, fv_data_kind_of, TEXT("a.csv"));
NEW(fv_data_from_callback, INDEX(2, FV_MAX_DATA_TENSORS + 1), GIVEN(no_batch), NULL);
ANSWERS(-1, fv_data_size, AN(DATA));
LENDS(fv_data_tensor, AN(DATA), INDEX(0, 2));
FILLS(fv_data_read, CTX, AN(DATA), GIVEN((int64_t[]){SIZE(1)}), SIZE(1), GIVEN(OUT(0)),
      INDEX(2, 3));
FILLS(fv_data_split, AN(DATA), REAL(0.5), ANY(1), GIVEN(OUT(0)), GIVEN(OUT(1)));
ANSWERS(0, fv_data_class_count, AN(TABLE));
LENDS(fv_data_class_name, AN(TABLE), SIZE(0));
LENDS(fv_data_meta, AN(TABLE));
NEW(fv_image_load, FILE_IN("images/cat/1.pgm"), NO_OPTIONS);
NEW(fv_image_load_memory, GIVEN("P5 1 1 255 x"), (size_t)NOT(12, 0, 11, -1), NO_OPTIONS);
STATUS(fv_image_save, AN(IMAGE), FILE_OUT("saved.pgm"));
NEW(fv_data_from_images, FILE_IN("images"), NO_OPTIONS, NO_OPTIONS);
NEW(fv_class_name, GIVEN("cat\ndog"), SIZE(1));

/* train.h, predictor.h, check.h */
static const fv_fit_options *vary_fit_options(void) {
    static fv_fit_options o;
    fv_fit_defaults(&o, sizeof o);
    o.size = (size_t)NOT(sizeof o, 0, sizeof o - 1, -1);
    o.epochs = AMOUNT(1);
    o.batch = NOT(2, 0, -1, INT64_MIN);
    o.accumulate = NOT(1, 0, -1, INT64_MIN);
    o.report_every = AMOUNT(0);
    o.patience = AMOUNT(0);
    o.checkpoint_every = AMOUNT(0);
    o.min_delta = REAL(0);
    o.optimizer = AN(OPTIMIZER);
    o.loss = AN(CROSS_ENTROPY);
    o.cluster = AN(CLUSTER);
    o.validation = MAYBE(DATA);
    o.checkpoint = NO_OPTIONS;
    o.resume = NO_OPTIONS;
    o.augment = NO_OPTIONS;
    return OR_NULL(&o);
}

/* It writes no further than it is told, and not at all for a size that cannot be right. */
static outcome fit_defaults(fv_fit_options *options, size_t size) {
    fv_fit_defaults(options, size);
    return (outcome){!options || options->accumulate != 1, false};
}

NEW(fv_step_new, AN(CONTEXT), AN(NETWORK), AN(LOSS), AN(OPTIMIZER));
STATUS(fv_step_run, AN(STEP), LIST(MATRIX, 2));
STATUS(fv_step_accumulate, AN(STEP), LIST(MATRIX, 2));
STATUS(fv_step_update, AN(STEP));
STATUS(fv_step_loss, AN(STEP), NUMBER);
STATUS(fv_score, CTX, AN(NETWORK), AN(CROSS_ENTROPY), AN(DATA), AMOUNT(2), &(double){0},
       OR_NULL(&(double){0}));
NEW(fv_predict_csv, CTX, AN(NETWORK), AN(DATA), NO_OPTIONS);
STATUS(fv_checkpoint_save, CTX, AN(NETWORK), AN(OPTIMIZER), FILE_OUT("saved.safetensors"));
STATUS(fv_checkpoint_load, CTX, AN(NETWORK), AN(OPTIMIZER), FILE_IN("model.safetensors"));
ROW(fv_fit_defaults,
    fit_defaults(GIVEN(&(fv_fit_options){0}), (size_t)NOT(sizeof(fv_fit_options), 0, 1, -1,
                                                          offsetof(fv_fit_options, accumulate))));
STATUS(fv_fit, CTX, AN(NETWORK), AN(DATA), vary_fit_options());
NEW(fv_predictor_new, AN(CONTEXT), AN(NETWORK), vary_spec(), (int)NOT(1, 0, -1, INT_MIN),
    NO_OPTIONS);
STATUS(fv_predictor_run, AN(PREDICTOR), vary_list(MATRIX, 1, NEEDED), INDEX(1, 2));
LENDS(fv_predictor_output, AN(PREDICTOR));
STATUS(fv_predictor_predict, AN(PREDICTOR), FLOATS, FLOATS, NOT(4, 3, -1, INT64_MIN));
STATUS(fv_predictor_reset, AN(PREDICTOR));
STATUS(fv_predictor_prepare, AN(PREDICTOR));
ANSWERS(false, fv_predictor_is_real_time, AN(HOST_PREDICTOR));
FILLS(fv_check, MAYBE(HOST), AN(DENSE), OPTIONS("2,2"), NO_OPTIONS, OR_NULL(OUT(0)));
FILLS(fv_check_and_report, MAYBE(HOST), AN(DENSE), OPTIONS("2,2"), OPTIONS("devices=none, steps=0"),
      FILE_OUT("page.html"), OR_NULL(OUT(0)));
ROW(fv_random_inputs, releasing((outcome){fv_random_inputs(AN(CONTEXT), AN(DENSE), OPTIONS("2,2"),
                                                           GIVEN(OUT(0)), (int)NOT(1, 0, -1)) == -1,
                                          true}));

/* kernel.h. An argument is judged by the launch that it is given to. */
static outcome launch(const char *parameter, fv_argument argument) {
    fv_kernel *kernel = sample_kernel(parameter);
    return outcome_of_status(fv_kernel_launch(AN(GPU), kernel, FV_F32, FV_SHAPE(1), &argument, 1));
}
#define USE (fv_use) NOT(FV_IN, 0, -1, FV_IN_OUT + 1)
#define POINTER "GLOBAL const float *x"
NEW(fv_kernel_new, GIVEN(""), TEXT("idle"), NO_OPTIONS);
STATUS(fv_kernel_compile, AN(GPU), AN(KERNEL), DTYPE);
ROW(fv_tensor_argument, launch(POINTER, fv_tensor_argument(AN(MATRIX), USE)));
ROW(fv_array_argument, launch(POINTER, fv_array_argument(FLOATS, (size_t)NOT(16, -1), USE)));
ROW(fv_value_argument, launch("float x", fv_value_argument(FLOATS, (size_t)NOT(4, 0, -1))));
ROW(fv_texture_argument, launch("TEXTURE x", fv_texture_argument(AN(TEXTURE))));
TAKES_NOTHING(fv_draw_argument);
STATUS(fv_kernel_launch, AN(GPU), AN(KERNEL), DTYPE, SHAPE(1),
       GIVEN((fv_argument[]){fv_value_argument(&(int){0}, sizeof(int))}),
       (int)NOT(1, 0, -1, INT_MIN, INT_MAX));
NEW(fv_texture_new, AN(GPU), AN(MATRIX));
NEW(fv_event_new, AN(CONTEXT));
STATUS(fv_event_seconds, AN(EVENT), AN(EVENT), NUMBER);

/* dlpack.h, where a build without DLPack has only refusals. */
static struct DLManagedTensor *exported(bool is_wanted) {
    struct DLManagedTensor *managed = fv_tensor_to_dlpack(sample_of(MATRIX), NULL);
    if (!managed) expect_refusal();
    if (managed && !is_wanted) fv_unref(fv_tensor_from_dlpack(NULL, fv_steal(&managed), NULL));
    return managed;
}

static outcome outcome_of_export(struct DLManagedTensor *managed) {
    if (managed) fv_unref(fv_tensor_from_dlpack(NULL, managed, NULL));
    exported(false);
    return (outcome){!managed, true};
}
NEW(fv_tensor_from_dlpack, CTX, exported(choose(1, IS_REFUSED, "NULL") < 0), NULL);
ROW(fv_tensor_to_dlpack, outcome_of_export(fv_tensor_to_dlpack(AN(MATRIX), NULL)));
