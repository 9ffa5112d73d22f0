/* Groups of parameters with options of their own. A parameter belongs to the first group that
 * matches its name, and follows the optimizer in every option that its group leaves out. */
#include "train/optimizer.h"

#include "core/pattern.h"

typedef struct grouping {
    const fv_optimizer *optimizer;
    const fv_optimizer_settings *settings;
    fv_rule *rules;
    bool *is_taken;
    fv_buffer *text;
} grouping;

static const char *name_of(const fv_optimizer *optimizer, int index) {
    return fv_dict_name(optimizer->parameters, index);
}

static fv_status check_pattern(const fv_optimizer *optimizer, const char *pattern) {
    fv_guess guess = {.given = pattern};
    for (int i = 0; i < optimizer->count; i++)
        if (fv_name_matches(pattern, name_of(optimizer, i))) return FV_OK;
    for (int i = 0; i < optimizer->count; i++) {
        const char *name = name_of(optimizer, i);
        for (size_t end = 1; end <= strlen(name); end++)
            if (!name[end] || name[end] == '.') fv_guess_consider(&guess, name, end);
    }
    fv_guess_fail(&guess, FV_ERROR_OPTION, "name");
    return fv_fail_within("\"%s\" matches no parameter", pattern);
}

/* Each on its own, since one that matches would hide the misspelling of another. */
static fv_status check_patterns(const fv_optimizer *optimizer, const char *patterns) {
    for (;; patterns++) {
        size_t length = strcspn(patterns, "|");
        FV_SCOPED_MEMORY char *pattern = fv_copy_span(patterns, length);
        FV_NEED(pattern);
        FV_TRY(check_pattern(optimizer, pattern));
        patterns += length;
        if (!*patterns) return FV_OK;
    }
}

static fv_status read_rule(grouping *g, const cJSON *group, fv_rule *rule) {
    const fv_option *table = fv_method_options(g->settings->policy.method);
    fv_optimizer_settings settings = *g->settings;
    FV_TRY(fv_options_change(table, group, "match", &settings));
    for (const fv_option *option = table; option->name; option++) {
        if (!fv_json_get(group, option->name)) continue;
        if (option->offset >= sizeof *rule)
            return fv_fail(FV_ERROR_OPTION, "%s is an option of the whole optimizer", option->name);
        fv_print_option(g->text, option, &settings);
    }
    *rule = settings.rule;
    return fv_rule_check(rule);
}

static fv_status apply_group(grouping *g, const cJSON *group) {
    const char *patterns = cJSON_IsObject(group) ? fv_json_word(fv_json_get(group, "match")) : NULL;
    if (!patterns)
        return fv_fail(FV_ERROR_OPTION, "expected an object whose \"match\" is a pattern, got %s",
                       fv_json_describe(group).text);
    FV_TRY(check_patterns(g->optimizer, patterns));
    fv_buffer_print(g->text, "{\"match\": ");
    fv_json_print_string(g->text, patterns);
    fv_rule rule;
    FV_TRY(read_rule(g, group, &rule));
    fv_buffer_print(g->text, "}%s", group->next ? ", " : "");

    bool is_used = false;
    for (int i = 0; i < g->optimizer->count; i++) {
        if (g->is_taken[i] || !fv_name_matches(patterns, name_of(g->optimizer, i))) continue;
        g->rules[i] = rule;
        g->is_taken[i] = is_used = true;
    }
    if (is_used) return FV_OK;
    return fv_fail(FV_ERROR_OPTION, "all that \"%s\" matches is in earlier groups", patterns);
}

static fv_status apply_groups(grouping *g, const cJSON *groups) {
    if (groups && !cJSON_IsArray(groups))
        FV_TRY_ON(groups, fv_fail(FV_ERROR_OPTION, "groups must be a list, got %s",
                                  fv_json_describe(groups).text));
    int number = 1;
    for (const cJSON *group = groups ? groups->child : NULL; group; group = group->next, number++)
        if (apply_group(g, group) != FV_OK) FV_TRY_ON(group, fv_fail_within("group %d", number));
    return FV_OK;
}

fv_buffer *fv_groups_apply(const fv_optimizer *optimizer, const fv_optimizer_settings *settings,
                           const cJSON *groups, fv_rule *rules) {
    FV_SCOPED_MEMORY bool *is_taken = fv_alloc_zeros((size_t)optimizer->count, sizeof *is_taken);
    FV_SCOPED fv_buffer *text = is_taken ? fv_buffer_new() : NULL;
    if (!text) return NULL;
    fv_buffer_print(text, "{\"groups\": [");
    if (apply_groups(&(grouping){optimizer, settings, rules, is_taken, text}, groups) != FV_OK)
        return NULL;
    fv_buffer_print(text, "]}");

    const fv_schedule *schedule = &settings->policy.schedule;
    for (int i = 0; i < optimizer->count; i++) {
        if (!is_taken[i]) rules[i] = settings->rule;
        if (optimizer->trained[i].is_norm_or_bias && !rules[i].decay_norms_and_biases)
            rules[i].weight_decay = 0;
        if (schedule->cycle_momentum) rules[i].momentum = schedule->max_momentum;
    }
    return fv_buffer_finish(fv_steal(&text));
}

/* A layer norm's weights can have several axes. */
static fv_status note_norm(fv_layer *layer, const fv_path *path, void *norms) {
    (void)path;
    for (int i = 0; fv_ends_with(layer->class->type, "_norm") && i < layer->declared.count; i++) {
        fv_parameter **parameter = &layer->declared.weights[i].parameter;
        if (fv_table_find(norms, parameter, sizeof(void *)) < 0)
            FV_TRY(fv_table_add(norms, parameter, sizeof(void *), NULL));
    }
    return FV_OK;
}

fv_status fv_find_norms_and_biases(fv_optimizer *optimizer) {
    FV_SCOPED_TABLE fv_table norms = {0};
    if (optimizer->layer) FV_TRY(fv_walk(optimizer->layer, note_norm, &norms));
    for (int i = 0; i < optimizer->count; i++) {
        fv_trained *trained = &optimizer->trained[i];
        bool is_vector =
            trained->parameter->shape.rank <= 1 && !trained->parameter->is_sparse_matrix;
        trained->is_norm_or_bias =
            is_vector || fv_table_find(&norms, &trained->parameter, sizeof(void *)) >= 0;
    }
    return FV_OK;
}
