/* A hash table from runs of bytes to pointers, which numbers its entries in the order they came.
 * All zeros is an empty table. */
#ifndef FV_CORE_TABLE_H
#define FV_CORE_TABLE_H

#include "refcount/memory.h"

typedef struct fv_table_entry {
    uint64_t hash;
    size_t key_offset, key_size;
    void *value;
} fv_table_entry;

typedef struct fv_table {
    fv_table_entry *entries;
    int64_t count;
    int64_t *slots; /* an entry's number plus one, or 0 */
    char *keys;
    size_t entry_capacity, slot_count, keys_size, keys_capacity;
} fv_table;

#define FV_HASH_START 0xcbf29ce484222325U
uint64_t fv_hash(uint64_t hash, const void *bytes, size_t size);

/* The entry's number, or -1. */
int64_t fv_table_find(const fv_table *table, const void *key, size_t size);
int64_t fv_table_find_name(const fv_table *table, const char *name);

/* The entry's value, or NULL. */
void *fv_table_get(const fv_table *table, const void *key, size_t size);

/* Copies the key, which must not be there yet. */
fv_status fv_table_add(fv_table *table, const void *key, size_t size, void *value);
fv_status fv_table_add_name(fv_table *table, const char *name, void *value);

const char *fv_table_key(const fv_table *table, int64_t index);

/* Removes the entries and keeps the memory. */
void fv_table_clear(fv_table *table);

void fv_table_free(fv_table *table);
#define FV_SCOPED_TABLE __attribute__((cleanup(fv_table_free)))

#endif
