/* Meetings, and the small messages that follow them. */
#include "cluster/cluster.h"

#include "cluster/mpi.h"
#include "core/table.h"

#define LARGEST_MESSAGE ((size_t)1 << 30) /* MPI counts in ints */

/* The largest of each is taken. A rank is given as its distance from the end, so the first wins. */
enum {
    FAILING,
    LEAVING,
    IS_WELL,
    AGREEING,
    FLAG,
    TITLE,
    MINUS_TITLE,
    TERMS,
    MINUS_TERMS,
    VOTE_COUNT
};

static const char agreeing[] = "in fv_cluster_agree";

fv_status fv_cluster_note(fv_cluster *cluster, fv_status status) {
    if (status != FV_OK) cluster->has_failed = true;
    return status;
}

fv_status fv_cluster_give_up(fv_cluster *cluster) {
    cluster->has_failed = true;
    fv_saved_error error = fv_error_save();
    error.code = FV_ERROR_CLUSTER;
    fv_error_restore(&error);
    return fv_fail_within("rank %d", cluster->rank);
}

fv_status fv_cluster_broadcast(fv_cluster *cluster, int from, void *bytes, size_t size) {
    for (size_t done = 0; done < size; done += LARGEST_MESSAGE)
        FV_TRY(fv_cluster_note(cluster, FV_CALL_MPI(Bcast, (char *)bytes + done,
                                                    (int)FV_MIN(size - done, LARGEST_MESSAGE),
                                                    fv_mpi.mpi_byte, from, cluster->everyone)));
    return FV_OK;
}

static fv_status reduce(fv_cluster *cluster, void *values, int count, void *type, void *op) {
    return fv_cluster_note(cluster, FV_CALL_MPI(Allreduce, FV_MPI_IN_PLACE, values, count, type, op,
                                                cluster->everyone));
}

fv_status fv_cluster_largest(fv_cluster *cluster, int64_t *values, int count) {
    return reduce(cluster, values, count, fv_mpi.mpi_int64_t, fv_mpi.mpi_op_max);
}

static fv_status share_failure(fv_cluster *cluster, fv_status own, const int64_t *votes) {
    int first = cluster->size - (int)votes[FAILING];
    fv_saved_error error = fv_error_save();
    error.code = own;
    FV_TRY(fv_cluster_broadcast(cluster, first, &error, sizeof error));
    fv_error_restore(&error);
    return votes[IS_WELL] ? fv_fail_within("rank %d", first) : error.code;
}

static fv_status read_votes(fv_cluster *cluster, fv_status own, fv_agenda agenda,
                            const int64_t *votes) {
    cluster->is_closed = votes[LEAVING];
    if (votes[LEAVING] && own != FV_OK) return own;
    if (votes[LEAVING])
        return fv_fail(FV_ERROR_CLUSTER, "rank %d has left the cluster",
                       cluster->size - (int)votes[LEAVING]);
    if (votes[FAILING]) return share_failure(cluster, own, votes);
    if (votes[TITLE] != -votes[MINUS_TITLE])
        return fv_fail(FV_ERROR_CLUSTER,
                       "the ranks are out of step: rank %d is %s, and another is not",
                       cluster->rank, agenda.title);
    if (votes[TERMS] == -votes[MINUS_TERMS]) return FV_OK;
    return fv_fail(FV_ERROR_CLUSTER, "%s", agenda.mismatch ? agenda.mismatch : "the ranks differ");
}

static const char *why_closed(const fv_cluster *cluster) {
    if (cluster->has_failed) return "MPI or a GPU has failed";
    if (fv_mpi_has_ended()) return "the program has ended MPI";
    return cluster->is_closed ? "a rank has left it" : NULL;
}

fv_status fv_cluster_meet(fv_cluster *cluster, fv_status status, fv_agenda agenda, bool *flag) {
    if (!fv_works_jointly(cluster)) return status;
    if (status == FV_ERROR_DEVICE && cluster->link) return fv_cluster_give_up(cluster);
    const char *closure = why_closed(cluster);
    if (closure && status != FV_OK) return status;
    if (closure) return fv_fail(FV_ERROR_CLUSTER, "the cluster is closed, since %s", closure);
    int64_t title = (int64_t)(fv_hash(FV_HASH_START, agenda.title, strlen(agenda.title)) >> 1);
    int64_t terms = (int64_t)(agenda.terms & INT64_MAX);
    int64_t votes[VOTE_COUNT] = {[FAILING] = status == FV_OK ? 0 : cluster->size - cluster->rank,
                                 [IS_WELL] = status == FV_OK,
                                 [AGREEING] = agenda.title == agreeing,
                                 [FLAG] = flag && *flag,
                                 [TITLE] = title,
                                 [MINUS_TITLE] = -title,
                                 [TERMS] = terms,
                                 [MINUS_TERMS] = -terms};
    FV_TRY(fv_cluster_largest(cluster, votes, VOTE_COUNT));
    if (flag) *flag = votes[FLAG];
    status = read_votes(cluster, status, agenda, votes);
    cluster->knows_failure = status != FV_OK;
    cluster->has_agreed = votes[AGREEING] && agenda.title != agreeing;
    return status;
}

void fv_cluster_part(fv_cluster *cluster) {
    fv_saved_error callers_error = fv_error_save();
    int64_t votes[VOTE_COUNT] = {[LEAVING] = cluster->size - cluster->rank};
    if (!why_closed(cluster)) fv_cluster_largest(cluster, votes, VOTE_COUNT);
    fv_error_restore(&callers_error);
}

fv_status fv_cluster_settle(fv_cluster *cluster, fv_status status, const char *title) {
    if (status != FV_OK && cluster && cluster->knows_failure) return status;
    return fv_cluster_meet(cluster, status, (fv_agenda){.title = title}, NULL);
}

fv_status fv_cluster_agree(fv_cluster *cluster, fv_status status) {
    FV_NEED(FV_IS(cluster, CLUSTER));
    if (status != FV_OK && fv_error_code() == FV_OK)
        fv_fail(status, "the program failed with status %d, and left no message", (int)status);
    bool is_matched = cluster->has_agreed && status != FV_OK;
    cluster->has_agreed = false;
    return is_matched ? status
                      : fv_cluster_meet(cluster, status, (fv_agenda){.title = agreeing}, NULL);
}

static fv_status check_numbers(const double *values, int count) {
    if (count < 0) return fv_fail(FV_ERROR_ARGUMENT, "fv_cluster_sum: the count is %d", count);
    return values || count == 0 ? FV_OK : fv_fail_null("fv_cluster_sum", "values");
}

fv_status fv_cluster_sum(fv_cluster *cluster, double *values, int count) {
    FV_NEED(FV_IS(cluster, CLUSTER));
    fv_agenda agenda = {"summing numbers", (uint64_t)count,
                        "the ranks sum different counts of numbers"};
    FV_TRY(fv_cluster_meet(cluster, check_numbers(values, count), agenda, NULL));
    if (!cluster->is_in_job || count == 0) return FV_OK;
    return reduce(cluster, values, count, fv_mpi.mpi_double, fv_mpi.mpi_op_sum);
}
