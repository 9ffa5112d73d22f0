/* The data that `train` is given. */
#ifndef CLI_DATA_SETS_H
#define CLI_DATA_SETS_H

#include "arguments.h"

typedef struct data_sets {
    fv_data *training, *validation, *test; /* the last two may be NULL */
} data_sets;

void release_data_sets(data_sets *sets);

/* From --data, --validation and the flags for reading them. The model may be NULL; its meta may say
 * how to prepare them. */
fv_status load_data_sets(const arguments *args, const fv_layer *model, data_sets *sets);

/* How many outputs a model needs for each item; 0 if the data does not say. */
int64_t output_count(const fv_data *data);

/* Lends --loss, or else the loss that suits the target. Fails for one that cannot. */
const char *choose_loss(const arguments *args, const fv_data *data);

/* Fails unless the model takes each set's inputs, and scores just the classes that a set names. */
fv_status check_data_sets_fit(const data_sets *sets, const fv_layer *model, int64_t batch);

/* Fails with FV_ERROR_VALUE, naming the element, if data in memory has a NaN or an infinity. */
fv_status check_data_finite(const fv_data *data);

#endif
