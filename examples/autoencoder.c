/* Squeezes eight 64 x 64 pictures through four numbers, and restores them from salt-and-pepper
 * noise. It writes them in rows: clean, noisy and restored. Given no pictures, it draws some. Four
 * numbers and a bias hold only five pictures exactly, so each shows traces of the others.
 *
 *     autoencoder OUT.pgm [EIGHT PICTURES...] */
#include <fovea/fovea.h>

#include <math.h>
#include <stdlib.h>

enum { PICTURES = 8, SIDE = 64, PIXELS = SIDE * SIDE, CODE = 4, STEPS = 3000 };
enum { CLEAN, NOISY, RESTORED, ROWS };

/* From -1 to 1, as a tanh is. */
static float pictures[ROWS][PICTURES][PIXELS];

static void need(bool holds) {
    if (holds) return;
    fprintf(stderr, "autoencoder: %s\n", fv_error());
    exit(1);
}

static void load(const char *path, float *picture) {
    fv_tensor *image = fv_image_load(path, "channels=1, resize=[64, 64], mean=0.5, std=0.5");
    need(fv_tensor_read(image, FV_F32, picture, PIXELS) == FV_OK);
    fv_unref(image);
}

static void draw_flower(int petals, float *picture) {
    for (int row = 0; row < SIDE; row++)
        for (int column = 0; column < SIDE; column++) {
            double x = column - 31.5, y = row - 31.5;
            double edge = 18 + 12 * cos(petals * (atan2(y, x) + 1));
            picture[row * SIDE + column] = hypot(x, y) < edge ? 1 : -1;
        }
}

/* A tenth of the pixels turn black, and a tenth white. */
static fv_tensor *with_noise(fv_context *ctx, fv_layer *spoiler, fv_tensor *clean) {
    fv_tensor *chance = fv_random_uniform(ctx, FV_F32, fv_tensor_shape(clean), 0, 1);
    fv_result *result =
        fv_eval_take(ctx, spoiler, FV_INPUTS(fv_constant(clean), fv_constant_take(chance)));
    fv_tensor *noisy = (fv_tensor *)fv_ref(fv_result_tensor(result));
    fv_unref(result);
    return noisy;
}

static void learn_and_restore(fv_context *ctx) {
    fv_layer *spoiler = fv_formula("where(u < 0.1, -1, where(u > 0.9, 1, x))", "inputs=[x, u]");
    fv_layer *net =
        FV_SEQUENTIAL(fv_dense(PIXELS, CODE, "name=encoder"), fv_activation(FV_TANH, NULL),
                      fv_dense(CODE, PIXELS, NULL), fv_activation(FV_TANH, NULL));
    /* Cross-entropy: unlike a squared error, it still pulls at a tanh that is far out and wrong. */
    fv_layer *loss = FV_NETWORK("inputs=[output, clean]",
                                fv_formula("-(1 + t) * log(1.0001 + y) - (1 - t) * log(1.0001 - y)",
                                           "inputs=[y, t], from=[output, clean]"),
                                fv_reduce(FV_MEAN_OF, NULL));
    /* Each number of the code sums 4096 weights, so at the decoder's rate it would soon
     * saturate. */
    fv_optimizer *optimizer = fv_adam(net, "lr=0.1, groups=[{match=encoder, lr=0.00003}],"
                                           "schedule={type=cosine, total_steps=3000}");
    fv_step *step = fv_step_new(ctx, net, loss, optimizer);
    fv_tensor *clean = fv_tensor_new(FV_F32, FV_SHAPE(PICTURES, PIXELS), pictures[CLEAN]);
    for (int i = 0; i < STEPS; i++) {
        fv_tensor *noisy = with_noise(ctx, spoiler, clean);
        need(fv_step_run(step, FV_TENSORS(noisy, clean)) == FV_OK);
        fv_unref(noisy);
    }
    fv_tensor *unseen = with_noise(ctx, spoiler, clean);
    need(fv_tensor_read(unseen, FV_F32, pictures[NOISY], PICTURES * PIXELS) == FV_OK);
    fv_unref(unseen);
    need(fv_predict(ctx, net, pictures[NOISY][0], FV_SHAPE(PICTURES, PIXELS), pictures[RESTORED][0],
                    PICTURES * PIXELS) == FV_OK);
    fv_unref(clean);
    fv_unref(step);
    fv_unref(optimizer);
    fv_unref(loss);
    fv_unref(net);
    fv_unref(spoiler);
}

static void save_sheet(const char *path) {
    static float sheet[ROWS][SIDE][PICTURES][SIDE];
    for (int row = 0; row < ROWS; row++)
        for (int i = 0; i < PICTURES; i++)
            for (int at = 0; at < PIXELS; at++)
                sheet[row][at / SIDE][i][at % SIDE] = 0.5F + pictures[row][i][at] / 2;
    fv_tensor *image = fv_tensor_new(FV_F32, FV_SHAPE(1, (int)ROWS * SIDE, PICTURES * SIDE), sheet);
    need(fv_image_save(image, path) == FV_OK);
    fv_unref(image);
}

int main(int argc, char **argv) {
    if (argc != 2 && argc != 2 + PICTURES) {
        fprintf(stderr, "usage: autoencoder OUT.pgm [EIGHT PICTURES...]\n");
        return 2;
    }
    for (int i = 0; i < PICTURES; i++) {
        if (argc > 2)
            load(argv[2 + i], pictures[CLEAN][i]);
        else
            draw_flower(1 + i, pictures[CLEAN][i]);
    }
    fv_context *ctx = fv_context_new(NULL);
    need(ctx);
    learn_and_restore(ctx);
    fv_unref(ctx);
    save_sheet(argv[1]);
    printf("%s has the pictures: clean, noisy and restored.\n", argv[1]);
    return 0;
}
