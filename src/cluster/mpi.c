#include "cluster/mpi.h"

#include "core/library.h"
#include "core/os.h"

#include <string.h>

enum { THREAD_SERIALIZED = 2, ERROR_TEXT_SIZE = 256 };

fv_mpi_symbols fv_mpi;

static const fv_symbol symbols[] = {
#define X(name, parameters) {"MPI_" #name, offsetof(fv_mpi_symbols, name)},
    FV_MPI_FUNCTIONS(X)
#undef X
#define X(name) {"ompi_mpi_" #name, offsetof(fv_mpi_symbols, mpi_##name)},
        FV_MPI_HANDLES(X)
#undef X
            {0}};

/* A program that is linked to MPI has its own copies of the handles, and MPI then uses those. */
static void prefer_the_programs_handles(fv_shared_library *library) {
    for (const fv_symbol *symbol = library->symbols; symbol->name; symbol++) {
        void *address = symbol->name[0] == 'o' ? fv_os_program_symbol(symbol->name) : NULL;
        if (address) memcpy((char *)&fv_mpi + symbol->offset, &address, sizeof address);
    }
}

static fv_shared_library library = {"Open MPI", "libmpi.so", symbols, prefer_the_programs_handles,
                                    .version = 40};

static int users;
static bool is_ours_to_end;

fv_status fv_mpi_status(int code, const char *function) {
    if (code == 0) return FV_OK;
    char text[ERROR_TEXT_SIZE] = "";
    int length;
    fv_mpi.Error_string(code, text, &length);
    return fv_fail(FV_ERROR_CLUSTER, "%s failed: %s", function, text);
}

static bool program_has_started_it(void) {
    void *address = fv_os_program_symbol("MPI_Initialized");
    int (*ask)(int *), has_started = 0;
    memcpy((void *)&ask, &address, sizeof address);
    return address && fv_os_program_symbol("ompi_mpi_comm_world") && ask(&has_started) == 0 &&
           has_started;
}

/* Each of its processes would take itself for the only one, and write the same files. */
static fv_status refuse_other_launchers(void) {
    const char *size = fv_os_variable("PMI_SIZE");
    if (!size || strcmp(size, "1") == 0 || !fv_os_variable("MPI_LOCALNRANKS")) return FV_OK;
    return fv_fail(FV_ERROR_CLUSTER,
                   "MPICH's launcher started this job, and Fovea needs Open MPI's");
}

static fv_status load(void) {
    if (fv_open_shared_library(&library, &fv_mpi) == FV_OK) return FV_OK;
    return fv_fail(FV_ERROR_CLUSTER, "%s", library.problem);
}

bool fv_mpi_has_ended(void) {
    int has_ended = 0;
    fv_mpi.Finalized(&has_ended);
    return has_ended;
}

fv_status fv_mpi_enter(bool *is_in_job) {
    *is_in_job = false;
    if (!fv_os_variable("OMPI_COMM_WORLD_SIZE") && !program_has_started_it())
        return refuse_other_launchers();
    FV_TRY(load());
    int has_started, level;
    FV_TRY(FV_CALL_MPI(Initialized, &has_started));
    if (fv_mpi_has_ended())
        return fv_fail(FV_ERROR_CLUSTER, "MPI has ended in this process, and cannot start again: "
                                         "keep one cluster for as long as any is needed");
    if (!has_started) FV_TRY(FV_CALL_MPI(Init_thread, NULL, NULL, THREAD_SERIALIZED, &level));
    is_ours_to_end |= !has_started;
    users++;
    *is_in_job = true;
    return FV_OK;
}

void fv_mpi_leave(bool may_wait) {
    is_ours_to_end &= may_wait;
    if (--users == 0 && is_ours_to_end) fv_mpi.Finalize();
}

void fv_mpi_describe(fv_buffer *text) {
    if (load() == FV_OK)
        fv_buffer_print(text, "mpi: uses %s\n", library.path);
    else
        fv_buffer_print(text, "mpi: not usable: %s\n", fv_error());
}
