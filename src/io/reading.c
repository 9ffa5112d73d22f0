#include "io/reading.h"

#include "core/pattern.h"
#include "layers/tree.h"

/* The length of `start` if the name starts with it, else 0. */
static size_t length_of_start(const char *name, const char *start) {
    return start && fv_starts_with(name, start) ? strlen(start) : 0;
}

size_t fv_wrapper_length(const fv_catalog *catalog) {
    if (catalog->names.count == 0) return 0;
    const char *first = catalog->items[0].name;
    for (size_t length = 0, more;; length += more) {
        more = length_of_start(first + length, "module.") +
               length_of_start(first + length, "_orig_mod.");
        if (!more) return length;
        for (int64_t i = 1; i < catalog->names.count; i++)
            if (strncmp(catalog->items[i].name + length, first + length, more) != 0) return length;
    }
}

/* Without the wrapper and the prefix. */
static const char *name_in_model(const fv_reading *reading, const fv_stored *stored) {
    const char *name = stored->name + reading->wrapper_length;
    return name + length_of_start(name, reading->import->prefix);
}

bool fv_reading_skips(const fv_reading *reading, const fv_stored *stored) {
    /* A checkpoint's training state, and the count of batches that PyTorch's batch norm keeps. */
    return fv_name_matches("checkpoint/*|num_batches_tracked|*.num_batches_tracked",
                           stored->name) ||
           fv_import_skips(reading->import, name_in_model(reading, stored));
}

fv_status fv_reading_prepare(fv_reading *reading) {
    const fv_catalog *catalog = reading->catalog;
    FV_NEED(reading->named = fv_alloc_zeros((size_t)catalog->names.count, sizeof(void *)));
    for (int64_t i = 0; i < catalog->names.count; i++) {
        fv_stored *stored = &catalog->items[i];
        const fv_weight *weight;
        FV_TRY(fv_look_up_weight(reading->layer, name_in_model(reading, stored), &weight));
        if (!weight || fv_reading_skips(reading, stored)) continue;
        reading->named[i] = weight->parameter;
        if (!fv_reading_stand_in(reading, weight->parameter))
            FV_TRY(fv_table_add(&reading->stand_ins, &weight->parameter, sizeof(void *), stored));
    }
    return FV_OK;
}

void fv_reading_free(fv_reading *reading) {
    fv_free(fv_steal(&reading->named));
    fv_table_free(&reading->stand_ins);
}

fv_status fv_reading_find(const fv_reading *reading, const char *name, const fv_stored **found) {
    const char *prefixes[] = {reading->import->prefix, ""};
    FV_SCOPED fv_buffer *whole = fv_buffer_new();
    FV_NEED(whole);
    *found = NULL;
    for (int i = prefixes[0] ? 0 : 1; !*found && i < FV_LENGTH(prefixes); i++) {
        fv_buffer_truncate(whole, 0);
        if (reading->wrapper_length)
            fv_buffer_append(whole, reading->catalog->items[0].name, reading->wrapper_length);
        fv_buffer_print(whole, "%s%s", prefixes[i], name);
        FV_TRY(fv_buffer_status(whole));
        *found = fv_catalog_find(reading->catalog, whole->data);
    }
    return FV_OK;
}

const fv_stored *fv_reading_stand_in(const fv_reading *reading, const fv_parameter *parameter) {
    return fv_table_get(&reading->stand_ins, &parameter, sizeof(void *));
}
