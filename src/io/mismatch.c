#include "io/mismatch.h"

#include "core/parameter.h"

enum { MOST_LISTED_BYTES = 570 }; /* of all kinds, which leaves room for the file's name */

static void end_entry(fv_mismatch *mismatch, fv_buffer *entries, const fv_stored *stored) {
    if (stored && !mismatch->first) mismatch->first = stored->entry;
    fv_buffer_append(entries, "", 1);
    mismatch->count++;
}

static void check_weight(fv_mismatch *mismatch, const char *name, const fv_shape *shape,
                         const fv_recipe *recipe) {
    const char *missing = recipe->missing.text;
    if (!*missing && fv_recipe_fits(recipe, shape)) return;
    fv_buffer *out = mismatch->entries[*missing ? FV_MISSING : FV_MISSHAPEN];
    fv_buffer_print(out, "\"%.100s\"", name);
    if (!*missing) {
        fv_buffer_print(out, " (expected %s, got ", FV_SHOW(*shape));
        fv_recipe_print(out, recipe);
        fv_buffer_print(out, ")");
    } else if (strncmp(missing, name, 100) != 0) {
        fv_buffer_print(out, " (from \"%.100s\")", missing);
    }
    end_entry(mismatch, out, *missing ? NULL : recipe->sources[0]);
}

static fv_status compare(const fv_catalog *catalog, const fv_stored *a, const fv_stored *b,
                         bool *are_equal) {
    *are_equal = false;
    if (a->type != b->type || !fv_shape_equal(&a->shape, &b->shape)) return FV_OK;
    FV_SCOPED fv_tensor *first = fv_catalog_read(catalog, a);
    FV_SCOPED fv_tensor *second = first ? fv_catalog_read(catalog, b) : NULL;
    FV_NEED(second);
    size_t size = fv_byte_count(first);
    *are_equal = size == 0 || memcmp(fv_address(first), fv_address(second), size) == 0;
    return FV_OK;
}

/* A state dict repeats a shared weight under each of its names. `sources` has the tensor that each
 * weight comes from, if it is only one. */
static fv_status check_unused(fv_mismatch *mismatch, const fv_reading *reading,
                              const fv_table *sources, int64_t index) {
    const fv_stored *stored = &reading->catalog->items[index];
    if (fv_reading_skips(reading, stored)) return FV_OK;
    const fv_stored *source = fv_table_get(sources, &reading->named[index], sizeof(void *));
    bool is_copy = false;
    if (source) FV_TRY(compare(reading->catalog, source, stored, &is_copy));
    if (is_copy) return FV_OK;
    fv_buffer *out = mismatch->entries[FV_UNEXPECTED];
    fv_buffer_print(out, "\"%.100s\"", stored->name);
    if (source)
        fv_buffer_print(out, " (the same weight as \"%.100s\", but with other values)",
                        source->name);
    end_entry(mismatch, out, stored);
    return FV_OK;
}

fv_status fv_mismatch_find(fv_mismatch *mismatch, const fv_reading *reading,
                           const fv_dict *parameters) {
    const fv_catalog *catalog = reading->catalog;
    for (int kind = 0; kind < FV_MISMATCH_KINDS; kind++)
        FV_NEED(mismatch->entries[kind] = fv_buffer_new());
    FV_SCOPED_MEMORY bool *used = fv_alloc_zeros((size_t)catalog->names.count, sizeof *used);
    FV_NEED(used);
    FV_SCOPED_TABLE fv_table sources = {0};
    for (int64_t i = 0; i < fv_dict_count(parameters); i++) {
        const fv_parameter *parameter = fv_dict_at(parameters, i);
        fv_recipe recipe;
        FV_TRY(fv_recipe_find(&recipe, reading, fv_dict_name(parameters, i), parameter));
        for (int j = 0; j < recipe.count; j++) used[recipe.sources[j] - catalog->items] = true;
        if (recipe.count == 1)
            FV_TRY(fv_table_add(&sources, &parameter, sizeof(void *), (void *)recipe.sources[0]));
        check_weight(mismatch, fv_dict_name(parameters, i), &parameter->shape, &recipe);
    }
    for (int64_t i = 0; i < catalog->names.count; i++)
        if (!used[i]) FV_TRY(check_unused(mismatch, reading, &sources, i));
    for (int kind = 0; kind < FV_MISMATCH_KINDS; kind++)
        FV_TRY(fv_buffer_status(mismatch->entries[kind]));
    return FV_OK;
}

/* The first entry is always listed. */
static void print_entries(fv_buffer *out, const fv_buffer *entries, size_t room) {
    size_t limit = out->size + room;
    long long left_out = 0;
    for (const char *entry = entries->data; entry < entries->data + entries->size;
         entry += strlen(entry) + 1) {
        if (entry == entries->data)
            fv_buffer_print(out, "%.250s", entry);
        else if (!left_out && out->size + strlen(", ") + strlen(entry) <= limit)
            fv_buffer_print(out, ", %s", entry);
        else
            left_out++;
    }
    if (left_out) fv_buffer_print(out, " and %lld more", left_out);
}

fv_status fv_mismatch_fail(const fv_mismatch *mismatch) {
    static const char *const kinds[FV_MISMATCH_KINDS] = {"missing", "unexpected", "misshapen"};
    FV_SCOPED fv_buffer *report = fv_buffer_new();
    FV_NEED(report);
    size_t kind_count = 0;
    for (int kind = 0; kind < FV_MISMATCH_KINDS; kind++)
        kind_count += mismatch->entries[kind]->size > 0;
    for (int kind = 0; kind < FV_MISMATCH_KINDS; kind++) {
        if (mismatch->entries[kind]->size == 0) continue;
        fv_buffer_print(report, "%s%s ", report->size ? "; " : "", kinds[kind]);
        print_entries(report, mismatch->entries[kind], MOST_LISTED_BYTES / kind_count);
    }
    FV_TRY(fv_buffer_status(report));
    fv_fail(FV_ERROR_SHAPE, "the weights do not fit the model: %s", report->data);
    return fv_blame(mismatch->first);
}

void fv_mismatch_free(fv_mismatch *mismatch) {
    for (int kind = 0; kind < FV_MISMATCH_KINDS; kind++) fv_unref(mismatch->entries[kind]);
    *mismatch = (fv_mismatch){0};
}
