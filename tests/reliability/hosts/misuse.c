/* Runs the rows of misuse_table.c, and gives their markers their values. */
#include "reliability/hosts/misuse.h"

#include "core/text.h"
#include "exports.h"
#include "layers/build.h"

#include <math.h>
#include <string.h>

enum { MOST_ROWS = 512, LONGEST_LIST = 2 };

static struct row {
    const char *function;
    outcome (*run)(void);
} rows[MOST_ROWS];
static int row_count;

void misuse_register(const char *function, outcome (*row)(void)) {
    if (row_count < MOST_ROWS) rows[row_count++] = (struct row){function, row};
}

static struct attempt {
    const struct row *row;
    int stage;          /* the callback that it runs in, or 0 */
    int wanted, passed; /* among all the row's other values; -1 wants none */
    verdict expected;
    char what[96];
    void *context; /* of the callback */
    void *list[LONGEST_LIST];
    bool is_list_taken, is_length_wrong;
    bool is_failing;
    bool is_going_back; /* so that an intruder waits for `accumulate` */
} now;

int choose(int count, verdict expected, const char *what) {
    int choice = now.wanted - now.passed;
    now.passed += count;
    if (choice < 0 || choice >= count) return -1;
    if (now.expected == WORKS || expected == IS_SURVIVED) now.expected = expected;
    snprintf(now.what, sizeof now.what, "%s, case %d", what, choice);
    return choice;
}

void expect_refusal(void) {
    now.expected = IS_REFUSED;
}

outcome outcome_of_new(void *object) {
    fv_unref(object);
    return (outcome){!object, true};
}

outcome outcome_of_status(fv_status status) {
    EXPECT_THAT(status == FV_OK || status == fv_error_code(), "%s: its code", now.row->function);
    return (outcome){status != FV_OK, true};
}

static void *released_object(void) {
    fv_track_objects(true);
    fv_dict *object = fv_dict_new();
    fv_unref(object);
    return object;
}

void *vary_object(sample kind, int flags, const char *what) {
    if ((kind == GPU || kind == TEXTURE) && !test_on_gpu()) expect_refusal();
    /* A NULL context is another device, where not all work can be done. */
    verdict of_null = !(flags & OPTIONAL) ? IS_REFUSED : test_on_gpu() ? IS_SURVIVED : WORKS;
    bool is_null = choose(1, of_null, "NULL") == 0;
    int choice = choose(3, IS_REFUSED, what);
    sample first = kind;
    int sibling = choose(test_on_gpu() ? 0 : samples_like(kind, &first), IS_SURVIVED, what);
    if (sibling >= 0) kind = first + sibling;
    if (is_null) return NULL;
    if (choice == 2) return released_object();
    if (choice >= 0)
        kind = choice == 0 && kind != BUFFER ? BUFFER : kind == SPARSE ? DENSE : SPARSE;
    return flags & TAKEN ? fv_ref(sample_of(kind)) : sample_of(kind);
}

void *vary_list(sample kind, int count, int flags) {
    bool is_null = choose(1, IS_REFUSED, "NULL for a list") == 0;
    memset(now.list, 0, sizeof now.list);
    now.is_list_taken = flags & TAKEN;
    for (int i = 0; i < count; i++) now.list[i] = vary_object(kind, flags, "an element");
    now.is_length_wrong |= is_null;
    return is_null ? NULL : now.list;
}

int vary_length(int count) {
    int length = (int)NOT(count, -1, INT_MIN);
    now.is_length_wrong |= length != count;
    return length;
}

int64_t vary_integer(int64_t sound, const int64_t *others, int count, verdict expected) {
    char what[48];
    snprintf(what, sizeof what, "in place of %lld", (long long)sound);
    int choice = choose(count, expected, what);
    return choice < 0 ? sound : others[choice];
}

double vary_real(double sound, verdict expected) {
    bool is_nan = choose(1, expected, "NaN") == 0;
    int choice = choose(3, IS_SURVIVED, "an extreme number");
    return is_nan ? NAN : choice < 0 ? sound : (double[]){INFINITY, -INFINITY, -1e300}[choice];
}

const char *vary_text(const char *sound, int flags) {
    static char nonsense[4096];
    bool is_null = choose(!(flags & OPTIONAL), IS_REFUSED, "NULL for a text") == 0;
    int choice = choose(2, IS_REFUSED, "nonsense for a text");
    if (choice < 0) return is_null ? NULL : sound;
    /* As a path, it lies in a folder that is not there. */
    snprintf(nonsense, sizeof nonsense, "%s=%%n%%s/%0*d", test_path("none"), choice ? 3000 : 1, 0);
    return nonsense;
}

fv_shape vary_shape(fv_shape sound) {
    int choice = choose(8, IS_REFUSED, "a shape");
    if (choice >= 0 && choice < 4)
        sound.rank = (int[]){-1, FV_MAX_RANK + 1, INT_MIN, INT_MAX}[choice];
    if (choice >= 4) sound.dims[0] = (int64_t[]){-99, INT64_MIN, INT64_MAX, 1LL << 60}[choice - 4];
    return sound;
}

fv_call *vary_call(int stages) {
    if (!(stages & now.stage)) expect_refusal();
    return GIVEN(now.context);
}

fv_declaration *vary_declaration(void) {
    return GIVEN(now.context);
}

static void run_and_judge(void) {
    fv_error_clear();
    outcome got = now.row->run();
    bool has_error = fv_error_code() != FV_OK && *fv_error();
    bool is_sound = got.is_refusal ? now.expected != WORKS && (has_error || !got.needs_error)
                                   : now.expected != IS_REFUSED;
    EXPECT_THAT(is_sound, "%s %s with %s", now.row->function,
                got.is_refusal ? "fails" : "does not fail", now.what);
    /* No callee can release a list that it is not told of. */
    if (now.is_list_taken && now.is_length_wrong) fv_unref_all(now.list, LONGEST_LIST);
}

enum { IN_DECLARE = 4 };

static void run_if_due(int stage, void *context) {
    if (now.stage != stage) return;
    now.context = context;
    run_and_judge();
}

static fv_status declare_probe(const void *settings, fv_declaration *declaration) {
    (void)settings;
    FV_TRY(fv_declare_weight(declaration, "weight", FV_SHAPE(2), FV_INIT_CONSTANT, 1, 0));
    run_if_due(IN_DECLARE, declaration);
    return FV_OK;
}

/* A row to run once, in the next callback of any kind. */
static const struct row *intruder;

static void intrude(void) {
    const struct row *row = fv_steal(&intruder);
    if (!row) return;
    now = (struct attempt){.row = row, .wanted = -1};
    row->run();
}

static fv_status eval_probe(fv_call *call) {
    bool fails = now.is_failing && intruder;
    if (!now.is_going_back) intrude();
    if (fails) return fv_fail(FV_ERROR_VALUE, "as planned");
    fv_call_keep_input(call, 0);
    fv_call_keep_output(call);
    fv_call_keep(call, 0, fv_call_output(call));
    run_if_due(IN_EVAL, call);
    return FV_OK;
}

static fv_status accumulate_probe(fv_call *call) {
    intrude();
    run_if_due(IN_ACCUMULATE, call);
    return FV_OK;
}

static const fv_layer_class probe_class = {.size = sizeof(fv_layer_class),
                                           .type = "misuse_probe",
                                           .declare = declare_probe,
                                           .eval = eval_probe,
                                           .accumulate = accumulate_probe};

/* The class is not registered, since other tests go through all that are. */
static void run_in_callback(void) {
    FV_SCOPED fv_layer *probe = fv_layer_with(&probe_class, NULL, "%s", "");
    FV_SCOPED fv_result *y =
        fv_eval_carrying(sample_of(HOST), probe, sample_of(STATE), FV_INPUTS(sample_of(WATCHED)));
    fv_accumulate(y, sample_of(DELTAS), sample_of(MATRIX));
}

/* Returns how many other values the row has. */
static int attempt(const struct row *row, int stage, int wanted) {
    now = (struct attempt){.row = row, .stage = stage, .wanted = wanted, .what = "sound arguments"};
    stage ? run_in_callback() : run_and_judge();
    return now.passed;
}

static int try_each_value(const struct row *row, int stage) {
    int64_t live = fv_live_objects(NULL);
    int count = attempt(row, stage, -1);
    for (int i = 0; i < count; i++) {
        renew_samples();
        attempt(row, stage, i);
        if (now.expected == IS_REFUSED) attempt(row, stage, -1); /* it has spoilt nothing */
        fv_track_objects(false);
    }
    release_samples();
    EXPECT_THAT(fv_live_objects(NULL) == live, "%s leaves nothing alive", row->function);
    return count;
}

DEVICE_TEST(each_wrong_argument_of_each_function_is_refused) {
    int count = 0;
    for (const struct row *row = rows; row < rows + row_count; row++) {
        if (fv_starts_with(row->function, "fv_call_"))
            count += try_each_value(row, IN_EVAL) + try_each_value(row, IN_ACCUMULATE);
        else
            count +=
                try_each_value(row, fv_starts_with(row->function, "fv_declare_") ? IN_DECLARE : 0);
    }
    EXPECT_THAT(count > 2000, "%d calls", count);
    if (test_is_thorough()) printf("%d wrong calls of %d functions\n", count, row_count);
}

static fv_result *intruding_objective(fv_context *ctx, fv_result *const *inputs, int count,
                                      void *user) {
    (void)user;
    fv_result *y =
        count ? fv_ref(inputs[0]) : fv_eval(ctx, sample_of(NETWORK), FV_INPUTS(sample_of(RESULT)));
    intrude();
    return fv_maths_sum(ctx, y, NULL);
}

static bool intruding_report(const fv_fit_report *report, void *user) {
    (void)report, (void)user;
    intrude();
    return true;
}

typedef enum outer_call {
    EVAL,
    FAILING_EVAL,
    BACKWARD,
    PREDICT,
    STEP_RUN,
    MINIMIZE,
    FIT,
    FULL_FIT,
    OUTER_CALLS
} outer_call;

static void fit_with(fv_optimizer *optimizer) {
    fv_fit_options options;
    fv_fit_defaults(&options, sizeof options);
    options.epochs = 2;
    options.optimizer = optimizer;
    options.on_report = intruding_report;
    fv_fit(sample_of(CONTEXT), sample_of(NETWORK), sample_of(DATA), &options);
}

static void run_within(outer_call outer, const struct row *row) {
    now = (struct attempt){.is_failing = outer == FAILING_EVAL, .is_going_back = outer == BACKWARD};
    if (outer <= PREDICT)
        put_sample(NETWORK, FV_SEQUENTIAL(fv_layer_with(&probe_class, NULL, "name=fc"),
                                          fv_dense(2, 2, NULL)));
    if (outer == FAILING_EVAL)
        put_sample(NETWORK, FV_SEQUENTIAL(FV_NETWORK("name=fc", fv_ref(sample_of(NETWORK)))));
    if (outer == STEP_RUN) put_sample(LOSS, fv_custom_loss(intruding_objective, NULL, NULL));
    if (outer == PREDICT) sample_of(PREDICTOR);
    fv_tensor *x = sample_of(MATRIX);
    intruder = row;
    switch (outer) {
    case EVAL:
    case FAILING_EVAL:
        fv_unref(fv_eval(sample_of(CONTEXT), sample_of(NETWORK), FV_INPUTS(sample_of(WATCHED))));
        break;
    case BACKWARD: fv_accumulate(sample_of(ALIVE_LOSS), sample_of(DELTAS), NULL); break;
    case PREDICT: fv_predictor_run(sample_of(PREDICTOR), &x, 1); break;
    case STEP_RUN: fv_step_run(sample_of(STEP), FV_TENSORS(x, x)); break;
    case MINIMIZE:
        fv_minimize(sample_of(CONTEXT), sample_of(SEARCHER), intruding_objective, NULL);
        break;
    default: fit_with(sample_of(outer == FIT ? OPTIMIZER : SEARCHER));
    }
    EXPECT_THAT(!fv_steal(&intruder), "outer call %d reaches its callback", outer);
}

/* On the very objects that the outer call is using. Either may fail, but neither may crash. */
TEST(any_function_may_be_called_from_a_callback) {
    sample_file("table.csv");
    release_samples();
    for (const struct row *row = rows; row < rows + row_count; row++) {
        for (outer_call outer = 0; outer < OUTER_CALLS; outer++) {
            run_within(outer, row);
            release_samples();
            REQUIRE(EXPECT_THAT(fv_live_objects(NULL) == 0, "%s in outer call %d", row->function,
                                outer));
        }
    }
}

TEST(every_public_function_has_a_row) {
    FV_SCOPED fv_dict *declared = test_public_functions();
    EXPECT(fv_dict_count(declared) == row_count);
    for (int64_t i = 0; i < fv_dict_count(declared); i++) {
        bool has_row = false;
        for (int j = 0; j < row_count; j++)
            has_row |= strcmp(rows[j].function, fv_dict_name(declared, i)) == 0;
        EXPECT_THAT(has_row, "%s has a row in misuse_table.c", fv_dict_name(declared, i));
    }
}
