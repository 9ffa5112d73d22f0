/* The built-in layers. Each function returns a new layer, and fails as fv_layer_new does.
 * docs/layers.md lists the options. */
#ifndef FOVEA_LAYERS_H
#define FOVEA_LAYERS_H

#include <fovea/layer.h>

FV_BEGIN_C

#define FV_SEQUENTIAL(...) fv_network(NULL, FV_LIST(fv_layer *, __VA_ARGS__))
#define FV_NETWORK(options, ...) fv_network(options, FV_LIST(fv_layer *, __VA_ARGS__))

/* Takes the layers, and runs them in order. Each reads the one before it, unless it was made with
 * `from`. Options: `inputs=[a, b]`, `output=name`, `tie={head.weight=table.weight}`. A layer
 * listed twice is applied twice, with the same weights. */
FV_API fv_layer *fv_network(const char *options, fv_layer *const *layers, int count);

/* An entry for fv_network that applies the earlier entry `name` again. Options: `name`, `from`. */
FV_API fv_layer *fv_same_as(const char *name, const char *options);

typedef enum fv_activation_mode {
    FV_RELU = 0,
    FV_SIGMOID = 1,
    FV_TANH = 2,
    FV_ELU = 3,
    FV_SILU = 4,
    FV_RELU6 = 5,
    FV_LEAKY_RELU = 6,
    FV_GELU = 7,
    FV_GELU_TANH = 8,
    FV_SOFTPLUS = 9,
    FV_MISH = 10,
    FV_HARDSWISH = 11,
    FV_HARDSIGMOID = 12,
    FV_IDENTITY = 13
} fv_activation_mode;

/* alpha * f(x), element by element. */
FV_API fv_layer *fv_activation(fv_activation_mode mode, const char *options);

/* A leaky ReLU that learns its slope: one in all, or one for each channel of [N, C, ...]. */
FV_API fv_layer *fv_prelu(int64_t num_parameters, const char *options);

/* In training, zeroes each element with probability `p` and divides the others by 1 - p. A seed
 * gives the same masks on every device. */
FV_API fv_layer *fv_dropout(double p, const char *options);

/* Adds normal noise, in training only. */
FV_API fv_layer *fv_gaussian_noise(double deviation, const char *options);

/* x W' + b on the last axis. */
FV_API fv_layer *fv_dense(int64_t in_features, int64_t out_features, const char *options);

/* The same for a W with only `nonzeros` values, at places drawn from the seed and spread evenly
 * over its rows. fv_sparse_dense_from, in fovea/sparse.h, copies them from a matrix. */
FV_API fv_layer *fv_sparse_dense(int64_t in_features, int64_t out_features, int64_t nonzeros,
                                 const char *options);

/* These work on [N, C, H, W]. For an oblong window pass 0 and "kernel_size=[3, 5]". */
FV_API fv_layer *fv_conv2d(int64_t in_channels, int64_t out_channels, int64_t kernel_size,
                           const char *options);
FV_API fv_layer *fv_max_pool2d(int64_t kernel_size, const char *options);
FV_API fv_layer *fv_avg_pool2d(int64_t kernel_size, const char *options);

/* As fv_conv2d, on [N, C, L] and on [N, C, D, H, W]. */
FV_API fv_layer *fv_conv1d(int64_t in_channels, int64_t out_channels, int64_t kernel_size,
                           const char *options);
FV_API fv_layer *fv_conv3d(int64_t in_channels, int64_t out_channels, int64_t kernel_size,
                           const char *options);

/* The transpose of fv_conv2d, whose `stride` enlarges the image. */
FV_API fv_layer *fv_conv_transpose2d(int64_t in_channels, int64_t out_channels, int64_t kernel_size,
                                     const char *options);

/* As fv_conv2d with no bias, but it accepts any number of channels that divides `filters`. */
FV_API fv_layer *fv_filter_bank(int64_t filters, int64_t kernel_size, const char *options);

/* Averages [N, C, H, W] down to a fixed size. For an oblong pass 0 and "output_size=[3, 5]". */
FV_API fv_layer *fv_adaptive_avg_pool2d(int64_t output_size, const char *options);

/* By the nearest pixel, or with "mode=bilinear". For a fixed size pass 0 and "size=[48, 64]". */
FV_API fv_layer *fv_upsample(int64_t scale_factor, const char *options);

/* `pad` has the amounts before and after each axis, the last axis first, as in
 * fv_pad(FV_LIST(int64_t, 1, 1, 2, 2), "mode=reflect"). */
FV_API fv_layer *fv_pad(const int64_t *pad, int count, const char *options);

/* Brings [N, C, H, W] to a size, about its centre. For an oblong pass 0 and "size=[3, 5]". */
FV_API fv_layer *fv_crop_or_pad(int64_t size, const char *options);

/* From [N, C factor factor, H, W] to [N, C, H factor, W factor], and back. */
FV_API fv_layer *fv_pixel_shuffle(int64_t factor, const char *options);
FV_API fv_layer *fv_pixel_unshuffle(int64_t factor, const char *options);

/* The first cuts images into tiles that join the batch. The second reads what became of those, and
 * the images, and puts the tiles side by side. */
FV_API fv_layer *fv_split_tiles(int64_t size, const char *options);
FV_API fv_layer *fv_join_tiles(int64_t size, const char *options);

/* These work on [N, C, ...]. In training, unless it is frozen, batch norm uses the batch's
 * statistics and updates its running ones; it then fails on just one value for each channel. */
FV_API fv_layer *fv_batch_norm(int64_t num_features, const char *options);
FV_API fv_layer *fv_group_norm(int64_t num_groups, int64_t num_channels, const char *options);
FV_API fv_layer *fv_local_response_norm(int64_t size, const char *options);

/* Over the last axis. For several axes pass 0 and "normalized_shape=[3, 5]". */
FV_API fv_layer *fv_layer_norm(int64_t normalized_shape, const char *options);
FV_API fv_layer *fv_rms_norm(int64_t normalized_shape, const char *options);

/* A row of a table for each index of an integer input, which gains a last axis. An index out of
 * range is FV_ERROR_VALUE: at once on the CPU, and at the next read on a GPU. */
FV_API fv_layer *fv_embedding(int64_t num_embeddings, int64_t embedding_dim, const char *options);

/* These work on sequences [N, T, features], and can run them piece by piece: see fv_eval_carrying.
 * A second input of attention, [N, T], is 0 at the keys to ignore. */
FV_API fv_layer *fv_position_embedding(int64_t max_length, int64_t embedding_dim,
                                       const char *options);
FV_API fv_layer *fv_attention(int64_t embed_dim, int64_t num_heads, const char *options);
FV_API fv_layer *fv_lstm(int64_t input_size, int64_t hidden_size, const char *options);
FV_API fv_layer *fv_gru(int64_t input_size, int64_t hidden_size, const char *options);

/* Inputs: queries, keys and values, each [N, heads, T, D]. */
FV_API fv_layer *fv_scaled_dot_product_attention(const char *options);

/* Along `dim`: by default, the last axis. */
FV_API fv_layer *fv_softmax(const char *options);
FV_API fv_layer *fv_log_softmax(const char *options);

/* Two or more inputs, broadcast as in NumPy. */
FV_API fv_layer *fv_add(const char *options);
FV_API fv_layer *fv_multiply(const char *options);

/* Two inputs, broadcast as in NumPy. */
FV_API fv_layer *fv_subtract(const char *options);
FV_API fv_layer *fv_divide(const char *options);

/* An element-wise function in words, which docs/formulas.md describes:
 * fv_formula("x * tanh(a * x)", "parameters={a={init=1}}"). */
FV_API fv_layer *fv_formula(const char *formula, const char *options);

/* The matrix product of two inputs; axes before the last two broadcast. */
FV_API fv_layer *fv_matmul(const char *options);

/* Squared distances between points [..., D] and [M, D]; and Gaussians round learnt centres. */
FV_API fv_layer *fv_pairwise_distance(const char *options);
FV_API fv_layer *fv_rbf(int64_t in_features, int64_t out_features, const char *options);

typedef enum fv_reduce_mode {
    FV_SUM_OF = 0,
    FV_MEAN_OF = 1,
    FV_MAX_OF = 2,
    FV_ARGMAX_OF = 3
} fv_reduce_mode;

/* Over the axes in `dims`: by default, all. */
FV_API fv_layer *fv_reduce(fv_reduce_mode mode, const char *options);

/* Merges a run of axes: by default, all but the first. */
FV_API fv_layer *fv_flatten(const char *options);

/* `shape` leaves out the batch axis, and may hold one -1. */
FV_API fv_layer *fv_reshape(fv_shape shape, const char *options);

/* Gives the first input's items the shape of the second's. */
FV_API fv_layer *fv_reshape_as(const char *options);

/* `dims` names the input's axis for each of the output's, as in FV_SHAPE(0, 2, 1). */
FV_API fv_layer *fv_permute(fv_shape dims, const char *options);

/* Part of one axis, as in fv_slice(1, "start=1, stop=-1, step=2"). */
FV_API fv_layer *fv_slice(int64_t dim, const char *options);

/* Joins its inputs along `dim`: by default, axis 1. */
FV_API fv_layer *fv_concat(const char *options);

/* Inputs: values, and integer indices of the same rank that pick along `dim`, as in torch.gather.
 * An index out of range fails as in fv_embedding. */
FV_API fv_layer *fv_gather(int64_t dim, const char *options);

/* The layer of type `parameter`: it gives its own weight, whatever its inputs hold. */
FV_API fv_layer *fv_parameter_layer(fv_shape shape, const char *options);

/* Inputs: logits with the classes last, and integer labels or probabilities. */
FV_API fv_layer *fv_cross_entropy(const char *options);

/* Inputs: a prediction and a target of one shape. Every loss also accepts a third input, of sample
 * weights, which lines up with the first axes of the unreduced loss and multiplies it. */
FV_API fv_layer *fv_mse_loss(const char *options);
FV_API fv_layer *fv_l1_loss(const char *options);
FV_API fv_layer *fv_huber_loss(const char *options);
FV_API fv_layer *fv_bce_with_logits(const char *options);

/* Losses with a copy of `count` class weights, as PyTorch's `weight` and `pos_weight`. They are the
 * layer's state, under those names: saved with it, never trained, and 1 after fv_initialize. */
FV_API fv_layer *fv_weighted_cross_entropy(const double *weight, int64_t count,
                                           const char *options);
FV_API fv_layer *fv_weighted_bce_with_logits(const double *pos_weight, int64_t count,
                                             const char *options);

FV_END_C

#endif
