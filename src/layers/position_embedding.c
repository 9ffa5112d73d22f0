/* y[n][t] = x[n][t] + weight[first + t], where `first` is 0 unless it is carried. */
#include "layers/built_in.h"

typedef struct settings {
    int64_t max_length, embedding_dim;
} settings;

enum { FIRST }; /* the slot that keeps it */

static fv_status declare(const void *values, fv_declaration *declaration) {
    const settings *s = values;
    return fv_declare_weight(declaration, "weight", FV_SHAPE(s->max_length, s->embedding_dim),
                             FV_INIT_NORMAL, 0.02, 0);
}

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    (void)count, (void)output;
    const settings *s = values;
    FV_TRY(fv_check_sequences(inputs, s->embedding_dim));
    if (inputs->shape.dims[1] <= s->max_length) return FV_OK;
    return fv_fail(FV_ERROR_SHAPE, "expected at most max_length, %lld, steps, got shape %s",
                   (long long)s->max_length, FV_SHOW(inputs->shape));
}

/* On the host, so that reading it waits for no device. */
static fv_tensor *new_position(int64_t position) {
    return fv_tensor_new(FV_I64, fv_shape_of(NULL, 0), &position);
}

static fv_status advance(fv_call *call, int64_t steps, int64_t *first) {
    int64_t limit = ((const settings *)fv_call_settings(call))->max_length;
    fv_tensor *carried;
    FV_TRY(fv_call_find_carried(call, "position", fv_shape_of(NULL, 0), &carried));
    if (carried) FV_TRY(fv_read(call->ctx, carried, FV_I64, first));
    if (*first < 0 || *first > limit - steps)
        return fv_fail(FV_ERROR_SHAPE,
                       "%lld more step%s from the state's position, %lld, would leave the "
                       "max_length of %lld; start a new state",
                       (long long)steps, steps == 1 ? "" : "s", (long long)*first,
                       (long long)limit);
    FV_SCOPED fv_tensor *next = new_position(*first + steps);
    return fv_call_carry_itself(call, "position", next);
}

static fv_status eval(fv_call *call) {
    int64_t steps = fv_call_input_shape(call, 0).dims[1], first = 0;
    if (fv_call_carries(call)) FV_TRY(advance(call, steps, &first));
    if (fv_call_wants_weight(call, FV_WEIGHT)) {
        FV_SCOPED fv_tensor *kept = new_position(first);
        fv_call_keep(call, FIRST, kept);
    }
    FV_SCOPED fv_tensor *rows = fv_tensor_part(fv_call_weight(call, FV_WEIGHT), 0, first, steps);
    FV_NEED(rows);
    fv_tensor *x = fv_call_input(call, 0);
    return FV_MAP(call->ctx, fv_call_output_over(call, 0), "x + rows", {"x", .tensor = x},
                  {"rows", .tensor = rows});
}

static fv_status accumulate(fv_call *call) {
    fv_tensor *dy = fv_call_gradient(call);
    if (fv_call_wants_input(call, 0)) fv_call_give_input_gradient(call, 0, fv_ref(dy));
    if (!fv_call_wants_weight(call, FV_WEIGHT)) return FV_OK;
    const int64_t *first = fv_address(fv_call_kept(call, FIRST));
    FV_NEED(first);
    fv_tensor *dweight = fv_call_wide_weight_gradient(call, FV_WEIGHT);
    FV_TRY(fv_fill(call->ctx, dweight, 0));
    FV_SCOPED fv_tensor *rows = fv_tensor_part(dweight, 0, *first, dy->shape.dims[1]);
    return fv_sum(call->ctx, rows, dy, 1);
}

const fv_layer_class fv_position_embedding_class = {
    .size = sizeof(fv_layer_class),
    .type = "position_embedding",
    .summary = "Adds the first T rows of `weight` [max_length, E] to [N, T, E]. It carries the "
               "`position` at which the next call starts.",
    .options = (const fv_option[]){FV_OPTION(settings, max_length, INT, NULL, FV_POSITIVE,
                                             "steps in the longest sequence"),
                                   FV_OPTION(settings, embedding_dim, INT, NULL, FV_POSITIVE,
                                             "features of each step"),
                                   {0}},
    .settings_size = sizeof(settings),
    .flags = FV_OF_PRIMITIVES,
    .examples = FV_EXAMPLES({"max_length=6, embedding_dim=5", "3,4,5"}),
    .declare = declare,
    .shape = shape,
    .eval = eval,
    .accumulate = accumulate,
};

fv_layer *fv_position_embedding(int64_t max_length, int64_t embedding_dim, const char *options) {
    return fv_layer_with(&fv_position_embedding_class, options,
                         "max_length=%lld, embedding_dim=%lld", (long long)max_length,
                         (long long)embedding_dim);
}
