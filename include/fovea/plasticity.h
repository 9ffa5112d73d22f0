/* Synaptic plasticity, for many connections of different sizes in one launch. fovea.h does not
 * bring this header in.
 *
 * Neurons are numbered, and what they have, such as an activity, is a vector with a value for each.
 * A connection joins every neuron of one range, `pre`, to every neuron of another, `post`. Its
 * weights are a row-major [post, pre] matrix, and those of all connections lie one after another in
 * one vector. `ctx` must not be NULL. */
#ifndef FOVEA_PLASTICITY_H
#define FOVEA_PLASTICITY_H

#include <fovea/context.h>
#include <fovea/tensor.h>

FV_BEGIN_C

typedef struct fv_connections fv_connections;

/* Returns new connections on the context's device. Each has four numbers in `ranges`: its first pre
 * neuron and their count, then its first post neuron and their count. Fails if one is negative. */
FV_API fv_connections *fv_connections_new(fv_context *ctx, const int64_t *ranges, int64_t count);

/* The length of the vector of weights; -1 for NULL. */
FV_API int64_t fv_synapse_count(const fv_connections *connections);

/* Returns a new view of one connection's matrix in such a vector. */
FV_API fv_tensor *fv_connection_matrix(const fv_connections *connections, fv_tensor *synapses,
                                       int64_t index);

/* The two rules fill `delta`, a vector like the weights, and change nothing else. Their tensors are
 * dense vectors of one type, f32 or f64, on the device of the context and the connections. Those of
 * neurons must reach the last neuron that is read in them. Any other tensor is an error that names
 * it. */

/* Bienenstock, Cooper and Munro: delta[i][j] = rate post[i] (post[i] - theta[i]) pre[j].
 *
 *   rate   (required)
 *   limit  a delta is 0 where |w + delta| would be greater (none) */
FV_API fv_status fv_bcm(fv_context *ctx, const fv_connections *connections, fv_tensor *delta,
                        fv_tensor *w, fv_tensor *pre, fv_tensor *post, fv_tensor *theta,
                        const char *options);

/* Short-term plasticity: delta[i][j] = calcium[i] resources[i] / U w0[i][j] - w[i][j], where `w0`
 * has the weights at rest.
 *
 *   U  the share of its resources that a synapse at rest releases (0.2) */
FV_API fv_status fv_short_term_plasticity(fv_context *ctx, const fv_connections *connections,
                                          fv_tensor *delta, fv_tensor *w, fv_tensor *w0,
                                          fv_tensor *calcium, fv_tensor *resources,
                                          const char *options);

FV_END_C

#endif
