/* The library leaves the host's state alone, shows it to the host's callbacks, and gives the same
 * bits whatever it is. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for feenableexcept and environ */

#include "reliability/hosts/tour.h"

#include "core/floats.h"
#include "core/os.h"
#include "core/table.h"
#include "cpu/denormals.h"

#include <fcntl.h>
#include <fenv.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct state {
    char text[1024];
} state;

static struct {
    int (*create)(void **context, unsigned flags, int device);
    int (*get_current)(void **context);
    int (*destroy)(void *context);
} driver;

static uint64_t hash_of_signals(void) {
    uint64_t hash = FV_HASH_START;
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        intptr_t facts[] = {(intptr_t)action.sa_handler, action.sa_flags,
                            sigismember(&blocked, number)};
        hash = fv_hash(hash, facts, sizeof facts);
    }
    return hash;
}

static uint64_t hash_of_environment(void) {
    uint64_t hash = FV_HASH_START;
    for (char **entry = environ; *entry; entry++) hash = fv_hash(hash, *entry, strlen(*entry) + 1);
    return hash;
}

static state present_state(void) {
    state s;
    char folder[512];
    uint64_t flushing = 0;
#ifdef FV_FLUSHING_BITS
    flushing = fv_float_control() & FV_FLUSHING_BITS;
#endif
    mode_t mask = umask(0);
    umask(mask);
    void *cuda = NULL;
    if (test_on_cuda()) driver.get_current(&cuda);
    snprintf(s.text, sizeof s.text,
             "locale %s and %p, signals %llx, rounding %x, traps %x, flushing %x, environment "
             "%llx, folder %s, umask %o, CUDA context %p",
             setlocale(LC_ALL, NULL), (void *)uselocale((locale_t)0),
             (unsigned long long)hash_of_signals(), fegetround(), fegetexcept(), (unsigned)flushing,
             (unsigned long long)hash_of_environment(), getcwd(folder, sizeof folder), mask, cuda);
    return s;
}

static int count_descriptors(void) {
    int count = 0;
    for (int i = 0; i < 1024; i++) count += fcntl(i, F_GETFD) >= 0;
    return count;
}

static struct {
    state hosts, wrong;
    const char *kinds[TOUR_CALLBACK_KINDS], *misled;
} watch;

static void look_around(const char *kind) {
    int i = 0;
    while (i < TOUR_CALLBACK_KINDS - 1 && watch.kinds[i] && strcmp(watch.kinds[i], kind) != 0) i++;
    watch.kinds[i] = kind;
    state seen = present_state();
    if (strcmp(seen.text, watch.hosts.text) == 0) return;
    watch.wrong = seen;
    watch.misled = kind;
}

/* Takes the tour with both standard streams sent to a file, and gives how much arrived there. */
static fv_status take_overheard_tour(tour *t, off_t *printed) {
    fflush(NULL);
    int file = open(unsynced_path("printed"), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    int out = dup(STDOUT_FILENO), err = dup(STDERR_FILENO);
    dup2(file, STDOUT_FILENO);
    dup2(file, STDERR_FILENO);
    fv_status status = take_tour(t);
    fflush(NULL);
    *printed = lseek(file, 0, SEEK_END);
    dup2(out, STDOUT_FILENO);
    dup2(err, STDERR_FILENO);
    close(out), close(err), close(file);
    return status;
}

/* Leaves the default floating-point environment, and returns the tour's digest. */
static uint64_t expect_no_trace(const char *host) {
    tour t = {unsynced_path("tour"), 2, .in_callback = look_around};
    memset(&watch, 0, sizeof watch);
    watch.hosts = present_state();
    int flags = fetestexcept(FE_ALL_EXCEPT), descriptors = count_descriptors();
    srand(1);
    int first_random = rand();
    srand(1);
    off_t printed;
    fv_status status = take_overheard_tour(&t, &printed);
    int flags_after = fetestexcept(FE_ALL_EXCEPT);
    state after = present_state();
    fesetenv(FE_DFL_ENV);

    EXPECT_THAT(status == FV_OK, "%s: the tour failed", host);
    EXPECT_THAT(strcmp(after.text, watch.hosts.text) == 0, "%s:\n%s\nbecame\n%s", host,
                watch.hosts.text, after.text);
    EXPECT_THAT(!watch.misled, "%s:\n%s\nwas, in the callback `%s`,\n%s", host, watch.hosts.text,
                watch.misled, watch.wrong.text);
    EXPECT_THAT(watch.kinds[TOUR_CALLBACK_KINDS - 1], "%s: a kind of callback never ran", host);
    EXPECT_THAT(flags_after == flags, "%s: the flags %x became %x", host, flags, flags_after);
    EXPECT_THAT(rand() == first_random && printed == 0, "%s: rand was used, or text printed", host);
    /* A GPU's driver opens and closes descriptors of its own. */
    EXPECT_THAT(test_on_gpu() || count_descriptors() == descriptors, "%s: a file is open", host);
    return t.digest;
}

static void expect_same_bits(const char *host, uint64_t expected) {
    uint64_t digest = expect_no_trace(host);
    EXPECT_THAT(digest == expected, "%s: the numbers differ", host);
}

static void try_floating_point_states(uint64_t expected) {
    const int roundings[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    for (int i = 0; i < FV_LENGTH(roundings); i++) {
        fesetround(roundings[i]);
        expect_same_bits("another rounding", expected);
    }
    feraiseexcept(FE_DIVBYZERO | FE_INVALID);
    expect_same_bits("raised flags", expected);
#ifdef FV_FLUSHING_BITS
    fv_set_float_control(&(uint64_t){fv_float_control() | FV_FLUSHING_BITS});
    expect_same_bits("flushing to zero", expected);
#endif
    feenableexcept(FE_ALL_EXCEPT); /* with "inexact", nearly any stray arithmetic ends the tests */
    expect_same_bits("all traps", expected);
}

static void try_locales(uint64_t expected) {
    const char *name = setlocale(LC_ALL, "de_DE.UTF-8") ? "de_DE.UTF-8" : "C.UTF-8";
    setlocale(LC_ALL, name);
    expect_same_bits("a global locale", expected);
    locale_t own = duplocale(LC_GLOBAL_LOCALE);
    setlocale(LC_ALL, "C");
    REQUIRE(own);
    uselocale(own);
    expect_same_bits("a thread's locale", expected);
    uselocale(LC_GLOBAL_LOCALE);
    freelocale(own);
}

static void try_a_cuda_context(uint64_t expected) {
    void *own = NULL;
    REQUIRE(driver.create(&own, 0, 0) == 0);
    expect_same_bits("a CUDA context", expected);
    EXPECT(driver.destroy(own) == 0);
}

static bool find_in_driver(void *function, const char *name) {
    void *symbol = fv_os_library_symbol(fv_os_open_library("libcuda.so.1"), name);
    memcpy(function, &symbol, sizeof symbol);
    return symbol;
}

DEVICE_TEST(the_hosts_state_stays_as_it_was_and_changes_no_number) {
    REQUIRE(!test_on_cuda() || (find_in_driver(&driver.create, "cuCtxCreate_v2") &&
                                find_in_driver(&driver.get_current, "cuCtxGetCurrent") &&
                                find_in_driver(&driver.destroy, "cuCtxDestroy_v2")));
    /* What a GPU's libraries do as they start is their own affair. */
    if (test_on_gpu()) REQUIRE_OK(take_tour(&(tour){unsynced_path("tour"), .threads = 1}));
    fesetenv(FE_DFL_ENV);
    uint64_t expected = expect_no_trace("a plain host");
    try_floating_point_states(expected);
    try_locales(expected);
    if (test_on_cuda()) try_a_cuda_context(expected);
}

/* Threads start with their creator's environment, and keep it when that changes. */
TEST(the_cpus_threads_take_nothing_from_the_hosts_floating_point_state) {
    FV_SCOPED fv_context *alone = test_context("threads=1");
    FV_SCOPED fv_context *pooled = test_context("threads=4");
    FV_SCOPED fv_tensor *x = fv_random_normal(alone, FV_F32, FV_SHAPE(1 << 21), 0, 1);
    FV_SCOPED fv_tensor *expected = fv_tensor_multiply(alone, x, x);
    fesetenv(FE_DFL_ENV);
    fesetround(FE_UPWARD);
    feenableexcept(FE_ALL_EXCEPT);
    FV_SCOPED fv_tensor *actual = fv_tensor_multiply(pooled, x, x);
    fesetenv(FE_DFL_ENV);
    REQUIRE(actual && expected);
    EXPECT(memcmp(fv_tensor_data(actual), fv_tensor_data(expected), sizeof(float) << 21) == 0);
}

static bool enable_traps(const fv_fit_report *report, void *user) {
    (void)report, (void)user;
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_ALL_EXCEPT);
    return true;
}

TEST(what_a_callback_changes_stays_the_hosts_alone) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *x = fv_random_normal(ctx, FV_F32, FV_SHAPE(8, 2), 0, 1);
    FV_SCOPED fv_data *data = fv_data_new(FV_TENSORS(x, x));
    FV_SCOPED fv_layer *network = fv_dense(2, 2, NULL), *loss = fv_layer_new("mse_loss", NULL);
    fv_fit_options options;
    fv_fit_defaults(&options, sizeof options);
    options.epochs = 3;
    options.loss = loss;
    options.on_report = enable_traps;
    fesetenv(FE_DFL_ENV);
    feenableexcept(FE_ALL_EXCEPT);
    int wanted = fegetexcept(); /* none, where the processor has no traps */
    fesetenv(FE_DFL_ENV);
    fv_status status = fv_fit(ctx, network, data, &options);
    int traps = fegetexcept(), flags = fetestexcept(FE_ALL_EXCEPT);
    fesetenv(FE_DFL_ENV);
    EXPECT_OK(status);
    EXPECT(traps == wanted && flags == 0);
}

/* They take 3814716.34 MiB. */
TEST(weights_that_cannot_fit_are_added_up_in_our_own_rounding) {
    FV_SCOPED fv_layer *giant = fv_dense(1000001, 1000003, NULL);
    fesetround(FE_UPWARD);
    EXPECT_FAILS(fv_initialize(giant, 1), FV_ERROR_MEMORY, "they take 3814716 MiB");
    fesetenv(FE_DFL_ENV);
}

/* On x86 the C library raises some of them in the x87, and others in the vector unit. */
TEST(every_flag_that_is_raised_inside_is_lowered_again) {
    fesetenv(FE_DFL_ENV);
    {
        FV_OWN_FLOATS();
        feraiseexcept(FE_ALL_EXCEPT);
    }
    EXPECT(fetestexcept(FE_ALL_EXCEPT) == 0);
}
