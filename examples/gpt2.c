/* Continues some token numbers with GPT-2's likeliest ones. After the prompt each call takes one
 * token, and attention reads the rest from its cache.
 *
 *     gpt2 serialized/gpt2.json model.safetensors COUNT TOKEN... */
#include <fovea/fovea.h>

#include <stdio.h>
#include <stdlib.h>

enum { VOCABULARY = 50257, CONTEXT_LENGTH = 1024 }; /* the model's further rows are padding */

/* Ends the program with the complaint, or for NULL with the library's last error. */
static void need(bool holds, const char *complaint) {
    if (holds) return;
    fprintf(stderr, "gpt2: %s\n", complaint ? complaint : fv_error());
    exit(1);
}

static int64_t number_below(int64_t limit, const char *text) {
    char *end;
    int64_t number = strtoll(text, &end, 10);
    need(end > text && !*end && number >= 0 && number < limit, "a count or token is out of range");
    return number;
}

static int64_t next_token(fv_context *ctx, fv_layer *net, fv_dict *state, const int64_t *tokens,
                          int64_t count) {
    static float logits[VOCABULARY];
    fv_result *x = fv_constant_take(fv_tensor_new(FV_I64, FV_SHAPE(1, count), tokens));
    fv_result *y = fv_eval_carrying(ctx, net, state, FV_INPUTS(x));
    fv_tensor *last = fv_tensor_narrow(fv_result_tensor(y), 1, count - 1, 1);
    fv_tensor *real = fv_tensor_narrow(last, 2, 0, VOCABULARY);
    need(fv_tensor_read(real, FV_F32, logits, VOCABULARY) == FV_OK, NULL);
    fv_unref(real);
    fv_unref(last);
    fv_unref(y);
    fv_unref(x);

    int64_t best = 0;
    for (int64_t i = 1; i < VOCABULARY; i++) best = logits[i] > logits[best] ? i : best;
    return best;
}

int main(int argc, char **argv) {
    int64_t tokens[CONTEXT_LENGTH], count = argc - 4;
    need(count > 0 && count <= CONTEXT_LENGTH, "usage: gpt2 MODEL WEIGHTS COUNT TOKEN...");
    int64_t wanted = number_below(CONTEXT_LENGTH - count + 2, argv[3]);
    for (int64_t i = 0; i < count; i++) tokens[i] = number_below(VOCABULARY, argv[4 + i]);

    fv_context *ctx = fv_context_new(NULL);
    fv_layer *net = ctx ? fv_load(argv[1], NULL) : NULL;
    need(fv_load_weights(net, argv[2]) == FV_OK && fv_to(net, ctx) == FV_OK, NULL);

    fv_dict *state = fv_dict_new();
    for (int64_t i = 0; i < wanted; i++, count = 1) {
        tokens[0] = next_token(ctx, net, state, tokens, count);
        printf(i ? " %lld" : "%lld", (long long)tokens[0]);
        fflush(stdout);
    }
    printf("\n");
    fv_unref(state);
    fv_unref(net);
    fv_unref(ctx);
    return 0;
}
