/* Counted objects, their census, and the two plain containers: buffers and dictionaries. */
#ifndef FOVEA_OBJECT_H
#define FOVEA_OBJECT_H

#include <fovea/error.h>

FV_BEGIN_C

/* Lends the library's version, which may be later than the headers' FV_VERSION. */
FV_API const char *fv_version(void);

/* Returns a new reference to any object; NULL for NULL. Safe from any thread. */
FV_API void *fv_ref(void *object);

/* Releases one reference; NULL is ignored. Safe from any thread. */
FV_API void fv_unref(void *object);

/* The number of live objects of a type ("tensor", "layer", ...), or of all types for NULL.
 * Returns -1 for an unknown type. */
FV_API int64_t fv_live_objects(const char *type);

/* Returns a new text that lists the live objects by type and, if tracked, where each was made. */
FV_API fv_buffer *fv_census(void);

/* A debugging aid, also switched on by FOVEA_TRACK_OBJECTS=1. Objects made while it is on record
 * where they were made, and leave a small marker when released, so that a later use is an error
 * that names them. Switching it off frees the markers. */
FV_API void fv_track_objects(bool on);

typedef struct fv_allocator {
    size_t size;                                 /* sizeof(fv_allocator) */
    void *(*allocate)(size_t bytes, void *user); /* aligned as by malloc; NULL on failure */
    void (*release)(void *memory, void *user);
    void *user;
} fv_allocator;

/* Routes the library's host memory through a copy of `allocator`; NULL restores malloc. Call it
 * first: it fails with FV_ERROR_STATE while the library holds memory. What cJSON, libzip,
 * libjpeg, MPI and the GPUs' libraries allocate does not pass through it. */
FV_API fv_status fv_set_allocator(const fv_allocator *allocator);

/* Lends a buffer's bytes, which are followed by a NUL so that text can be printed; NULL if
 * `buffer` is. */
FV_API const char *fv_buffer_data(const fv_buffer *buffer);

/* The number of bytes, without that NUL; 0 for NULL. */
FV_API size_t fv_buffer_size(const fv_buffer *buffer);

/* Returns a new, empty dictionary: objects by name, in the order they were put. */
FV_API fv_dict *fv_dict_new(void);

/* Returns a new dictionary with references to the same objects. */
FV_API fv_dict *fv_dict_copy(const fv_dict *dict);

/* Stores a reference to `object`, replacing any of that name. */
FV_API fv_status fv_dict_put(fv_dict *dict, const char *name, void *object);

/* The number of entries; 0 for NULL. */
FV_API int64_t fv_dict_count(const fv_dict *dict);

/* Whether there is an entry of that name. */
FV_API bool fv_dict_has(const fv_dict *dict, const char *name);

/* Lends the name of entry `index`, until the next fv_dict_put. Fails if out of range. */
FV_API const char *fv_dict_name(const fv_dict *dict, int64_t index);

/* These lend an entry, and fail if it is missing or of another type. */
FV_API fv_tensor *fv_dict_tensor(const fv_dict *dict, const char *name);
FV_API fv_parameter *fv_dict_parameter(const fv_dict *dict, const char *name);
FV_API fv_result *fv_dict_result(const fv_dict *dict, const char *name);

FV_END_C

#ifdef __cplusplus
template <class T> T *fv_ref(T *object) {
    return static_cast<T *>(fv_ref(static_cast<void *>(object)));
}
#endif

#endif
