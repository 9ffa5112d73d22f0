/* A run of L-BFGS or QQN, one iteration at a time. Between them the parameters hold the best point
 * so far, and the caller may change anything: the descent notices, and measures its place anew. */
#ifndef FV_TRAIN_DESCENT_H
#define FV_TRAIN_DESCENT_H

#include "train/search_path.h"

/* It must stay where it is. All zeros can be freed. */
typedef struct fv_descent {
    fv_context *ctx;
    fv_optimizer *optimizer;
    fv_function function;
    double started;
    int64_t evaluations;
    fv_tensor *random_state; /* that every evaluation starts from */

    uint64_t stamp; /* of what the rest was made from */
    fv_landscape land;
    fv_search_path path;
    fv_point here, best; /* the second is the lowest probe of a search */
} fv_descent;

fv_status fv_descent_begin(fv_descent *descent, fv_context *ctx, fv_optimizer *optimizer,
                           fv_function function);
void fv_descent_free(fv_descent *descent);

/* Sets the optimizer's `outcome`, whose `stop` says whether to go on. `max_iter` is left to the
 * caller. */
fv_status fv_descent_iterate(fv_descent *descent);

/* Runs `work` with the random state that evaluations start from, and then puts the context's
 * back. */
fv_status fv_descent_rewound(const fv_descent *descent, fv_status (*work)(void *state),
                             void *state);

#endif
