/* What can be done with any layer; a network is a layer too. Many threads may evaluate one layer at
 * once, each with its own context, as long as none of them changes it. */
#ifndef FOVEA_LAYER_H
#define FOVEA_LAYER_H

#include <fovea/result.h>

FV_BEGIN_C

/* Returns a new layer of a registered type. Besides its own options, every layer takes `name`,
 * `from`, `frozen` and `precision`. Fails with FV_ERROR_OPTION, naming the nearest known name. */
FV_API fv_layer *fv_layer_new(const char *type, const char *options);

/* The same from a layer's JSON, as it stands in a model file but without weights. */
FV_API fv_layer *fv_layer_from_json(const char *json);

/* Lends the layer's type. */
FV_API const char *fv_layer_type(const fv_layer *layer);

/* Changes `precision`, `frozen`, or any option that keeps the shapes of the parameters. On a
 * network the first two replace those of every layer inside. Results made earlier keep the options
 * they were made with. On failure nothing changes. */
FV_API fv_status fv_layer_set(fv_layer *layer, const char *options);

/* Writes an option's value as fv_layer_set reads it: "relu", "0.5", "[3, 2]". Fails if the option
 * is unknown or the text does not fit. */
FV_API fv_status fv_layer_get(const fv_layer *layer, const char *option, char *text,
                              size_t capacity);

/* Reads an option that is one number, or true (1) or false (0). Fails for any other. */
FV_API fv_status fv_layer_get_number(const fv_layer *layer, const char *option, double *value);

/* Lends the layer at a dotted path of entry names, such as "block1.conv". Fails if none is. */
FV_API fv_layer *fv_layer_find(fv_layer *network, const char *path);

/* Applies the shape rules alone, and fails as fv_eval would on such inputs. */
FV_API fv_status fv_layer_output(const fv_layer *layer, const fv_spec *inputs, int count,
                                 fv_spec *output);

/* Returns a new text: a table of the layers with their options and numbers of parameters. */
FV_API fv_buffer *fv_layer_describe(const fv_layer *layer);

/* Returns a new text: a table of each layer's output shape, parameters, FLOPs and memory, with no
 * arithmetic done. `shapes` has one shape for each input, as in "4,3,8,8 4". */
FV_API fv_buffer *fv_layer_summary(const fv_layer *layer, const char *shapes);

/* Returns a new text: the graph, for Graphviz. Its edges show their shapes, unless `shapes` is
 * NULL. */
FV_API fv_buffer *fv_layer_dot(const fv_layer *layer, const char *shapes);

/* Gives every weight a fresh initial value. Without this call, weights get theirs when first
 * needed: from the context's seed in fv_to, fv_eval or fv_fit, and from seed 0 elsewhere. Each call
 * without a context starts that seed anew, so like layers that get their weights apart, as from
 * fv_layer_parameters on each, get the same ones: build the network and call fv_to first.
 * A sparse layer keeps the pattern that it has. */
FV_API fv_status fv_initialize(fv_layer *layer, int64_t seed);

/* Moves the weights to the context's device. Weights left elsewhere are copied on every call. On
 * failure none has moved. */
FV_API fv_status fv_to(fv_layer *layer, fv_context *ctx);

/* Returns a new dictionary of the parameters by dotted name; a shared one is there once. */
FV_API fv_dict *fv_layer_parameters(fv_layer *layer);

/* Lends the parameter's tensor, until it is moved, loaded, initialised or given another precision.
 * An optimizer or fv_tensor_write changes it in place, unless it is a sparse layer's indices. */
FV_API fv_tensor *fv_parameter_tensor(const fv_parameter *parameter);

/* Whether it gets gradients: it is not frozen, state or indices. False for NULL. */
FV_API bool fv_parameter_trainable(const fv_parameter *parameter);

/* Whether the layer updates it itself, like running statistics. False for NULL. */
FV_API bool fv_parameter_is_state(const fv_parameter *parameter);

/* Evaluates the layer and returns a new result. Inputs are moved and converted as needed, and
 * never changed. Fails with FV_ERROR_SHAPE, before any arithmetic, if they do not fit. */
FV_API fv_result *fv_eval(fv_context *ctx, fv_layer *layer, fv_result *const *inputs, int count);

/* The same, but takes the inputs, so that those nobody else holds can be overwritten. */
FV_API fv_result *fv_eval_take(fv_context *ctx, fv_layer *layer, fv_result *const *inputs,
                               int count);

/* As fv_eval, but a sequence goes on from where the last call with this `state` left it: LSTMs and
 * GRUs from their h and c, causal attention from its cache, position embeddings from their place.
 * The state is a dictionary of tensors, such as "rnn.h", and an empty one is the start. Gradients
 * stop at it. On failure it is as it was. docs/sequences.md has more. */
FV_API fv_result *fv_eval_carrying(fv_context *ctx, fv_layer *layer, fv_dict *state,
                                   fv_result *const *inputs, int count);

/* Evaluates a network once, and returns a new dictionary of the results of the entries at these
 * dotted paths, as in "layer3|layer4.0.conv1|fc". `state` is as above, or NULL for none. Fails,
 * before any arithmetic, if a path names no entry. */
FV_API fv_dict *fv_eval_named(fv_context *ctx, fv_layer *network, const char *paths, fv_dict *state,
                              fv_result *const *inputs, int count);

/* Runs inference on a row-major array, whatever the context's modes, and writes the row-major
 * output. Fails if that has more than `capacity` values. */
FV_API fv_status fv_predict(fv_context *ctx, fv_layer *layer, const float *input, fv_shape shape,
                            float *output, int64_t capacity);

FV_END_C

#endif
