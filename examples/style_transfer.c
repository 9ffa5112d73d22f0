/* Repaints a picture in the style of another. L-BFGS changes the pixels until a frozen network's
 * inner features are the picture's, and their correlations are the style's.
 *
 *     style_transfer OUT.ppm [PICTURE STYLE [MODEL WEIGHTS LAYERS]]
 *
 * LAYERS is such as "relu|layer1|layer2"; the last holds the picture's content. Without a model it
 * uses random filters, which see only fine texture. Without pictures it gives a disc stripes. */
#include <fovea/fovea.h>

#include <math.h>
#include <stdlib.h>

#define CONTENT_WEIGHT 0.75 /* less gives more of the style */

typedef struct painter {
    fv_layer *net;
    const char *layers;
    fv_dict *content, *style; /* the features of the two pictures */
} painter;

static void need(bool holds) {
    if (holds) return;
    fprintf(stderr, "style_transfer: %s\n", fv_error());
    exit(1);
}

static fv_tensor *draw(bool striped) {
    enum { SIDE = 48 };
    static float p[3][SIDE][SIDE];
    for (int c = 0; c < 3; c++)
        for (int y = 0; y < SIDE; y++)
            for (int x = 0; x < SIDE; x++)
                p[c][y][x] = (striped ? x % 4 < 2 : hypot(x - 24, y - 24) < 14) ? 0.9F : 0.1F;
    return fv_tensor_new(FV_F32, FV_SHAPE(1, 3, SIDE, SIDE), p);
}

static fv_layer *random_filters(void) {
    return FV_SEQUENTIAL(fv_conv2d(3, 16, 3, "padding=1"), fv_activation(FV_RELU, "name=fine"),
                         fv_avg_pool2d(2, NULL), fv_conv2d(16, 32, 3, "padding=1"),
                         fv_activation(FV_RELU, "name=coarse"));
}

/* Takes the pixels, and scales them about as ImageNet's networks expect. */
static fv_dict *features_of(fv_context *ctx, const painter *p, fv_result *pixels) {
    fv_result *x = fv_maths_apply(ctx, fv_formula("(x - 0.45) / 0.225", NULL), &pixels, 1);
    fv_dict *features = fv_eval_named(ctx, p->net, p->layers, NULL, &x, 1);
    fv_unref(x);
    need(features);
    return features;
}

/* The mean product of each pair of channels, wherever in the picture they are. */
static fv_result *correlations(fv_context *ctx, fv_result *features) {
    fv_tensor *values = fv_result_tensor(features);
    int64_t channels = fv_tensor_shape(values).dims[1], places = fv_tensor_count(values) / channels;
    fv_result *rows = fv_maths_reshape(ctx, fv_ref(features), FV_SHAPE(channels, places));
    fv_result *columns = fv_maths_permute(ctx, fv_ref(rows), FV_SHAPE(1, 0));
    return fv_maths_divide(ctx, fv_maths_matmul(ctx, rows, columns),
                           fv_maths_number((double)places));
}

/* Takes both. Dividing by the target's own size gives every layer an equal say. */
static fv_result *relative_error(fv_context *ctx, fv_result *x, fv_result *target) {
    fv_result *size =
        fv_maths_mean(ctx, fv_maths_multiply(ctx, fv_ref(target), fv_ref(target)), NULL);
    return fv_maths_divide(ctx, fv_maths_apply(ctx, fv_mse_loss(NULL), FV_INPUTS(x, target)), size);
}

static fv_result *objective(fv_context *ctx, fv_result *const *inputs, int count, void *user) {
    (void)count;
    const painter *p = (const painter *)user;
    fv_dict *features = features_of(ctx, p, fv_ref(inputs[0]));
    const char *last = fv_dict_name(features, fv_dict_count(features) - 1);
    fv_result *loss = fv_maths_multiply(ctx, fv_maths_number(CONTENT_WEIGHT),
                                        relative_error(ctx, fv_ref(fv_dict_result(features, last)),
                                                       fv_ref(fv_dict_result(p->content, last))));
    for (int64_t i = 0; i < fv_dict_count(features); i++) {
        const char *name = fv_dict_name(features, i);
        loss = fv_maths_add(ctx, loss,
                            relative_error(ctx, correlations(ctx, fv_dict_result(features, name)),
                                           correlations(ctx, fv_dict_result(p->style, name))));
    }
    fv_unref(features);
    return loss;
}

/* Each call goes on where the last one ended. */
static void paint(fv_context *ctx, painter *p, fv_tensor *canvas) {
    fv_dict *variables = fv_dict_new();
    need(fv_dict_put(variables, "canvas", canvas) == FV_OK);
    fv_optimizer *lbfgs = fv_optimizer_over(variables, "lbfgs", "lower=0, upper=1, max_iter=20");
    for (int round = 1; round <= 5; round++) {
        double loss;
        need(fv_minimize(ctx, lbfgs, objective, p) == FV_OK);
        need(fv_optimizer_get_number(lbfgs, "loss", &loss) == FV_OK);
        printf("round %d  loss %.4g\n", round, loss);
    }
    fv_unref(lbfgs);
    fv_unref(variables);
}

int main(int argc, char **argv) {
    if (argc != 2 && argc != 4 && argc != 7) {
        fprintf(stderr, "usage: style_transfer OUT.ppm [PICTURE STYLE [MODEL WEIGHTS LAYERS]]\n");
        return 2;
    }
    fv_context *ctx = fv_context_new(NULL);
    painter p = {.net = argc > 4 ? fv_load(argv[4], NULL) : random_filters(),
                 .layers = argc > 4 ? argv[6] : "fine|coarse"};
    need(ctx && p.net && (argc < 7 || fv_load_weights(p.net, argv[5]) == FV_OK));
    need(fv_freeze(p.net, "*") == FV_OK && fv_to(p.net, ctx) == FV_OK);

    fv_tensor *picture = argc > 2 ? fv_image_load(argv[2], "resize=256") : draw(false);
    p.content = features_of(ctx, &p, fv_constant(picture));
    p.style = features_of(
        ctx, &p, fv_constant_take(argc > 2 ? fv_image_load(argv[3], "resize=256") : draw(true)));
    fv_tensor *canvas = fv_tensor_to(ctx, picture, FV_F32);
    paint(ctx, &p, canvas);
    need(fv_image_save(canvas, argv[1]) == FV_OK);

    void *made[] = {canvas, picture, p.style, p.content, p.net, ctx};
    for (int i = 0; i < 6; i++) fv_unref(made[i]);
    return 0;
}
