#include "ready_models.h"

#include "system.h"

#include <string.h>

/* From the program's folder: as it is installed, and as it is built. */
static const char *const folders[] = {FOVEA_MODELS_FROM_PROGRAM, "models"};

fv_layer *load_file_or_ready_model(const char *name, const char *options) {
    if (strpbrk(name, "./") || (exists(name) && !is_folder(name))) return fv_load(name, options);
    if (!is_among(name, strlen(name), FOVEA_READY_MODELS)) {
        fv_fail(FV_ERROR_IO,
                "\"%s\" is neither a model's file nor one of the ready models " FOVEA_READY_MODELS,
                name);
        return NULL;
    }
    SCOPED_MEMORY char *own = program_folder();
    for (size_t i = 0; own && i < sizeof folders / sizeof *folders; i++) {
        SCOPED_MEMORY char *path = format_text("%s%s/%s.json", own, folders[i], name);
        if (!path || exists(path)) return path ? fv_load(path, options) : NULL;
    }
    if (own)
        fv_fail(FV_ERROR_IO, "the ready model \"%s\" is missing from %s%s", name, own, folders[0]);
    return NULL;
}
