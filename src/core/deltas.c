#include "core/deltas.h"

#include "core/ops.h"

static void clear(fv_deltas *deltas) {
    for (int64_t i = 0; i < deltas->gradients.count; i++) {
        fv_unref_all(fv_table_key(&deltas->gradients, i), 1);
        fv_unref(deltas->gradients.entries[i].value);
    }
    fv_table_clear(&deltas->gradients);
    fv_replace(&deltas->ctx, NULL);
    deltas->incomplete = false;
}

static void destroy(void *self) {
    clear(self);
    fv_table_free(&((fv_deltas *)self)->gradients);
}

fv_deltas *fv_deltas_new(void) {
    return fv_object_new(FV_TYPE_DELTAS, sizeof(fv_deltas), destroy);
}

void fv_deltas_clear(fv_deltas *deltas) {
    if (FV_IS(deltas, DELTAS)) clear(deltas);
}

static fv_tensor *gradient_of(const fv_deltas *deltas, const void *target) {
    return fv_table_get(&deltas->gradients, &target, sizeof target);
}

bool fv_deltas_are_spoilt(const fv_deltas *deltas) {
    return deltas->incomplete || (deltas->ctx && fv_reported_faults(deltas->ctx) != deltas->faults);
}

fv_status fv_deltas_add(fv_deltas *deltas, fv_context *ctx, void *target, fv_tensor *gradient) {
    FV_SCOPED fv_tensor *addend = gradient;
    FV_NEED(addend);
    fv_table *table = &deltas->gradients;
    /* What arrives may be the caller's own gradient, handed through, which it is free to change. */
    if (!gradient_of(deltas, target) && !fv_tensor_is_exclusive(addend))
        fv_replace(&addend, fv_copied(ctx, addend, addend->dtype, fv_layout_of(addend)));
    FV_NEED(addend);
    int64_t index = fv_table_find(table, &target, sizeof target);
    if (index < 0) {
        index = table->count;
        FV_TRY(fv_table_add(table, &target, sizeof target, NULL));
        fv_ref(target);
    }
    deltas->incomplete = fv_deltas_are_spoilt(deltas);
    fv_replace(&deltas->ctx, fv_ref(ctx));
    deltas->faults = fv_reported_faults(ctx);
    fv_tensor *total = table->entries[index].value;
    fv_status status = fv_add_to(ctx, &total, fv_steal(&addend));
    table->entries[index].value = total;
    return status;
}

void fv_deltas_remove(fv_deltas *deltas, fv_parameter *const *targets, int64_t count) {
    fv_table *table = &deltas->gradients;
    for (int64_t i = 0; i < count; i++) {
        int64_t index = fv_table_find(table, &targets[i], sizeof(void *));
        if (index >= 0) fv_replace(&table->entries[index].value, NULL);
    }
    for (int64_t i = 0; i < table->count; i++)
        if (table->entries[i].value) return;
    clear(deltas);
}

fv_tensor *fv_deltas_parameter(const fv_deltas *deltas, const fv_parameter *parameter) {
    return FV_IS(deltas, DELTAS) && FV_IS(parameter, PARAMETER) ? gradient_of(deltas, parameter)
                                                                : NULL;
}

fv_tensor *fv_deltas_input(const fv_deltas *deltas, const fv_result *watched) {
    return FV_IS(deltas, DELTAS) && FV_IS(watched, RESULT) ? gradient_of(deltas, watched->node)
                                                           : NULL;
}
