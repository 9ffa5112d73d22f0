#include "fusion/networks.h"

#include "cpu/trial.h"
#include "refcount/buffer.h"

enum { HEIGHT = 4, WIDTH = 6, CLASSES = 5 };

static int channels_of(int seed) {
    return (const int[]){8, 3, 16, 6}[seed % 4];
}

static const char *one_of(uint64_t *state, const char *const *words, int count) {
    return words[pick(state, 0, count - 1)];
}

#define ONE_OF(state, ...) one_of(state, FV_LIST(const char *, __VA_ARGS__))

/* Each keeps the shape. */
static void print_layer(fv_buffer *text, uint64_t *state, int kind, int channels) {
    int flag = (int)pick(state, 0, 1);
    if (kind < 3)
        fv_buffer_print(text,
                        "type=conv2d, in_channels=%d, out_channels=%d, kernel_size=%d, "
                        "padding=same, groups=%d, bias=%d",
                        channels, channels, kind ? 3 : 1, kind == 2 ? channels : 1, flag);
    else if (kind < 6)
        fv_buffer_print(text, "type=batch_norm, num_features=%d, affine=%d, frozen=%d", channels,
                        flag || kind == 3, kind == 5);
    else if (kind < 9)
        fv_buffer_print(text, "type=activation, mode=%s",
                        ONE_OF(state, "relu", "relu", "relu6", "tanh", "silu", "gelu_tanh"));
    else if (kind == 9)
        fv_buffer_print(text, "type=%s_pool2d, kernel_size=3, stride=1, padding=1",
                        flag ? "max" : "avg");
    else if (kind == 10)
        fv_buffer_print(text, "type=%s, normalized_shape=%d", flag ? "layer_norm" : "rms_norm",
                        WIDTH);
    else if (kind == 11)
        fv_buffer_print(text, "type=dense, in_features=%d, out_features=%d, bias=%d", WIDTH, WIDTH,
                        flag);
    else if (kind == 12)
        fv_buffer_print(text, "type=dropout, p=0.25");
    else if (flag)
        fv_buffer_print(text, "type=group_norm, num_groups=1, num_channels=%d", channels);
    else
        fv_buffer_print(text, "type=%s", ONE_OF(state, "prelu", "softmax"));
}

static void print_start(fv_buffer *text, int channels) {
    fv_buffer_print(text, "layers=[{type=conv2d, in_channels=2, out_channels=%d, kernel_size=1}",
                    channels);
}

static fv_layer *with_head(fv_buffer *text, int channels) {
    fv_buffer_print(text, ", {type=flatten}, {type=dense, in_features=%d, out_features=%d}]",
                    channels * HEIGHT * WIDTH, CLASSES);
    return fv_layer_new("network", fv_buffer_data(text));
}

/* An entry reads the value before it or, at times, any earlier one. */
static fv_layer *random_network(int seed) {
    uint64_t state = (uint64_t)seed;
    int channels = channels_of(seed), count = (int)pick(&state, 4, 14);
    FV_SCOPED fv_buffer *text = fv_buffer_new();
    print_start(text, channels);
    for (int i = 1; i < count; i++) {
        int from = pick(&state, 0, 4) ? i - 1 : (int)pick(&state, 0, i - 1),
            kind = (int)pick(&state, 0, 16);
        fv_buffer_print(text, ", {");
        if (kind > 13) {
            fv_buffer_print(text, "type=%s, from=[%d, %d]}", kind == 14 ? "multiply" : "add", i - 1,
                            (int)pick(&state, 0, i - 1));
            continue;
        }
        print_layer(text, &state, kind, channels);
        fv_buffer_print(text, ", from=[%d]}", from);
    }
    return with_head(text, channels);
}

#define INSIDE(layers) "type=network, layers=[" layers "]"

/* Each keeps the shape, and hands on a view of its input, or works on one. */
static const char *const detours[] = {
    "type=activation, mode=identity",
    "type=dropout, p=0",
    "type=slice, dim=1",
    "type=reshape, shape=[-1, 4, 6]",
    "type=formula, formula=\"x / (1 + a * x * x)\", parameters={a={init=1}}",
    INSIDE("{type=permute, dims=[0, 1, 3, 2]}, {type=activation, mode=relu}, "
           "{type=reshape, shape=[-1, 4, 6]}"),
    INSIDE("{type=slice, dim=3, start=2}, {type=activation, mode=sigmoid}, "
           "{type=slice, dim=3, stop=2, from=input}, {type=concat, dim=3, from=[1, 2]}"),
    INSIDE("{type=activation, mode=relu}, {type=max_pool2d, kernel_size=2}, "
           "{type=upsample, scale_factor=2}"),
    INSIDE("{type=reduce, mode=mean, dims=[2, 3], keepdim=true}, "
           "{type=subtract, from=[input, 0]}")};

/* Bare products would overflow, and norms would magnify the rounding left by x - x. */
#define WITH_TANH(type)                                                                            \
    "type=network, inputs=[a, b], layers=[{type=activation, mode=tanh, from=b}, {type=" type       \
    ", from=[a, 0]}]"

/* With more branches, and layers that are applied again. */
static fv_layer *tangled_network(int seed) {
    uint64_t state = (uint64_t)seed;
    int channels = channels_of(seed), count = (int)pick(&state, 6, 20), repeatable[20], known = 0;
    FV_SCOPED fv_buffer *text = fv_buffer_new();
    print_start(text, channels);
    for (int i = 1; i < count; i++) {
        int from = pick(&state, 0, 3) ? i - 1 : (int)pick(&state, 0, i - 1);
        int kind = (int)pick(&state, 0, 27), other = (int)pick(&state, 0, i - 1);
        fv_buffer_print(text, ", {");
        if (kind > 21) {
            fv_buffer_print(text, "%s, from=[%d, %d]}",
                            ONE_OF(&state, "type=add", "type=add", WITH_TANH("subtract"),
                                   WITH_TANH("multiply")),
                            i - 1, other);
            continue;
        }
        if (kind > 17 && known > 0)
            fv_buffer_print(text, "same_as=%d", repeatable[pick(&state, 0, known - 1)]);
        else if (kind > 13)
            fv_buffer_print(text, "%s", one_of(&state, detours, FV_LENGTH(detours)));
        else
            print_layer(text, &state, kind, channels);
        if (kind < 6 || kind == 10 || kind == 11) repeatable[known++] = i;
        fv_buffer_print(text, ", from=[%d]}", from);
    }
    return with_head(text, channels);
}

#define SEQUENCE "{type=reshape, shape=[8, 6]}, "

/* Each leaves as many values as the images have. */
static const char *const listed[LISTED_SEEDS] = {
    SEQUENCE "{type=lstm, input_size=6, hidden_size=3, num_layers=2, bidirectional=true}",
    SEQUENCE "{type=gru, input_size=6, hidden_size=6, num_layers=2}",
    SEQUENCE "{type=position_embedding, max_length=9, embedding_dim=6}, "
             "{type=attention, embed_dim=6, num_heads=2, causal=true}, {type=add, from=[1, 2]}",
    SEQUENCE "{type=conv1d, in_channels=8, out_channels=8, kernel_size=3}, "
             "{type=pad, pad=[1, 1], mode=reflect}, {type=log_softmax}",
    "{type=conv2d, in_channels=2, out_channels=2, kernel_size=2, stride=2}, "
    "{type=upsample, scale_factor=2, mode=bilinear}, {type=local_response_norm, size=2, alpha=1}",
    "{type=avg_pool2d, kernel_size=2}, {type=prelu}, "
    "{type=conv_transpose2d, in_channels=2, out_channels=2, kernel_size=2, stride=2}",
    "{type=reshape, shape=[1, 2, 4, 6]}, "
    "{type=conv3d, in_channels=1, out_channels=1, kernel_size=3, padding=1}, "
    "{type=formula, formula=\"1 + x * x\"}, {type=divide, from=[1, 2]}"};

static fv_layer *listed_network(int index) {
    FV_SCOPED fv_buffer *text = fv_buffer_new();
    fv_buffer_print(text,
                    "layers=[%s, {type=flatten}, {type=dense, in_features=%d, out_features=%d}]",
                    listed[index], 2 * HEIGHT * WIDTH, CLASSES);
    return fv_layer_new("network", fv_buffer_data(text));
}

fv_layer *seeded_network(int seed, const char *precision) {
    fv_layer *net = seed < FIRST_LISTED_SEED    ? random_network(seed)
                    : seed < FIRST_TANGLED_SEED ? listed_network(seed - FIRST_LISTED_SEED)
                                                : tangled_network(seed);
    EXPECT(fv_layer_set(net, precision) == FV_OK && fv_initialize(net, seed) == FV_OK);
    return net;
}

trainer random_trainer(fv_context *ctx, int seed, const char *precision) {
    return trainer_with(ctx, seeded_network(seed, precision), fv_cross_entropy(precision), "sgd",
                        "lr=0.02, momentum=0.5, schedule={type=cosine, total_steps=6}");
}

void random_batch(int seed, int number, fv_tensor *batch[2]) {
    batch[0] = test_noise(FV_F32, FV_SHAPE(3, 2, HEIGHT, WIDTH), 10 * seed + number);
    batch[1] = TENSOR(FV_I64, FV_SHAPE(3), number % CLASSES, seed % CLASSES, 1);
}

bool expect_same_training(const trainer *a, const trainer *b, double tolerance) {
    double losses[2] = {-1, -2};
    bool same = EXPECT_OK(fv_step_loss(a->step, &losses[0])) &&
                EXPECT_OK(fv_step_loss(b->step, &losses[1]));
    return same && EXPECT_NEAR(losses[0], losses[1], tolerance) &&
           EXPECT_NEAR(train_weight_distance(a->net, b->net), 0, tolerance);
}
