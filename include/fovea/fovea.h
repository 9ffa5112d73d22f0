/* Fovea: deep-learning layers in C. This header brings in all the others but plasticity.h.
 *
 * Three rules hold everywhere, and each function's comment uses their words:
 *
 *   Ownership  A function "returns a new" object, which the caller releases with fv_unref, or
 *              "lends" one, which lives as long as its owner. Arguments are borrowed, unless the
 *              function "takes" them: then it releases them, even when it fails.
 *   Failure    A call returns NULL or a status other than FV_OK, and fv_error says why. Any call
 *              that allocates can fail with FV_ERROR_MEMORY. A NULL in place of an object passes
 *              the last error on, so nested calls need one check.
 *   Options    `options` is text such as "stride=2, padding=[1, 0], bias=false", or NULL. A
 *              value may be in double quotes, within which a quote is doubled. */
#ifndef FOVEA_FOVEA_H
#define FOVEA_FOVEA_H

#include <fovea/algebra.h>
#include <fovea/check.h>
#include <fovea/cluster.h>
#include <fovea/context.h>
#include <fovea/data.h>
#include <fovea/dlpack.h>
#include <fovea/error.h>
#include <fovea/image.h>
#include <fovea/io.h>
#include <fovea/kernel.h>
#include <fovea/layer.h>
#include <fovea/layer_class.h>
#include <fovea/layers.h>
#include <fovea/maths.h>
#include <fovea/minimize.h>
#include <fovea/object.h>
#include <fovea/optimizer.h>
#include <fovea/predictor.h>
#include <fovea/profile.h>
#include <fovea/result.h>
#include <fovea/sparse.h>
#include <fovea/tensor.h>
#include <fovea/train.h>
#include <fovea/weights.h>

#endif
