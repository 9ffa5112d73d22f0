/* Saving and loading when disk space or memory is short. */
#include "files.h"
#include "support/meter.h"

#include <signal.h>
#include <sys/resource.h>

static fv_status save_within(fv_layer *layer, const char *path, rlim_t bytes) {
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    void (*handler)(int) = signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, usual.rlim_max});
    fv_status status = fv_save(layer, path);
    setrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, handler);
    return status;
}

TEST(a_save_that_runs_out_of_room_leaves_the_old_file) {
    FV_SCOPED fv_layer *old = fv_dense(2, 3, NULL);
    FV_SCOPED fv_layer *larger = fv_dense(100, 100, NULL);
    const char *paths[] = {test_path("model.json"), test_path("model.safetensors")};
    for (int i = 0; i < FV_LENGTH(paths); i++) {
        REQUIRE_OK(fv_save(old, paths[i]));
        FV_SCOPED fv_buffer *before = bytes_of_file(paths[i]);
        FV_SCOPED fv_buffer *after = fv_save_memory(larger, model_formats[i]);
        const size_t size = fv_buffer_size(after), limits[] = {0, 100, size / 2, size - 1};
        for (int j = 0; j < FV_LENGTH(limits); j++) {
            EXPECT_FAILS(save_within(larger, paths[i], limits[j]), FV_ERROR_IO, "cannot write");
            FV_SCOPED fv_buffer *left = bytes_of_file(paths[i]);
            EXPECT(buffers_equal(left, before) && count_test_files() == i + 1);
        }
        EXPECT_OK(save_within(larger, paths[i], size));
        FV_SCOPED fv_buffer *replaced = bytes_of_file(paths[i]);
        EXPECT(buffers_equal(replaced, after));
    }
    EXPECT_FAILS(fv_save(old, test_path("none/model.json")), FV_ERROR_IO,
                 "none/model.json\": cannot write");
}

static const char *job_path;

#define SMALL_MODEL                                                                                \
    "{\"fovea\": 1, \"type\": \"network\", \"meta\": {}, \"import\": {}, \"layers\": ["            \
    "{\"type\": \"conv2d\", \"in_channels\": 2, \"out_channels\": 1, \"kernel_size\": [1, 2]}, "   \
    "{\"type\": \"dense\", \"in_features\": 1, \"out_features\": 1}], "                            \
    "\"tie\": {\"1.bias\": \"0.bias\"}, \"weights\": {"                                            \
    "\"0.weight\": {\"dtype\": \"F16\", \"shape\": [1, 2, 1, 2], \"values\": [1, 2, 3, 4]}, "      \
    "\"0.bias\": {\"dtype\": \"F32\", \"shape\": [1], \"base64\": \"AQDAfw==\"}, "                 \
    "\"1.weight\": {\"dtype\": \"F32\", \"shape\": [1, 1], \"values\": [5]}}}"

static fv_status save_and_load(void) {
    FV_SCOPED fv_layer *layer = model_from_text(SMALL_MODEL);
    if (!layer || fv_layer_set_meta(layer, "{\"a\": 1}") != FV_OK ||
        fv_save(layer, job_path) != FV_OK || fv_load_weights(layer, job_path) != FV_OK)
        return fv_error_code();
    FV_SCOPED fv_layer *copy = model_reloaded(layer, strrchr(job_path, '.') + 1);
    return copy ? FV_OK : fv_error_code();
}

TEST(models_survive_allocation_failures) {
    const char *paths[] = {test_path("model.json"), test_path("model.safetensors")};
    for (int i = 0; i < FV_LENGTH(paths); i++) {
        job_path = paths[i];
        EXPECT_SURVIVES_ALLOCATION_FAILURES(save_and_load);
        EXPECT(count_test_files() == i + 1);
    }
}

static fv_status load_and_save_data(void) {
    FV_SCOPED fv_dict *tensors = fv_tensors_load(job_path);
    if (!tensors || fv_tensors_save(tensors, job_path) != FV_OK) return fv_error_code();
    FV_SCOPED fv_data *data = fv_data_load(job_path, NULL);
    return data ? FV_OK : fv_error_code();
}

TEST(tensor_files_survive_allocation_failures) {
    fv_dict *tensors = fv_dict_new();
    fv_tensor *tensor = fv_tensor_new(FV_F32, FV_SHAPE(2), NULL);
    job_path = test_path("data.safetensors");
    EXPECT_OK(fv_dict_put(tensors, "input.0", tensor));
    EXPECT_OK(fv_dict_put(tensors, "target", tensor));
    EXPECT_OK(fv_tensors_save(tensors, job_path));
    fv_unref(tensor);
    fv_unref(tensors);
    EXPECT_SURVIVES_ALLOCATION_FAILURES(load_and_save_data);
}

TEST(safetensors_need_about_one_copy_of_the_weights) {
    enum { WEIGHT_BYTES = 4 * 512 * 512 * 4, SLACK = WEIGHT_BYTES / 10 };
    test_start_meter();
    const char *path = test_path("model.safetensors");
    fv_layer *layer = FV_SEQUENTIAL(fv_dense(512, 512, NULL), fv_dense(512, 512, NULL),
                                    fv_dense(512, 512, NULL), fv_dense(512, 512, NULL));
    EXPECT_OK(fv_save(layer, path));
    fv_replace(&layer, NULL);
    EXPECT(layer = fv_load(path, NULL));
    EXPECT(test_metered_peak() > WEIGHT_BYTES && test_metered_peak() < WEIGHT_BYTES + SLACK);
    fv_buffer *saved = fv_save_memory(layer, "safetensors");
    EXPECT(saved && test_metered_peak() < 2 * WEIGHT_BYTES + SLACK);
    fv_unref(saved);
    fv_unref(layer);
    test_stop_meter();
}
