#include "io/mindseye/weights.h"

#include "core/transfer.h"
#include "layers/tree.h"

#include <string.h>

typedef struct search {
    const char *name;
    fv_parameter *found;
} search;

static fv_status look_in(fv_layer *layer, const fv_path *path, void *state) {
    (void)path;
    search *s = state;
    for (int i = 0; !s->found && i < layer->declared.count; i++)
        if (strcmp(layer->declared.weights[i].name, s->name) == 0)
            s->found = layer->declared.weights[i].parameter;
    return FV_OK;
}

fv_parameter *fv_mindseye_parameter(const fv_layer *layer, const char *name) {
    search s = {name, NULL};
    fv_walk(layer, look_in, &s);
    return s.found;
}

/* NULL past the last. */
static fv_parameter *parameter_at(const fv_layer *layer, const fv_stored_weights *stored,
                                  int index) {
    return fv_mindseye_parameter(layer, fv_word_at(stored->names, index).text);
}

/* Copies between a row-major weight and its stored values, in either direction. */
static void rearrange(double *to, const double *from, const fv_shape *shape, unsigned form,
                      bool stores) {
    int64_t count = fv_shape_count(*shape), rows = form & FV_STORED_TRANSPOSED ? shape->dims[0] : 1;
    int64_t taps =
        form & FV_STORED_FLIPPED ? fv_shape_product(shape, shape->rank - 2, shape->rank) : 1;
    int64_t columns = count / taps / rows, own = 0;
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t column = 0; column < columns; column++) {
            for (int64_t tap = taps - 1; tap >= 0; tap--, own++) {
                int64_t stored = (column * rows + row) * taps + tap;
                to[stores ? stored : own] = from[stores ? own : stored];
            }
        }
    }
}

fv_status fv_mindseye_set_weights(fv_layer *layer, const fv_stored_weights *stored,
                                  const fv_buffer *values) {
    const double *next = (const double *)values->data;
    long long needed = 0, given = (long long)(values->size / sizeof *next);
    fv_parameter *parameter;
    for (int i = 0; (parameter = parameter_at(layer, stored, i)); i++)
        needed += fv_shape_count(parameter->shape);
    if (given != needed)
        return fv_fail(FV_ERROR_FORMAT, "expected %lld values, got %lld", needed, given);
    for (int i = 0; (parameter = parameter_at(layer, stored, i)); i++) {
        FV_SCOPED fv_tensor *plain = fv_tensor_empty(NULL, FV_F64, parameter->shape);
        FV_NEED(plain);
        rearrange(fv_address(plain), next, &plain->shape, stored->form, false);
        next += fv_count(plain);
        fv_tensor *value =
            fv_arranged(NULL, plain, parameter->dtype, fv_parameter_layout(parameter));
        FV_NEED(value);
        fv_parameter_replace(parameter, value);
    }
    return FV_OK;
}

fv_buffer *fv_mindseye_get_weights(const fv_layer *layer, const fv_stored_weights *stored) {
    FV_SCOPED fv_buffer *values = fv_buffer_new();
    const fv_parameter *parameter;
    for (int i = 0; values && (parameter = parameter_at(layer, stored, i)); i++) {
        FV_SCOPED fv_tensor *plain =
            fv_arranged(NULL, fv_parameter_tensor(parameter), FV_F64, fv_row_major());
        if (!plain) return NULL;
        double *next = (double *)fv_buffer_extend(values, fv_byte_count(plain));
        if (next) rearrange(next, fv_address(plain), &plain->shape, stored->form, true);
    }
    return values ? fv_buffer_finish(fv_steal(&values)) : NULL;
}
