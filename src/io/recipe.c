#include "io/recipe.h"

#include "core/ops.h"
#include "core/transfer.h"

fv_status fv_recipe_find(fv_recipe *recipe, const fv_reading *reading, const char *weight,
                         const fv_parameter *parameter) {
    FV_SCOPED fv_buffer *names = fv_buffer_new();
    FV_NEED(names);
    *recipe = (fv_recipe){.rule = fv_import_find(reading->import, weight, names)};
    FV_TRY(fv_buffer_status(names));
    for (const char *name = names->data; name < names->data + names->size;
         name += strlen(name) + 1) {
        const fv_stored *stored;
        FV_TRY(fv_reading_find(reading, name, &stored));
        if (!stored && strcmp(name, weight) == 0) stored = fv_reading_stand_in(reading, parameter);
        if (stored)
            recipe->sources[recipe->count++] = stored;
        else if (!recipe->missing.text[0])
            snprintf(recipe->missing.text, sizeof recipe->missing.text, "%s", name);
    }
    return FV_OK;
}

/* Puts sizes or strides in the rule's order. */
static void permute(const fv_import_rule *rule, int64_t *to, const int64_t *from) {
    for (int i = 0; i < rule->permute.rank; i++) to[i] = from[rule->permute.dims[i]];
}

/* The sources' shape once they are permuted and joined; false if they cannot be. */
static bool joined_shape(const fv_recipe *recipe, fv_shape *joined) {
    int rank = recipe->rule->permute.rank;
    for (int i = 0; i < recipe->count; i++) {
        fv_shape part = recipe->sources[i]->shape;
        if (rank > 0 && part.rank != rank) return false;
        permute(recipe->rule, part.dims, recipe->sources[i]->shape.dims);
        if (i > 0) {
            joined->dims[0] = part.dims[0] += joined->dims[0];
            if (part.rank == 0 || !fv_shape_equal(&part, joined)) return false;
        }
        *joined = part;
    }
    return true;
}

bool fv_recipe_fits(const fv_recipe *recipe, const fv_shape *shape) {
    fv_shape joined = {0}, unpadded = *shape;
    if (!joined_shape(recipe, &joined)) return false;
    if (recipe->rule->pad_rows > 0) {
        if (shape->rank == 0 || shape->dims[0] <= recipe->rule->pad_rows) return false;
        unpadded.dims[0] -= recipe->rule->pad_rows;
    }
    return recipe->rule->reshape ? fv_shape_count(joined) == fv_shape_count(unpadded)
                                 : fv_shape_equal(&joined, &unpadded);
}

void fv_recipe_print(fv_buffer *out, const fv_recipe *recipe) {
    const fv_import_rule *rule = recipe->rule;
    for (int i = 0; i < recipe->count; i++)
        fv_buffer_print(out, "%s%s", i ? " + " : "", FV_SHOW(recipe->sources[i]->shape));
    if (rule->transpose)
        fv_buffer_print(out, " transposed");
    else if (rule->permute.rank > 0)
        fv_buffer_print(out, " permuted by %s", FV_SHOW(rule->permute));
    if (rule->reshape) fv_buffer_print(out, " reshaped");
    if (rule->pad_rows) fv_buffer_print(out, " padded by %lld", (long long)rule->pad_rows);
}

static fv_status join_sources(const fv_recipe *recipe, const fv_catalog *catalog,
                              fv_tensor *joined) {
    int64_t row = 0;
    for (int i = 0; i < recipe->count; i++) {
        FV_SCOPED fv_tensor *stored = fv_catalog_read(catalog, recipe->sources[i]);
        FV_SCOPED fv_tensor *part = fv_tensor_view(stored);
        FV_NEED(part);
        permute(recipe->rule, part->shape.dims, stored->shape.dims);
        permute(recipe->rule, part->strides, stored->strides);
        if (recipe->count == 1) return fv_copy(NULL, joined, part); /* it may be a scalar */
        FV_SCOPED fv_tensor *place = fv_tensor_narrow(joined, 0, row, part->shape.dims[0]);
        FV_TRY(fv_copy(NULL, place, part));
        row += part->shape.dims[0];
    }
    return FV_OK;
}

static fv_status fill_padding(const fv_import_rule *rule, fv_tensor *value, fv_tensor *unpadded) {
    int64_t rows = unpadded->shape.dims[0];
    FV_SCOPED fv_context *ctx = fv_context_for_copy(fv_host_device());
    FV_SCOPED fv_tensor *padding = fv_tensor_narrow(value, 0, rows, rule->pad_rows);
    FV_NEED(ctx && padding);
    if (rule->pad_with == FV_PAD_ZEROS) return fv_fill(ctx, padding, 0);
    fv_shape one_row = value->shape;
    one_row.dims[0] = 1;
    FV_SCOPED fv_tensor *mean = fv_tensor_empty(NULL, value->dtype, one_row);
    FV_NEED(mean);
    FV_TRY(fv_sum(ctx, mean, unpadded, 1 / (double)rows));
    return FV_MAP(ctx, padding, "mean", {"mean", .tensor = mean});
}

static fv_status fill(const fv_recipe *recipe, const fv_catalog *catalog, fv_tensor *value) {
    FV_SCOPED fv_tensor *unpadded = fv_tensor_view(value);
    FV_NEED(unpadded);
    unpadded->shape.dims[0] -= recipe->rule->pad_rows;
    fv_shape shape = {0};
    joined_shape(recipe, &shape);
    FV_SCOPED fv_tensor *joined = fv_tensor_reshaped(unpadded, shape);
    FV_NEED(joined);
    FV_TRY(join_sources(recipe, catalog, joined));
    return recipe->rule->pad_rows ? fill_padding(recipe->rule, value, unpadded) : FV_OK;
}

fv_tensor *fv_recipe_read(const fv_recipe *recipe, const fv_catalog *catalog, fv_spec spec) {
    const fv_import_rule *rule = recipe->rule;
    if (recipe->count == 1 && rule->permute.rank == 0 && !rule->reshape && !rule->pad_rows)
        return fv_catalog_read(catalog, recipe->sources[0]);
    FV_SCOPED fv_tensor *value = fv_tensor_empty(NULL, spec.dtype, spec.shape);
    return value && fill(recipe, catalog, value) == FV_OK ? fv_steal(&value) : NULL;
}
