#include "io/legend.h"

#include "io/csv_number.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void destroy(void *self) {
    fv_legend *legend = self;
    fv_table_free(&legend->classes);
    fv_unref(legend->meta);
}

fv_legend *fv_legend_new(void) {
    FV_SCOPED fv_legend *legend = fv_object_new(FV_TYPE_LEGEND, sizeof *legend, destroy);
    if (legend) legend->meta = fv_buffer_new();
    if (!legend || !legend->meta) return NULL;
    fv_buffer_print(legend->meta, "{");
    return fv_steal(&legend);
}

fv_status fv_legend_finish(fv_legend *legend) {
    if (legend->classes.count) {
        fv_buffer_print(legend->meta, ", \"classes\": ");
        fv_names_print(legend->meta, &legend->classes);
    }
    fv_buffer_print(legend->meta, "}");
    return fv_buffer_status(legend->meta);
}

fv_status fv_names_include(fv_table *names, const char *name) {
    return fv_table_find_name(names, name) >= 0 ? FV_OK : fv_table_add_name(names, name, NULL);
}

fv_status fv_values_include(fv_table *values, double value) {
    if (value == 0) value = 0; /* -0 has other bytes */
    if (fv_table_find(values, &value, sizeof value) >= 0) return FV_OK;
    return fv_table_add(values, &value, sizeof value, NULL);
}

/* A whole number has no exponent, and zero no sign. */
fv_short_text fv_class_text(double value) {
    if (value != floor(value) || fabs(value) > 0x1p53) return fv_number_text(value);
    fv_short_text name;
    snprintf(name.text, sizeof name.text, "%lld", (long long)value);
    return name;
}

typedef struct ranked_name {
    const char *text;
    double value;
} ranked_name;

static int compare_names(const void *left, const void *right) {
    const ranked_name *a = left, *b = right;
    return a->value != b->value ? (a->value > b->value ? 1 : -1) : strcmp(a->text, b->text);
}

fv_status fv_names_sort(fv_table *names) {
    FV_SCOPED_MEMORY ranked_name *ranked = fv_alloc_zeros((size_t)names->count, sizeof *ranked);
    FV_NEED(ranked);
    bool are_numbers = true;
    for (int64_t i = 0; i < names->count; i++) {
        ranked[i].text = fv_table_key(names, i);
        are_numbers &= fv_csv_number(ranked[i].text, '.', &ranked[i].value);
    }
    for (int64_t i = 0; !are_numbers && i < names->count; i++) ranked[i].value = 0;
    qsort(ranked, (size_t)names->count, sizeof *ranked, compare_names);
    FV_SCOPED_TABLE fv_table unsorted = *names;
    *names = (fv_table){0};
    for (int64_t i = 0; i < unsorted.count; i++)
        FV_TRY(fv_table_add_name(names, ranked[i].text, NULL));
    return FV_OK;
}

fv_status fv_names_read(fv_table *names, const cJSON *list) {
    if (list && !cJSON_IsArray(list))
        return fv_fail(FV_ERROR_FORMAT, "the meta's %s must be a list", list->string);
    const cJSON *name;
    cJSON_ArrayForEach (name, list) {
        if (!cJSON_IsString(name) || fv_table_find_name(names, name->valuestring) >= 0)
            return fv_fail(FV_ERROR_FORMAT, "the meta's %s must be different names, got %s",
                           list->string, fv_json_describe(name).text);
        FV_TRY(fv_table_add_name(names, name->valuestring, NULL));
    }
    return FV_OK;
}

void fv_names_print(fv_buffer *out, const fv_table *names) {
    fv_buffer_print(out, "[");
    for (int64_t i = 0; i < names->count; i++) {
        fv_buffer_print(out, "%s", i ? ", " : "");
        fv_json_print_string(out, fv_table_key(names, i));
    }
    fv_buffer_print(out, "]");
}

cJSON *fv_meta_parse(const char *meta) {
    cJSON *tree = meta ? fv_json_parse(meta, strlen(meta)) : fv_json_from_options(NULL);
    if (!tree) fv_fail_within("meta");
    return tree;
}
