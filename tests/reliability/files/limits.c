/* Files that are over a limit, or whose header promises more than they hold, are refused within a
 * second and 100 MB. Only the long form judges the time. */
#include "image/pictures.h"
#include "io/arrays.h"
#include "io/mindseye/models.h"
#include "support/meter.h"

#include <time.h>
#include <unistd.h>
#include <zlib.h>

#define MIB ((uint64_t)1 << 20)

typedef void *(*loader)(const char *path);

static void *load_model(const char *path) {
    return fv_load(path, NULL);
}

static void *load_idx(const char *path) {
    return fv_idx_load(path);
}

static void *load_data(const char *path) {
    return fv_data_load(path, NULL);
}

static void *load_array(const char *path) {
    return fv_data_from_inputs(path, NULL, NULL);
}

static void *load_image(const char *path) {
    return fv_image_load(path, "channels=1, resize=4");
}

/* Counts what is asked for, even if it is never touched. With `words` NULL the file must load. */
static void expect_outcome(loader load, const char *path, fv_status code, const char *words,
                           int line) {
    test_start_meter();
    fv_error_clear();
    clock_t start = clock();
    void *loaded = load(path);
    double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
    if (words)
        test_assert_error(!loaded, code, words, __FILE__, line);
    else
        test_assert(loaded, __FILE__, line, "it loads");
    fv_unref(loaded);
    size_t peak = test_metered_peak();
    test_stop_meter();
    if (words)
        test_assert((seconds < 1 || !test_is_thorough()) && peak < 100000000, __FILE__, line,
                    "the refusal takes %.2f s and %zu bytes", seconds, peak);
}

#define EXPECT_REFUSED(load, path, code, words) expect_outcome(load, path, code, words, __LINE__)
#define EXPECT_LOADS(load, path) expect_outcome(load, path, FV_OK, NULL, __LINE__)

/* Takes the bytes. */
static const char *put(const char *name, fv_buffer *bytes) {
    const char *path = put_bytes(test_path(name), bytes->data, bytes->size);
    fv_unref(bytes);
    return path;
}

static void append_number(fv_buffer *out, uint64_t number, int size) {
    fv_buffer_append(out, &number, (size_t)size);
}

/* Compressed data. */

typedef struct deflated {
    fv_buffer *bytes;
    uint64_t size;
    uLong checksum;
} deflated;

/* Blocks that can be joined to any others. */
static fv_buffer *blocks_of(const void *bytes, size_t size) {
    z_stream z = {.next_in = (Bytef *)bytes, .avail_in = (uInt)size};
    EXPECT(deflateInit2(&z, 9, Z_DEFLATED, -MAX_WBITS, 8, Z_RLE) == Z_OK);
    fv_buffer *out = fv_buffer_new();
    z.avail_out = (uInt)deflateBound(&z, size) + 16;
    z.next_out = (Bytef *)fv_buffer_extend(out, z.avail_out);
    EXPECT(deflate(&z, Z_FULL_FLUSH) == Z_OK);
    fv_buffer_truncate(out, z.total_out);
    deflateEnd(&z);
    return out;
}

/* The start, and then that many MiB of zeros. */
static deflated bomb(const void *start, size_t size, uint64_t mebibytes) {
    static Bytef zeros[MIB];
    FV_SCOPED fv_buffer *more = blocks_of(zeros, MIB);
    deflated d = {blocks_of(start, size), size + mebibytes * MIB, crc32(0, start, (uInt)size)};
    uLong checksum = crc32(0, zeros, MIB);
    for (uint64_t i = 0; i < mebibytes; i++) {
        fv_buffer_append(d.bytes, more->data, more->size);
        d.checksum = crc32_combine(d.checksum, checksum, MIB);
    }
    fv_buffer_append(d.bytes, "\3\0", 2); /* an empty last block */
    return d;
}

/* Bytes of shape [promised, 2^20]. Padding, in the gzip header, makes the file larger. */
static const char *put_idx(uint32_t promised, uint64_t held, uint16_t padding) {
    uint8_t start[12] = {0, 0, 8, 2, 0, promised >> 16 & 255, promised >> 8 & 255, promised & 255,
                         0, 16};
    deflated d = bomb(start, sizeof start, held);
    fv_buffer *file = fv_buffer_new();
    fv_buffer_append(file, "\x1f\x8b\x08\x04\0\0\0\0\0\0", 10);
    append_number(file, padding, 2);
    memset(fv_buffer_extend(file, padding), 0, padding);
    fv_buffer_append(file, d.bytes->data, d.bytes->size);
    append_number(file, d.checksum, 4);
    append_number(file, d.size, 4);
    fv_unref(d.bytes);
    return put("data.gz", file);
}

TEST(gzip_bombs_and_false_sizes_are_refused) {
    EXPECT_REFUSED(load_idx, put_idx(4097, 4097, 0), FV_ERROR_FORMAT, "over the limit of 4096 MiB");
    EXPECT_REFUSED(load_idx, put_idx(1 << 20, 1, 0), FV_ERROR_FORMAT, "but it holds fewer");
    EXPECT_REFUSED(load_idx, put_idx(120, 64, UINT16_MAX), FV_ERROR_FORMAT, "but it holds fewer");
    EXPECT_REFUSED(load_idx, put_idx(100, 4000, 0), FV_ERROR_FORMAT, "but it holds more");
    EXPECT_REFUSED(load_idx, put_idx(1, 4000, 0), FV_ERROR_FORMAT, "but it holds more");
    EXPECT_LOADS(load_idx, put_idx(65, 65, 0));
    if (test_is_thorough()) EXPECT_LOADS(load_idx, put_idx(1024, 1024, 0));
}

/* What the header of an entry and its line in the directory share, with the sizes as in ZIP64. */
static void append_entry_fields(fv_buffer *file, const char *name, const deflated *d) {
    fv_buffer_append(file, "\x2d\0\0\0\x08\0\0\0\x21\0", 10);
    append_number(file, d->checksum, 4);
    append_number(file, UINT64_MAX, 8);
    append_number(file, strlen(name), 2);
    append_number(file, 20, 2);
}

static void append_name_and_sizes(fv_buffer *file, const char *name, const deflated *d) {
    fv_buffer_print(file, "%s", name);
    fv_buffer_append(file, "\1\0\x10\0", 4);
    append_number(file, d->size, 8);
    append_number(file, d->bytes->size, 8);
}

/* Takes the bytes. */
static const char *put_zip(const char *name, deflated d) {
    fv_buffer *file = fv_buffer_new();
    fv_buffer_print(file, "PK\3\4");
    append_entry_fields(file, name, &d);
    append_name_and_sizes(file, name, &d);
    fv_buffer_append(file, d.bytes->data, d.bytes->size);
    size_t directory = file->size;
    fv_buffer_append(file, "PK\1\2\x2d\0", 6);
    append_entry_fields(file, name, &d);
    memset(fv_buffer_extend(file, 14), 0, 14);
    append_name_and_sizes(file, name, &d);
    size_t directory_size = file->size - directory;
    fv_buffer_append(file, "PK\5\6\0\0\0\0\1\0\1\0", 12);
    append_number(file, directory_size, 4);
    append_number(file, directory, 6);
    fv_unref(d.bytes);
    return put("archive.npz", file);
}

/* The archive's directory claims `listed` MiB of elements. */
static const char *put_npz(uint64_t promised, uint64_t listed, uint64_t held) {
    char shape[32];
    snprintf(shape, sizeof shape, "(%d, 262144)", (int)promised);
    FV_SCOPED fv_buffer *start = bytes_of_file(put_npy("start.npy", "<f4", shape, "", 0));
    deflated d = bomb(start->data, start->size, held);
    d.size = start->size + listed * MIB;
    if (listed > held) memset(fv_buffer_extend(d.bytes, MIB), 0, MIB); /* so that it could be so */
    return put_zip("x.npy", d);
}

TEST(zip_bombs_and_false_sizes_are_refused) {
    if (!has_archives()) return;
    EXPECT_REFUSED(load_array, put_npz(4097, 4097, 4097), FV_ERROR_FORMAT,
                   "over the limit of 4096 MiB");
    EXPECT_REFUSED(load_array, put_npz(1001, 1000, 1000), FV_ERROR_FORMAT, "its header promises");
    EXPECT_REFUSED(load_array, put_npz(1, 1000, 1000), FV_ERROR_FORMAT, "expected at most");
    EXPECT_REFUSED(load_array, put_npz(900, 900, 8), FV_ERROR_FORMAT, "not as long as");
    EXPECT_REFUSED(load_array, put_npz(1, 1, 1000), FV_ERROR_FORMAT, "not as long as");
    EXPECT_REFUSED(load_array, put_npz(4000, 4000, 1), FV_ERROR_FORMAT, "too small to hold");
    EXPECT_REFUSED(load_array, put_zip("x.npy", bomb("text", 4, 1000)), FV_ERROR_FORMAT,
                   "not a .npy array");
    EXPECT_REFUSED(load_model, put_zip("model.json", bomb("{", 1, 1000)), FV_ERROR_FORMAT,
                   "over the limit of 16 MiB");
    EXPECT_LOADS(load_array, test_is_thorough() ? put_npz(65, 65, 65) : put_npz(1, 1, 1));
}

/* Data that is not compressed. */

/* The added bytes take no room on the disk. */
static const char *lengthened(const char *path, uint64_t size) {
    EXPECT(truncate(path, (off_t)size) == 0);
    return path;
}

static const char *put_safetensors(const char *header) {
    fv_buffer *file = fv_buffer_new();
    append_number(file, strlen(header), 8);
    fv_buffer_print(file, "%s", header);
    return put("data.safetensors", file);
}

#define ENTRY(name, shape, end)                                                                    \
    "\"" name "\": {\"dtype\": \"U8\", \"shape\": " shape ", \"data_offsets\": [0, " end "]}"

TEST(a_large_file_that_is_cut_short_is_refused_unread) {
    const char *path = put_npy("x.npy", "<f4", "(1000, 1000000)", "", 0);
    EXPECT_REFUSED(load_array, lengthened(path, 3000 * MIB), FV_ERROR_FORMAT, "it is truncated");
    path = put_bytes(path, "\x93NUMPY\2\0\0\0\0\x40", 12);
    EXPECT_REFUSED(load_array, lengthened(path, 3000 * MIB), FV_ERROR_FORMAT,
                   "over the limit of 65535");
    path = put_bytes(test_path("idx"), "\0\0\x08\1\xff\0\0\0", 8);
    EXPECT_REFUSED(load_idx, lengthened(path, 3000 * MIB), FV_ERROR_FORMAT, "it is truncated");
    EXPECT_REFUSED(load_idx, lengthened(path, 5000 * MIB), FV_ERROR_FORMAT, "it is too long");
    path = put_safetensors("{" ENTRY("x", "[4000000000]", "4000000000") "}");
    EXPECT_REFUSED(load_model, lengthened(path, 3000 * MIB), FV_ERROR_FORMAT, "it is truncated");
    path = put_bytes(path, "\0\0\0\x40\0\0\0\0{", 9);
    EXPECT_REFUSED(load_model, lengthened(path, 3000 * MIB), FV_ERROR_FORMAT,
                   "over the limit of 100000000");
}

/* Takes a text in which ' stands for a quote. */
static const char *put_json(fv_buffer *text) {
    FV_SCOPED fv_buffer *taken = text;
    return put("model.json", spelt_out(taken->data));
}

static fv_buffer *text_of(const char *text) {
    fv_buffer *out = fv_buffer_new();
    fv_buffer_print(out, "%s", text);
    return out;
}

#define WEIGHT(size, rest) "{'fovea': 1, 'type': 'parameter', 'shape': [" size "], " rest "}"

TEST(a_small_file_that_promises_much_is_refused) {
    static const char *const models[][2] = {
        {WEIGHT("1e9", "'weights': {'weight': {'dtype': 'F32', 'shape': [1e9], 'values': [1]}}"),
         "takes 1000000000 values, got 1"},
        {WEIGHT("1e9", "'weights': {'weight': {'dtype': 'F32', 'shape': [1e9], 'base64': 'AAAA'}}"),
         "characters of base64, got 4"},
        {WEIGHT("1",
                "'weights': {'weight': {'dtype': 'F32', 'shape': [1, 1, 1, 1, 1, 1, 1, 1, 1]}}"),
         "up to 8 sizes"},
        {WEIGHT("1e9", "'import': {'rules': [{'to': 'weight', 'pad_rows': 999999999}]}, "
                       "'weights': {'weight': {'dtype': 'F32', 'shape': [1], 'values': [1]}}"),
         "import would make 1000000000 values from the file's 1"},
        {LAYER("java.BiasLayer", "'bias': {'length': [1e9], 'precision': 'Double', 'base64': ''}"),
         "characters of base64, got 0"}};
    for (int i = 0; i < FV_LENGTH(models); i++)
        EXPECT_REFUSED(load_model, put_json(text_of(models[i][0])), FV_ERROR_FORMAT, models[i][1]);
    const char *path = put_safetensors(
        "{" ENTRY("input.0", "[1e12, 0]", "0") ", " ENTRY("target", "[1e12, 0]", "0") "}");
    EXPECT_REFUSED(load_data, path, FV_ERROR_FORMAT,
                   "1000000000000 items, but they hold no values");
}

/* Images. */

TEST(an_image_that_lacks_its_pixels_is_refused) {
    EXPECT_REFUSED(load_image, put_text(test_path("a.ppm"), "P6 11000 11000 65535 abc"),
                   FV_ERROR_FORMAT, "ends too soon");
#ifdef FOVEA_PNG
    picture cut = {.height = 11000, .width = 11000, .type = RGB, .bits = 16, ROWS("\0abc")};
    EXPECT_REFUSED(load_image, put("a.png", png_of(cut)), FV_ERROR_FORMAT, "Not enough image data");
#endif
#ifdef FOVEA_JPEG
    fv_buffer *jpeg =
        bytes_of_file(SOURCE_FOLDER "/tests/reliability/files/fuzz/cases/image/turned.jpg");
    char *frame = jpeg->data;
    while (memcmp(frame, "\xff\xc0", 2) != 0) frame++;
    memset(frame + 5, 0x2a, 4); /* the height and the width */
    size_t size = jpeg->size;
    const char *path = put("a.jpg", jpeg);
    EXPECT_REFUSED(load_image, path, FV_ERROR_FORMAT, "truncated, for a size of [10794, 10794]");
    EXPECT_REFUSED(load_image, lengthened(lengthened(path, size - 2), 2 * MIB), FV_ERROR_FORMAT,
                   "truncated, for a size of");
#endif
}

/* Networks. */

static fv_buffer *repeated(const char *start, const char *before, const char *middle,
                           const char *after, int count, const char *end) {
    fv_buffer *text = text_of(start);
    for (int i = 0; i < count; i++) fv_buffer_print(text, "%s", before);
    fv_buffer_print(text, "%s", middle);
    for (int i = 0; i < count; i++) fv_buffer_print(text, "%s", after);
    fv_buffer_print(text, "%s", end);
    return text;
}

#define FLATTEN "{'type': 'flatten'}"
#define LSTM                                                                                       \
    "{'type': 'lstm', 'input_size': 1, 'hidden_size': 1, 'bidirectional': true, 'num_layers': "    \
    "256}"

/* Each of the middle and what is before and after it is `count` times in a network's layers. */
static const char *put_network(const char *before, const char *middle, const char *after,
                               int count) {
    return put_json(repeated("{'fovea': 1, 'type': 'network', 'layers': [", before, middle, after,
                             count, "]}"));
}

TEST(nesting_repeats_and_names_have_limits) {
    static const char inner[] = "{'type': 'network', 'layers': [", twice[] = ", {'same_as': '0'}]}";
    EXPECT_LOADS(load_model, put_network(inner, FLATTEN, "]}", 63));
    EXPECT_REFUSED(load_model, put_network(inner, FLATTEN, "]}", 64), FV_ERROR_OPTION,
                   "nested more than 64");
    EXPECT_REFUSED(load_model, put_network("[", "", "]", 100000), FV_ERROR_FORMAT, "1000");
    EXPECT_LOADS(load_model, put_network(inner, FLATTEN, twice, 22));
    EXPECT_REFUSED(load_model, put_network(inner, FLATTEN, twice, 63), FV_ERROR_OPTION,
                   "runs more than 10000000 layers");
    EXPECT_LOADS(load_model, put_network(LSTM ", ", FLATTEN, "", 4));
    EXPECT_REFUSED(load_model, put_network(LSTM ", ", FLATTEN, "", 2000), FV_ERROR_OPTION,
                   "more than 10000 weight tensors");
    static const char start[] =
        "{'fovea': 1, 'type': 'network', 'layers': [{'type': 'network', 'name': '",
                      end[] = "', 'layers': [" FLATTEN "]}]}";
    EXPECT_LOADS(load_model, put_json(repeated(start, "n", "", "", 2046, end)));
    EXPECT_REFUSED(load_model, put_json(repeated(start, "n", "", "", 2047, end)), FV_ERROR_OPTION,
                   "2049 bytes, over the limit of 2048");
}

/* It has `count` times 64 bytes of patterns, and those of `end`. */
static const char *put_import(const char *end, int count) {
    return put_json(repeated("{'fovea': 1, 'type': 'flatten', 'import': {'skip': [",
                             "'a.pattern.of.sixty.four.bytes|that.has.two.alternatives.within.*', ",
                             "", "", count, end));
}

TEST(the_patterns_of_an_import_have_a_limit) {
    EXPECT_LOADS(load_model, put_import("]}}", 4096));
    EXPECT_REFUSED(load_model, put_import("'a']}}", 4096), FV_ERROR_OPTION,
                   "262145 bytes, over the limit of 262144");
    EXPECT_REFUSED(load_model, put_import("], 'rules': [{'to': 'ab'}]}}", 4096), FV_ERROR_OPTION,
                   "262146 bytes, over the limit of 262144");
}

TEST(comments_that_are_never_closed_are_refused_at_once) {
    EXPECT_REFUSED(load_model, put_json(repeated("{", "/* ", "", "", 1000000, "")), FV_ERROR_FORMAT,
                   "comment is not closed");
}

TEST(mindseyes_links_do_not_multiply_a_long_name) {
    fv_buffer *text = repeated(
        "{'class': 'com.simiacryptus.mindseye.network.PipelineNetwork', 'inputs': ['x'], 'head': "
        "'a', "
        "'nodes': {'a': 'A'}, 'layers': {'A': " PLAIN("java.SumInputsLayer") "}, 'labels': {'",
        "a long name ", "': 'x'}, 'links': {'a': [", "'x', ", 5000, "'x']}}");
    EXPECT_REFUSED(load_model, put_json(text), FV_ERROR_OPTION, "over the limit of 2048");
}

static void *load_and_move(const char *path) {
    FV_SCOPED fv_layer *model = fv_load(path, NULL);
    FV_SCOPED fv_context *ctx = fv_context_new("device=cpu, threads=1");
    return fv_to(model, ctx) == FV_OK ? fv_steal(&model) : NULL;
}

static void *load_and_initialize(const char *path) {
    FV_SCOPED fv_layer *model = fv_load(path, NULL);
    return fv_initialize(model, 1) == FV_OK ? fv_steal(&model) : NULL;
}

static void *load_and_save(const char *path) {
    FV_SCOPED fv_layer *model = fv_load(path, NULL);
    return fv_save_memory(model, "safetensors");
}

static void *load_and_evaluate(const char *path) {
    FV_SCOPED fv_layer *model = fv_load(path, NULL);
    fv_result *x = fv_constant_take(fv_tensor_new(FV_F32, FV_SHAPE(1, 16384), NULL));
    return fv_eval_take(NULL, model, &x, 1);
}

static void *load_and_check(const char *path) {
    FV_SCOPED fv_layer *model = fv_load(path, NULL);
    FV_SCOPED fv_context *ctx = fv_context_new("device=cpu, threads=1");
    return fv_check(ctx, model, "1,16384", NULL, NULL) == FV_OK ? fv_steal(&model) : NULL;
}

/* It has 16 TiB of weights, of which the system would grant each one. */
static const char *put_giant(void) {
    return put_network("{'type': 'dense', 'in_features': 16384, 'out_features': 16384}, ", FLATTEN,
                       "", 16384);
}

TEST(a_model_too_large_for_the_machine_loads_but_gets_no_weights) {
    const loader uses[] = {load_and_move, load_and_initialize, load_and_save, load_and_evaluate,
                           load_and_check};
    const char *path = put_giant();
    EXPECT_LOADS(load_model, path);
    for (int i = 0; i < FV_LENGTH(uses); i++)
        EXPECT_REFUSED(uses[i], path, FV_ERROR_MEMORY, "they take 16778240 MiB");
}

TEST(a_network_that_has_run_is_measured_again_after_a_replacement) {
    for (int is_direct = 0; is_direct <= 1; is_direct++) {
        FV_SCOPED fv_layer *net = FV_SEQUENTIAL(FV_SEQUENTIAL(fv_flatten(NULL)));
        FV_SCOPED fv_result *x =
            fv_constant_take(fv_tensor_new(FV_F32, FV_SHAPE(1, 1 << 16), NULL));
        FV_SCOPED fv_result *y = fv_eval(NULL, net, &x, 1);
        REQUIRE(y);
        FV_SCOPED fv_layer *giant = fv_dense(1 << 16, 1 << 30, NULL);
        REQUIRE_OK(is_direct ? fv_layer_replace(fv_layer_find(net, "0"), "0", giant)
                             : fv_layer_replace(net, "0.0", giant));
        EXPECT_NULL(fv_eval(NULL, net, &x, 1), FV_ERROR_MEMORY, "out of memory for the weights");
    }
}

GPU_TEST(a_model_too_large_for_the_gpu_gets_no_weights) {
    FV_SCOPED fv_layer *model = fv_load(put_giant(), NULL);
    FV_SCOPED fv_context *ctx = test_context(NULL);
    EXPECT_FAILS(fv_to(model, ctx), FV_ERROR_MEMORY, "they take 16778240 MiB");
}
