/* Open MPI, opened at run time. Its handles are pointers, and versions 3 to 5 share one binary
 * interface, so building needs no header of its. */
#ifndef FV_CLUSTER_MPI_H
#define FV_CLUSTER_MPI_H

#include "refcount/buffer.h"

// clang-format off
#define FV_MPI_FUNCTIONS(X)                                                                        \
    X(Init_thread, (int *argc, char ***argv, int required, int *provided))                         \
    X(Initialized, (int *flag))                                                                    \
    X(Finalize, (void))                                                                            \
    X(Finalized, (int *flag))                                                                      \
    X(Error_string, (int code, char *text, int *length))                                           \
    X(Comm_dup, (void *group, void **copy))                                                        \
    X(Comm_split, (void *group, int color, int key, void **part))                                  \
    X(Comm_split_type, (void *group, int type, int key, void *info, void **part))                  \
    X(Comm_free, (void **group))                                                                   \
    X(Comm_set_errhandler, (void *group, void *handler))                                           \
    X(Comm_rank, (void *group, int *rank))                                                         \
    X(Comm_size, (void *group, int *size))                                                         \
    X(Bcast, (void *values, int count, void *type, int root, void *group))                         \
    X(Allreduce, (const void *from, void *to, int count, void *type, void *op, void *group))       \
    X(Iallreduce, (const void *from, void *to, int count, void *type, void *op, void *group,       \
                   void **request))                                                                \
    X(Testall, (int count, void **requests, int *flag, void *statuses))                            \
    X(Waitall, (int count, void **requests, void *statuses))

#define FV_MPI_HANDLES(X)                                                                          \
    X(comm_world) X(info_null) X(errors_return) X(byte) X(int64_t) X(float) X(double) X(op_sum)    \
    X(op_max)

typedef struct fv_mpi_symbols {
#define X(name, parameters) int (*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    FV_MPI_FUNCTIONS(X)
#undef X
#define X(name) void *mpi_##name;
    FV_MPI_HANDLES(X)
#undef X
} fv_mpi_symbols;
// clang-format on

extern fv_mpi_symbols fv_mpi;

#define FV_MPI_IN_PLACE ((void *)1)
enum { FV_MPI_SAME_MACHINE = 0 }; /* MPI_COMM_TYPE_SHARED */

/* Calls a function, and turns a failure into an error that names it. */
#define FV_CALL_MPI(name, ...) fv_mpi_status(fv_mpi.name(__VA_ARGS__), "MPI_" #name)
fv_status fv_mpi_status(int code, const char *function);

/* Makes MPI ready if this process is part of a job, and says whether it is. */
fv_status fv_mpi_enter(bool *is_in_job);

/* A program that started MPI may end it while there is still a cluster. */
bool fv_mpi_has_ended(void);

/* Undoes one such entry. Ending MPI waits for all ranks, so without `may_wait` it is left running,
 * and mpirun ends the job when this process exits. */
void fv_mpi_leave(bool may_wait);

/* Appends whether it can be used. */
void fv_mpi_describe(fv_buffer *text);

#endif
