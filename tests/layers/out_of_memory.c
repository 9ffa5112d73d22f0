/* Each allocation fails in turn under a network with every type of layer. Whichever step it stops
 * is tried again on the same objects, which must then give the numbers of an undisturbed run. */
#include "core/pass.h"

#include "core/deltas.h"
#include "layers/network.h"

typedef struct run {
    fv_context *ctx;
    fv_layer *network;
    fv_deltas *deltas;
    double loss, gradient[4], loss_after_change;
} run;

static fv_status open_context(run *r) {
    FV_NEED(r->ctx = fv_context_new("device=cpu, threads=1, training=true"));
    return FV_OK;
}

static fv_status build(run *r) {
    r->network = FV_NETWORK(
        "inputs=[image, label], tie={b.weight=a.weight}", fv_conv2d(1, 2, 2, "padding=same"),
        fv_activation(FV_GELU, NULL), fv_max_pool2d(2, "stride=1"),
        fv_layer_from_json(
            "{\"type\": \"network\", \"precision\": \"bf16\", \"layers\": [{\"type\": "
            "\"avg_pool2d\", \"kernel_size\": 2}, {\"type\": \"flatten\"}]}"),
        fv_dense(2, 2, "name=a"), fv_dense(2, 2, "name=b"), fv_same_as("a", NULL),
        fv_reshape(FV_SHAPE(-1), "name=logits"), fv_softmax("name=p, dim=0"),
        fv_log_softmax("name=log_p, from=logits"), fv_mse_loss("name=mse, from=[p, log_p]"),
        fv_cross_entropy("name=hard, from=[logits, label]"),
        fv_cross_entropy("name=soft, from=[logits, p]"),
        fv_multiply("name=both, from=[soft, hard]"), fv_add("from=[mse, both, p]"),
        fv_mse_loss("from=[14, log_p]"));
    FV_NEED(r->network);
    return FV_OK;
}

static fv_status initialize(run *r) {
    return fv_initialize(r->network, 3);
}

static fv_result *evaluate(run *r, double *value) {
    FV_SCOPED fv_result *image = fv_watched_take(test_noise(FV_F32, FV_SHAPE(2, 1, 3, 3), 1));
    FV_SCOPED fv_result *label = fv_constant_take(TENSOR(FV_I32, FV_SHAPE(2), 1, 0));
    FV_SCOPED fv_result *loss = fv_eval(r->ctx, r->network, FV_INPUTS(image, label));
    return fv_tensor_read(fv_result_tensor(loss), FV_F64, value, 1) == FV_OK ? fv_steal(&loss)
                                                                             : NULL;
}

static fv_status differentiate(run *r) {
    if (!r->deltas) FV_NEED(r->deltas = fv_deltas_new());
    fv_deltas_clear(r->deltas);
    FV_SCOPED fv_result *loss = evaluate(r, &r->loss);
    fv_status status = fv_accumulate(loss, r->deltas, NULL);
    if (status != FV_OK && r->deltas->gradients.count > 0 && !r->deltas->incomplete)
        return fv_fail(FV_ERROR_CHECK, "a failed pass left gradients and no mark");
    FV_TRY(status);
    fv_tensor *gradient = fv_deltas_parameter(r->deltas, weight_of(r->network, "a.weight"));
    return fv_tensor_read(gradient, FV_F64, r->gradient, 4);
}

static fv_status change(run *r) {
    fv_status status = fv_layer_set(r->network, "precision=f64, frozen=true");
    int64_t changed = 0;
    const fv_graph *graph = r->network->network;
    for (int i = 0; i < graph->entry_count; i++) {
        const fv_layer *layer = graph->entries[i].layer;
        changed += layer->common.frozen + (layer->common.precision == FV_PRECISION_F64);
        for (int j = 0; j < layer->declared.count; j++)
            changed += fv_parameter_tensor(layer->declared.weights[j].parameter)->dtype == FV_F64;
    }
    return status == FV_OK || changed == 0 ? status : fv_fail(FV_ERROR_CHECK, "half a change");
}

static fv_status describe_and_evaluate(run *r) {
    FV_TRY(fv_to(r->network, r->ctx));
    FV_SCOPED fv_buffer *table = fv_layer_describe(r->network);
    FV_NEED(table);
    FV_SCOPED fv_result *loss = evaluate(r, &r->loss_after_change);
    FV_NEED(loss);
    return FV_OK;
}

static fv_status run_steps(run *r) {
    fv_status (*const steps[])(run *) = {open_context,  build,  initialize,
                                         differentiate, change, describe_and_evaluate};
    fv_status status = FV_OK;
    for (int i = 0; status == FV_OK && i < FV_LENGTH(steps); i++) {
        status = steps[i](r);
        if (status == FV_ERROR_MEMORY) status = steps[i](r);
    }
    fv_unref(r->ctx);
    fv_unref(r->network);
    fv_unref(r->deltas);
    return status;
}

static run undisturbed;

static fv_status run_and_compare(void) {
    run r = {0};
    FV_TRY(run_steps(&r));
    bool same = r.loss == undisturbed.loss && r.loss_after_change == undisturbed.loss_after_change;
    for (int i = 0; i < FV_LENGTH(r.gradient); i++)
        same &= r.gradient[i] == undisturbed.gradient[i];
    return same ? FV_OK : fv_fail(FV_ERROR_CHECK, "the numbers differ");
}

TEST(a_network_survives_allocation_failures_and_works_afterwards) {
    undisturbed = (run){0};
    REQUIRE_OK(run_steps(&undisturbed));
    EXPECT(undisturbed.loss > 0 && undisturbed.gradient[0] != 0);
    EXPECT_SURVIVES_ALLOCATION_FAILURES(run_and_compare);
}

static fv_status predict_with_fresh_weights(void) {
    FV_SCOPED fv_layer *network = FV_SEQUENTIAL(fv_conv2d(2, 1, 1, NULL), fv_dense(2, 1, NULL));
    float output;
    return fv_predict(NULL, network, (float[]){1, 2, 3, 4}, FV_SHAPE(1, 2, 1, 2), &output, 1);
}

TEST(prediction_survives_allocation_failures) {
    EXPECT_SURVIVES_ALLOCATION_FAILURES(predict_with_fresh_weights);
}
