/* Seeded random networks with much to fuse, and training them. */
#ifndef TESTS_FUSION_NETWORKS_H
#define TESTS_FUSION_NETWORKS_H

#include "train/fixtures.h"

/* Some seeds give networks from a list, of the layers that the random ones lack. All after those
 * give networks with views, nesting and shared weights. */
enum { FIRST_LISTED_SEED = 300, LISTED_SEEDS = 7, FIRST_TANGLED_SEED = 307 };

/* Returns a new network. One seed gives one network, with the same weights. */
fv_layer *seeded_network(int seed, const char *precision);

/* Takes the context, and has that network and SGD with a schedule. */
trainer random_trainer(fv_context *ctx, int seed, const char *precision);

/* Returns new tensors for such a network: images, and labels. */
void random_batch(int seed, int number, fv_tensor *batch[2]);

/* Expects the two to have had the same losses, and to have the same weights and statistics. */
bool expect_same_training(const trainer *a, const trainer *b, double tolerance);

#endif
