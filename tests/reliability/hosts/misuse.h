/* A row of misuse_table.c is one sound call of a public function, with a marker around each
 * argument. The row is run once as it stands, and then once for each wrong value that each marker
 * knows, with the other arguments sound. */
#ifndef TESTS_RELIABILITY_HOSTS_MISUSE_H
#define TESTS_RELIABILITY_HOSTS_MISUSE_H

#include "support/test.h"

#include <limits.h>

/* What a call gave. */
typedef struct outcome {
    bool is_refusal;  /* the value that stands for a failure */
    bool needs_error; /* such a value is not a harmless answer */
} outcome;

void misuse_register(const char *function, outcome (*row)(void));
outcome outcome_of_new(void *object);
outcome outcome_of_status(fv_status status);

#define ROW(function, ...)                                                                         \
    static outcome row_##function(void) {                                                          \
        return __VA_ARGS__;                                                                        \
    }                                                                                              \
    __attribute__((constructor)) static void register_##function(void) {                           \
        misuse_register(#function, row_##function);                                                \
    }                                                                                              \
    static outcome row_##function(void)

/* By what the function returns. ANSWERS is for one that may refuse without an error. */
#define NEW(f, ...) ROW(f, outcome_of_new(f(__VA_ARGS__)))
#define STATUS(f, ...) ROW(f, outcome_of_status(f(__VA_ARGS__)))
#define LENDS(f, ...) ROW(f, (outcome){!f(__VA_ARGS__), true})
#define ANSWERS(refusal, f, ...) ROW(f, (outcome){f(__VA_ARGS__) == (refusal), false})
#define GIVES_SHAPE(f, ...) ROW(f, (outcome){f(__VA_ARGS__).rank == -1, false})
#define GIVES_NOTHING(f, ...) ROW(f, (f(__VA_ARGS__), (outcome){fv_error_code() != FV_OK, true}))
#define TAKES_NOTHING(f) ROW(f, (outcome){!_Generic(f, __typeof__(f())(*)(void) : true), true})

/* Each line but the last has objects of one type. */
/* clang-format off */
typedef enum sample {
    CONTEXT, HOST, GPU, PROFILED,
    NETWORK, OTHER_NETWORK, DENSE, LOSS, CROSS_ENTROPY, SPARSE_LAYER, SAME_AS,
    MATRIX, OTHER_MATRIX, VECTOR, INDICES, IMAGE, SYNAPSES, DELTA, SCALAR, EMPTY,
    RESULT, WATCHED, LABELS, ALIVE_LOSS, EMPTY_RESULT,
    DICT, TENSORS, STATE,
    DATA, TABLE, ENDED_DATA,
    PARAMETER, STATISTIC,
    DELTAS, FILLED_DELTAS,
    OPTIMIZER, SEARCHER,
    PREDICTOR, HOST_PREDICTOR,
    BUFFER, STEP, PROFILE, SPARSE, CLUSTER, KERNEL, TEXTURE, EVENT, CONNECTIONS, SAMPLE_COUNT
} sample;
/* clang-format on */

/* Lends the object of that kind, which is made when first asked for. */
void *sample_of(sample kind);
void release_samples(void);

/* The same, but a GPU keeps those that are slow to make. */
void renew_samples(void);

/* Lends KERNEL, which gets this parameter if it is made now. */
fv_kernel *sample_kernel(const char *parameter);

/* Takes an object to serve as that kind. */
void put_sample(sample kind, void *object);

/* Gives the first kind of the same type, and returns how many there are. */
int samples_like(sample kind, sample *first);

fv_status no_batch(void *user, int64_t epoch, int64_t step, fv_tensor **batch);

/* Lends the path of a sound file: "model.json", "data.safetensors", "table.csv" and so on. */
const char *sample_file(const char *name);

/* What must become of a call. */
typedef enum verdict { WORKS, IS_REFUSED, IS_SURVIVED } verdict;

/* Which of a marker's `count` other values this run uses; -1 for none. */
int choose(int count, verdict expected, const char *what);

/* For a call that this device or this build cannot make at all. */
void expect_refusal(void);

/* NULL, an object of another type, one that was released, and the others of its own type. */
enum { NEEDED = 0, OPTIONAL = 1, TAKEN = 2 };
void *vary_object(sample kind, int flags, const char *what);
#define AN(kind) vary_object(kind, NEEDED, #kind)
#define MAYBE(kind) vary_object(kind, OPTIONAL, #kind)
#define TAKE(kind) vary_object(kind, TAKEN, #kind)

/* An array and its length: NULL, those faults in each element, and negative lengths. */
void *vary_list(sample kind, int count, int flags);
int vary_length(int count);
#define LIST(kind, count) vary_list(kind, count, NEEDED), vary_length(count)
#define TAKE_LIST(kind, count) vary_list(kind, count, TAKEN), vary_length(count)

int64_t vary_integer(int64_t sound, const int64_t *others, int count, verdict expected);
#define NOT(sound, ...) vary_integer(sound, FV_LIST(int64_t, __VA_ARGS__), IS_REFUSED)
#define SIZE(sound) NOT(sound, -1, INT64_MIN, INT64_MAX)
#define AMOUNT(sound) NOT(sound, -1, INT64_MIN)
#define INDEX(sound, end) (int)NOT(sound, -1, end, INT_MIN, INT_MAX)
#define AXIS(sound) (int)NOT(sound, 2, -3, INT_MIN, INT_MAX)
#define ENUM(sound, last) (int)NOT(sound, -1, (last) + 1, INT_MIN, INT_MAX)
#define DTYPE ENUM(FV_F32, FV_U8)
#define ANY(sound) vary_integer(sound, FV_LIST(int64_t, -1, 0, INT64_MIN, INT64_MAX), IS_SURVIVED)

double vary_real(double sound, verdict expected);
#define REAL(sound) vary_real(sound, IS_REFUSED)
#define ANY_REAL(sound) vary_real(sound, IS_SURVIVED)

#define GIVEN(...) (choose(1, IS_REFUSED, "NULL for " #__VA_ARGS__) ? (__VA_ARGS__) : NULL)
#define OR_NULL(...) (choose(1, WORKS, "NULL for " #__VA_ARGS__) ? (__VA_ARGS__) : NULL)

/* Nonsense, and unless the text is optional NULL. */
const char *vary_text(const char *sound, int flags);
#define TEXT(sound) vary_text(sound, NEEDED)
#define OPTIONS(sound) vary_text(sound, OPTIONAL)
#define NO_OPTIONS OPTIONS(NULL)
#define FILE_IN(name) TEXT(sample_file(name))
#define FILE_OUT(name) TEXT(test_path(name))

/* Bad ranks, and negative and huge sizes. */
fv_shape vary_shape(fv_shape sound);
#define SHAPE(...) vary_shape(FV_SHAPE(__VA_ARGS__))

/* The call that is running, where it belongs in one of these callbacks. */
enum { IN_EVAL = 1, IN_ACCUMULATE = 2, IN_BOTH = 3 };
fv_call *vary_call(int stages);
fv_declaration *vary_declaration(void);

#endif
