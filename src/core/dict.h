/* Counted objects by name. */
#ifndef FV_CORE_DICT_H
#define FV_CORE_DICT_H

#include "core/table.h"
#include "refcount/object.h"

struct fv_dict {
    fv_object object;
    fv_table table;
};

static inline void *fv_dict_at(const fv_dict *dict, int64_t index) {
    return dict->table.entries[index].value;
}

/* NULL, with no error, if there is none of that name. */
void *fv_dict_find(const fv_dict *dict, const char *name);

#endif
