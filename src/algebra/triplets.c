/* A sparse matrix from triplets. They are counted and dealt to their rows, and each row is then
 * sorted where it lies. Every step is stable, so duplicates are summed in the order given. */
#include "algebra/operands.h"

#include "core/floats.h"

enum { SHORT_ROW = 64, DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

typedef struct triplets {
    int64_t rows, columns, count;
    fv_tensor *row_indices, *column_indices, *values; /* dense, on the host, of 32 or 64 bits */
} triplets;

/* Columns and their values, in the types that the matrix keeps. */
typedef struct entries {
    void *columns, *values;
    bool is_long, is_double;
} entries;

typedef struct entry {
    int64_t column;
    double value;
} entry;

static entries entries_at(const fv_tensor *columns, const fv_tensor *values, int64_t first) {
    return (entries){fv_address_at(columns, first), fv_address_at(values, first),
                     columns->dtype == FV_I64, values->dtype == FV_F64};
}

static inline void set_index(void *indices, bool is_long, int64_t position, int64_t index) {
    if (is_long)
        ((int64_t *)indices)[position] = index;
    else
        ((int32_t *)indices)[position] = (int32_t)index;
}

static inline entry get(entries from, int64_t i) {
    return (entry){fv_index_at(from.columns, from.is_long, i),
                   from.is_double ? ((double *)from.values)[i] : ((float *)from.values)[i]};
}

static inline void put(entries to, int64_t i, entry e) {
    set_index(to.columns, to.is_long, i, e.column);
    if (to.is_double)
        ((double *)to.values)[i] = e.value;
    else
        ((float *)to.values)[i] = (float)e.value;
}

/* Sets the start of each row in `places`, which arrives as zeros, and the longest row's length. */
static fv_status count_rows(const triplets *t, int64_t *places, int64_t *longest) {
    const void *rows = fv_address(t->row_indices), *columns = fv_address(t->column_indices);
    bool long_rows = t->row_indices->dtype == FV_I64;
    bool long_columns = t->column_indices->dtype == FV_I64;
    for (int64_t i = 0; i < t->count; i++) {
        int64_t row = fv_index_at(rows, long_rows, i);
        int64_t column = fv_index_at(columns, long_columns, i);
        if (row < 0 || row >= t->rows || column < 0 || column >= t->columns)
            return fv_fail(FV_ERROR_VALUE,
                           "triplet %lld, at row %lld and column %lld, is outside a matrix of "
                           "shape [%lld, %lld]",
                           (long long)i, (long long)row, (long long)column, (long long)t->rows,
                           (long long)t->columns);
        places[row]++;
    }
    for (int64_t row = 0, start = 0; row < t->rows; row++) {
        int64_t length = places[row];
        *longest = FV_MAX(*longest, length);
        places[row] = start;
        start += length;
    }
    return FV_OK;
}

/* Leaves the end of each row in `places`. */
static void deal(const triplets *t, int64_t *places, entries to) {
    entries from = entries_at(t->column_indices, t->values, 0);
    const void *rows = fv_address(t->row_indices);
    bool long_rows = t->row_indices->dtype == FV_I64;
    for (int64_t i = 0; i < t->count; i++)
        put(to, places[fv_index_at(rows, long_rows, i)]++, get(from, i));
}

static void sort_by_insertion(entries row, int64_t length) {
    for (int64_t i = 1; i < length; i++) {
        entry next = get(row, i);
        int64_t place = i;
        for (; place > 0 && get(row, place - 1).column > next.column; place--)
            put(row, place, get(row, place - 1));
        put(row, place, next);
    }
}

static void sort_by_digit(entries to, entries from, int64_t length, int shift) {
    int64_t places[DIGITS + 1] = {0};
    for (int64_t i = 0; i < length; i++) places[(get(from, i).column >> shift) % DIGITS + 1]++;
    for (int digit = 1; digit < DIGITS; digit++) places[digit] += places[digit - 1];
    for (int64_t i = 0; i < length; i++) {
        entry e = get(from, i);
        put(to, places[(e.column >> shift) % DIGITS]++, e);
    }
}

/* Returns whichever of the two has the sorted row. */
static entries sort(entries row, entries spare, int64_t length, int64_t columns) {
    if (length <= SHORT_ROW) {
        sort_by_insertion(row, length);
        return row;
    }
    for (int shift = 0; shift < 64 && (columns - 1) >> shift > 0; shift += DIGIT_BITS) {
        entries sorted = spare;
        sort_by_digit(sorted, row, length, shift);
        spare = row;
        row = sorted;
    }
    return row;
}

/* Appends a sorted row to the `kept` entries before it, and returns their new number. */
static int64_t sum_duplicates(entries to, int64_t kept, entries row, int64_t length) {
    for (int64_t i = 0; i < length;) {
        entry sum = get(row, i++);
        for (; i < length && get(row, i).column == sum.column; i++) sum.value += get(row, i).value;
        put(to, kept++, sum);
    }
    return kept;
}

static fv_status sort_rows(const triplets *t, const int64_t *ends, int64_t longest,
                           const fv_csr *csr, int64_t *kept) {
    FV_SCOPED fv_tensor *columns = fv_tensor_empty(NULL, csr->columns->dtype, FV_SHAPE(longest));
    FV_SCOPED fv_tensor *values = fv_tensor_empty(NULL, csr->values->dtype, FV_SHAPE(longest));
    FV_NEED(columns && values);
    entries all = entries_at(csr->columns, csr->values, 0), spare = entries_at(columns, values, 0);
    set_index(fv_address(csr->offsets), all.is_long, 0, 0);
    for (int64_t row = 0, start = 0; row < t->rows; start = ends[row++]) {
        int64_t length = ends[row] - start;
        entries own = sort(entries_at(csr->columns, csr->values, start), spare, length, t->columns);
        *kept = sum_duplicates(all, *kept, own, length);
        set_index(fv_address(csr->offsets), all.is_long, row + 1, *kept);
    }
    return FV_OK;
}

/* A copy would double the memory for a moment, so a few spare places are left where they are. */
static fv_status shorten(fv_tensor **vector, int64_t count, fv_dtype dtype) {
    FV_SCOPED fv_tensor *part = fv_tensor_part(*vector, 0, 0, count);
    bool is_wasteful = fv_count(*vector) - count > count / 8;
    fv_replace(vector, is_wasteful ? fv_copied(NULL, part, dtype, fv_row_major())
                                   : fv_converted(NULL, part, dtype));
    FV_NEED(*vector);
    return FV_OK;
}

static fv_status compress(const triplets *t, fv_dtype dtype, fv_csr *csr) {
    bool is_long = t->rows > INT32_MAX || t->columns > INT32_MAX || t->count > INT32_MAX;
    fv_dtype index = is_long ? FV_I64 : FV_I32;
    FV_SCOPED_MEMORY int64_t *places = fv_alloc_zeros((size_t)t->rows + 1, sizeof *places);
    int64_t longest = 0, kept = 0;
    FV_NEED(places);
    FV_TRY(count_rows(t, places, &longest));
    FV_NEED(csr->offsets = fv_tensor_empty(NULL, index, FV_SHAPE(t->rows + 1)));
    FV_NEED(csr->columns = fv_tensor_empty(NULL, index, FV_SHAPE(t->count)));
    FV_NEED(csr->values = fv_tensor_empty(NULL, t->values->dtype, FV_SHAPE(t->count)));
    deal(t, places, entries_at(csr->columns, csr->values, 0));
    FV_TRY(sort_rows(t, places, longest, csr, &kept));
    FV_TRY(shorten(&csr->columns, kept, index));
    return shorten(&csr->values, kept, dtype);
}

static fv_status check_vectors(const triplets *t) {
    if (fv_shape_count(FV_SHAPE(t->rows)) < 0 || fv_shape_count(FV_SHAPE(t->columns)) < 0)
        return fv_fail(FV_ERROR_SHAPE, "the shape [%lld, %lld] is negative or too large",
                       (long long)t->rows, (long long)t->columns);
    const fv_tensor *rows = t->row_indices, *columns = t->column_indices, *values = t->values;
    if (values->shape.rank != 1 || !fv_shape_equal(&rows->shape, &values->shape) ||
        !fv_shape_equal(&columns->shape, &values->shape))
        return fv_fail(FV_ERROR_SHAPE, "expected vectors of one length, got shapes %s, %s and %s",
                       FV_SHOW(rows->shape), FV_SHOW(columns->shape), FV_SHOW(values->shape));
    if (fv_dtype_is_float(rows->dtype) || fv_dtype_is_float(columns->dtype) ||
        !fv_dtype_is_float(values->dtype))
        return fv_fail(FV_ERROR_SHAPE,
                       "expected integer indices and floating values, got %s, %s and %s",
                       fv_dtype_name(rows->dtype), fv_dtype_name(columns->dtype),
                       fv_dtype_name(values->dtype));
    return FV_OK;
}

static fv_tensor *plain(fv_tensor *vector) {
    fv_dtype dtype = vector->dtype == FV_U8 ? FV_I32 : fv_dtype_widened(vector->dtype);
    return fv_arranged(NULL, vector, dtype, fv_row_major());
}

static fv_status build(const triplets *given, fv_csr *csr) {
    FV_TRY(check_vectors(given));
    FV_SCOPED fv_tensor *rows = plain(given->row_indices);
    FV_SCOPED fv_tensor *columns = plain(given->column_indices);
    FV_SCOPED fv_tensor *values = plain(given->values);
    FV_NEED(rows && columns && values);
    triplets t = {given->rows, given->columns, fv_count(values), rows, columns, values};
    return compress(&t, given->values->dtype, csr);
}

fv_sparse *fv_sparse_from_tensors(int64_t rows, int64_t columns, fv_tensor *row_indices,
                                  fv_tensor *column_indices, fv_tensor *values) {
    FV_OWN_FLOATS();
    if (!FV_IS(row_indices, TENSOR) || !FV_IS(column_indices, TENSOR) || !FV_IS(values, TENSOR))
        return NULL;
    FV_SCOPED_CSR fv_csr csr = {0};
    if (build(&(triplets){rows, columns, 0, row_indices, column_indices, values}, &csr) == FV_OK)
        return fv_sparse_over(columns, &csr);
    fv_fail_within("a sparse matrix");
    return NULL;
}

fv_sparse *fv_sparse_new(int64_t rows, int64_t columns, const int64_t *row_indices,
                         const int64_t *column_indices, fv_dtype dtype, const void *values,
                         int64_t count) {
    fv_shape shape = FV_SHAPE(count);
    FV_SCOPED fv_tensor *r = fv_tensor_wrap(FV_I64, shape, NULL, row_indices, NULL, NULL);
    FV_SCOPED fv_tensor *c = fv_tensor_wrap(FV_I64, shape, NULL, column_indices, NULL, NULL);
    FV_SCOPED fv_tensor *v = fv_tensor_wrap(dtype, shape, NULL, values, NULL, NULL);
    if (r && c && v) return fv_sparse_from_tensors(rows, columns, r, c, v);
    fv_fail_within("a sparse matrix's triplets");
    return NULL;
}
