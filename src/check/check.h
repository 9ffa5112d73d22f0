/* All that fv_check finds out, kept whole so that a page can be made of it. */
#ifndef FV_CHECK_CHECK_H
#define FV_CHECK_CHECK_H

#include "check/culprit.h"

/* The row of an option table, for a struct with the member `samples`. */
#define FV_SAMPLES_OPTION(type) FV_OPTION(type, samples, INT, "48", "[1, 1000000]", NULL)

typedef struct fv_inquiry {
    fv_context *ctx;
    fv_trial trial;
    fv_record record;
    fv_culprit culprit;
    fv_buffer *text;
    fv_saved_error outcome; /* the failure; or the caller's last error, if all checks held */
} fv_inquiry;

#define FV_SCOPED_INQUIRY __attribute__((cleanup(fv_inquiry_free)))
void fv_inquiry_free(fv_inquiry *inquiry);

/* Runs the checks, and fails only if the shapes do not fit or memory runs out. The inquiry starts
 * as zeros, and has the context until it is freed. */
fv_status fv_inquire(fv_inquiry *inquiry, fv_context *ctx, const fv_layer *layer,
                     const char *shapes, int64_t samples);

/* Hands over the text, and returns the status with its error, as fv_check does. */
fv_status fv_inquiry_conclude(fv_inquiry *inquiry, fv_buffer **text);

/* As "[4, 3] integers [4] -> [4, 2]". */
void fv_signature_print(fv_buffer *out, const fv_signature *signature);

#endif
