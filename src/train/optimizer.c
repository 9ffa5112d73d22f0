/* Making optimizers, and their options. */
#include "train/optimizer.h"

#include "core/floats.h"

#define METHODS "sgd|adam|adamw|rmsprop|adagrad|lbfgs|qqn"
#define READINGS "step|skipped_steps|loss_scale|current_lr"
#define SEARCH_READINGS "step|evaluations|loss"
#define NOT_NEGATIVE "[0, inf)"

enum { CURRENT_RATE = 3 }; /* among the readings; the others are in the order of the tally */

#define OPTION(place, name, KIND, initial, allowed)                                                \
    { #name, FV_OPTION_##KIND, offsetof(fv_optimizer_settings, place), initial, allowed, NULL }
#define RULE(name, ...) OPTION(rule.name, name, __VA_ARGS__)
#define POLICY(name, ...) OPTION(policy.name, name, __VA_ARGS__)

#define OPTIONS(rate, decay, ...)                                                                  \
    (const fv_option[]) {                                                                          \
        RULE(lr, NUMBER, rate, NOT_NEGATIVE), RULE(weight_decay, NUMBER, decay, NOT_NEGATIVE),     \
            __VA_ARGS__, RULE(maximize, BOOL, "false", NULL),                                      \
            RULE(decay_norms_and_biases, BOOL, "true", NULL),                                      \
            POLICY(clip_norm, NUMBER, "null", "(0, inf)"),                                         \
            OPTION(loss_scaling, loss_scaling, CHOICE, "auto", "false|true|auto"),                 \
            OPTION(loss_scale, loss_scale, NUMBER, "65536", "[1e-9, 1e30]"),                       \
            POLICY(growth_factor, NUMBER, "2", "[1, inf)"),                                        \
            POLICY(backoff_factor, NUMBER, "0.5", "(0, 1]"),                                       \
            POLICY(growth_interval, INT, "2000", FV_POSITIVE), {                                   \
            0                                                                                      \
        }                                                                                          \
    }

#define MOMENTUM RULE(momentum, NUMBER, "0", NOT_NEGATIVE)
#define EPS(initial) RULE(eps, NUMBER, initial, NOT_NEGATIVE)
#define ADAM_OPTIONS                                                                               \
    RULE(betas, NUMBER_PAIR, "[0.9, 0.999]", "[0, 1)"), EPS("1e-8"),                               \
        RULE(amsgrad, BOOL, "false", NULL)

#define SEARCH(name, ...) OPTION(search.name, name, __VA_ARGS__)
#define ANY_OR_NULL "(-inf, inf)|null"

static const fv_option search_options[] = {RULE(lower, NUMBER, "-1e308", ANY_OR_NULL),
                                           RULE(upper, NUMBER, "1e308", ANY_OR_NULL),
                                           RULE(weight_decay, NUMBER, "0", NOT_NEGATIVE),
                                           RULE(decay_norms_and_biases, BOOL, "true", NULL),
                                           SEARCH(history_size, INT, "10", "[1, 1000]"),
                                           SEARCH(max_iter, INT, "null", FV_POSITIVE),
                                           SEARCH(max_eval, INT, "null", FV_POSITIVE),
                                           SEARCH(max_seconds, NUMBER, "null", "(0, inf)"),
                                           SEARCH(target, NUMBER, "-1e308", ANY_OR_NULL),
                                           SEARCH(tolerance_grad, NUMBER, "1e-7", NOT_NEGATIVE),
                                           SEARCH(tolerance_change, NUMBER, "1e-9", NOT_NEGATIVE),
                                           SEARCH(c1, NUMBER, "1e-4", "(0, 1)"),
                                           SEARCH(c2, NUMBER, "0.9", "(0, 1)"),
                                           {0}};

static const fv_option *const method_options[] = {
    [FV_METHOD_SGD] = OPTIONS("0.001", "0", MOMENTUM, RULE(dampening, NUMBER, "0", "[0, 1]"),
                              RULE(nesterov, BOOL, "false", NULL)),
    [FV_METHOD_ADAM] = OPTIONS("0.001", "0", ADAM_OPTIONS),
    [FV_METHOD_ADAMW] = OPTIONS("0.001", "0.01", ADAM_OPTIONS),
    [FV_METHOD_RMSPROP] = OPTIONS("0.01", "0", RULE(alpha, NUMBER, "0.99", "[0, 1]"), EPS("1e-8"),
                                  MOMENTUM, RULE(centered, BOOL, "false", NULL)),
    [FV_METHOD_ADAGRAD] =
        OPTIONS("0.01", "0", RULE(lr_decay, NUMBER, "0", NOT_NEGATIVE),
                RULE(initial_accumulator_value, NUMBER, "0", NOT_NEGATIVE), EPS("1e-10")),
    [FV_METHOD_LBFGS] = search_options,
    [FV_METHOD_QQN] = search_options,
};

const fv_option *fv_method_options(int method) {
    return method_options[method];
}

/* The keys that its table lacks. Only JSON has a `type`. */
static const char *other_keys(int method, bool is_json) {
    const char *keys = fv_method_searches(method) ? "type|groups" : "type|groups|schedule";
    return is_json ? keys : keys + strlen("type|");
}

static fv_status fail_in_method(int method) {
    return fv_fail_within("%s", fv_word_at(METHODS, method).text);
}

static fv_status find_method(const char *type, int *method) {
    *method = fv_word_index(METHODS, type);
    if (*method >= 0) return FV_OK;
    fv_guess guess = {.given = type};
    fv_guess_words(&guess, METHODS);
    return fv_guess_fail(&guess, FV_ERROR_OPTION, "optimizer");
}

fv_status fv_optimizer_check_steps(const fv_optimizer *optimizer) {
    if (!fv_optimizer_searches(optimizer)) return FV_OK;
    return fv_fail(FV_ERROR_OPTION,
                   "%s evaluates the loss many times in a step: use it with fv_fit or fv_minimize",
                   fv_optimizer_type(optimizer).text);
}

static fv_status check_search(const fv_search_settings *search) {
    if (search->c1 <= search->c2) return FV_OK;
    return fv_fail(FV_ERROR_OPTION, "c1 must not be above c2, got %s and %s",
                   fv_number_text(search->c1).text, fv_number_text(search->c2).text);
}

fv_status fv_rule_check(const fv_rule *rule) {
    if (rule->lower > rule->upper)
        return fv_fail(FV_ERROR_OPTION, "lower must not be above upper, got %s and %s",
                       fv_number_text(rule->lower).text, fv_number_text(rule->upper).text);
    if (!rule->nesterov || (rule->momentum > 0 && rule->dampening == 0)) return FV_OK;
    return fv_fail(FV_ERROR_OPTION,
                   "nesterov needs a momentum above 0 and a dampening of 0, got %s and %s",
                   fv_number_text(rule->momentum).text, fv_number_text(rule->dampening).text);
}

int fv_rule_stages(int method, const fv_rule *rule) {
    switch (method) {
    case FV_METHOD_SGD: return rule->momentum > 0 ? FV_STAGE_MEAN : 0;
    case FV_METHOD_ADAGRAD: return FV_STAGE_SQUARE;
    case FV_METHOD_RMSPROP:
        return FV_STAGE_SQUARE | (rule->centered ? FV_STAGE_CENTER : 0) |
               (rule->momentum > 0 ? FV_STAGE_VELOCITY : 0);
    default: return FV_STAGE_MEAN | FV_STAGE_SQUARE | (rule->amsgrad ? FV_STAGE_LARGEST : 0);
    }
}

/* Whether an update queues the same work under these options as under the present ones. */
static bool is_same_work(const fv_optimizer *optimizer, const fv_optimizer_settings *settings,
                         const fv_rule *rules) {
    int method = settings->policy.method;
    if (fv_method_searches(method)) return false;
    for (int i = 0; optimizer->rules && i < optimizer->count; i++)
        if (fv_rule_stages(method, &rules[i]) != fv_rule_stages(method, &optimizer->rules[i]))
            return false;
    return (optimizer->settings.policy.clip_norm > 0) == (settings->policy.clip_norm > 0) &&
           optimizer->settings.loss_scaling == settings->loss_scaling;
}

static fv_status set_loss_scale(fv_optimizer *optimizer, double scale) {
    FV_SCOPED fv_tensor *both = fv_tensor_narrow(optimizer->tally, 0, FV_TALLY_LOSS_SCALE, 2);
    return fv_write(NULL, both, FV_F64, (double[]){scale, 0});
}

/* Takes on settings that were read from `given`, with the groups and schedule that it names. */
static fv_status adopt(fv_optimizer *optimizer, fv_optimizer_settings settings,
                       const cJSON *given) {
    FV_OWN_FLOATS();
    const cJSON *schedule = fv_json_get(given, "schedule"), *groups = fv_json_get(given, "groups");
    FV_TRY(fv_rule_check(&settings.rule));
    FV_TRY(check_search(&settings.search));
    if (schedule && fv_schedule_read(schedule, &settings.policy.schedule) != FV_OK)
        FV_TRY_ON(schedule, fv_fail_within("schedule"));
    FV_SCOPED_JSON cJSON *earlier = NULL;
    if (!groups && optimizer->groups) {
        FV_NEED(earlier = fv_json_parse(optimizer->groups->data, optimizer->groups->size));
        groups = earlier->child;
    }
    FV_SCOPED_MEMORY fv_rule *rules = fv_alloc_zeros((size_t)optimizer->count, sizeof *rules);
    FV_SCOPED fv_buffer *text = rules ? fv_groups_apply(optimizer, &settings, groups, rules) : NULL;
    FV_NEED(text);
    if (!optimizer->rules || fv_json_get(given, "loss_scale"))
        FV_TRY(set_loss_scale(optimizer, settings.loss_scale));

    optimizer->revision += !is_same_work(optimizer, &settings, rules);
    optimizer->settings = settings;
    optimizer->is_sent = false;
    fv_replace(&optimizer->groups, fv_steal(&text));
    fv_free(optimizer->rules);
    optimizer->rules = fv_steal(&rules);
    return FV_OK;
}

static void destroy(void *self) {
    fv_optimizer *optimizer = self;
    for (int i = 0; optimizer->trained && i < optimizer->count; i++)
        fv_unref_all(optimizer->trained[i].state, FV_STATE_SLOTS);
    fv_history_free(&optimizer->history);
    fv_free(optimizer->trained);
    fv_free(optimizer->rules);
    fv_unref(optimizer->groups);
    fv_unref(optimizer->tally);
    fv_unref(optimizer->steps);
    fv_unref(optimizer->sent_policy);
    fv_unref(optimizer->sent_rules);
    fv_unref(optimizer->parameters);
    fv_unref(optimizer->layer);
}

typedef struct owner {
    fv_layer *layer;     /* may be NULL if there are parameters */
    fv_dict *parameters; /* NULL for those that the layer has now */
} owner;

static fv_status set_up(fv_optimizer *optimizer, owner of, int method, const cJSON *given,
                        bool is_json) {
    fv_optimizer_settings settings = {.policy.method = method};
    FV_TRY(fv_options_read(method_options[method], given, other_keys(method, is_json), &settings));
    optimizer->outcome.loss = NAN;
    optimizer->layer = fv_ref(of.layer);
    optimizer->replacements = of.layer ? fv_replacement_count(of.layer) : 0;
    optimizer->parameters =
        of.parameters ? fv_ref(of.parameters) : fv_named_parameters(of.layer, NULL);
    FV_NEED(optimizer->parameters);
    int count = optimizer->count = (int)fv_dict_count(optimizer->parameters);
    FV_NEED(optimizer->trained = fv_alloc_zeros((size_t)count, sizeof(fv_trained)));
    for (int i = 0; i < count; i++)
        optimizer->trained[i].parameter = fv_dict_at(optimizer->parameters, i);
    FV_NEED(optimizer->tally = fv_tensor_new(FV_F64, FV_SHAPE(FV_TALLY_COUNT), NULL));
    FV_NEED(optimizer->steps = fv_tensor_new(FV_F64, FV_SHAPE(count), NULL));
    FV_TRY(fv_find_norms_and_biases(optimizer));
    return adopt(optimizer, settings, given);
}

/* A NULL `given` passes its error on. */
static fv_optimizer *make(owner of, int method, const cJSON *given, bool is_json) {
    FV_SCOPED fv_optimizer *optimizer =
        given ? fv_object_new(FV_TYPE_OPTIMIZER, sizeof *optimizer, destroy) : NULL;
    if (optimizer && set_up(optimizer, of, method, given, is_json) == FV_OK)
        return fv_steal(&optimizer);
    fail_in_method(method);
    return NULL;
}

fv_optimizer *fv_optimizer_new(fv_layer *layer, const char *type, const char *options) {
    int method;
    if (!FV_IS(layer, LAYER) || !FV_GIVEN(type) || find_method(type, &method) != FV_OK) return NULL;
    FV_SCOPED_JSON cJSON *given = fv_json_from_options(options);
    return make((owner){layer, NULL}, method, given, false);
}

fv_optimizer *fv_optimizer_over(const fv_dict *variables, const char *type, const char *options) {
    int method;
    if (!FV_IS(variables, DICT) || !FV_GIVEN(type) || find_method(type, &method) != FV_OK)
        return NULL;
    FV_SCOPED fv_dict *parameters = fv_variables_as_parameters(variables, method);
    FV_SCOPED_JSON cJSON *given = parameters ? fv_json_from_options(options) : NULL;
    return make((owner){NULL, parameters}, method, given, false);
}

fv_optimizer *fv_sgd(fv_layer *layer, const char *options) {
    return fv_optimizer_new(layer, "sgd", options);
}

fv_optimizer *fv_adam(fv_layer *layer, const char *options) {
    return fv_optimizer_new(layer, "adam", options);
}

fv_optimizer *fv_adamw(fv_layer *layer, const char *options) {
    return fv_optimizer_new(layer, "adamw", options);
}

fv_optimizer *fv_rmsprop(fv_layer *layer, const char *options) {
    return fv_optimizer_new(layer, "rmsprop", options);
}

fv_optimizer *fv_adagrad(fv_layer *layer, const char *options) {
    return fv_optimizer_new(layer, "adagrad", options);
}

fv_optimizer *fv_lbfgs(fv_layer *layer, const char *options) {
    return fv_optimizer_new(layer, "lbfgs", options);
}

fv_optimizer *fv_qqn(fv_layer *layer, const char *options) {
    return fv_optimizer_new(layer, "qqn", options);
}

static fv_status read_method(const cJSON *type, int *method) {
    if (fv_json_word(type)) return find_method(fv_json_word(type), method);
    return fv_fail(FV_ERROR_OPTION, "an optimizer needs a \"type\" in quotes, got %s",
                   fv_json_describe(type).text);
}

static fv_optimizer *make_from_json(owner of, const char *json) {
    FV_SCOPED_MEMORY char *text = NULL;
    FV_SCOPED_JSON cJSON *given = fv_json_parse_typed(json, &text);
    if (!given) {
        fv_fail_within("the optimizer's JSON");
        return NULL;
    }
    const cJSON *type = fv_json_get(given, "type");
    int method = 0;
    bool is_known = read_method(type, &method) == FV_OK;
    fv_optimizer *optimizer = is_known ? make(of, method, given, true) : NULL;
    if (optimizer) return optimizer;
    fv_blame(type && !is_known ? type : given);
    fv_json_locate_error(given, text);
    return NULL;
}

fv_optimizer *fv_optimizer_from_json(fv_layer *layer, const char *json) {
    return FV_IS(layer, LAYER) && FV_GIVEN(json) ? make_from_json((owner){layer, NULL}, json)
                                                 : NULL;
}

fv_optimizer *fv_optimizer_like(const fv_optimizer *other, const char *json) {
    if (fv_optimizer_check_current(other) != FV_OK) return NULL;
    return make_from_json((owner){other->layer, other->parameters}, json);
}

fv_status fv_optimizer_set(fv_optimizer *optimizer, const char *options) {
    FV_NEED(FV_IS(optimizer, OPTIMIZER));
    FV_SCOPED_JSON cJSON *given = fv_json_from_options(options);
    fv_optimizer_settings settings = optimizer->settings;
    int method = settings.policy.method;
    bool is_set = given &&
                  fv_options_change(method_options[method], given, other_keys(method, false),
                                    &settings) == FV_OK &&
                  adopt(optimizer, settings, given) == FV_OK;
    return is_set ? FV_OK : fail_in_method(method);
}

static fv_status take_reading(const fv_optimizer *optimizer, int reading, double *value) {
    fv_readings readings;
    FV_TRY(fv_optimizer_read(optimizer, NULL, reading == CURRENT_RATE, &readings));
    const fv_search_outcome *outcome = &optimizer->outcome;
    double of_search[] = {readings.tally[FV_TALLY_STEPS], (double)outcome->evaluations,
                          outcome->loss};
    *value = reading == CURRENT_RATE            ? readings.rate
             : fv_optimizer_searches(optimizer) ? of_search[reading]
                                                : readings.tally[reading];
    return FV_OK;
}

fv_status fv_optimizer_get_number(const fv_optimizer *optimizer, const char *option,
                                  double *value) {
    FV_OWN_FLOATS();
    FV_NEED(FV_IS(optimizer, OPTIMIZER) && FV_GIVEN(option) && FV_GIVEN(value));
    const char *readings = fv_optimizer_searches(optimizer) ? SEARCH_READINGS : READINGS;
    int reading = fv_word_index(readings, option), method = optimizer->settings.policy.method;
    if (reading >= 0) return take_reading(optimizer, reading, value);
    const fv_option *row = fv_option_find(method_options[method], option);
    fv_status status = row ? fv_option_number(row, &optimizer->settings, value)
                           : fv_fail_unknown_option(method_options[method], readings, option);
    return status == FV_OK ? FV_OK : fail_in_method(method);
}

void fv_print_option(fv_buffer *out, const fv_option *option, const void *settings) {
    fv_buffer_print(out, ", \"%s\": %s", option->name, fv_option_text(option, settings, true).text);
}

fv_buffer *fv_optimizer_json(const fv_optimizer *optimizer) {
    fv_buffer *out = fv_buffer_new();
    if (!out) return NULL;
    int method = optimizer->settings.policy.method;
    fv_buffer_print(out, "{\"type\": \"%s\"", fv_word_at(METHODS, method).text);
    for (const fv_option *option = method_options[method]; option->name; option++)
        fv_print_option(out, option, &optimizer->settings);
    if (!fv_method_searches(method)) {
        fv_buffer_print(out, ", \"schedule\": ");
        fv_schedule_print(out, &optimizer->settings.policy.schedule);
    }
    fv_buffer_print(out, ", %s", optimizer->groups->data + 1); /* it brings the closing brace */
    return fv_buffer_finish(out);
}

fv_short_text fv_optimizer_type(const fv_optimizer *optimizer) {
    return fv_word_at(METHODS, optimizer->settings.policy.method);
}

void fv_optimizer_swap(fv_optimizer *a, fv_optimizer *b) {
    enum { START = sizeof(fv_object), SIZE = sizeof(fv_optimizer) - START };
    uint64_t revision = FV_MAX(a->revision, b->revision) + 1;
    char body[SIZE];
    memcpy(body, (char *)a + START, SIZE);
    memcpy((char *)a + START, (char *)b + START, SIZE);
    memcpy((char *)b + START, body, SIZE);
    a->revision = b->revision = revision;
}
