/* Trains a small transformer on the bytes of a text file, and samples from it with the cache.
 *
 *     char_transformer TEXT_FILE [STEPS [PROMPT]] */
#include <fovea/fovea.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BYTES = 256, WINDOW = 64, WIDTH = 96, HEADS = 4, BATCH = 16, SAMPLE_LENGTH = 400 };

#define TEMPERATURE 0.7F

/* Ends the program with the complaint, or for NULL with the library's last error. */
static void need(bool holds, const char *complaint) {
    if (holds) return;
    fprintf(stderr, "char_transformer: %s\n", complaint ? complaint : fv_error());
    exit(1);
}

static fv_layer *block(void) {
    return FV_SEQUENTIAL(fv_layer_norm(WIDTH, NULL), fv_attention(WIDTH, HEADS, "causal=true"),
                         fv_add("name=mixed, from=[input, 1]"), fv_layer_norm(WIDTH, NULL),
                         fv_dense(WIDTH, 4 * WIDTH, NULL), fv_activation(FV_RELU, NULL),
                         fv_dense(4 * WIDTH, WIDTH, "name=down"), fv_add("from=[mixed, down]"));
}

typedef struct text {
    uint8_t *bytes;
    int64_t size;
} text;

static text read_text(const char *path) {
    FILE *file = fopen(path, "rb");
    need(file && fseek(file, 0, SEEK_END) == 0, "cannot read the text file");
    text t = {NULL, ftell(file)};
    need(t.size > WINDOW, "the text is too short");
    t.bytes = (uint8_t *)malloc((size_t)t.size);
    need(t.bytes && fseek(file, 0, SEEK_SET) == 0 && fread(t.bytes, (size_t)t.size, 1, file) == 1,
         "cannot read the text file");
    fclose(file);
    return t;
}

/* The same numbers on every run, from [0, 1). */
static double draw(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (double)(state >> 11) / 0x1p53;
}

/* An item is a window of the text, and its target is that window one byte on. */
static void train_on_random_windows(fv_step *step, const text *t) {
    uint8_t windows[2][BATCH][WINDOW];
    for (int item = 0; item < BATCH; item++) {
        const uint8_t *start = t->bytes + (int64_t)(draw() * (double)(t->size - WINDOW));
        memcpy(windows[0][item], start, WINDOW);
        memcpy(windows[1][item], start + 1, WINDOW);
    }
    fv_tensor *x = fv_tensor_new(FV_U8, FV_SHAPE(BATCH, WINDOW), windows[0]);
    fv_tensor *target = fv_tensor_new(FV_U8, FV_SHAPE(BATCH, WINDOW), windows[1]);
    need(fv_step_run(step, FV_TENSORS(x, target)) == FV_OK, NULL);
    fv_unref(target);
    fv_unref(x);
}

static void train(fv_context *ctx, fv_layer *net, const text *t, int steps) {
    char options[160];
    snprintf(options, sizeof options,
             "lr=0.005, clip_norm=1, decay_norms_and_biases=false, "
             "schedule={type=cosine, warmup_steps=%d, total_steps=%d}",
             steps / 10, steps);
    fv_optimizer *adamw = fv_adamw(net, options);
    fv_layer *loss = fv_cross_entropy(NULL);
    fv_step *step = fv_step_new(ctx, net, loss, adamw);
    for (int done = 1; done <= steps; done++) {
        train_on_random_windows(step, t);
        if (done % 100 != 0 && done < steps) continue;
        double mean;
        need(fv_step_loss(step, &mean) == FV_OK, NULL);
        fprintf(stderr, "step %d: loss %.3f\n", done, mean);
    }
    fv_unref(step);
    fv_unref(loss);
    fv_unref(adamw);
}

/* Shows the network some more bytes, and draws the one after them. */
static uint8_t next_byte(fv_context *ctx, fv_layer *net, fv_dict *state, const uint8_t *bytes,
                         int count) {
    float logits[BYTES];
    fv_result *x = fv_constant_take(fv_tensor_new(FV_U8, FV_SHAPE(1, count), bytes));
    fv_result *y = fv_eval_carrying(ctx, net, state, FV_INPUTS(x));
    fv_tensor *last = fv_tensor_narrow(fv_result_tensor(y), 1, count - 1, 1);
    need(fv_tensor_read(last, FV_F32, logits, BYTES) == FV_OK, NULL);
    fv_unref(last);
    fv_unref(y);
    fv_unref(x);

    int best = 0; /* the largest logit under Gumbel noise is a draw from their softmax */
    for (int i = 0; i < BYTES; i++) {
        logits[i] = logits[i] / TEMPERATURE - (float)log(-log(draw()));
        best = logits[i] > logits[best] ? i : best;
    }
    return (uint8_t)best;
}

static void sample(fv_context *ctx, fv_layer *net, const char *prompt) {
    uint8_t bytes[WINDOW + SAMPLE_LENGTH];
    int length = (int)strlen(prompt), start = 0, shown = 0;
    memcpy(bytes, prompt, (size_t)length + 1);
    fv_dict *state = fv_dict_new();
    while (length < (int)sizeof bytes) {
        if (length - start > WINDOW) { /* out of positions: start again from the last half */
            fv_unref(state);
            state = fv_dict_new();
            shown = start = length - WINDOW / 2;
        }
        bytes[length] = next_byte(ctx, net, state, bytes + shown, length - shown);
        shown = length++;
    }
    fwrite(bytes, 1, sizeof bytes, stdout);
    printf("\n");
    fv_unref(state);
}

int main(int argc, char **argv) {
    need(argc >= 2 && argc <= 4, "usage: char_transformer TEXT_FILE [STEPS [PROMPT]]");
    long steps = argc > 2 ? strtol(argv[2], NULL, 10) : 1000;
    const char *prompt = argc > 3 ? argv[3] : "The ";
    need(steps > 0 && steps <= 1000000000, "STEPS must be a positive number");
    need(*prompt && strlen(prompt) <= WINDOW, "the prompt must have 1 to 64 bytes");
    text t = read_text(argv[1]);

    fv_context *ctx = fv_context_new(NULL);
    fv_layer *net = FV_SEQUENTIAL(fv_embedding(BYTES, WIDTH, "init_std=0.02"),
                                  fv_position_embedding(WINDOW, WIDTH, NULL), block(), block(),
                                  fv_layer_norm(WIDTH, NULL), fv_dense(WIDTH, BYTES, NULL));
    need(ctx && net, NULL);
    train(ctx, net, &t, (int)steps);
    sample(ctx, net, prompt);
    fv_unref(net);
    fv_unref(ctx);
    free(t.bytes);
    return 0;
}
