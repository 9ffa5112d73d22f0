/* The options of fv_fit, whose struct may be that of an earlier or later version. */
#include "train/fit.h"

/* Stands for the default loss, optimizer or cluster, so that NULL can stand for one that failed to
 * be made. Releasing it does no harm. */
static fv_object unset = {.references = INT64_MAX / 2, .type = FV_TYPE_COUNT};

static const fv_fit_options default_options = {.size = sizeof default_options,
                                               .epochs = 1,
                                               .batch = 32,
                                               .shuffle = true,
                                               .loss = (fv_layer *)&unset,
                                               .optimizer = (fv_optimizer *)&unset,
                                               .accumulate = 1,
                                               .cluster = (fv_cluster *)&unset};

void fv_fit_defaults(fv_fit_options *options, size_t size) {
    if (!FV_GIVEN(options) || size < sizeof options->size) return;
    options->size = size; /* a wrong one stays, for fv_fit to refuse */
    if (size > FV_LARGEST_PUBLIC_STRUCT) return;
    memset(options, 0, size);
    memcpy(options, &default_options, FV_MIN(size, sizeof default_options));
    options->size = size;
}

static fv_status copy_options(const fv_fit_options *given, fv_fit_options *options) {
    size_t size = given->size;
    if (size < sizeof given->size || size > FV_LARGEST_PUBLIC_STRUCT ||
        size % sizeof given->size != 0)
        return fv_fail(FV_ERROR_ARGUMENT,
                       "the options' size is %zu: fill them with fv_fit_defaults first", size);
    if (fv_has_unknown_members(given, size, sizeof *options))
        return fv_fail(FV_ERROR_OPTION, "an option is set that Fovea %s does not know", FV_VERSION);
    memcpy(options, given, FV_MIN(size, sizeof *options));
    return FV_OK;
}

static fv_status check_at_least(const char *name, int64_t value, int least) {
    if (value >= least) return FV_OK;
    return fv_fail(FV_ERROR_OPTION, "%s must be at least %d, got %lld", name, least,
                   (long long)value);
}

static fv_status check_needs(const char *name, bool is_set, const char *other, const void *value) {
    if (!is_set || value) return FV_OK;
    return fv_fail(FV_ERROR_OPTION, "%s needs %s, which is NULL", name, other);
}

static fv_status check_validation(const fv_fit_options *options) {
    FV_TRY(check_at_least("patience", options->patience, 0));
    FV_TRY(check_needs("patience", options->patience > 0, "validation", options->validation));
    if (!(options->min_delta >= 0))
        return fv_fail(FV_ERROR_OPTION, "min_delta must be at least 0, got %s",
                       fv_number_text(options->min_delta).text);
    if (!options->validation) return FV_OK;
    FV_NEED(FV_IS(options->validation, DATA));
    if (fv_data_size(options->validation) != 0) return FV_OK;
    return fv_fail(FV_ERROR_SHAPE, "the validation set has no items");
}

fv_status fv_fit_read_options(const fv_fit_options *given, fv_fit_options *options) {
    *options = default_options;
    if (given) FV_TRY(copy_options(given, options));
    if (options->cluster == default_options.cluster)
        options->cluster = NULL;
    else
        FV_NEED(FV_IS(options->cluster, CLUSTER));
    if (!fv_works_jointly(options->cluster)) options->cluster = NULL;
    if (!fv_is_first_rank(options->cluster)) options->progress = NULL;
    return FV_OK;
}

fv_status fv_fit_check_options(const fv_fit_options *options) {
    FV_TRY(check_at_least("epochs", options->epochs, 0));
    FV_TRY(check_at_least("batch", options->batch, 1));
    FV_TRY(check_at_least("accumulate", options->accumulate, 1));
    FV_TRY(check_at_least("report_every", options->report_every, 0));
    FV_TRY(check_at_least("checkpoint_every", options->checkpoint_every, 0));
    FV_TRY(check_needs("checkpoint_every", options->checkpoint_every > 0, "checkpoint",
                       options->checkpoint));
    if (options->checkpoint) FV_TRY(fv_checkpoint_check_name(options->checkpoint));
    if (options->interrupt_checkpoint)
        FV_TRY(fv_checkpoint_check_name(options->interrupt_checkpoint));
    return check_validation(options);
}

/* In f32 it would round the gradients of an f64 network. */
static fv_layer *default_loss_for(const fv_layer *network) {
    return fv_cross_entropy(network->common.precision == FV_PRECISION_F64 ? "precision=f64" : NULL);
}

fv_step *fv_fit_make_step(fv_context *given, fv_layer *network, const fv_fit_options *options) {
    FV_SCOPED fv_context *ctx = fv_context_or_weights(given, network, fv_host_device());
    if (!ctx || !FV_GIVEN(options->loss) || !FV_GIVEN(options->optimizer)) return NULL;
    FV_SCOPED fv_layer *loss =
        options->loss == default_options.loss ? default_loss_for(network) : fv_ref(options->loss);
    FV_SCOPED fv_optimizer *optimizer = options->optimizer == default_options.optimizer
                                            ? fv_adamw(network, NULL)
                                            : fv_ref(options->optimizer);
    if (!FV_IS(loss, LAYER) || !FV_IS(optimizer, OPTIMIZER)) return NULL;
    if (fv_optimizer_searches(optimizer) && options->accumulate > 1)
        return FV_FAIL_NULL(
            FV_ERROR_OPTION,
            "fv_fit: accumulate does not apply to %s, whose steps take all the data",
            fv_optimizer_type(optimizer).text);
    if (fv_optimizer_searches(optimizer) && options->cluster)
        return FV_FAIL_NULL(FV_ERROR_OPTION, "fv_fit: %s cannot train on a cluster",
                            fv_optimizer_type(optimizer).text);
    return fv_step_make(ctx, network, loss, optimizer);
}
