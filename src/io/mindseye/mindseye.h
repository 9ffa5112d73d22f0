/* MindsEye's model files: its JSON, alone or as `model.json` in a ZIP archive. */
#ifndef FV_IO_MINDSEYE_MINDSEYE_H
#define FV_IO_MINDSEYE_MINDSEYE_H

#include "core/json.h"
#include "io/stream.h"

#include <fovea/layer.h>

/* Whether a text that is not strict JSON may yet be MindsEye's. */
bool fv_mindseye_may_have_written(const char *text);

/* Parses what Java writes: bare NaN and Infinity, and Latin-1 where that was the platform's. */
cJSON *fv_mindseye_parse(const char *text, size_t size);

/* Whether the top object is one of its layers. */
bool fv_mindseye_recognises(const cJSON *model);

/* These return a new layer. A negative `precision` leaves each layer its own. */
fv_layer *fv_mindseye_load(const cJSON *model, int precision);
fv_layer *fv_mindseye_load_archive(const fv_reader *reader, int precision);

/* These are fv_write_functions for a layer. */
fv_status fv_mindseye_write(fv_writer *writer, const void *layer);
fv_status fv_mindseye_write_archive(fv_writer *writer, const void *layer);

#define FV_MINDSEYE_MODEL_ENTRY "model.json"

#endif
