/* A task takes a block of rows and columns. For each block of depth it packs B into panels that
 * stay in L2, and runs over them one strip of rows at a time, which stays in L1. The order of a sum
 * depends on the shapes alone, so the blocks of rows and columns may follow the thread count. */
#include "cpu/product.h"

#include "cpu/blocks.h"
#include "cpu/denormals.h"

enum {
    MAX_DEPTH = 384,
    MAX_ROWS = 1024,
    MAX_ROW_BYTES = 512,     /* of a block of columns */
    FAR_STRIDE = 1024,       /* bytes; steps this long crowd a few cache sets, so A is packed too */
    TASK_PRODUCTS = 1 << 18, /* the least work that is worth a thread */
    FEW_ROWS = 4,            /* fewer take as long: they wait for B */
    PACKING_ROWS = 16,       /* as many cost what packing B does */
    READING_COLUMNS = 8,     /* as many cost what reading A does */
    FETCHING_STRIPS = 8
};

typedef struct workspace {
    _Alignas(64) char panels[MAX_DEPTH * MAX_ROW_BYTES];
    char packed_a[MAX_DEPTH * FV_MAX_TILE_ROWS * sizeof(double)];
    int64_t a_rows[MAX_ROWS], c_rows[MAX_ROWS];
    int64_t a_depths[MAX_DEPTH], b_depths[MAX_DEPTH], packed_depths[MAX_DEPTH];
} workspace;

typedef struct plan {
    const fv_product *product;
    const fv_kernels *kernels;
    int64_t size; /* of an element */
    fv_cut rows, columns;
    int64_t block_depth, part_depth;
    bool packs_a;
    workspace *workspaces;
} plan;

typedef struct block {
    int64_t group, column, rows;
    const char *a;
    char *c;
    bool is_last;  /* of the depth */
    int64_t ahead; /* bytes from its panels to the next block's, if B came packed */
    fv_strip strip;
} block;

fv_product fv_product_of(fv_dtype dtype) {
    return (fv_product){dtype, .rows = {.count = 1}, .depth = {.count = 1}, .groups = 1,
                        .parts = 1};
}

void fv_product_add_rows(fv_product *product, int64_t size, int64_t a_stride, int64_t c_stride) {
    fv_loop_add_axis(&product->rows, size, FV_LIST(int64_t, a_stride, 0, c_stride));
}

void fv_product_add_depth(fv_product *product, int64_t size, int64_t a_stride, int64_t b_stride) {
    fv_loop_add_axis(&product->depth, size, FV_LIST(int64_t, a_stride, b_stride, 0));
}

static plan plan_of(const fv_context *ctx, const fv_product *product) {
    return (plan){product, fv_cpu_kernels(ctx, product->dtype),
                  .size = (int64_t)fv_dtype_size(product->dtype)};
}

static const char *column_of_b(const plan *p, int64_t group, int64_t column) {
    const fv_product *product = p->product;
    return product->b +
           (group * product->group_strides[FV_B] + column * product->b_column_stride) * p->size;
}

static const char *bias_at(const plan *p, int64_t group, int64_t column) {
    const fv_product *product = p->product;
    return product->bias ? product->bias + (group * product->columns + column) * p->size : NULL;
}

/* Packed whole, B is [groups, panels, depth, a tile's columns]. This is a panel's place in
 * bytes. */
static int64_t packed_place(const plan *p, int64_t group, int64_t column) {
    int64_t width = fv_round_up(p->product->columns, p->kernels->tile_columns);
    return (group * width + column) * p->product->depth.count * p->size;
}

size_t fv_product_packed_bytes(const fv_context *ctx, const fv_product *product) {
    plan p = plan_of(ctx, product);
    return (size_t)packed_place(&p, product->groups, 0);
}

/* Some columns of one group of B, as panels that lie `panel_depth` rows apart. */
static void pack_columns(const plan *p, char *panels, int64_t panel_depth, const char *b,
                         int64_t columns, const int64_t *offsets, int64_t depth) {
    int64_t width = p->kernels->tile_columns, stride = p->product->b_column_stride;
    for (int64_t column = 0; column < columns; column += width)
        p->kernels->pack_columns(panels + column * panel_depth * p->size,
                                 b + column * stride * p->size, offsets, depth, stride,
                                 (int)FV_MIN(width, columns - column));
}

void fv_product_pack(fv_context *ctx, const fv_product *product, void *packed) {
    plan p = plan_of(ctx, product);
    int64_t offsets[MAX_DEPTH];
    for (int64_t first = 0; first < product->depth.count; first += MAX_DEPTH) {
        int64_t depth = FV_MIN(MAX_DEPTH, product->depth.count - first);
        char *rows = (char *)packed + first * p.kernels->tile_columns * p.size;
        fv_loop_offsets(&product->depth, FV_B, first, depth, offsets);
        for (int64_t group = 0; group < product->groups; group++)
            pack_columns(&p, rows + packed_place(&p, group, 0), product->depth.count,
                         column_of_b(&p, group, 0), product->columns, offsets, depth);
    }
}

void fv_strip_fetch_ahead(fv_strip *strip, const fv_kernels *kernels, int64_t size, int64_t row,
                          int64_t rows, int64_t distance) {
    int sharers = FETCHING_STRIPS;
    while (sharers > 1 && (sharers - 1) * kernels->tile_rows >= rows) sharers /= 2;
    bool fetches = sharers > 1 && row < sharers * kernels->tile_rows;
    strip->pace = fetches ? kernels->tile_columns * size / sharers : 0;
    strip->ahead = fetches ? distance + row / kernels->tile_rows * strip->depth * strip->pace : 0;
}

static void point_at_rows(const plan *p, workspace *w, block *at, int64_t row) {
    fv_strip *strip = &at->strip;
    int tile_rows = p->kernels->tile_rows;
    int rows = strip->rows = (int)FV_MIN(tile_rows, at->rows - row);
    bool packs = p->packs_a && w->a_rows[row + rows - 1] - w->a_rows[row] == rows - 1;
    if (packs)
        p->kernels->pack_rows(w->packed_a, at->a + w->a_rows[row] * p->size, w->a_depths,
                              strip->depth, rows);
    strip->offsets = packs ? w->packed_depths : w->a_depths;
    for (int i = 0; i < tile_rows; i++) {
        int64_t own = row + FV_MIN(i, rows - 1);
        strip->a[i] = packs ? w->packed_a + i * p->size : at->a + w->a_rows[own] * p->size;
        strip->c[i] = at->c + w->c_rows[own] * p->size;
    }
}

static void pack_panels(const plan *p, workspace *w, block *at, int64_t first_depth) {
    fv_strip *strip = &at->strip;
    fv_loop_offsets(&p->product->depth, FV_B, first_depth, strip->depth, w->b_depths);
    pack_columns(p, w->panels, strip->depth, column_of_b(p, at->group, at->column), strip->columns,
                 w->b_depths, strip->depth);
    strip->panels = w->panels;
    strip->panel_stride = strip->depth * p->kernels->tile_columns;
}

static void find_panels(const plan *p, block *at, int64_t first_depth) {
    int64_t width = p->kernels->tile_columns, passed = first_depth * width * p->size;
    at->strip.panels = p->product->packed_b + packed_place(p, at->group, at->column) + passed;
    at->strip.panel_stride = p->product->depth.count * width;
    at->ahead = at->is_last ? packed_place(p, 0, p->columns.length) - passed
                            : at->strip.depth * width * p->size;
}

static void multiply_block(const plan *p, workspace *w, block *at, int64_t first_depth) {
    const fv_product *product = p->product;
    fv_strip *strip = &at->strip;
    fv_loop_offsets(&product->depth, FV_A, first_depth, strip->depth, w->a_depths);
    if (product->packed_b)
        find_panels(p, at, first_depth);
    else
        pack_panels(p, w, at, first_depth);
    for (int64_t row = 0; row < at->rows; row += p->kernels->tile_rows) {
        point_at_rows(p, w, at, row);
        if (at->ahead) fv_strip_fetch_ahead(strip, p->kernels, p->size, row, at->rows, at->ahead);
        (product->lanewise ? p->kernels->multiply_lanes : p->kernels->multiply_strip)(strip);
        if (product->epilogue && at->is_last)
            p->kernels->finish(product->epilogue, strip->c, strip->rows,
                               at->group * product->columns + at->column, strip->columns);
    }
}

static void run_task(const void *job, int64_t task, int thread) {
    static const double zeros[MAX_ROW_BYTES / sizeof(double)];
    FV_FLUSH_DENORMALS();
    const plan *p = job;
    const fv_product *product = p->product;
    workspace *w = &p->workspaces[thread];
    int64_t column = task % p->columns.count * p->columns.length;
    int64_t row = task / p->columns.count % p->rows.count * p->rows.length;
    int64_t part = task / (p->columns.count * p->rows.count) % product->parts;
    int64_t group = task / (p->columns.count * p->rows.count * product->parts);
    const int64_t *by_group = product->group_strides;
    block at = {
        group,
        column,
        FV_MIN(p->rows.length, product->rows.count - row),
        .a = product->a + (group * by_group[FV_A] + (product->lanewise ? column : 0)) * p->size,
        .c = product->c + (group * by_group[FV_C] + part * product->part_stride + column) * p->size,
        .strip.columns = FV_MIN(p->columns.length, product->columns - column)};
    if (!product->adds) at.strip.start = zeros;
    if (product->bias && part == 0) at.strip.start = bias_at(p, group, column);

    fv_loop_offsets(&product->rows, FV_A, row, at.rows, w->a_rows);
    fv_loop_offsets(&product->rows, FV_C, row, at.rows, w->c_rows);
    for (int64_t k = 0; p->packs_a && k < p->block_depth; k++)
        w->packed_depths[k] = k * p->kernels->tile_rows;

    int64_t depth = FV_MIN(part * p->part_depth, product->depth.count);
    int64_t end = FV_MIN(depth + p->part_depth, product->depth.count);
    do { /* even with no depth, C gets its start */
        at.strip.depth = FV_MIN(p->block_depth, end - depth);
        at.is_last = depth + at.strip.depth == end;
        multiply_block(p, w, &at, depth);
        at.strip.start = NULL;
        depth += at.strip.depth;
    } while (depth < end);
}

static void choose_blocks(plan *p, int threads) {
    const fv_product *product = p->product;
    int64_t rows = product->rows.count, depth = FV_MAX(product->depth.count, 1);
    double worthwhile = (double)product->groups * (double)FV_MAX(rows, FEW_ROWS) *
                        (double)product->columns * (double)depth / TASK_PRODUCTS;
    fv_choose_blocks((fv_side){rows, p->kernels->tile_rows, MAX_ROWS, PACKING_ROWS},
                     (fv_side){product->columns, p->kernels->tile_columns, MAX_ROW_BYTES / p->size,
                               READING_COLUMNS},
                     product->groups * product->parts, (int)FV_MIN(worthwhile, threads), &p->rows,
                     &p->columns);
    p->part_depth = fv_divide_up(depth, product->parts);
    p->block_depth = fv_even_cut(p->part_depth, fv_divide_up(p->part_depth, MAX_DEPTH), 1).length;
}

/* With few rows, packing B would cost more than the product. */
static bool is_few_dots(const fv_product *product) {
    const fv_loop *depth = &product->depth;
    return product->rows.count < FEW_ROWS && !product->packed_b && !product->lanewise &&
           product->parts == 1 && depth->rank == 1 && depth->strides[FV_A][0] == 1 &&
           depth->strides[FV_B][0] == 1;
}

static void run_dots(const void *job, int64_t first, int64_t end, int thread) {
    (void)thread;
    FV_FLUSH_DENORMALS();
    const plan *p = job;
    const fv_product *product = p->product;
    for (int64_t task = first; task < end; task++) {
        int64_t group = task / p->columns.count, column = task % p->columns.count * FV_DOTS_AT_ONCE;
        for (int64_t row = 0; row < product->rows.count; row++) {
            int64_t in_a =
                group * product->group_strides[FV_A] + fv_loop_offset(&product->rows, FV_A, row);
            int64_t in_c =
                group * product->group_strides[FV_C] + fv_loop_offset(&product->rows, FV_C, row);
            char *c = product->c + (in_c + column) * p->size;
            p->kernels->dots(c, product->adds ? c : bias_at(p, group, column),
                             product->a + in_a * p->size, column_of_b(p, group, column),
                             product->b_column_stride, product->depth.count,
                             (int)FV_MIN(FV_DOTS_AT_ONCE, product->columns - column));
        }
    }
}

fv_status fv_product_run(fv_context *ctx, const fv_product *product) {
    const fv_loop *rows = &product->rows, *depth = &product->depth;
    if (rows->count == 0) return FV_OK;
    plan p = plan_of(ctx, product);
    if (is_few_dots(product)) {
        p.columns.count = fv_divide_up(product->columns, FV_DOTS_AT_ONCE);
        fv_cpu_run_ranges(ctx, run_dots, &p, product->groups * p.columns.count,
                          FV_DOTS_AT_ONCE * depth->count);
        return FV_OK;
    }
    p.workspaces = (workspace *)fv_cpu_scratch(ctx, sizeof(workspace));
    FV_NEED(p.workspaces);
    choose_blocks(&p, fv_cpu_thread_count(ctx));
    p.packs_a = !product->lanewise && rows->strides[FV_A][rows->rank - 1] == 1 &&
                rows->dims[rows->rank - 1] >= p.kernels->tile_rows &&
                depth->strides[FV_A][depth->rank - 1] * p.size >= FAR_STRIDE;
    fv_cpu_run_tasks(ctx, run_task, &p,
                     product->groups * product->parts * p.rows.count * p.columns.count);
    return FV_OK;
}
