/* The layer classes by type. A new built-in layer is a file, a line here, and a constructor in
 * fovea/layers.h. */
#ifndef FV_LAYERS_REGISTRY_H
#define FV_LAYERS_REGISTRY_H

#include "core/layer.h"

// clang-format off
#define FV_BUILT_IN_LAYERS(X)                                                                      \
    X(network)                                                                                     \
    X(activation)                                                                                  \
    X(prelu)                                                                                       \
    X(dropout)                                                                                     \
    X(gaussian_noise)                                                                              \
    X(dense)                                                                                       \
    X(sparse_dense)                                                                                \
    X(conv1d)                                                                                      \
    X(conv2d)                                                                                      \
    X(conv3d)                                                                                      \
    X(conv_transpose2d)                                                                            \
    X(filter_bank)                                                                                 \
    X(max_pool2d)                                                                                  \
    X(avg_pool2d)                                                                                  \
    X(adaptive_avg_pool2d)                                                                         \
    X(upsample)                                                                                    \
    X(pad)                                                                                         \
    X(crop_or_pad)                                                                                 \
    X(pixel_shuffle)                                                                               \
    X(pixel_unshuffle)                                                                             \
    X(split_tiles)                                                                                 \
    X(join_tiles)                                                                                  \
    X(batch_norm)                                                                                  \
    X(layer_norm)                                                                                  \
    X(rms_norm)                                                                                    \
    X(group_norm)                                                                                  \
    X(local_response_norm)                                                                         \
    X(embedding)                                                                                   \
    X(position_embedding)                                                                          \
    X(attention)                                                                                   \
    X(scaled_dot_product_attention)                                                                \
    X(lstm)                                                                                        \
    X(gru)                                                                                         \
    X(softmax)                                                                                     \
    X(log_softmax)                                                                                 \
    X(add)                                                                                         \
    X(subtract)                                                                                    \
    X(multiply)                                                                                    \
    X(divide)                                                                                      \
    X(formula)                                                                                     \
    X(matmul)                                                                                      \
    X(pairwise_distance)                                                                           \
    X(rbf)                                                                                         \
    X(reduce)                                                                                      \
    X(flatten)                                                                                     \
    X(reshape)                                                                                     \
    X(reshape_as)                                                                                  \
    X(permute)                                                                                     \
    X(slice)                                                                                       \
    X(concat)                                                                                      \
    X(gather)                                                                                      \
    X(parameter)                                                                                   \
    X(cross_entropy)                                                                               \
    X(mse_loss)                                                                                    \
    X(l1_loss)                                                                                     \
    X(huber_loss)                                                                                  \
    X(bce_with_logits)
// clang-format on

#define X(type) extern const fv_layer_class fv_##type##_class;
FV_BUILT_IN_LAYERS(X)
#undef X

bool fv_is_built_in(const fv_layer_class *class);

/* Fails naming the nearest type. */
const fv_layer_class *fv_find_class(const char *type);

#endif
