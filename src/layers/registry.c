#include "layers/registry.h"

#include "core/floats.h"
#include "layers/build.h"
#include "refcount/lock.h"

enum { MAX_USER_CLASSES = 256 };

static const fv_layer_class *const built_in[] = {
#define X(type) &fv_##type##_class,
    FV_BUILT_IN_LAYERS(X)
#undef X
};

/* Entries never change once counted, so readers need no lock. */
static fv_layer_class user_classes[MAX_USER_CLASSES];
static atomic_int user_class_count;
static fv_lock lock = FV_LOCK(FV_FORK_RESETS);

const fv_layer_class *fv_registered_layer(int index) {
    if (index < 0) return NULL;
    if (index < FV_LENGTH(built_in)) return built_in[index];
    index -= FV_LENGTH(built_in);
    return index < atomic_load(&user_class_count) ? &user_classes[index] : NULL;
}

bool fv_is_built_in(const fv_layer_class *class) {
    for (int i = 0; i < FV_LENGTH(built_in); i++)
        if (built_in[i] == class) return true;
    return false;
}

static const fv_layer_class *class_of_type(const char *type) {
    const fv_layer_class *class;
    for (int i = 0; (class = fv_registered_layer(i)); i++)
        if (strcmp(class->type, type) == 0) break;
    return class;
}

const fv_layer_class *fv_find_class(const char *type) {
    const fv_layer_class *class = class_of_type(type);
    if (class) return class;
    const char *modes = fv_option_find(fv_activation_class.options, "mode")->allowed;
    int mode = fv_word_index(modes, type);
    if (mode >= 0)
        return FV_FAIL_NULL(
            FV_ERROR_OPTION,
            "unknown layer type \"%s\"; did you mean \"activation\" with the mode \"%s\"?", type,
            fv_word_at(modes, mode).text);
    fv_guess guess = {.given = type};
    for (int i = 0; (class = fv_registered_layer(i)); i++)
        fv_guess_consider(&guess, class->type, strlen(class->type));
    fv_guess_fail(&guess, FV_ERROR_OPTION, "layer type");
    return NULL;
}

static fv_status check_class(const fv_layer_class *class) {
    if (!class->eval || !class->accumulate)
        return fv_fail(FV_ERROR_ARGUMENT, "it needs both `eval` and `accumulate`");
    if (class->flags & ~(FV_LAYER_OF_A_USER | (2 * FV_LAYER_WIDE_WEIGHTS - 1)) ||
        fv_has_unknown_members(class, class->size, sizeof *class))
        return fv_fail(FV_ERROR_ARGUMENT, "it has flags or members that Fovea %s does not know",
                       FV_VERSION);
    if (class->min_inputs < 0 || class->max_inputs < -1)
        return fv_fail(FV_ERROR_ARGUMENT, "its `min_inputs` or `max_inputs` is negative");
    if (class->settings_size > INT32_MAX)
        return fv_fail(FV_ERROR_ARGUMENT, "its `settings_size` is too large");
    if (class->max_inputs > 0 && class->max_inputs < class->min_inputs)
        return fv_fail(FV_ERROR_ARGUMENT, "its `max_inputs` is less than its `min_inputs`");
    for (const fv_option *option = class->options; option && option->name; option++)
        if (fv_json_key_is_known(option->name, FV_RESERVED_KEYS))
            return fv_fail(FV_ERROR_ARGUMENT, "the name \"%s\" is reserved", option->name);
    return fv_options_check(class->options, class->settings_size);
}

static fv_status add_class(const fv_layer_class *class) {
    const fv_layer_class *known = class_of_type(class->type);
    if (known && known->eval == class->eval && known->accumulate == class->accumulate &&
        known->options == class->options)
        return FV_OK;
    if (known) return fv_fail(FV_ERROR_STATE, "another class has that type");
    int count = atomic_load(&user_class_count);
    if (count == MAX_USER_CLASSES)
        return fv_fail(FV_ERROR_STATE, "%d classes are the limit", MAX_USER_CLASSES);
    user_classes[count] = *class;
    user_classes[count].size = sizeof *class;
    user_classes[count].flags |= FV_LAYER_OF_A_USER;
    atomic_store(&user_class_count, count + 1);
    return FV_OK;
}

fv_status fv_register_layer(const fv_layer_class *layer_class) {
    FV_NEED(FV_GIVEN(layer_class));
    if (layer_class->size < sizeof *layer_class || !layer_class->type || !*layer_class->type)
        return fv_fail(FV_ERROR_ARGUMENT, "a layer class needs its `size` and a `type`");
    fv_status status = check_class(layer_class);
    if (status == FV_OK) {
        fv_lock_take(&lock);
        status = add_class(layer_class);
        fv_lock_release(&lock);
    }
    return status == FV_OK ? FV_OK : fv_fail_within("layer class \"%s\"", layer_class->type);
}
