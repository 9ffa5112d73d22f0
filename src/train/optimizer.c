/* Making optimizers, and their options. */
#include "train/optimizer.h"

#include "layers/weights.h"

#define METHODS "sgd|adam|adamw"
#define NOT_NEGATIVE "[0, inf)"

#define OPTION(name, KIND, initial, allowed)                                                       \
    FV_OPTION(fv_optimizer_settings, name, KIND, initial, allowed, NULL)

#define COMMON_OPTIONS(decay)                                                                      \
    OPTION(lr, NUMBER, "0.001", NOT_NEGATIVE), OPTION(weight_decay, NUMBER, decay, NOT_NEGATIVE),  \
        OPTION(maximize, BOOL, "false", NULL), OPTION(clip_norm, NUMBER, "null", "(0, inf)")

#define SGD_OPTIONS                                                                                \
    OPTION(momentum, NUMBER, "0", NOT_NEGATIVE), OPTION(dampening, NUMBER, "0", "[0, 1]"),         \
        OPTION(nesterov, BOOL, "false", NULL)

#define ADAM_OPTIONS                                                                               \
    OPTION(betas, NUMBER_PAIR, "[0.9, 0.999]", "[0, 1)"),                                          \
        OPTION(eps, NUMBER, "1e-8", NOT_NEGATIVE), OPTION(amsgrad, BOOL, "false", NULL)

static const fv_option *const method_options[] = {
    [FV_METHOD_SGD] = (const fv_option[]){COMMON_OPTIONS("0"), SGD_OPTIONS, {0}},
    [FV_METHOD_ADAM] = (const fv_option[]){COMMON_OPTIONS("0"), ADAM_OPTIONS, {0}},
    [FV_METHOD_ADAMW] = (const fv_option[]){COMMON_OPTIONS("0.01"), ADAM_OPTIONS, {0}},
};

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

static fv_status check_combination(const fv_optimizer_settings *s) {
    if (!s->nesterov || (s->momentum > 0 && s->dampening == 0)) return FV_OK;
    return fv_fail(FV_ERROR_OPTION,
                   "nesterov needs a momentum above 0 and a dampening of 0, got %s and %s",
                   fv_number_text(s->momentum).text, fv_number_text(s->dampening).text);
}

static void destroy(void *self) {
    fv_optimizer *optimizer = self;
    for (int i = 0; i < optimizer->count; i++) {
        fv_unref(optimizer->trained[i].parameter);
        fv_unref_all(optimizer->trained[i].state, FV_STATE_SLOTS);
    }
    fv_unref(optimizer->rule);
    fv_unref(optimizer->steps);
}

/* A NULL `given` passes its error on. */
static fv_optimizer *make(fv_layer *layer, int method, const cJSON *given, const char *other_keys) {
    fv_optimizer_settings settings = {0};
    if (!given || fv_options_read(method_options[method], given, other_keys, &settings) != FV_OK ||
        check_combination(&settings) != FV_OK) {
        fail_in_method(method);
        return NULL;
    }
    FV_SCOPED fv_dict *parameters = fv_named_parameters(layer, NULL);
    if (!parameters) return NULL;
    int count = (int)fv_dict_count(parameters);
    fv_optimizer *optimizer = fv_object_new(
        FV_TYPE_OPTIMIZER, sizeof *optimizer + (size_t)count * sizeof(fv_trained), destroy);
    if (!optimizer) return NULL;
    optimizer->method = method;
    optimizer->settings = settings;
    optimizer->count = count;
    for (int i = 0; i < count; i++)
        optimizer->trained[i].parameter = fv_ref(fv_dict_at(parameters, i));
    return optimizer;
}

fv_optimizer *fv_optimizer_new(fv_layer *layer, const char *type, const char *options) {
    int method;
    if (!FV_IS(layer, LAYER) || !FV_GIVEN(type) || find_method(type, &method) != FV_OK) return NULL;
    FV_SCOPED_JSON cJSON *given = fv_json_from_options(options);
    return make(layer, method, given, "");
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

fv_optimizer *fv_optimizer_from_json(fv_layer *layer, const char *json) {
    if (!FV_IS(layer, LAYER) || !FV_GIVEN(json)) return NULL;
    FV_SCOPED_JSON cJSON *given = fv_json_parse(json, strlen(json));
    if (!given) {
        fv_fail_within("the optimizer's JSON");
        return NULL;
    }
    const cJSON *type = fv_json_get(given, "type");
    if (!fv_json_word(type))
        return FV_FAIL_NULL(FV_ERROR_OPTION, "an optimizer needs a \"type\" in quotes, got %s",
                            fv_json_describe(type).text);
    int method;
    if (find_method(fv_json_word(type), &method) != FV_OK) return NULL;
    return make(layer, method, given, "type");
}

int fv_optimizer_slot_count(const fv_optimizer *optimizer) {
    if (optimizer->method == FV_METHOD_SGD) return optimizer->settings.momentum > 0;
    return optimizer->settings.amsgrad ? 3 : 2;
}

fv_status fv_optimizer_set(fv_optimizer *optimizer, const char *options) {
    FV_NEED(FV_IS(optimizer, OPTIMIZER));
    FV_SCOPED_JSON cJSON *given = fv_json_from_options(options);
    fv_optimizer_settings settings = optimizer->settings;
    if (!given ||
        fv_options_change(method_options[optimizer->method], given, "", &settings) != FV_OK ||
        check_combination(&settings) != FV_OK)
        return fail_in_method(optimizer->method);

    int slot_count = fv_optimizer_slot_count(optimizer);
    bool clipped = optimizer->settings.clip_norm > 0;
    optimizer->settings = settings;
    optimizer->rule_is_current = false;
    if (slot_count != fv_optimizer_slot_count(optimizer) || clipped != (settings.clip_norm > 0))
        optimizer->revision++;
    return FV_OK;
}

fv_status fv_optimizer_get_number(const fv_optimizer *optimizer, const char *option,
                                  double *value) {
    FV_NEED(FV_IS(optimizer, OPTIMIZER) && FV_GIVEN(option) && FV_GIVEN(value));
    const fv_option *table = method_options[optimizer->method];
    const fv_option *row = fv_option_find(table, option);
    fv_status status = row ? fv_option_number(row, &optimizer->settings, value)
                           : fv_fail_unknown_option(table, "", option);
    return status == FV_OK ? FV_OK : fail_in_method(optimizer->method);
}

fv_status fv_optimizer_send_rule(fv_optimizer *optimizer, fv_context *ctx) {
    if (optimizer->rule_is_current) return FV_OK;
    const fv_optimizer_settings *s = &optimizer->settings;
    bool is_sgd = optimizer->method == FV_METHOD_SGD;
    double rule[FV_RULE_COUNT] = {
        [FV_RULE_RATE] = s->lr,
        [FV_RULE_DECAY] = s->weight_decay,
        [FV_RULE_BETA1] = is_sgd ? s->momentum : s->betas[0],
        [FV_RULE_BETA2] = is_sgd ? s->dampening : s->betas[1],
        [FV_RULE_EPSILON] = s->eps,
        [FV_RULE_NESTEROV] = s->nesterov,
        [FV_RULE_SIGN] = s->maximize ? -1 : 1,
        [FV_RULE_CLIP] = s->clip_norm,
    };
    FV_TRY(fv_write(ctx, optimizer->rule, FV_F64, rule));
    optimizer->rule_is_current = true;
    return FV_OK;
}
