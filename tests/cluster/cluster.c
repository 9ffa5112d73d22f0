#include "cluster/cluster.h"
#include "cluster/ranks.h"
#include "core/os.h"
#include "train/fixtures.h"

#include <string.h>

TEST(outside_a_job_there_is_one_rank) {
    FV_SCOPED fv_cluster *cluster = fv_cluster_join(NULL);
    REQUIRE(fv_cluster_rank(cluster) == 0 && fv_cluster_size(cluster) == 1);
    double number = 3;
    EXPECT(fv_cluster_sum(cluster, &number, 1) == FV_OK && number == 3);
    EXPECT_FAILS(fv_cluster_agree(cluster, fv_fail(FV_ERROR_IO, "full")), FV_ERROR_IO, "full");
    SCOPED_TRAINER alone = classifier_trainer(NULL);
    SCOPED_TRAINER joined = classifier_trainer(NULL);
    FV_SCOPED fv_data *data = train_data(20, 1);
    fv_fit_options options = trainer_options(&alone, 2, 8), joint = trainer_options(&joined, 2, 8);
    joint.cluster = cluster;
    EXPECT_OK(fv_fit(alone.ctx, alone.net, data, &options));
    EXPECT_OK(fv_fit(joined.ctx, joined.net, data, &joint));
    EXPECT(train_weight_distance(alone.net, joined.net) == 0);
}

TEST(misuse_is_an_error) {
    EXPECT_NULL(fv_cluster_join("bucket_bytes=-1"), FV_ERROR_OPTION, "bucket_bytes");
    EXPECT(fv_cluster_rank(NULL) == -1 && fv_cluster_size(NULL) == -1);
    EXPECT_NULL(fv_cluster_context(NULL, NULL), FV_ERROR_ARGUMENT, "cluster");
    FV_SCOPED fv_cluster *cluster = fv_cluster_join(NULL);
    EXPECT_FAILS(fv_cluster_sum(cluster, NULL, 1), FV_ERROR_ARGUMENT, "values");
    EXPECT_FAILS(fv_step_share(NULL, cluster), FV_ERROR_ARGUMENT, "step");

    test_set_variable("PMI_SIZE", "4");
    test_set_variable("MPI_LOCALNRANKS", "4");
    SCOPED_TRAINER t = classifier_trainer(NULL);
    FV_SCOPED fv_data *data = train_data(4, 1);
    fv_fit_options options = trainer_options(&t, 1, 4);
    options.cluster = fv_cluster_join(NULL);
    EXPECT(fv_fit(t.ctx, t.net, data, &options) == FV_ERROR_CLUSTER && strstr(fv_error(), "MPICH"));
}

TEST(shares_cover_the_items_once) {
    for (int size = 1; size < 7; size++)
        for (int64_t count = 0; count < 20; count++) {
            int64_t next = 0;
            for (int rank = 0; rank < size; rank++) {
                fv_share share = fv_share_of(&(fv_cluster){.rank = rank, .size = size}, count);
                EXPECT(share.first == next && share.count <= (count + size - 1) / size);
                next += share.count;
            }
            EXPECT(next == count);
        }
}

TEST(ranks_sum_and_agree) {
    IN_RANKS(3);
    FV_SCOPED fv_cluster *cluster = fv_cluster_join(NULL);
    int rank = fv_cluster_rank(cluster);
    REQUIRE(fv_cluster_size(cluster) == 3);
    double numbers[] = {rank, 1};
    EXPECT(fv_cluster_sum(cluster, numbers, 2) == FV_OK && numbers[0] == 3 && numbers[1] == 3);
    EXPECT(cluster->seat.number == rank);
    EXPECT(cluster->seat.threads >= 1 &&
           cluster->seat.threads <= FV_MAX(fv_os_core_count() / 3, 1));

    for (int round = 0; round < 2; round++)
        EXPECT_FAILS(
            fv_cluster_agree(cluster, rank ? fv_fail(FV_ERROR_IO, "disk %d", rank) : FV_OK),
            FV_ERROR_IO, "rank 1: disk 1");
    EXPECT(fv_cluster_agree(cluster, fv_fail(FV_ERROR_IO, "everywhere")) == FV_ERROR_IO);
    EXPECT(strcmp(fv_error(), "everywhere") == 0);

    fv_status alone =
        rank == 2 ? fv_fail(FV_ERROR_FORMAT, "early") : fv_cluster_sum(cluster, numbers, 2);
    EXPECT(fv_cluster_agree(cluster, alone) == FV_ERROR_FORMAT);
    EXPECT(strcmp(fv_error(), "rank 2: early") == 0);

    EXPECT_FAILS(fv_cluster_sum(cluster, numbers, rank % 2), FV_ERROR_CLUSTER, "different counts");
    EXPECT_FAILS(rank ? fv_cluster_sum(cluster, numbers, 2) : fv_cluster_agree(cluster, FV_OK),
                 FV_ERROR_CLUSTER, "out of step");
    EXPECT_OK(fv_cluster_agree(cluster, FV_OK));

    if (rank == 1) return;
    EXPECT_FAILS(fv_cluster_sum(cluster, numbers, 2), FV_ERROR_CLUSTER, "rank 1 has left");
    EXPECT_FAILS(fv_cluster_sum(cluster, numbers, 2), FV_ERROR_CLUSTER, "closed");
    fv_replace(&cluster, NULL);
    EXPECT_NULL(fv_cluster_join(NULL), FV_ERROR_CLUSTER, "cannot start again");
}
