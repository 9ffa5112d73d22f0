/* Runs the manual's snippets, each with what its page takes for granted. They leave out error
 * checks and releases, so a scene passes if no call in it has failed. */
#include <fovea/fovea.h>
#include <fovea/plasticity.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

static fv_context *ctx;

static int fail(const char *message) {
    fprintf(stderr, "%s\n", message);
    return 1;
}

static fv_tensor *noise_of(fv_shape shape) {
    return fv_random_normal(ctx, FV_F32, shape, 0, 1);
}

#define NOISE(...) noise_of(FV_SHAPE(__VA_ARGS__))
#define ZEROS(dtype, ...) fv_tensor_new(dtype, FV_SHAPE(__VA_ARGS__), NULL)

/* From 8 features to 3. */
static fv_layer *small_network(void) {
    return FV_SEQUENTIAL(fv_network("name=body", FV_LIST(fv_layer *, fv_dense(8, 8, "name=conv1"))),
                         fv_dense(8, 8, "name=layer3"), fv_dense(8, 1, "name=value"),
                         fv_dense(8, 3, "name=policy, from=layer3"), fv_dense(3, 3, "name=fc"),
                         fv_dense(3, 3, "name=head"));
}

static fv_fit_options usual_options(void) {
    fv_fit_options options;
    fv_fit_defaults(&options, sizeof options);
    return options;
}

static void algebra(void) {
    int rows = 5;
    fv_tensor *x = NOISE(rows, 3), *covariance = NOISE(3, 3);
#include "algebra_1.inc"
}

static void checking(void) {
    fv_layer *layer = fv_max_pool2d(2, NULL);
    {
#include "checking_1.inc"
    }
#include "checking_2.inc"
}

static void checkpoints(void) {
    fv_layer *net = small_network();
    fv_optimizer *optimizer = fv_adam(net, NULL);
    double steps_done;
#include "checkpoints_1.inc"
}

static void write_text(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    if (!file || fputs(text, file) < 0 || fclose(file) != 0) exit(fail("cannot write a table"));
}

static void tables(void) {
    write_text("penguins.csv", "id,mass,species\nP1,3700,Chinstrap\nP2,5100,Gentoo\n");
    write_text("new.csv", "id,mass\nP3,4900\n");
#include "data_1.inc"
}

static void fine_tuning(void) {
#include "fine-tuning_1.inc"
    fv_tensor *values = NOISE(2);
#include "fine-tuning_2.inc"
#include "fine-tuning_3.inc"
}

static void formulas(void) {
#include "formulas_1.inc"
}

static void images(void) {
    fv_layer *net = fv_load("serialized/resnet18.json", NULL);
#include "images_1.inc"
#include "images_2.inc"
}

static bool next_image(float *pixels) {
    static int count;
    pixels[count] = 1;
    return count++ < 2;
}

static int predict_all(void) {
    float pixels[28 * 28] = {0}, scores[10];
#include "inference_1.inc"
    return 0;
}

static void inference(void) {
    predict_all();
}

static void installing(void) {
#include "installing_1.inc"
}

static void kernels(void) {
    ctx = fv_context_new("device=opencl");
    fv_tensor *x = NOISE(4);
#include "kernels_1.inc"
}

#include "maths_2.h"
#include "maths_3.h"

static void maths(void) {
    fv_layer *net = small_network(), *generator = fv_dense(8, 8, NULL), *discriminator = net;
    fv_optimizer *for_generator = fv_sgd(generator, NULL), *for_discriminator = fv_sgd(net, NULL);
    fv_tensor *images = NOISE(4, 8), *labels = NOISE(4, 3), *sample_weights = NOISE(4);
    fv_result *x = fv_constant(images), *target = fv_constant(labels), *noise = fv_ref(x),
              *real = fv_ref(x);
    fv_fit_options options = usual_options();
    fv_context_set(ctx, "training=true");
#include "maths_1.inc"
#include "maths_4.inc"
#include "maths_5.inc"
#include "maths_6.inc"
    data = fv_data_new(FV_TENSORS(images, labels));
#include "maths_2.inc"
}

#include "minimizing_2.h"

static void minimizing(void) {
    fv_layer *net = small_network();
    fv_data *data = fv_data_new(FV_TENSORS(NOISE(4, 8), ZEROS(FV_I64, 4)));
    fv_tensor *image = NOISE(1, 8);
    fv_fit_options options = usual_options();
#include "minimizing_1.inc"
#include "minimizing_2.inc"
}

static void optimizers(void) {
    fv_layer *net = small_network();
    fv_optimizer *optimizer = fv_sgd(net, NULL);
    fv_deltas *deltas = fv_deltas_new();
    fv_result *x = fv_constant(NOISE(4, 8));
    fv_context_set(ctx, "training=true");
    fv_result *loss = fv_maths_mean(ctx, fv_eval(ctx, net, &x, 1), NULL);
#include "optimizers_1.inc"
#include "optimizers_2.inc"
    loss = fv_maths_mean(ctx, fv_eval(ctx, net, &x, 1), NULL);
#include "optimizers_3.inc"
}

static void plasticity(void) {
    fv_tensor *delta = NOISE(24), *w = NOISE(24), *pre = NOISE(6), *post = NOISE(5),
              *theta = NOISE(5);
#include "plasticity_1.inc"
}

static void profiling(void) {
    fv_layer *net = small_network();
    fv_step *step = fv_step_new(ctx, net, fv_cross_entropy(NULL), fv_sgd(net, NULL));
    fv_tensor *batch[] = {NOISE(4, 8), ZEROS(FV_I64, 4)};
#include "profiling_1.inc"
}

static void pytorch(void) {
    fv_layer *net = small_network();
    void *stream = NULL;
    struct DLManagedTensor *theirs = fv_tensor_to_dlpack(NOISE(2, 8), stream);
#include "pytorch_2.inc"
}

static void sequences(void) {
    fv_layer *net = FV_SEQUENTIAL(fv_embedding(5, 4, NULL), fv_lstm(4, 4, NULL));
    fv_result *prompt = fv_constant(ZEROS(FV_I64, 2, 12)),
              *token = fv_constant(ZEROS(FV_I64, 2, 1));
#include "sequences_1.inc"
    fv_result *x = fv_constant(NOISE(4, 8));
    net = small_network();
#include "sequences_2.inc"
}

static void sparse(void) {
    fv_tensor *x = NOISE(4);
#include "sparse_1.inc"
}

static bool simulate(void *user, float *readings, int32_t *labels) {
    (void)user;
    memset(readings, 0, sizeof *readings * 64 * 8);
    memset(labels, 0, sizeof *labels * 64);
    return true;
}

#include "training_2.h"
#include "training_3.h"

static void fitting(void) {
    fv_layer *net = small_network(), *cross_entropy = fv_cross_entropy(NULL);
    fv_tensor *images = NOISE(4, 8), *labels = ZEROS(FV_I64, 4);
#include "training_1.inc"
    options.user = options.optimizer = fv_adam(net, NULL);
    options.on_report = lower_rate;
    options.epochs = 5;
    fv_fit(ctx, net, fv_data_from_callback(2, next_batch, NULL), &options);
    fv_data *test = data;
#include "training_4.inc"
}

static void stepping(void) {
    fv_layer *net = small_network(), *cross_entropy = fv_cross_entropy(NULL);
    fv_optimizer *optimizer = fv_sgd(net, NULL);
    enum { batch_count = 8 };
    fv_tensor *images[batch_count], *labels[batch_count];
    for (int i = 0; i < batch_count; i++) {
        images[i] = NOISE(4, 8);
        labels[i] = ZEROS(FV_I64, 4);
    }
#include "training_5.inc"
#include "training_6.inc"
}

#include "writing-a-layer_1.inc"
#include "writing-a-layer_2.h"
#include "writing-a-layer_3.h"

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    (void)values, (void)inputs, (void)count, (void)output;
    return FV_OK;
}

static fv_status accumulate(fv_call *call) {
    const settings *s = fv_call_settings(call);
    const double *x = fv_tensor_data(fv_call_input(call, 0)),
                 *gain = fv_tensor_data(fv_call_weight(call, 0));
    int64_t count = fv_shape_count(fv_call_input_shape(call, 0));
#include "writing-a-layer_4.inc"
    return FV_OK;
}

static void writing_a_layer(void) {
#include "writing-a-layer_5.inc"
}

#define SCENE(function)                                                                            \
    { #function, function }
static const struct {
    const char *name;
    void (*run)(void);
} scenes[] = {SCENE(algebra),        SCENE(checking),  SCENE(checkpoints), SCENE(fine_tuning),
              SCENE(formulas),       SCENE(images),    SCENE(inference),   SCENE(installing),
              SCENE(kernels),        SCENE(maths),     SCENE(minimizing),  SCENE(optimizers),
              SCENE(plasticity),     SCENE(profiling), SCENE(pytorch),     SCENE(sequences),
              SCENE(sparse),         SCENE(fitting),   SCENE(stepping),    SCENE(tables),
              SCENE(writing_a_layer)};

/* Pictures are known by their content, so PPM serves for any name. */
static void make_pictures(void) {
    static const char *const paths[] = {"cat.jpg",        "pets/cat/1.jpg", "pets/cat/2.jpg",
                                        "pets/cat/3.jpg", "pets/dog/1.jpg", "pets/dog/2.jpg"};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++)
        if (fv_image_save(NOISE(3, 20, 20), "new.ppm") != FV_OK || rename("new.ppm", paths[i]) != 0)
            exit(fail("cannot make the pictures"));
}

int main(void) {
    ctx = fv_context_new("device=cpu");
    make_pictures();
    int failures = 0;
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++) {
        ctx = fv_context_new("device=cpu");
        fv_error_clear();
        scenes[i].run();
        if (fv_error_code() == FV_OK) continue;
        fprintf(stderr, "%s: ", scenes[i].name);
        failures += fail(fv_error());
    }
    return failures > 0;
}
