#include "signals.h"

#include "system.h"

#include <signal.h>
#include <stdatomic.h>

/* `timeout` and some shells send one signal twice: to the process, and to its group. */
#define SECONDS_OF_ECHO 1.0

static volatile sig_atomic_t noted;
static atomic_llong noted_at_ms;

static void end_by(int number) {
    signal(number, SIG_DFL);
    raise(number);
}

static void note_signal(int number) {
    long long now_ms = (long long)(1e3 * seconds_now());
    if (!noted) {
        noted = number;
        noted_at_ms = now_ms;
    } else if (number != SIGPIPE && (double)(now_ms - noted_at_ms) >= 1e3 * SECONDS_OF_ECHO) {
        end_by(number);
    }
}

/* A signal that the parent has this process ignore stays ignored. */
void put_off_signals(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART}, old;
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
}

bool has_signal(void) {
    return noted != 0;
}

void obey_signal(void) {
    if (noted) end_by(noted);
}

void survive_file_limit(void) {
    signal(SIGXFSZ, SIG_IGN);
}
