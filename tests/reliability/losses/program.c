/* What `fovea train` leaves behind when it is interrupted, killed, or refused a write. */
#include "cli/program.h"
#include "train/fixtures.h"

#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

typedef struct job {
    const char *model, *data, *out, *checkpoint;
} job;

/* Its checkpoint is large and its steps are quick, so it spends most of its time writing. */
static job new_job(void) {
    FV_SCOPED fv_layer *net =
        FV_SEQUENTIAL(fv_dense(TRAIN_FEATURES, 2048, NULL), fv_activation(FV_TANH, NULL),
                      fv_dropout(0.2, NULL), fv_dense(2048, TRAIN_CLASSES, NULL));
    const char *model = test_path("model.safetensors");
    EXPECT_OK(fv_save(net, model));
    fv_tensor *inputs = train_inputs(20, 1);
    test_set_variable("FOVEA_THREADS", "1");
    return (job){model,
                 FILE_OF_TENSORS("data", {"input.0", inputs}, {"target", train_labels(inputs)}),
                 test_path("out.safetensors"), test_path("out.checkpoint.safetensors")};
}

static child start_job(const job *j, int64_t epochs, const char *const *flags) {
    char count[24];
    snprintf(count, sizeof count, "%lld", (long long)epochs);
    static const char program[] = BUILD_FOLDER "/fovea";
    const char *const start[] = {
        program,    "train", j->model,    "--data",          j->data,    "--out",       j->out,
        "--epochs", count,   "--batch=4", "--deterministic", "--device", test_device(), NULL};
    return start_command(NULL, start, flags);
}

#define START(j, epochs, ...) start_job(j, epochs, (const char *[]){__VA_ARGS__, NULL})
#define FOR_EVER 1000000000

static void sleep_for(long microseconds) {
    nanosleep(&(struct timespec){.tv_nsec = 1000 * microseconds}, NULL);
}

/* Until it has printed its first epoch, for up to two minutes. */
static bool is_training(child c) {
    for (int i = 0; c.id > 0 && i < 120000; i++, sleep_for(1000)) {
        char text[256] = "";
        if (pread(fileno(c.err), text, sizeof text - 1, 0) > 0 && strstr(text, "epoch"))
            return true;
    }
    return EXPECT(false);
}

/* -1 if the file does not load. */
static int64_t steps_in(const char *checkpoint) {
    FV_SCOPED fv_layer *whole = fv_load(checkpoint, NULL);
    FV_SCOPED fv_dict *tensors = whole ? fv_tensors_load(checkpoint) : NULL;
    int64_t steps = -1;
    fv_tensor_read(fv_dict_tensor(tensors, "checkpoint/run/steps_in_all"), FV_I64, &steps, 1);
    return steps;
}

static void expect_resumes_as_if_unbroken(job *j) {
    int64_t epochs = steps_in(j->checkpoint) / 5 + 2;
    EXPECT_EXIT(wait_for_child(START(j, epochs, "--resume", j->checkpoint)), 0, "training loss");
    FV_SCOPED fv_layer *resumed = fv_load(j->out, NULL);
    EXPECT_EXIT(wait_for_child(START(j, epochs, "--seed=0")), 0, "training loss");
    FV_SCOPED fv_layer *unbroken = fv_load(j->out, NULL);
    EXPECT(train_weight_distance(resumed, unbroken) == 0);
}

DEVICE_TEST(a_signal_leaves_a_checkpoint_that_resumes_exactly) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    job j = new_job();
    for (int i = 0; i < FV_LENGTH(signals); i++) {
        remove(j.out);
        if (i == 1) j.checkpoint = test_path("named.safetensors");
        remove(j.checkpoint);
        child c = START(&j, FOR_EVER, i ? "--checkpoint" : NULL, j.checkpoint,
                        "--checkpoint-every=1000000000");
        bool has_begun = is_training(c);
        for (int twice = 0; c.id > 0 && twice < 2; twice++)
            kill(c.id, has_begun ? signals[i] : SIGKILL);
        outcome run = wait_for_child(c);
        EXPECT_THAT(run.signal == signals[i], "%s", run.err);
        EXPECT(!file_exists(j.out) && steps_in(j.checkpoint) >= 5);
        expect_resumes_as_if_unbroken(&j);
    }
}

/* A temporary file has a name only between its last two calls, and is whole by then. */
static void expect_no_torn_files(void) {
    DIR *folder = opendir(test_path(""));
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (!strstr(entry->d_name, ".tmp")) continue;
        const char *copy = test_path("whole.safetensors");
        EXPECT(rename(test_path(entry->d_name), copy) == 0 && steps_in(copy) > 0);
    }
    EXPECT(folder && closedir(folder) == 0);
}

TEST(kills_at_random_moments_always_leave_the_last_checkpoint) {
    job j = new_job();
    unsigned seed = 1;
    int64_t steps = 0;
    for (int i = 0; i < (test_is_thorough() ? 200 : 8); i++) {
        child c = START(&j, FOR_EVER, "--checkpoint", j.checkpoint, "--checkpoint-every=1",
                        i ? "--resume" : NULL, j.checkpoint);
        if (i % 4 == 0) is_training(c); /* the others may die as they start */
        sleep_for(rand_r(&seed) % 30000);
        if (c.id > 0) kill(c.id, SIGKILL);
        REQUIRE(wait_for_child(c).signal == SIGKILL);
        int64_t now = steps_in(j.checkpoint);
        REQUIRE(now >= steps && now > 0);
        steps = now;
    }
    expect_no_torn_files();
    expect_resumes_as_if_unbroken(&j);
}

/* The limit stands in for a full disk, which takes privileges to make. */
static outcome run_with_room(const job *j, rlim_t bytes, const char *const *flags) {
    struct rlimit usual;
    EXPECT(getrlimit(RLIMIT_FSIZE, &usual) == 0);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, usual.rlim_max});
    child c = start_job(j, 3, flags);
    setrlimit(RLIMIT_FSIZE, &usual);
    return wait_for_child(c);
}

TEST(a_write_that_runs_out_of_room_leaves_the_last_good_files) {
    job j = new_job();
    EXPECT_EXIT(wait_for_child(START(&j, 1, "--checkpoint", j.checkpoint)), 0, "training loss");
    FV_SCOPED fv_layer *before = fv_load(j.out, NULL);
    for (rlim_t room = 1000; room < 65000; room *= 4)
        for (int keeps = 0; keeps < 2; keeps++) {
            const char *flags[] = {"--resume", j.checkpoint, keeps ? "--checkpoint" : NULL,
                                   j.checkpoint, NULL};
            EXPECT_EXIT(run_with_room(&j, room, flags), 1, "cannot write: File too large");
            FV_SCOPED fv_layer *after = fv_load(j.out, NULL);
            EXPECT(steps_in(j.checkpoint) == 5 && train_weight_distance(before, after) == 0);
        }
    expect_no_torn_files();
}

/* Not even root can make a file in /proc. */
TEST(an_output_that_cannot_be_written_is_noticed_before_training) {
    job j = new_job();
    char long_name[300];
    snprintf(long_name, sizeof long_name, "%0*d.safetensors", 280, 0);
    const char *const paths[] = {"/proc/out.safetensors", test_path(long_name)};
    const char *const flags[] = {"--checkpoint", "--history", "--plot", NULL};
    for (int i = 0; i < FV_LENGTH(paths); i++)
        for (int which = 0; which < FV_LENGTH(flags); which++) {
            job refused = j;
            if (!flags[which]) refused.out = paths[i];
            outcome run = wait_for_child(START(&refused, 1, flags[which], paths[i]));
            EXPECT_EXIT(run, 1, "cannot write");
            EXPECT(!strstr(run.err, "epoch"));
        }
}

DEVICE_TEST(the_program_names_the_layer_that_made_a_nan_on_request) {
    job j = new_job();
    FV_SCOPED fv_layer *net = FV_SEQUENTIAL(fv_dense(TRAIN_FEATURES, TRAIN_CLASSES, NULL),
                                            fv_formula("sqrt(x)", "name=root"));
    REQUIRE_OK(fv_save(net, j.model));
    EXPECT_EXIT(wait_for_child(START(&j, 1, NULL)), 1, "epoch 1, step 1: the loss is not finite");
    EXPECT_EXIT(wait_for_child(START(&j, 1, "--find-nan")), 1,
                "epoch 1, step 1: layer \"root\" (formula): it made a NaN");
    EXPECT(!file_exists(j.out));
}
