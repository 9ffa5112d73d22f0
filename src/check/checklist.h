/* The checks in their order, and the record of running them on one layer. */
#ifndef FV_CHECK_CHECKLIST_H
#define FV_CHECK_CHECKLIST_H

#include "check/trial.h"

enum { FV_CHECK_COUNT = 15 };

typedef struct fv_check_kind {
    const char *name, *claim;
    fv_status (*run)(fv_trial *trial); /* NULL for a precision */
    fv_precision precision;
    bool only_counts; /* so it has no error to measure */
} fv_check_kind;

/* Each check may rely on those before it. */
extern const fv_check_kind fv_checklist[FV_CHECK_COUNT];

typedef enum fv_verdict { FV_NOT_RUN, FV_PASSED, FV_SKIPPED, FV_FAILED } fv_verdict;

typedef struct fv_line {
    fv_verdict verdict;
    fv_notes notes;
} fv_line;

typedef struct fv_record {
    fv_signature signature;
    fv_status status;
    int mode_count;                   /* training, then inference if it needed checks of its own */
    fv_line lines[2][FV_CHECK_COUNT]; /* by mode */
    const fv_check_kind *failed;      /* in the last mode; NULL also if no check could start */
    fv_saved_error cause;             /* of a failure */
    fv_notes latest;
} fv_record;

/* Prepares the trial and runs the checks, up to the first that fails. The trial is left in that
 * check's mode, for the caller to free before the record goes. */
fv_status fv_run_checklist(fv_trial *trial, fv_record *record);

/* Whether all the checks before this one held in the last mode. */
bool fv_record_reached(const fv_record *record, fv_status (*check)(fv_trial *trial));

/* Lends the line's remark, or the cause of its failure. */
static inline const char *fv_line_text(const fv_record *record, const fv_line *line) {
    return line->verdict == FV_FAILED ? record->cause.message : line->notes.remark;
}

#endif
