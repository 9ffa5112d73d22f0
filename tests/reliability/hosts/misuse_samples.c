/* Sound objects and files for the rows of misuse_table.c, and calls on them that are out of
 * order. */
#include "reliability/hosts/misuse.h"

#include "io/arrays.h"

#include <fovea/plasticity.h>

#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#define THE(kind) sample_of(kind)
#define SQUARE FV_SHAPE(2, 2)

static void *samples[SAMPLE_COUNT];

void release_samples(void) {
    for (int i = 0; i < SAMPLE_COUNT; i++) fv_unref(fv_steal(&samples[i]));
}

void renew_samples(void) {
    for (int i = 0; i < SAMPLE_COUNT; i++)
        if (!test_on_gpu() || (i != CONTEXT && i != KERNEL && i != CONNECTIONS))
            fv_unref(fv_steal(&samples[i]));
    if (samples[CONTEXT]) fv_unref(fv_profile_stop(samples[CONTEXT]));
}

fv_kernel *sample_kernel(const char *parameter) {
    char source[128];
    snprintf(source, sizeof source, "#include \"kernels/fovea.cl\"\nKERNEL void idle(%s) {}",
             parameter);
    if (!samples[KERNEL]) samples[KERNEL] = fv_kernel_new(source, "idle", NULL);
    return samples[KERNEL];
}

void put_sample(sample kind, void *object) {
    fv_replace(&samples[kind], object);
}

int samples_like(sample kind, sample *first) {
    static const sample starts[] = {CONTEXT,   NETWORK, MATRIX,    RESULT,    DICT,  DATA,
                                    PARAMETER, DELTAS,  OPTIMIZER, PREDICTOR, BUFFER};
    for (int i = 1; i < FV_LENGTH(starts); i++)
        if (kind < starts[i]) return (int)(starts[i] - (*first = starts[i - 1]));
    return 0;
}

fv_status no_batch(void *user, int64_t epoch, int64_t step, fv_tensor **batch) {
    (void)user, (void)epoch, (void)step, (void)batch;
    return FV_OK;
}

static fv_tensor *on_device(fv_shape shape) {
    return fv_random_uniform(THE(CONTEXT), FV_F32, shape, 0.5, 1);
}

static fv_layer *new_network(void) {
    fv_layer *network = FV_SEQUENTIAL(fv_dense(2, 2, "name=fc"));
    EXPECT_OK(fv_layer_set_meta(network, "{}"));
    EXPECT_OK(fv_to(network, THE(CONTEXT)));
    return network;
}

static fv_parameter *new_statistic(void) {
    FV_SCOPED fv_layer *norm = fv_batch_norm(2, NULL);
    return fv_ref(fv_layer_parameter(norm, "running_mean"));
}

static void *new_plain(sample kind) {
    switch (kind) {
    case CONTEXT: return test_context("threads=1, gradients=true, strict=false");
    case HOST: return fv_context_new("device=cpu, threads=1, gradients=true");
    case GPU:
    case PROFILED: return fv_ref(THE(CONTEXT));
    case NETWORK:
    case OTHER_NETWORK: return new_network();
    case DENSE: return fv_dense(2, 2, NULL);
    case LOSS: return fv_mse_loss(NULL);
    case CROSS_ENTROPY: return fv_cross_entropy(NULL);
    case STATISTIC: return new_statistic();
    case SPARSE_LAYER: return fv_sparse_dense(2, 2, 2, NULL);
    case SAME_AS: return fv_same_as("fc", NULL);
    case SCALAR: return fv_tensor_new(FV_F64, (fv_shape){0}, NULL);
    case EMPTY: return fv_tensor_new(FV_F32, FV_SHAPE(0, 2), NULL);
    case EMPTY_RESULT: return fv_watched(THE(EMPTY));
    case ENDED_DATA: return fv_data_from_callback(2, no_batch, NULL);
    case PARAMETER: return fv_ref(fv_layer_parameter(THE(NETWORK), "fc.weight"));
    case MATRIX:
    case OTHER_MATRIX: return TENSOR(FV_F32, SQUARE, 1, 2, 3, 4);
    case VECTOR: return on_device(FV_SHAPE(2));
    case INDICES: return TENSOR(FV_I64, FV_SHAPE(2), 0, 1);
    case IMAGE: return fv_tensor_new(FV_F32, FV_SHAPE(1, 2, 2), NULL);
    case SYNAPSES:
    case DELTA: return on_device(FV_SHAPE(4));
    case RESULT: return fv_constant(THE(MATRIX));
    case WATCHED: return fv_watched(THE(MATRIX));
    case LABELS: return fv_constant_take(fv_tensor_new(FV_I64, SQUARE, NULL));
    case ALIVE_LOSS:
        return fv_maths_sum(THE(CONTEXT),
                            fv_eval(THE(CONTEXT), THE(NETWORK), FV_INPUTS(THE(WATCHED))), NULL);
    case DELTAS:
    case FILLED_DELTAS: return fv_deltas_new();
    case BUFFER: return fv_layer_describe(THE(DENSE));
    case OPTIMIZER: return fv_sgd(THE(NETWORK), NULL);
    case SEARCHER: return fv_lbfgs(THE(NETWORK), "max_iter=1");
    case STEP: return fv_step_new(THE(CONTEXT), THE(NETWORK), THE(LOSS), THE(OPTIMIZER));
    case DATA: return fv_data_new(FV_TENSORS(THE(MATRIX), THE(INDICES)));
    case TABLE: return fv_data_from_table(sample_file("table.csv"), NULL, "target=y");
    case PREDICTOR:
        return fv_predictor_new(THE(CONTEXT), THE(NETWORK), &(fv_spec){FV_F32, SQUARE}, 1, NULL);
    case HOST_PREDICTOR:
        return fv_predictor_new(THE(HOST), THE(DENSE), &(fv_spec){FV_F32, SQUARE}, 1, NULL);
    case PROFILE: return fv_profile_stop(THE(PROFILED));
    case SPARSE:
        return fv_sparse_new(2, 2, (int64_t[]){0}, (int64_t[]){1}, FV_F32, (float[]){1}, 1);
    case CLUSTER: return fv_cluster_join(NULL);
    case KERNEL: return fv_ref(sample_kernel("int n"));
    case TEXTURE: return test_on_gpu() ? fv_texture_new(THE(CONTEXT), THE(MATRIX)) : NULL;
    case EVENT: return fv_event_new(THE(CONTEXT));
    case CONNECTIONS: return fv_connections_new(THE(CONTEXT), (int64_t[]){0, 2, 0, 2}, 1);
    default: return fv_dict_new();
    }
}

static fv_status prepare(sample kind, void *object) {
    if (kind == DICT || kind == TENSORS) FV_TRY(fv_dict_put(object, "parameter", THE(PARAMETER)));
    switch (kind) {
    case DICT:
        FV_TRY(fv_dict_put(object, "tensor", THE(MATRIX)));
        return fv_dict_put(object, "result", THE(RESULT));
    case FILLED_DELTAS: return fv_accumulate(THE(ALIVE_LOSS), object, NULL);
    case PREDICTOR: return fv_predictor_run(object, FV_TENSORS(THE(MATRIX)));
    case PROFILED:
        FV_TRY(fv_profile_start(object, "limits=false"));
        return THE(ALIVE_LOSS) ? FV_OK : fv_failure();
    default: return FV_OK;
    }
}

void *sample_of(sample kind) {
    if (samples[kind]) return samples[kind];
    fv_saved_error before = fv_error_save();
    put_sample(kind, new_plain(kind));
    if (samples[kind]) prepare(kind, samples[kind]); /* a failure shows in the sound call */
    fv_error_restore(&before);
    return samples[kind];
}

static void write_files(void) {
    put_text(test_path("table.csv"), "a,b,y\n1,2,p\n3,5,q\n");
    put_bytes(test_path("labels.idx"), "\0\0\x08\1\0\0\0\1\7", 9);
    PUT_FLOATS("x.npy", "(2, 2)", 1, 2, 3, 4);
    mkdir(test_path("images"), 0700);
    mkdir(test_path("images/cat"), 0700);
    put_text(test_path("images/cat/1.pgm"), "P5 1 1 255 x");
    FV_SCOPED fv_dict *data = fv_dict_new();
    EXPECT_OK(fv_dict_put(data, "input.0", THE(MATRIX)));
    EXPECT_OK(fv_dict_put(data, "target", THE(MATRIX)));
    EXPECT_OK(fv_tensors_save(data, test_path("data.safetensors")));
    EXPECT_OK(fv_checkpoint_save(THE(CONTEXT), THE(NETWORK), THE(OPTIMIZER),
                                 test_path("model.safetensors")));
}

const char *sample_file(const char *name) {
    if (access(test_path("table.csv"), F_OK) != 0) write_files();
    return test_path(name);
}

DEVICE_TEST(calls_out_of_order_are_refused) {
    fv_context *ctx = THE(CONTEXT);
    EXPECT_FAILS(fv_set_allocator(NULL), FV_ERROR_STATE, "memory");
    EXPECT_NULL(fv_profile_stop(ctx), FV_ERROR_STATE, "profile");
    EXPECT_FAILS(fv_profile_start(THE(PROFILED), NULL), FV_ERROR_STATE, "already");
    EXPECT(THE(PROFILE));
    EXPECT_NULL(fv_profile_stop(ctx), FV_ERROR_STATE, "profile");
    EXPECT_FAILS(fv_accumulate(THE(RESULT), THE(DELTAS), THE(MATRIX)), FV_ERROR_STATE, "alive");
    EXPECT(THE(FILLED_DELTAS));
    EXPECT_FAILS(fv_accumulate(THE(ALIVE_LOSS), THE(DELTAS), NULL), FV_ERROR_STATE, "");
    FV_SCOPED fv_predictor *idle = new_plain(PREDICTOR);
    EXPECT_NULL(fv_predictor_output(idle), FV_ERROR_STATE, "run");
    double loss = 0;
    EXPECT_OK(fv_step_update(THE(STEP)));
    EXPECT(fv_step_loss(THE(STEP), &loss) == FV_OK && isnan(loss));
    EXPECT_OK(fv_layer_replace(THE(NETWORK), "fc", THE(DENSE)));
    EXPECT_FAILS(fv_step_run(THE(STEP), FV_TENSORS(THE(MATRIX), THE(MATRIX))), FV_ERROR_STATE,
                 "replaced");
    EXPECT_FAILS(fv_optimizer_step(THE(OPTIMIZER), THE(FILLED_DELTAS)), FV_ERROR_STATE, "replaced");
    EXPECT_FAILS(fv_layer_replace(THE(NETWORK), "fc", THE(NETWORK)), FV_ERROR_ARGUMENT, "");
    release_samples();
}

/* Whichever is left must hold all that it needs. */
DEVICE_TEST(objects_may_be_released_in_any_order) {
    uint64_t state = 1;
    for (int round = 0; round < 20; round++) {
        for (int kind = 0; kind < SAMPLE_COUNT; kind++) THE(kind);
        FV_SCOPED fv_step *step = fv_ref(THE(STEP));
        FV_SCOPED fv_predictor *predictor = fv_ref(THE(PREDICTOR));
        FV_SCOPED fv_tensor *x = fv_ref(THE(MATRIX));
        for (int i = 0; i < 4 * SAMPLE_COUNT; i++)
            fv_unref(fv_steal(&samples[next_random_bits(&state) % SAMPLE_COUNT]));
        release_samples();
        EXPECT_OK(fv_step_run(step, FV_TENSORS(x, x)));
        EXPECT_OK(fv_predictor_run(predictor, FV_TENSORS(x)));
    }
}
