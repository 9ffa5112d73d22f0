/* The path that an iteration searches: x + t * direction + t * (1 - t) * bend, kept within the
 * bounds. L-BFGS has no bend. QQN's makes the path leave along steepest descent, and still reach
 * the point of L-BFGS at t = 1. */
#ifndef FV_TRAIN_SEARCH_PATH_H
#define FV_TRAIN_SEARCH_PATH_H

#include "train/landscape.h"
#include "train/line_search.h"

/* All zeros can be freed. */
typedef struct fv_search_path {
    fv_landscape *land;
    const fv_point *start;
    fv_tensor *direction;
    fv_tensor *bend;    /* NULL for L-BFGS */
    fv_tensor *is_free; /* 0 where a bound decides the step; NULL without bounds */
    bool is_steepest;   /* the history had no say in it */
} fv_search_path;

fv_status fv_search_path_make(fv_search_path *path, fv_landscape *land, const fv_point *start);
void fv_search_path_free(fv_search_path *path);

/* Lays the path from where its start now is, and gives a search along it. That is of no use unless
 * its first slope is negative. */
fv_status fv_search_path_choose(fv_search_path *path, fv_line_search *search);

/* Puts the trial point at `t`, with the statistics of the start. */
fv_status fv_search_path_go(const fv_search_path *path, double t);

/* Completes the trial point at `t`, whose evaluation has been queued. */
fv_status fv_search_path_read(const fv_search_path *path, double t, fv_probe *probe);

#endif
