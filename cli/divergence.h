/* Telling why training came to nothing. */
#ifndef CLI_DIVERGENCE_H
#define CLI_DIVERGENCE_H

#include "arguments.h"

/* Adds the likely cause to fv_fit's FV_ERROR_NOT_FINITE. */
fv_status explain_divergence(const arguments *args, const fv_data *data);

/* After a run that ended well, fails if its model is not worth saving. */
fv_status check_outcome(fv_layer *model, const fv_optimizer *optimizer, const fv_data *data,
                        int64_t skipped_steps);

#endif
