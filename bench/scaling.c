/* Checks that ten times the layers, weights or rows cost about ten times the time and memory.
 *
 *     bench_scaling [--counts] [SMALLEST LARGEST [KIND]]
 *
 * It prints the CPU time of each task at each size, and how the time, the allocations and the peak
 * of memory grow over the last step. It fails if any step is far above ten. With --counts, time is
 * not judged. */
#include <fovea/fovea.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

enum { WIDTH = 2, DEPTH = 50, MOST_SIZES = 8, ITEM_BYTES = 64, HEADER_BYTES = 16 };

/* Quadratic work gives 100. Caches can triple a time, and doubling arrays double a peak. */
static const double MOST_TIME_GROWTH = 40, MOST_COUNT_GROWTH = 20, LEAST_SECONDS = 0.05;

static struct { double allocations, bytes, peak; } heap;

static void *allocate(size_t bytes, void *user) {
    (void)user;
    char *block = malloc(HEADER_BYTES + bytes);
    if (!block) return NULL;
    memcpy(block, &bytes, sizeof bytes);
    heap.allocations++;
    heap.peak = fmax(heap.peak, heap.bytes += (double)bytes);
    return block + HEADER_BYTES;
}

static void release(void *memory, void *user) {
    (void)user;
    size_t bytes;
    memcpy(&bytes, (char *)memory - HEADER_BYTES, sizeof bytes);
    heap.bytes -= (double)bytes;
    free((char *)memory - HEADER_BYTES);
}

/* The kinds of network. Each function gives entry `i` of `count`. */

static fv_layer *flat_entry(int i, int count) {
    (void)count;
    return i % 2 ? fv_activation(FV_RELU, NULL) : fv_dense(WIDTH, WIDTH, NULL);
}

/* Residual blocks, whose sums overwrite one buffer from end to end. */
static fv_layer *branch_entry(int i, int count) {
    (void)count;
    char options[96];
    bool is_sum = i % 2 == 0 && i > 0;
    snprintf(options, sizeof options, is_sum ? "name=n%d, from=[n%d, n%d]" : "name=n%d", i, i - 2,
             i - 1);
    return is_sum ? fv_add(options) : fv_dense(WIDTH, WIDTH, options);
}

static fv_layer *tower_entry(int i, int count) {
    (void)i, (void)count;
    return fv_dense(WIDTH, WIDTH, "from=input");
}

/* The second half reads the first in reverse, as a U-Net does, so that all are alive at once. */
static fv_layer *skip_entry(int i, int count) {
    if (i < count / 2 || i % 2) return flat_entry(i, count);
    char options[64];
    snprintf(options, sizeof options, "from=[%d, %d]", i - 1, count - 1 - i);
    return fv_add(options);
}

static fv_layer *repeat_entry(int i, int count) {
    return i < 2 ? flat_entry(i, count) : fv_same_as(i % 2 ? "1" : "0", NULL);
}

/* Takes `last`, unless it is NULL, as one more entry. */
static fv_layer *network_of(fv_layer *(*entry)(int, int), int count, const char *options,
                            fv_layer *last) {
    fv_layer **layers = calloc((size_t)count + 1, sizeof(fv_layer *));
    if (!layers) exit(1);
    for (int i = 0; i < count; i++) layers[i] = entry(i, count);
    layers[count] = last;
    fv_layer *network = fv_network(options, layers, count + (last != NULL));
    free(layers);
    return network;
}

static fv_layer *flat(int count) {
    return network_of(flat_entry, count, NULL, NULL);
}

static fv_layer *branches(int count) {
    return network_of(branch_entry, count, NULL, NULL);
}

static fv_layer *skips(int count) {
    return network_of(skip_entry, count, NULL, NULL);
}

static fv_layer *repeated(int count) {
    return network_of(repeat_entry, count, NULL, NULL);
}

static fv_layer *nested(int count) {
    fv_layer *network = NULL;
    for (int i = 0; i < DEPTH; i++) network = network_of(flat_entry, count / DEPTH, NULL, network);
    return network;
}

/* Each weight is tied to the next, which makes the longest chain. */
static fv_layer *tied(int count) {
    char *options = calloc((size_t)count, ITEM_BYTES), *end = options;
    if (!options) exit(1);
    end += snprintf(end, ITEM_BYTES, "tie={");
    for (int i = 0; i + 2 < count; i += 2)
        end += snprintf(end, ITEM_BYTES, "%d.weight=%d.weight,", i, i + 2);
    snprintf(end, ITEM_BYTES, "}");
    fv_layer *network = network_of(flat_entry, count, options, NULL);
    free(options);
    return network;
}

/* One sum of all the layers. */
static fv_layer *wide(int count) {
    char *options = calloc((size_t)count, ITEM_BYTES), *end = options;
    if (!options) exit(1);
    for (int i = 0; i < count; i++)
        end += snprintf(end, ITEM_BYTES, "%s%d%s", i ? "," : "from=[", i, i + 1 < count ? "" : "]");
    fv_layer *network = network_of(tower_entry, count, NULL, fv_add(options));
    free(options);
    return network;
}

static fv_layer *weights(int count) {
    int64_t hidden = 20LL * count; /* of five weights each */
    return FV_SEQUENTIAL(fv_dense(WIDTH, hidden, NULL), fv_dense(hidden, WIDTH, NULL));
}

/* What the tasks hand on to one another. */
typedef struct work {
    fv_layer *(*make)(int count);
    int count;
    fv_context *ctx;
    fv_tensor *x;
    fv_layer *network, *clone;
    fv_buffer *file;
    fv_predictor *predictor;
    fv_data *data;
    char path[512];
} work;

static bool made(void *object) {
    fv_unref(object);
    return object != NULL;
}

static bool build(work *w) {
    w->network = w->make(w->count);
    return fv_to(w->network, w->ctx) == FV_OK;
}

static bool save_json(work *w) {
    return (w->file = fv_save_memory(w->network, "json"));
}

static bool save_safetensors(work *w) {
    return (w->file = fv_save_memory(w->network, "safetensors"));
}

static bool load(work *w) {
    bool is_loaded = made(fv_load_memory(fv_buffer_data(w->file), fv_buffer_size(w->file), NULL));
    return made(w->file) && is_loaded;
}

static bool describe(work *w) {
    return made(fv_layer_describe(w->network)) && made(fv_layer_summary(w->network, "1,2")) &&
           made(fv_layer_dot(w->network, "1,2"));
}

static bool evaluate(work *w) {
    return made(fv_eval_take(w->ctx, w->network, FV_INPUTS(fv_constant(w->x))));
}

static bool train(work *w) {
    fv_optimizer *optimizer = fv_adamw(w->network, "lr=0");
    fv_layer *loss = fv_mse_loss(NULL);
    fv_step *step = fv_step_new(w->ctx, w->network, loss, optimizer);
    bool has_run = fv_step_run(step, FV_TENSORS(w->x, w->x)) == FV_OK;
    return made(step) && made(loss) && made(optimizer) && has_run;
}

static bool prepare(work *w) {
    return (w->predictor = fv_predictor_new(w->ctx, w->network,
                                            &(fv_spec){FV_F32, FV_SHAPE(1, WIDTH)}, 1, NULL));
}

static bool predict(work *w) {
    return fv_predictor_run(w->predictor, &w->x, 1) == FV_OK && made(w->predictor);
}

static bool clone(work *w) {
    return (w->clone = fv_layer_clone(w->network));
}

static bool change(work *w) {
    return fv_copy_weights(w->ctx, w->clone, w->network) == FV_OK &&
           fv_freeze(w->clone, "*.bias") == FV_OK &&
           fv_layer_set(w->clone, "precision=f64") == FV_OK;
}

static bool release_both(work *w) {
    return made(w->clone) && made(w->network);
}

static bool write_table(work *w) {
    const char *folder = getenv("TMPDIR");
    snprintf(w->path, sizeof w->path, "%s/fovea-scaling-XXXXXX", folder ? folder : "/tmp");
    FILE *file = fdopen(mkstemp(w->path), "w");
    if (!file) return !fv_fail(FV_ERROR_IO, "cannot write %s", w->path);
    fprintf(file, "id,number,colour,class\n");
    for (int i = 0; i < 10 * w->count; i++) fprintf(file, "r%d,%d.5,c%d,k%d\n", i, i, i % 5, i % 3);
    return fclose(file) == 0;
}

static bool read_table(work *w) {
    w->data = fv_data_from_table(w->path, NULL, "target=class, ignore=id");
    return remove(w->path) == 0 && w->data;
}

static bool fit(work *w) {
    w->network = fv_dense(6, 3, NULL);
    return fv_fit(w->ctx, w->network, w->data, NULL) == FV_OK;
}

static bool predict_table(work *w) {
    return made(fv_predict_csv(w->ctx, w->network, w->data, NULL)) && made(w->data) &&
           made(w->network);
}

typedef struct task {
    const char *name;
    bool (*run)(work *w);
} task;

static const task on_network[] = {{"build", build},
                                  {"save JSON", save_json},
                                  {"load JSON", load},
                                  {"save safetensors", save_safetensors},
                                  {"load safetensors", load},
                                  {"describe", describe},
                                  {"evaluate", evaluate},
                                  {"training step", train},
                                  {"make a predictor", prepare},
                                  {"run it", predict},
                                  {"clone", clone},
                                  {"change", change},
                                  {"release", release_both},
                                  {0}};

static const task on_table[] = {
    {"write", write_table}, {"read", read_table}, {"fit", fit}, {"predict", predict_table}, {0}};

static const struct kind {
    const char *name;
    fv_layer *(*make)(int count);
    const task *tasks;
} kinds[] = {{"flat", flat, on_network},
             {"branches", branches, on_network},
             {"skips", skips, on_network},
             {"wide", wide, on_network},
             {"nested", nested, on_network},
             {"tied", tied, on_network},
             {"repeated", repeated, on_network},
             {"weights", weights, on_network},
             {"rows", NULL, on_table}};

enum { MOST_TASKS = sizeof on_network / sizeof *on_network };

typedef struct cost {
    double seconds, allocations, peak;
} cost;

/* Keeps each task's shortest time. */
static void measure(const struct kind *kind, int count, cost *costs) {
    work w = {kind->make, count, .ctx = fv_context_new("device=cpu, threads=1"),
              .x = fv_tensor_new(FV_F32, FV_SHAPE(1, WIDTH), NULL)};
    for (const task *t = kind->tasks; t->name; t++, costs++) {
        heap.allocations = 0;
        heap.peak = heap.bytes;
        clock_t start = clock();
        if (!t->run(&w)) {
            fprintf(stderr, "%s at %d, %s: %s\n", kind->name, count, t->name, fv_error());
            exit(1);
        }
        double seconds = (double)(clock() - start + 1) / CLOCKS_PER_SEC;
        *costs = (cost){costs->seconds ? fmin(costs->seconds, seconds) : seconds,
                        heap.allocations + 1, heap.peak};
    }
    fv_unref(w.x);
    fv_unref(w.ctx);
}

static bool is_linear(cost small, cost large, bool is_timed) {
    bool is_slow = large.seconds > fmax(LEAST_SECONDS, MOST_TIME_GROWTH * small.seconds);
    return !(is_timed && is_slow) && large.allocations <= MOST_COUNT_GROWTH * small.allocations &&
           large.peak <= MOST_COUNT_GROWTH * small.peak;
}

/* Returns the number of tasks that grow too fast. */
static int check(const struct kind *kind, int smallest, int largest, bool is_timed) {
    cost costs[MOST_SIZES][MOST_TASKS] = {{{0}}};
    int sizes = 0, faults = 0;
    for (long long count = smallest; count <= largest; count *= 10, sizes++)
        for (int run = 0; run < (is_timed && count < largest ? 2 : 1); run++)
            measure(kind, (int)count, costs[sizes]);
    for (int i = 0; kind->tasks[i].name; i++) {
        bool is_sound = true;
        printf("%-9s %-17s", kind->name, kind->tasks[i].name);
        for (int size = 0; size < sizes; size++) {
            printf(" %9.2f ms", 1e3 * costs[size][i].seconds);
            is_sound &= size == 0 || is_linear(costs[size - 1][i], costs[size][i], is_timed);
        }
        cost small = costs[sizes - 2][i], large = costs[sizes - 1][i];
        printf("  time x%5.1f  allocations x%5.1f  peak x%5.1f%s\n", large.seconds / small.seconds,
               large.allocations / small.allocations, large.peak / small.peak,
               is_sound ? "" : "  TOO MUCH");
        faults += !is_sound;
    }
    fflush(stdout);
    return faults;
}

int main(int argc, char **argv) {
#ifdef __GLIBC__ /* or only the largest size would pay for fresh pages */
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
#endif
    bool is_timed = argc < 2 || strcmp(argv[1], "--counts") != 0;
    char **words = argv + 1 + !is_timed;
    int smallest = words[0] ? atoi(words[0]) : 1000, largest = !words[0]  ? 100000
                                                               : words[1] ? atoi(words[1])
                                                                          : 0;
    if (smallest < 2 * DEPTH || largest / 10 < smallest) {
        fprintf(stderr, "usage: bench_scaling [--counts] [SMALLEST LARGEST [KIND]]\n");
        return 2;
    }
    if (fv_set_allocator(&(fv_allocator){sizeof(fv_allocator), allocate, release, NULL}) != FV_OK)
        return 1;
    int faults = 0, checked = 0;
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        if (words[0] && words[2] && strcmp(words[2], kinds[i].name) != 0) continue;
        faults += check(&kinds[i], smallest, largest, is_timed);
        checked++;
    }
    printf("%d kinds checked, %d tasks grow too fast\n", checked, faults);
    return faults > 0 || checked == 0;
}
