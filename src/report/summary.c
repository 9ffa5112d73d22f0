/* What each layer gives and costs on inputs of given shapes, by the shape rules alone. */
#include "check/inputs.h"
#include "core/floats.h"
#include "layers/weights.h"
#include "report/html.h"

typedef struct summary {
    fv_buffer *text, *name;
    fv_table counted; /* parameters, of which a shared one counts where it first runs */
    int name_width, type_width, shape_width;
    int64_t parameters;
    double flops, output_bytes, weight_bytes, trainable_bytes;
} summary;

static fv_short_text scaled_text(double amount, double step, const char *units) {
    int unit = 0;
    for (; amount >= step && *fv_word_at(units, unit + 1).text; unit++) amount /= step;
    fv_short_text text;
    snprintf(text.text, sizeof text.text, "%.*f%.8s", unit ? 1 : 0, amount,
             fv_word_at(units, unit).text);
    return text;
}

static fv_short_text bytes_text(double bytes) {
    return scaled_text(bytes, 1024, " B| KiB| MiB| GiB| TiB");
}

static fv_short_text flops_text(double flops) {
    return scaled_text(flops, 1000, "| k| M| G| T| P");
}

static const char *name_of(summary *s, const fv_path *path) {
    fv_buffer_truncate(s->name, 0);
    fv_path_print(s->name, path);
    return path && !s->name->failed ? s->name->data : "(model)";
}

static fv_status measure_row(const fv_shaped_call *call, void *state) {
    summary *s = state;
    s->name_width = FV_MAX(s->name_width, (int)strlen(name_of(s, call->path)));
    s->type_width = FV_MAX(s->type_width, (int)strlen(call->layer->class->type));
    s->shape_width = FV_MAX(s->shape_width, (int)strlen(FV_SHOW(call->output->shape)));
    return fv_buffer_status(s->name);
}

static fv_status count_weights(summary *s, const fv_layer *layer) {
    for (int i = 0; i < layer->declared.count; i++) {
        const fv_parameter *parameter = layer->declared.weights[i].parameter;
        if (fv_table_find(&s->counted, &parameter, sizeof parameter) >= 0) continue;
        FV_TRY(fv_table_add(&s->counted, &parameter, sizeof parameter, NULL));
        double bytes = fv_bytes_for(parameter->dtype, parameter->shape);
        s->parameters += fv_shape_count(parameter->shape);
        s->weight_bytes += bytes;
        s->trainable_bytes += fv_parameter_trainable(parameter) ? bytes : 0;
    }
    return FV_OK;
}

static void print_cells(const summary *s, const char *const *cells) {
    fv_buffer_print(s->text, "%-*s  %-*s  %-*s  %13s  %9s  %10s\n", s->name_width, cells[0],
                    s->type_width, cells[1], s->shape_width, cells[2], cells[3], cells[4],
                    cells[5]);
}

static fv_status print_row(const fv_shaped_call *call, void *state) {
    summary *s = state;
    const fv_layer_class *class = call->layer->class;
    int64_t before = s->parameters;
    FV_TRY(count_weights(s, call->layer));
    double bytes = fv_bytes_for(call->output->dtype, call->output->shape);
    double flops = fv_class_flops(class, call->layer->settings, call->inputs, call->output);
    s->flops += flops;
    s->output_bytes += bytes;
    print_cells(s,
                (const char *[]){name_of(s, call->path), class->type, FV_SHOW(call->output->shape),
                                 fv_grouped_text(s->parameters - before).text,
                                 flops_text(flops).text, bytes_text(bytes).text});
    return fv_buffer_status(s->name);
}

static fv_status write_summary(summary *s, const fv_layer *layer, const char *shapes) {
    fv_signature given;
    FV_TRY(fv_signature_read(layer, shapes, &given));
    FV_TRY(fv_visit_shapes(layer, given.inputs, given.count, measure_row, s));
    print_cells(s, (const char *[]){"name", "type", "output", "parameters", "FLOPs", "memory"});
    FV_TRY(fv_visit_shapes(layer, given.inputs, given.count, print_row, s));
    print_cells(s, (const char *[]){"total", "", FV_SHOW(given.output.shape),
                                    fv_grouped_text(s->parameters).text, flops_text(s->flops).text,
                                    bytes_text(s->output_bytes).text});
    /* AdamW keeps a gradient and two moments for each trainable weight. */
    fv_buffer_print(s->text,
                    "weights %s; with every output, the gradients and AdamW's state, about %s\n",
                    bytes_text(s->weight_bytes).text,
                    bytes_text(s->weight_bytes + 3 * s->trainable_bytes + s->output_bytes).text);
    return fv_buffer_status(s->text);
}

fv_buffer *fv_layer_summary(const fv_layer *layer, const char *shapes) {
    FV_OWN_FLOATS();
    if (!FV_IS(layer, LAYER) || !FV_GIVEN(shapes)) return NULL;
    FV_SCOPED fv_buffer *text = fv_buffer_new();
    FV_SCOPED fv_buffer *name = fv_buffer_new();
    summary s = {text, name, .name_width = 5, .type_width = 4, .shape_width = 6};
    fv_status status = text && name ? write_summary(&s, layer, shapes) : FV_ERROR_MEMORY;
    fv_table_free(&s.counted);
    return status == FV_OK ? fv_steal(&text) : NULL;
}
