/* What the training tests share. */
#ifndef TESTS_TRAIN_FIXTURES_H
#define TESTS_TRAIN_FIXTURES_H

#include "support/test.h"

enum { TRAIN_FEATURES = 4, TRAIN_CLASSES = 3 };

/* Returns a new classifier with the entries "hidden" and "head", and no weights yet. */
fv_layer *train_classifier(void);

/* Return new host tensors: noise, and for each row which of its first features is the largest. */
fv_tensor *train_inputs(int64_t count, int seed);
fv_tensor *train_labels(const fv_tensor *inputs);

/* Returns a new data set of those two. */
fv_data *train_data(int64_t count, int seed);

/* Lends a weight's tensor. */
fv_tensor *train_weight(fv_layer *layer, const char *name);

/* The largest difference between two layers' weights; NaN if they cannot be compared. */
double train_weight_distance(fv_layer *a, fv_layer *b);

/* One step on such a batch. */
fv_status train_run(fv_step *step, int64_t count, int seed);

#endif
