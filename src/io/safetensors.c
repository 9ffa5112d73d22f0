#include "io/safetensors.h"

#include "core/json.h"
#include "core/transfer.h"
#include "io/foreign.h"

#include <fovea/io.h>

#include <inttypes.h>
#include <stdlib.h>
#include <zlib.h>

#define METADATA "__metadata__"

enum { LENGTH_SIZE = 8, MAX_HEADER = 100000000, WIDEST = 8, SUMMED_AT_ONCE = 1 << 18 };

bool fv_may_be_safetensors(const char *start, size_t size) {
    return size <= LENGTH_SIZE || (start[LENGTH_SIZE - 1] == 0 && start[LENGTH_SIZE] == '{');
}

static fv_status read_header_size(const fv_reader *reader, uint64_t *size) {
    char start[LENGTH_SIZE + 1];
    if (reader->size == 0) return fv_fail(FV_ERROR_FORMAT, "it is empty");
    FV_TRY(fv_reader_get(reader, 0, start, sizeof start));
    if (!fv_may_be_safetensors(start, sizeof start))
        return fv_fail_foreign(reader, "a safetensors file");
    memcpy(size, start, LENGTH_SIZE);
    if (*size > reader->size - LENGTH_SIZE)
        return fv_fail(FV_ERROR_FORMAT,
                       "it is truncated: it promises a header of %" PRIu64
                       " bytes, but holds %" PRIu64,
                       *size, reader->size - LENGTH_SIZE);
    if (*size > MAX_HEADER)
        return fv_fail(FV_ERROR_FORMAT, "its header of %" PRIu64 " bytes is over the limit of %d",
                       *size, MAX_HEADER);
    return FV_OK;
}

static fv_status add_tensor(fv_catalog *catalog, const cJSON *entry, uint64_t data_start) {
    fv_stored *stored = fv_catalog_add(catalog, entry);
    FV_NEED(stored);
    const cJSON *offsets = fv_json_get(entry, "data_offsets");
    int64_t begin, end;
    if (!cJSON_IsArray(offsets) || cJSON_GetArraySize(offsets) != 2 ||
        !fv_json_integer(offsets->child, &begin) || !fv_json_integer(offsets->child->next, &end) ||
        begin < 0 || end < begin)
        return fv_fail(FV_ERROR_FORMAT,
                       "data_offsets must be [begin, end], with 0 <= begin <= end");
    if ((uint64_t)(end - begin) != fv_stored_size(stored))
        return fv_fail(FV_ERROR_FORMAT,
                       "%s of shape %s takes %" PRIu64 " bytes, but its data_offsets span %" PRId64,
                       stored->type->name, FV_SHOW(stored->shape), fv_stored_size(stored),
                       end - begin);
    stored->offset = data_start + (uint64_t)begin;
    return FV_OK;
}

static int compare_places(const void *first, const void *second) {
    const fv_stored *a = *(const fv_stored *const *)first, *b = *(const fv_stored *const *)second;
    if (a->offset != b->offset) return a->offset < b->offset ? -1 : 1;
    return (fv_stored_size(a) > fv_stored_size(b)) - (fv_stored_size(a) < fv_stored_size(b));
}

static fv_status check_tiling(const fv_catalog *catalog, uint64_t data_start) {
    size_t count = (size_t)catalog->names.count;
    FV_SCOPED_MEMORY const fv_stored **sorted = fv_alloc_zeros(count, sizeof *sorted);
    FV_NEED(sorted);
    for (size_t i = 0; i < count; i++) sorted[i] = &catalog->items[i];
    qsort(sorted, count, sizeof *sorted, compare_places);

    uint64_t end = data_start, size = catalog->reader->size;
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && sorted[i]->offset < end)
            return fv_fail(FV_ERROR_FORMAT, "the tensors \"%.200s\" and \"%.200s\" overlap",
                           sorted[i - 1]->name, sorted[i]->name);
        if (sorted[i]->offset > end)
            return fv_fail(FV_ERROR_FORMAT,
                           "there is a gap of %" PRIu64 " bytes before the tensor \"%.200s\"",
                           sorted[i]->offset - end, sorted[i]->name);
        end += fv_stored_size(sorted[i]);
    }
    if (end == size) return FV_OK;
    return fv_fail(FV_ERROR_FORMAT,
                   "it is %s: its header promises %" PRIu64 " bytes of data, but it holds %" PRIu64,
                   end > size ? "truncated" : "too long", end - data_start, size - data_start);
}

static fv_status check_checksum(const fv_catalog *catalog) {
    if (!fv_catalog_find(catalog, FV_CHECKSUM_NAME)) return FV_OK;
    FV_SCOPED_MEMORY unsigned char *bytes = fv_alloc(SUMMED_AT_ONCE);
    FV_NEED(bytes);
    uint64_t end = catalog->reader->size - FV_CHECKSUM_SIZE;
    uint32_t found = 0, stored;
    for (uint64_t at = 0; at < end; at += SUMMED_AT_ONCE) {
        size_t size = FV_MIN(end - at, SUMMED_AT_ONCE);
        FV_TRY(fv_reader_get(catalog->reader, at, bytes, size));
        found = (uint32_t)crc32_z(found, bytes, size);
    }
    FV_TRY(fv_reader_get(catalog->reader, end, &stored, sizeof stored));
    if (found == stored) return FV_OK;
    return fv_fail(FV_ERROR_FORMAT,
                   "it is damaged: its checksum is %08" PRIx32 ", but its bytes give %08" PRIx32,
                   stored, found);
}

static fv_tensor *read_tensor(const fv_catalog *catalog, const fv_stored *stored) {
    FV_SCOPED fv_tensor *tensor = fv_tensor_empty(NULL, stored->type->dtype, stored->shape);
    if (!tensor || fv_reader_get(catalog->reader, stored->offset, fv_address(tensor),
                                 fv_stored_size(stored)) != FV_OK)
        return NULL;
    fv_widen_stored(tensor, stored->type);
    return fv_steal(&tensor);
}

fv_status fv_safetensors_open(fv_catalog *catalog, const fv_reader *reader) {
    uint64_t header_size = 0;
    FV_TRY(read_header_size(reader, &header_size));
    FV_SCOPED_MEMORY char *header = fv_reader_text(reader, LENGTH_SIZE, header_size);
    FV_NEED(header);
    *catalog = (fv_catalog){fv_json_parse(header, header_size), reader, .read = read_tensor};
    if (!catalog->tree) return fv_fail_within("its header");

    uint64_t data_start = LENGTH_SIZE + header_size;
    const cJSON *entry;
    cJSON_ArrayForEach (entry, catalog->tree) {
        if (strcmp(entry->string, METADATA) != 0 && add_tensor(catalog, entry, data_start) != FV_OK)
            return fv_fail_in_tensor(entry->string);
    }
    FV_TRY(check_tiling(catalog, data_start));
    return check_checksum(catalog);
}

const char *fv_safetensors_model(const fv_catalog *catalog) {
    return fv_json_word(fv_json_get(fv_json_get(catalog->tree, METADATA), "fovea"));
}

static bool is_checksum(const fv_dict *tensors, int64_t index) {
    return strcmp(fv_dict_name(tensors, index), FV_CHECKSUM_NAME) == 0;
}

/* The data holds the widest elements first, which aligns every tensor with no gaps. Sets where the
 * tensors of each element size start, and in starts[0] where the data ends. */
static fv_status plan_data(const fv_dict *tensors, uint64_t starts[WIDEST + 1]) {
    for (int64_t i = 0; i < fv_dict_count(tensors); i++) {
        const fv_tensor *tensor = fv_tensor_to_store(tensors, i);
        FV_NEED(tensor);
        if (strcmp(fv_dict_name(tensors, i), METADATA) == 0)
            return fv_fail(FV_ERROR_ARGUMENT, "the format reserves the name \"" METADATA "\"");
        bool can_end = i == fv_dict_count(tensors) - 1 && tensor->dtype == FV_U8 &&
                       fv_count(tensor) == FV_CHECKSUM_SIZE;
        if (is_checksum(tensors, i) && !can_end)
            return fv_fail(FV_ERROR_ARGUMENT,
                           "\"" FV_CHECKSUM_NAME "\" must be the last tensor, and four bytes");
        for (size_t narrower = 0; narrower < fv_dtype_size(tensor->dtype); narrower++)
            starts[narrower] += fv_byte_count(tensor);
    }
    return FV_OK;
}

static fv_status print_header(fv_buffer *out, const fv_dict *tensors, const char *model,
                              uint64_t starts[WIDEST + 1]) {
    fv_buffer_print(out, "{");
    if (model) {
        fv_buffer_print(out, "\"" METADATA "\": {\"fovea\": ");
        fv_json_print_string(out, model);
        fv_buffer_print(out, "}");
    }
    for (int64_t i = 0; i < fv_dict_count(tensors); i++) {
        const fv_tensor *tensor = fv_tensor_to_store(tensors, i);
        uint64_t *offset = &starts[fv_dtype_size(tensor->dtype)];
        if (model || i > 0) fv_buffer_print(out, ", ");
        FV_TRY(fv_print_entry_start(out, fv_dict_name(tensors, i), tensor));
        fv_buffer_print(out, "\"data_offsets\": [%" PRIu64 ", %" PRIu64 "]}", *offset,
                        *offset + fv_byte_count(tensor));
        *offset += fv_byte_count(tensor);
    }
    fv_buffer_print(out, "}");
    fv_buffer_print(out, "%*s", (int)(-out->size % WIDEST), "");
    return FV_OK;
}

/* `checksum` is NULL for a file without one. */
static fv_status put(fv_writer *writer, uint32_t *checksum, const void *bytes, size_t size) {
    if (checksum && size > 0) *checksum = (uint32_t)crc32_z(*checksum, bytes, size);
    return fv_writer_put(writer, bytes, size);
}

static fv_status write_tensors_of_size(fv_writer *writer, uint32_t *checksum,
                                       const fv_dict *tensors, size_t size) {
    for (int64_t i = 0; i < fv_dict_count(tensors); i++) {
        fv_tensor *tensor = fv_tensor_to_store(tensors, i);
        if (fv_dtype_size(tensor->dtype) != size || is_checksum(tensors, i)) continue;
        FV_SCOPED fv_tensor *plain = fv_contiguous(NULL, tensor);
        if (!plain) return fv_fail_in_tensor(fv_dict_name(tensors, i));
        FV_TRY(put(writer, checksum, fv_address(plain), fv_byte_count(plain)));
    }
    return FV_OK;
}

fv_status fv_safetensors_write(fv_writer *writer, const fv_dict *tensors, const char *model) {
    uint64_t starts[WIDEST + 1] = {0};
    FV_TRY(plan_data(tensors, starts));
    FV_SCOPED fv_buffer *header = fv_buffer_new();
    FV_NEED(header);
    FV_TRY(print_header(header, tensors, model, starts));
    FV_TRY(fv_buffer_status(header));
    uint64_t header_size = header->size;
    if (header_size > MAX_HEADER)
        return fv_fail(FV_ERROR_FORMAT, "a header of %" PRIu64 " bytes is over the limit of %d",
                       header_size, MAX_HEADER);

    FV_TRY(fv_writer_reserve(writer, LENGTH_SIZE + header_size + starts[0]));
    uint32_t sum = 0, *checksum = fv_dict_find(tensors, FV_CHECKSUM_NAME) ? &sum : NULL;
    FV_TRY(put(writer, checksum, &header_size, LENGTH_SIZE));
    FV_TRY(put(writer, checksum, header->data, header->size));
    for (size_t size = WIDEST; size > 0; size /= 2)
        FV_TRY(write_tensors_of_size(writer, checksum, tensors, size));
    return checksum ? fv_writer_put(writer, checksum, FV_CHECKSUM_SIZE) : FV_OK;
}

static fv_status load_tensors(const char *path, fv_dict *tensors) {
    FV_SCOPED_READER fv_reader reader = {0};
    FV_SCOPED_CATALOG fv_catalog catalog = {0};
    FV_TRY(fv_reader_open(&reader, path));
    FV_TRY(fv_safetensors_open(&catalog, &reader));
    for (int64_t i = 0; i < catalog.names.count; i++) {
        FV_SCOPED fv_tensor *tensor = fv_catalog_read(&catalog, &catalog.items[i]);
        FV_NEED(tensor);
        FV_TRY(fv_dict_put(tensors, catalog.items[i].name, tensor));
    }
    return FV_OK;
}

fv_dict *fv_tensors_load(const char *path) {
    FV_SCOPED fv_dict *tensors = FV_GIVEN(path) ? fv_dict_new() : NULL;
    if (!tensors || load_tensors(path, tensors) == FV_OK) return fv_steal(&tensors);
    fv_fail_in_file(path);
    return NULL;
}

static fv_status write_tensors(fv_writer *writer, const void *tensors) {
    return fv_safetensors_write(writer, tensors, NULL);
}

fv_status fv_tensors_save(const fv_dict *tensors, const char *path) {
    FV_NEED(FV_IS(tensors, DICT) && FV_GIVEN(path));
    return fv_write_file(path, write_tensors, tensors);
}
