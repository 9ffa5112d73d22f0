/* The commands, each in the file of its name, and what they make from the flags that they share. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "arguments.h"

extern const command bench_command, check_command, convert_command, eval_command, info_command,
    predict_command, train_command;

#define MODEL_OPERAND REQUIRED_FLAG("MODEL", NULL, TEXT, model, "a .json or .safetensors model")

#define IMAGES_FLAG                                                                                \
    OPTIONAL_FLAG("--images", "OPTIONS", TEXT, images,                                             \
                  "such as \"resize=256, crop=224\" (as the model's meta says)")

/* Returns a new context from --device and --seed. Without --device it is on `usual_device`, or for
 * NULL on the library's choice. */
fv_context *open_context(const arguments *args, const char *usual_device);

/* The same for one rank of a cluster, which may be NULL. */
fv_context *open_context_in(const fv_cluster *cluster, const arguments *args,
                            const char *usual_device);

/* Runs the work in every rank that mpirun has started, or else in this process alone. */
typedef fv_status (*cluster_work)(const arguments *args, fv_cluster *cluster);
fv_status run_in_cluster(const arguments *args, cluster_work work);

/* Returns the new model, after --precision and --weights. Given a context, it is on that device,
 * and weights that no file gave come from that seed. */
fv_layer *load_model(const arguments *args, fv_context *ctx);

/* Returns a new loss, from a type, JSON or a model file, at the model's precision unless
 * the JSON names one that --precision does not replace. */
fv_layer *make_loss(const arguments *args, const fv_layer *model, const char *text);

/* Returns a new optimizer, from a type with these options or from JSON. */
fv_optimizer *make_optimizer(fv_layer *model, const char *text, const char *options);

/* Fails if a model could not be saved at `path`, for its ending or its folder. */
fv_status check_model_destination(const char *path);

/* Fails if the flag `name` would write over `other`, which is the `what`. Either may be NULL. */
fv_status check_apart(const char *name, const char *written, const char *what, const char *other);

#endif
