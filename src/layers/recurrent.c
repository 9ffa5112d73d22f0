/* The layers lstm and gru: their options, weights and shapes. */
#include "layers/recurrence.h"

typedef fv_recurrence settings;

static fv_status declare(const settings *s, int gates, fv_declaration *declaration) {
    static const char *const names[] = {"weight_ih", "weight_hh", "bias_ih", "bias_hh"};
    int64_t rows = gates * s->hidden_size;
    for (int run = 0; run < s->num_layers * fv_directions_of(s); run++) {
        int layer = run / fv_directions_of(s);
        fv_shape shapes[] = {FV_SHAPE(rows, fv_features_into(s, layer)),
                             FV_SHAPE(rows, s->hidden_size), FV_SHAPE(rows), FV_SHAPE(rows)};
        for (int i = 0; i < (s->bias ? 4 : 2); i++) {
            char name[48];
            snprintf(name, sizeof name, "%s_l%d%s", names[i], layer,
                     run % fv_directions_of(s) ? "_reverse" : "");
            FV_TRY(fv_declare_weight(declaration, name, shapes[i], FV_INIT_UNIFORM,
                                     1 / sqrt((double)s->hidden_size), 0));
        }
    }
    return FV_OK;
}

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    (void)count;
    const settings *s = values;
    FV_TRY(fv_check_sequences(inputs, s->input_size));
    output->shape.dims[2] = fv_directions_of(s) * s->hidden_size;
    return FV_OK;
}

static double flops(const settings *s, int gates, const fv_spec *output) {
    double depth = 0;
    for (int layer = 0; layer < s->num_layers; layer++)
        depth += (double)(fv_features_into(s, layer) + s->hidden_size);
    return 2.0 * gates * depth * (double)fv_shape_count(output->shape);
}

static const fv_option option_table[] = {
    FV_OPTION(settings, input_size, INT, NULL, FV_POSITIVE, "features of each input step"),
    FV_OPTION(settings, hidden_size, INT, NULL, FV_POSITIVE, "units in each layer and direction"),
    FV_OPTION(settings, num_layers, INT, "1", "[1, 256]", "layers, each reading the one before"),
    FV_OPTION(settings, bidirectional, BOOL, "false", NULL,
              "also runs backwards in time, and joins the two outputs"),
    FV_OPTION(settings, bias, BOOL, "true", NULL, "whether there are biases"),
    {0}};

static const fv_example examples[] = {
    {"input_size=3, hidden_size=4", "2,5,3"},
    {"input_size=2, hidden_size=3, num_layers=2, bidirectional=true, bias=false", "3,3,2"},
    {0}};

#define RECURRENT_LAYER(name, gates, sentence)                                                     \
    static fv_status name##_declare(const void *values, fv_declaration *declaration) {             \
        return declare(values, gates, declaration);                                                \
    }                                                                                              \
    static double name##_flops(const void *values, const fv_spec *inputs, const fv_spec *output) { \
        (void)inputs;                                                                              \
        return flops(values, gates, output);                                                       \
    }                                                                                              \
    fv_layer *fv_##name(int64_t input_size, int64_t hidden_size, const char *options) {            \
        return fv_layer_with(&fv_##name##_class, options, "input_size=%lld, hidden_size=%lld",     \
                             (long long)input_size, (long long)hidden_size);                       \
    }                                                                                              \
    const fv_layer_class fv_##name##_class = {.size = sizeof(fv_layer_class),                      \
                                              .type = #name,                                       \
                                              .summary = (sentence),                               \
                                              .options = option_table,                             \
                                              .settings_size = sizeof(settings),                   \
                                              .flags = FV_OF_PRIMITIVES,                           \
                                              .examples = examples,                                \
                                              .declare = name##_declare,                           \
                                              .shape = shape,                                      \
                                              .eval = fv_recurrence_eval,                          \
                                              .accumulate = fv_recurrence_accumulate,              \
                                              .flops = name##_flops}

RECURRENT_LAYER(lstm, FV_LSTM_GATES,
                "An LSTM from [N, T, F] to every step's output, with PyTorch's `weight_ih_l0` and "
                "so on. It carries `h` and `c`, each [layers, N, hidden].");
RECURRENT_LAYER(gru, FV_GRU_GATES,
                "A GRU from [N, T, F] to every step's output, with PyTorch's `weight_ih_l0` and so "
                "on. It carries `h`, [layers, N, hidden].");
