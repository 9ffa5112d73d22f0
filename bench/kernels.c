/* Prints the speed of one core in GFLOP/s: its multiply-adds alone, Fovea's micro-kernel, Fovea's
 * whole matrix product, and OpenBLAS's if that is installed. FOVEA_CPU_KERNELS picks the
 * kernels. */
#include "core/os.h"
#include "cpu/cpu.h"

#include <fovea/fovea.h>

enum { CHAINS = 12, PEAK_STEPS = 1 << 20, DEPTH = 256, STRIPS = 1000, ROUNDS = 30 };
enum { CBLAS_ROW_MAJOR = 101, CBLAS_AS_IT_IS = 111 };

/* Independent chains, enough to hide the latency of each. */
#define DEFINE_PEAK(name, bytes, ...)                                                              \
    __attribute__((noinline, __VA_ARGS__)) static void name(void) {                                \
        typedef float vector __attribute__((vector_size(bytes)));                                  \
        static volatile float seed = 0.5F;                                                         \
        vector chains[CHAINS], factor = seed - (vector){0};                                        \
        for (int i = 0; i < CHAINS; i++) chains[i] = factor + (float)i;                            \
        for (int step = 0; step < PEAK_STEPS; step++) {                                            \
            _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++) chains[i] =                  \
                chains[i] * factor + factor;                                                       \
        }                                                                                          \
        for (int i = 1; i < CHAINS; i++) chains[0] += chains[i];                                   \
        static volatile vector result;                                                             \
        result = chains[0];                                                                        \
        (void)result;                                                                              \
    }
DEFINE_PEAK(peak_of_16, 16, used)
#ifdef __x86_64__
DEFINE_PEAK(peak_of_32, 32, target("avx2,fma"))
DEFINE_PEAK(peak_of_64, 64, target("avx512f"))
#endif

typedef struct problem {
    fv_context *ctx;
    const fv_kernels *kernels;
    fv_tensor *a, *b, *c;
    void *gemm;
} problem;

/* Each of these returns the operations that it did. */

static double run_peak(const problem *p) {
    int lanes = p->kernels->tile_columns / 2;
    size_t bytes = (size_t)lanes * fv_dtype_size(p->a->dtype);
    if (bytes == 16) peak_of_16();
#ifdef __x86_64__
    if (bytes == 32) peak_of_32();
    if (bytes == 64) peak_of_64();
#endif
    return 2.0 * CHAINS * PEAK_STEPS * lanes;
}

/* The operands stay in the cache. */
static double run_micro_kernel(const problem *p) {
    int64_t offsets[DEPTH];
    for (int k = 0; k < DEPTH; k++) offsets[k] = k;
    fv_strip strip = {p->kernels->tile_rows, p->kernels->tile_columns,   DEPTH,
                      .offsets = offsets,    .panels = fv_address(p->b), .start = fv_address(p->b)};
    for (int i = 0; i < strip.rows; i++) {
        strip.a[i] = fv_address_at(p->a, i * DEPTH);
        strip.c[i] = fv_address_at(p->c, i * strip.columns);
    }
    for (int i = 0; i < STRIPS; i++) p->kernels->multiply_strip(&strip);
    return 2.0 * STRIPS * strip.rows * (double)strip.columns * DEPTH;
}

static double product_operations(const problem *p) {
    return 2 * (double)fv_count(p->c) * (double)p->a->shape.dims[1];
}

static double run_product(const problem *p) {
    fv_status status = fv_multiply_matrices(p->ctx, (fv_matmul_args){0}, p->c, p->a, p->b, NULL);
    return status == FV_OK ? product_operations(p) : 0;
}

#define CALL_GEMM(real, p, m, n, k)                                                                \
    ((void (*)(int, int, int, int, int, int, real, void *, int, void *, int, real, void *, int))(  \
         p)                                                                                        \
         ->gemm)(CBLAS_ROW_MAJOR, CBLAS_AS_IT_IS, CBLAS_AS_IT_IS, m, n, k, 1, fv_address((p)->a),  \
                 k, fv_address((p)->b), n, 0, fv_address((p)->c), n)

static double run_openblas(const problem *p) {
    if (!p->gemm) return 0;
    int m = (int)p->c->shape.dims[0], n = (int)p->c->shape.dims[1], k = (int)p->a->shape.dims[1];
    if (p->a->dtype == FV_F32) CALL_GEMM(float, p, m, n, k);
    if (p->a->dtype == FV_F64) CALL_GEMM(double, p, m, n, k);
    return product_operations(p);
}

/* They take turns, and the best of each counts, since other work can only slow one. */
static fv_status print_row(fv_context *ctx, void *openblas, fv_dtype dtype, const int64_t *sizes) {
    static double (*const runs[])(const problem *) = {run_peak, run_micro_kernel, run_product,
                                                      run_openblas};
    FV_SCOPED fv_tensor *a = fv_random_normal(ctx, dtype, FV_SHAPE(sizes[0], sizes[2]), 0, 1);
    FV_SCOPED fv_tensor *b = fv_random_normal(ctx, dtype, FV_SHAPE(sizes[2], sizes[1]), 0, 1);
    FV_SCOPED fv_tensor *c = fv_filled(ctx, dtype, FV_SHAPE(sizes[0], sizes[1]), 0);
    FV_NEED(a && b && c);
    const char *gemm = dtype == FV_F32 ? "cblas_sgemm" : "cblas_dgemm";
    problem p = {ctx, fv_cpu_kernels(ctx, dtype),
                 a,   b,
                 c,   openblas ? fv_os_library_symbol(openblas, gemm) : NULL};
    double best[FV_LENGTH(runs)] = {0};
    for (int round = 0; round < ROUNDS; round++)
        for (int i = 0; i < FV_LENGTH(runs); i++) {
            double start = fv_os_seconds(), operations = runs[i](&p);
            best[i] = fmax(best[i], 1e-9 * operations / (fv_os_seconds() - start));
        }
    printf("| %s | %lld x %lld x %lld |", fv_dtype_name(dtype), (long long)sizes[0],
           (long long)sizes[1], (long long)sizes[2]);
    for (int i = 0; i < FV_LENGTH(runs); i++) printf(best[i] > 0 ? " %.0f |" : " |", best[i]);
    puts("");
    return FV_OK;
}

static void *open_openblas(void) {
    void *library = fv_os_open_library("libopenblas.so.0");
    if (!library) return NULL;
    ((void (*)(int))fv_os_library_symbol(library, "openblas_set_num_threads"))(1);
    printf("%s\n", ((char *(*)(void))fv_os_library_symbol(library, "openblas_get_config"))());
    return library;
}

static fv_status print_table(void) {
    static const int64_t sizes[][3] = {{128, 256, 784}, {1024, 1024, 1024}, {3136, 64, 576}};
    FV_SCOPED fv_context *ctx = fv_context_new("device=cpu, threads=1");
    FV_NEED(ctx);
    void *openblas = open_openblas();
    if (!openblas) puts("OpenBLAS is left out; the package libopenblas0 brings it.");
    puts("\n| type | M x N x K | multiply-add peak | micro-kernel | Fovea's product | OpenBLAS |");
    puts("| --- | --- | --- | --- | --- | --- |");
    for (int i = 0; i < FV_LENGTH(sizes); i++) FV_TRY(print_row(ctx, openblas, FV_F32, sizes[i]));
    return print_row(ctx, openblas, FV_F64, sizes[1]);
}

int main(void) {
    if (print_table() == FV_OK) return 0;
    fprintf(stderr, "%s\n", fv_error());
    return 1;
}
