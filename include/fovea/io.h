/* Model files and tensor files; docs/formats.md describes them. A file is written under a
 * temporary name and renamed, so a failed save leaves the old one. Calls fail with FV_ERROR_IO or
 * FV_ERROR_FORMAT, or as fv_layer_new does for a model's layers, and name the file. */
#ifndef FOVEA_IO_H
#define FOVEA_IO_H

#include <fovea/layer.h>

FV_BEGIN_C

/* Return a new layer on the CPU from a JSON or safetensors model, or one of MindsEye's in JSON or
 * ZIP, told apart by content. The one option, `precision`, replaces every layer's before the
 * weights are read. */
FV_API fv_layer *fv_load(const char *path, const char *options);
FV_API fv_layer *fv_load_memory(const void *bytes, size_t size, const char *options);

/* Saves the model with every bit of its weights. The path ends in .json or .safetensors; or in .c,
 * for an array that a program links in and gives to fv_load_memory. */
FV_API fv_status fv_save(fv_layer *layer, const char *path);

/* Saves it for MindsEye; the path ends in .json or .zip. Fails with FV_ERROR_UNSUPPORTED, naming
 * it, for a layer that MindsEye lacks. */
FV_API fv_status fv_save_mindseye(fv_layer *layer, const char *path);

/* Returns a new buffer with the same bytes; `format` is "json", "safetensors" or "mindseye". */
FV_API fv_buffer *fv_save_memory(fv_layer *layer, const char *format);

/* Replaces all weights with those of a tensor file or a model file, each on the device where it is.
 * A shared weight may be stored under any of its names, or alike under several. A file whose names
 * or shapes are not the model's is mapped by the model's `import`. A mismatch is FV_ERROR_SHAPE,
 * and lists the missing, unexpected and misshapen names. On failure the layer is as it was. */
FV_API fv_status fv_load_weights(fv_layer *layer, const char *path);

/* Lends the JSON text of the model's `meta` object, until it is set; NULL, with no error, if there
 * is none. */
FV_API const char *fv_layer_meta(const fv_layer *layer);

/* Sets it from the text of a JSON object, or removes it for NULL. Fails for any other text. */
FV_API fv_status fv_layer_set_meta(fv_layer *layer, const char *json);

/* Returns a new dictionary of the host tensors in a safetensors file. */
FV_API fv_dict *fv_tensors_load(const char *path);

/* Writes a dictionary of tensors or parameters, on any device, as a safetensors file. */
FV_API fv_status fv_tensors_save(const fv_dict *tensors, const char *path);

/* Returns a new host tensor from an IDX file, gzipped or not. 8- and 16-bit signed integers become
 * i32. */
FV_API fv_tensor *fv_idx_load(const char *path);

FV_END_C

#endif
