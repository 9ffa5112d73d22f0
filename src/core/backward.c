/* The backward walk. Nodes wait in a heap, deepest first, so each runs once, after all its uses. */
#include "core/backward.h"

#include "core/call.h"
#include "core/deltas.h"
#include "core/floats.h"
#include "core/nan_watch.h"
#include "core/profiler.h"
#include "core/tape.h"

typedef struct walk {
    fv_deltas *deltas;
    bool keep;
    fv_node **heap; /* a reference to each node with a pending gradient */
    size_t count, capacity;
    fv_listener listener;
    fv_table *uses; /* with a listener: the edges still to come, by node or parameter */
} walk;

static fv_status count_use(fv_table *uses, fv_object *target) {
    int64_t index = uses->entries ? fv_table_find(uses, (void *)&target, sizeof(void *)) : -1;
    if (index < 0) return fv_table_add(uses, (void *)&target, sizeof(void *), (void *)1);
    uses->entries[index].value = (void *)((intptr_t)uses->entries[index].value + 1);
    return FV_OK;
}

/* The table is also the list of nodes to look at. */
static fv_status count_uses(fv_table *uses, fv_node *root) {
    FV_TRY(count_use(uses, &root->object));
    for (int64_t i = 0; i < uses->count; i++) {
        const fv_node *node;
        memcpy((void *)&node, fv_table_key(uses, i), sizeof(void *));
        for (int edge = 0; node->object.type == FV_TYPE_NODE && edge < node->edge_count; edge++)
            if (node->edges[edge].target) FV_TRY(count_use(uses, node->edges[edge].target));
    }
    return FV_OK;
}

static fv_status end_use(const walk *w, fv_object *target) {
    if (!w->uses || !target || target->type != FV_TYPE_PARAMETER) return FV_OK;
    void **left = &w->uses->entries[fv_table_find(w->uses, (void *)&target, sizeof(void *))].value;
    *left = (void *)((intptr_t)*left - 1);
    return *left ? FV_OK : w->listener.hear(w->listener.state, (fv_parameter *)target);
}

static fv_status push(walk *w, fv_node *node) {
    fv_node **heap = fv_grow(w->heap, &w->capacity, w->count + 1, sizeof(fv_node *));
    FV_NEED(heap);
    w->heap = heap;
    size_t place = w->count++;
    for (; place > 0 && heap[(place - 1) / 2]->depth < node->depth; place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = fv_ref(node);
    return FV_OK;
}

static fv_node *pop(walk *w) {
    fv_node **heap = w->heap, *deepest = heap[0], *last = heap[--w->count];
    size_t place = 0;
    for (size_t child = 1; child < w->count; place = child, child = 2 * child + 1) {
        if (child + 1 < w->count && heap[child + 1]->depth > heap[child]->depth) child++;
        if (heap[child]->depth <= last->depth) break;
        heap[place] = heap[child];
    }
    heap[place] = last;
    return deepest;
}

static fv_status fail_spent(void) {
    return fv_fail(FV_ERROR_STATE, "an earlier backward pass spent this result's history; evaluate "
                                   "again, or use fv_accumulate_keep for all passes but the last");
}

/* Takes the gradient. */
static fv_status deliver(walk *w, fv_context *ctx, fv_object *target, fv_tensor *gradient) {
    FV_SCOPED fv_tensor *held = gradient;
    FV_NEED(held);
    fv_node *node = target->type == FV_TYPE_NODE ? (fv_node *)target : NULL;
    if (!node || !node->class) return fv_deltas_add(w->deltas, ctx, target, fv_steal(&held));
    if (node->spent) return fail_spent();
    if (!node->pending) FV_TRY(push(w, node));
    return fv_add_to(ctx, &node->pending, fv_steal(&held));
}

static fv_status run_accumulate(fv_node *node) {
    fv_call call = fv_call_of(node, true);
    FV_TRY(fv_call_count_fallback(&call));
    bool as_it_came =
        (node->class->flags & (FV_LAYER_ON_DEVICE | FV_LAYER_F64_ONLY)) == FV_LAYER_ON_DEVICE;
    call.gradient =
        fv_call_present(&call, node->pending, as_it_came ? node->output_spec.dtype : call.dtype);
    fv_replace(&node->pending, NULL);
    FV_NEED(call.gradient);
    fv_modes *modes = node->ctx->modes;
    bool training = modes->training;
    modes->training = node->training; /* the caller may have switched, say to validate */
    fv_status status = fv_call_outcome(&call, FV_CALL_CLASS(node->class, accumulate(&call)));
    modes->training = training;
    fv_unref(call.gradient);
    return status;
}

static fv_status visit(walk *w, fv_node *node) {
    FV_SECTION(node->ctx, &node->site, FV_BACKWARD);
    FV_CREDIT(node->ctx, &node->site, FV_BACKWARD);
    fv_status status = run_accumulate(node);
    fv_section_count_layer(section, node, true);
    if (status == FV_OK && !w->deltas->is_scaled) status = fv_watch_gradients(node);
    if (status != FV_OK) status = fv_fail_within("the backward pass of %s", node->class->type);
    for (int i = 0; i < node->edge_count; i++) {
        fv_edge *edge = &node->edges[i];
        fv_tensor *gradient = NULL;
        bool arrives = status == FV_OK && edge->gradient && edge->target;
        if (arrives) gradient = fv_converted(node->ctx, edge->gradient, edge->spec.dtype);
        fv_replace(&edge->gradient, NULL);
        if (arrives) status = deliver(w, node->ctx, edge->target, gradient);
        if (status == FV_OK) status = end_use(w, edge->target);
    }
    return status;
}

static fv_status run_walk(walk *w, fv_context *ctx, fv_node *root, fv_tensor *gradient) {
    fv_status status = deliver(w, ctx, &root->object, gradient);
    while (w->count > 0) {
        fv_node *node = pop(w);
        if (status == FV_OK) {
            status = visit(w, node);
            if (!w->keep) fv_node_spend(node);
        }
        fv_replace(&node->pending, NULL);
        fv_unref(node);
    }
    fv_free(w->heap);
    w->deltas->incomplete |= status != FV_OK;
    return status;
}

static fv_status check_start(const fv_result *result, const fv_tensor *gradient) {
    const fv_shape *shape = &result->tensor->shape;
    if (!result->node)
        return fv_fail(FV_ERROR_STATE,
                       "the result is not alive: nothing trainable or watched lies behind "
                       "it, or its context had neither training=true nor gradients=true");
    if (result->node->spent) return fail_spent();
    if (!gradient && fv_count(result->tensor) != 1)
        return fv_fail(FV_ERROR_SHAPE,
                       "a result of shape %s needs a gradient of that shape, got NULL",
                       FV_SHOW(*shape));
    if (gradient && !fv_shape_equal(&gradient->shape, shape))
        return fv_fail(FV_ERROR_SHAPE, "expected a gradient of shape %s, got %s", FV_SHOW(*shape),
                       FV_SHOW(gradient->shape));
    return FV_OK;
}

static fv_status accumulate(walk *w, fv_result *result, fv_tensor *gradient) {
    FV_OWN_FLOATS();
    FV_TRY(check_start(result, gradient));
    if (w->uses) FV_TRY(count_uses(w->uses, result->node));
    const fv_tensor *output = result->tensor;
    FV_SCOPED fv_context *ctx = fv_context_for(result->node->ctx, fv_device_of(output));
    FV_NEED(ctx);
    /* The caller keeps a reference to its gradient, so no layer can overwrite that. */
    fv_tensor *start = gradient ? fv_converted(ctx, gradient, output->dtype)
                                : fv_filled(ctx, output->dtype, output->shape, 1);
    FV_NEED(start);
    return run_walk(w, ctx, result->node, start);
}

fv_status fv_accumulate(fv_result *result, fv_deltas *deltas, fv_tensor *gradient) {
    FV_NEED(FV_IS(result, RESULT) && FV_IS(deltas, DELTAS) &&
            (!gradient || FV_IS(gradient, TENSOR)));
    return accumulate(&(walk){.deltas = deltas}, result, gradient);
}

fv_status fv_accumulate_keep(fv_result *result, fv_deltas *deltas, fv_tensor *gradient) {
    FV_NEED(FV_IS(result, RESULT) && FV_IS(deltas, DELTAS) &&
            (!gradient || FV_IS(gradient, TENSOR)));
    return accumulate(&(walk){.deltas = deltas, .keep = true}, result, gradient);
}

fv_status fv_accumulate_telling(fv_result *result, fv_deltas *deltas, fv_tensor *gradient,
                                fv_listener listener) {
    FV_SCOPED_TABLE fv_table uses = {0};
    return accumulate(&(walk){.deltas = deltas, .listener = listener, .uses = &uses}, result,
                      gradient);
}
