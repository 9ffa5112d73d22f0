#include "core/table.h"

#include <string.h>

uint64_t fv_hash(uint64_t hash, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3U;
    return hash ^ (hash >> 29);
}

int64_t fv_table_find(const fv_table *table, const void *key, size_t size) {
    if (table->count == 0) return -1;
    uint64_t hash = fv_hash(FV_HASH_START, key, size);
    for (size_t slot = hash;; slot++) {
        int64_t index = table->slots[slot & (table->slot_count - 1)] - 1;
        if (index < 0) return -1;
        const fv_table_entry *entry = &table->entries[index];
        if (entry->hash == hash && entry->key_size == size &&
            memcmp(table->keys + entry->key_offset, key, size) == 0)
            return index;
    }
}

int64_t fv_table_find_name(const fv_table *table, const char *name) {
    return fv_table_find(table, name, strlen(name) + 1);
}

void *fv_table_get(const fv_table *table, const void *key, size_t size) {
    int64_t index = fv_table_find(table, key, size);
    return index < 0 ? NULL : table->entries[index].value;
}

static void place(fv_table *table, int64_t index) {
    size_t slot = table->entries[index].hash;
    while (table->slots[slot & (table->slot_count - 1)]) slot++;
    table->slots[slot & (table->slot_count - 1)] = index + 1;
}

static fv_status make_room(fv_table *table, size_t key_size) {
    size_t wanted = (size_t)table->count + 1;
    fv_table_entry *entries =
        fv_grow(table->entries, &table->entry_capacity, wanted, sizeof *entries);
    FV_NEED(entries);
    table->entries = entries;
    char *keys = fv_grow(table->keys, &table->keys_capacity, table->keys_size + key_size, 1);
    FV_NEED(keys);
    table->keys = keys;
    if (2 * wanted <= table->slot_count) return FV_OK;

    size_t slot_count = FV_MAX(16, 2 * table->slot_count);
    int64_t *slots = fv_alloc_zeros(slot_count, sizeof *slots);
    FV_NEED(slots);
    fv_free(table->slots);
    table->slots = slots;
    table->slot_count = slot_count;
    for (int64_t i = 0; i < table->count; i++) place(table, i);
    return FV_OK;
}

fv_status fv_table_add(fv_table *table, const void *key, size_t size, void *value) {
    FV_TRY(make_room(table, size));
    memcpy(table->keys + table->keys_size, key, size);
    table->entries[table->count] =
        (fv_table_entry){fv_hash(FV_HASH_START, key, size), table->keys_size, size, value};
    table->keys_size += size;
    place(table, table->count++);
    return FV_OK;
}

fv_status fv_table_add_name(fv_table *table, const char *name, void *value) {
    return fv_table_add(table, name, strlen(name) + 1, value);
}

const char *fv_table_key(const fv_table *table, int64_t index) {
    return table->keys + table->entries[index].key_offset;
}

void fv_table_clear(fv_table *table) {
    if (table->slots) memset(table->slots, 0, table->slot_count * sizeof *table->slots);
    table->count = 0;
    table->keys_size = 0;
}

void fv_table_free(fv_table *table) {
    fv_free(table->entries);
    fv_free(table->slots);
    fv_free(table->keys);
    *table = (fv_table){0};
}
