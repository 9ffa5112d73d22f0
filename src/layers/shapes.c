#include "layers/shapes.h"

#include "core/floats.h"

/* Arrays of one item for each input. */
typedef struct arguments {
    const fv_spec *specs;
    const int *origins; /* which of the outermost inputs it is, or -1 */
    int count;
} arguments;

static fv_status infer(const fv_layer *layer, const fv_path *path, arguments in, fv_spec *output,
                       fv_findings *findings);

static void note_findings(const fv_layer *layer, arguments in, fv_findings *findings) {
    const fv_layer_class *class = layer->class;
    const void *settings = layer->settings->values;
    findings->is_random |= (class->flags & FV_LAYER_RANDOM) != 0;
    findings->mixes_batch |=
        class->mixes_batch && FV_CALL_CLASS(class, mixes_batch(settings, in.specs, in.count));
    for (int i = 0; findings->index_limits && class->index_limit && i < in.count; i++) {
        if (in.origins[i] < 0 || fv_dtype_is_float(in.specs[i].dtype)) continue;
        int64_t limit = FV_CALL_CLASS(class, index_limit(settings, in.specs, i)),
                *least = &findings->index_limits[in.origins[i]];
        *least = FV_MIN(*least, limit);
    }
}

static fv_status infer_network(const fv_graph *network, const fv_path *path, arguments in,
                               fv_spec *output, fv_findings *findings) {
    size_t value_count = (size_t)network->names.count, most = (size_t)network->most_sources;
    FV_SCOPED_MEMORY fv_spec *values = fv_alloc((value_count + most) * sizeof *values);
    FV_SCOPED_MEMORY int *origins = fv_alloc(most * sizeof *origins);
    FV_NEED(values && origins);
    fv_spec *specs = values + value_count;
    memcpy(values, in.specs, (size_t)in.count * sizeof *values);
    for (int i = 0; i < network->entry_count; i++) {
        const fv_entry *entry = &network->entries[i];
        for (int j = 0; j < entry->source_count; j++) {
            int value = entry->sources[j].value;
            specs[j] = values[value];
            origins[j] = value < in.count ? in.origins[value] : -1;
        }
        FV_TRY(infer(entry->layer, &(fv_path){path, fv_entry_name(network, i)},
                     (arguments){specs, origins, entry->source_count}, &values[in.count + i],
                     findings));
    }
    *output = values[network->output];
    return FV_OK;
}

static fv_status infer(const fv_layer *layer, const fv_path *path, arguments in, fv_spec *output,
                       fv_findings *findings) {
    const fv_graph *network = layer->network;
    if (network && in.count == network->input_count)
        return infer_network(network, path, in, output, findings);
    fv_status status =
        network ? fv_fail(FV_ERROR_SHAPE, "expected %d input%s, got %d", network->input_count,
                          network->input_count == 1 ? "" : "s", in.count)
                : fv_layer_shape(layer, in.specs, in.count, output);
    if (status != FV_OK) return fv_fail_in_layer(path, layer->class->type);
    if (findings) note_findings(layer, in, findings);
    if (!findings || !findings->visit) return FV_OK;
    return findings->visit(&(fv_shaped_call){layer, path, in.specs, output}, findings->state);
}

fv_status fv_infer(const fv_layer *layer, const fv_spec *inputs, int count, fv_spec *output,
                   fv_findings *findings) {
    FV_SCOPED_MEMORY int *origins = fv_alloc((size_t)count * sizeof *origins);
    FV_NEED(origins);
    for (int i = 0; i < count; i++) origins[i] = i;
    return infer(layer, NULL, (arguments){inputs, origins, count}, output, findings);
}

fv_status fv_visit_shapes(const fv_layer *layer, const fv_spec *inputs, int count,
                          fv_shape_visitor visit, void *state) {
    fv_spec output;
    return fv_infer(layer, inputs, count, &output, &(fv_findings){.visit = visit, .state = state});
}

fv_status fv_layer_output(const fv_layer *layer, const fv_spec *inputs, int count,
                          fv_spec *output) {
    FV_NEED(FV_IS(layer, LAYER) && FV_GIVEN(inputs) && FV_GIVEN(output));
    for (int i = 0; i < count; i++) FV_TRY(fv_spec_check(inputs[i].dtype, &inputs[i].shape));
    return fv_infer(layer, inputs, FV_MAX(count, 0), output, NULL);
}
