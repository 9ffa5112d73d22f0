#include "commands.h"

#include "ready_models.h"
#include "system.h"

#include <string.h>

fv_context *open_context(const arguments *args, const char *usual_device) {
    return open_context_in(NULL, args, usual_device);
}

fv_context *open_context_in(const fv_cluster *cluster, const arguments *args,
                            const char *usual_device) {
    const char *device = args->device ? args->device : usual_device;
    SCOPED_MEMORY char *options =
        format_text("seed=%lld, deterministic=%d, find_nan=%d%s%s%s", (long long)args->seed,
                    args->deterministic, args->find_nan, device ? ", device=\"" : "",
                    device ? device : "", device ? "\"" : "");
    if (!options) return NULL;
    fv_context *ctx = cluster ? fv_cluster_context(cluster, options) : fv_context_new(options);
    if (!ctx && fv_error_code() == FV_ERROR_OPTION) fail_in(FV_ERROR_ARGUMENT, NULL);
    if (ctx && args->memory_limit <= INT64_MAX >> 20)
        fv_limit_memory(ctx, args->memory_limit << 20);
    return ctx;
}

/* Rank 0 reports any rank's failure. If another did too, mpirun might end the job before that. */
fv_status run_in_cluster(const arguments *args, cluster_work work) {
    SCOPED fv_cluster *cluster = fv_cluster_join(NULL);
    NEED(cluster);
    bool speaks = fv_cluster_rank(cluster) == 0;
    if (!speaks) silence_notes();
    fv_status status = fv_cluster_agree(cluster, work(args, cluster));
    return speaks || status == FV_ERROR_CLUSTER ? status : FV_OK;
}

fv_layer *load_model(const arguments *args, fv_context *ctx) {
    char options[32] = "";
    if (args->precision) snprintf(options, sizeof options, "precision=%s", args->precision);
    SCOPED fv_layer *model = load_file_or_ready_model(args->model, options);
    if (!model || (args->weights && fv_load_weights(model, args->weights) != FV_OK)) return NULL;
    return !ctx || fv_to(model, ctx) == FV_OK ? fv_ref(model) : NULL;
}

/* It may start with a byte order mark, a no-break space or a comment, as in "$(cat loss.json)". */
static bool is_json(const char *text) {
    text += strspn(text, "\xef\xbb\xbf\xc2\xa0 \t\r\n");
    bool is_comment = *text == '#' || (*text == '/' && (text[1] == '/' || text[1] == '*'));
    return *text == '{' || (is_comment && strchr(text, '{'));
}

/* Passes on what a flag's text made, or makes its failure a wrong call. */
static void *made_from(const char *flag_name, void *object) {
    if (!object && fv_error_code() != FV_ERROR_MEMORY) fail_in(FV_ERROR_ARGUMENT, flag_name);
    return object;
}

static bool is_model_name(const char *path) {
    const char *ending = strrchr(path, '.');
    return ending && is_among(ending, strlen(ending), ".json|.safetensors");
}

fv_layer *make_loss(const arguments *args, const fv_layer *model, const char *text) {
    char precision[16], options[32];
    if (fv_layer_get(model, "precision", precision, sizeof precision) != FV_OK) return NULL;
    snprintf(options, sizeof options, "precision=%s", precision);
    const char *ending = strrchr(text, '.');
    bool is_file = is_model_name(text) || (ending && strcmp(ending, ".zip") == 0);
    if (!is_json(text) && is_file) return fv_load(text, options);
    SCOPED fv_layer *loss =
        made_from("--loss", is_json(text) ? fv_layer_from_json(text) : fv_layer_new(text, NULL));
    if (!loss || (!args->precision && strstr(text, "\"precision\""))) return fv_ref(loss);
    return fv_layer_set(loss, options) == FV_OK ? fv_ref(loss) : NULL;
}

fv_optimizer *make_optimizer(fv_layer *model, const char *text, const char *options) {
    return made_from("--optimizer", is_json(text) ? fv_optimizer_from_json(model, text)
                                                  : fv_optimizer_new(model, text, options));
}

fv_status check_apart(const char *name, const char *written, const char *what, const char *other) {
    if (!written || !other || !is_same_place(written, other)) return FV_OK;
    return fv_fail(FV_ERROR_ARGUMENT, "%s would overwrite the %s %s", name, what, other);
}

fv_status check_model_destination(const char *path) {
    if (!is_model_name(path))
        return fv_fail(FV_ERROR_ARGUMENT, "%s: a model's name must end in .json or .safetensors",
                       path);
    return check_destination(path);
}
