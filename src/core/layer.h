/* The inside of a layer: a class, its settings and its weights. */
#ifndef FV_CORE_LAYER_H
#define FV_CORE_LAYER_H

#include "core/floats.h"
#include "core/options.h"
#include "core/parameter.h"

typedef enum fv_precision {
    FV_PRECISION_F64,
    FV_PRECISION_F32,
    FV_PRECISION_TF32,
    FV_PRECISION_BF16,
    FV_PRECISION_F16,
    FV_PRECISION_COUNT
} fv_precision;

#define FV_PRECISIONS "f64|f32|tf32|bf16|f16"

fv_dtype fv_precision_dtype(fv_precision precision);

/* The plain precision of a floating type; f32 for any other. */
fv_precision fv_dtype_precision(fv_dtype dtype);

/* The flag that fv_register_layer gives a class; and a call of one of any class's functions. */
#define FV_LAYER_OF_A_USER (1U << 31)
#define FV_CALL_CLASS(class, call)                                                                 \
    FV_CALL_USER_IF(FV_LAYER_OF_A_USER &(class)->flags, (class)->call)

/* A class's settings struct. It never changes, so a result can keep the one it was made with. */
typedef struct fv_settings {
    fv_object object;
    max_align_t values[];
} fv_settings;

typedef struct fv_weight {
    char name[48];
    fv_parameter *parameter;
    bool tied; /* to another layer's, which decides whether it is frozen and how it is stored */
} fv_weight;

struct fv_declaration {
    fv_weight *weights;
    int count;
    size_t capacity;
};

void fv_declaration_free(fv_declaration *declaration);

/* The options that every layer has. */
typedef struct fv_common {
    int precision; /* an fv_precision */
    bool frozen;
} fv_common;

struct fv_layer {
    fv_object object;
    const fv_layer_class *class;
    fv_settings *settings;
    fv_declaration declared;
    fv_common common;
    bool has_own_precision;   /* else a network that is built around it may give it one */
    uint64_t revision;        /* raised whenever an option changes */
    struct fv_graph *network; /* a counted object, if the layer is a network */

    /* Its place in a network that is yet to be built around it. */
    char *name, *same_as;
    fv_buffer *from; /* names, each followed by a NUL */

    char *comment;       /* plain text */
    char *meta, *import; /* JSON text */
};

/* A layer with no settings or weights yet. */
fv_layer *fv_layer_alloc(const fv_layer_class *class);

/* A copy of `from`, or zeros for NULL. */
fv_settings *fv_settings_new(const fv_layer_class *class, const fv_settings *from);

/* Fills an empty declaration with the weights that these settings call for. */
fv_status fv_declare(const fv_layer_class *class, const fv_settings *settings,
                     fv_declaration *declaration);

/* The output for these inputs by the class's own rules, for any layer but a network. */
fv_status fv_layer_shape(const fv_layer *layer, const fv_spec *inputs, int count, fv_spec *output);

/* Of one forward pass, by the class's rule or the default; 0 if the rule gives no finite number. */
double fv_class_flops(const fv_layer_class *class, const fv_settings *settings,
                      const fv_spec *inputs, const fv_spec *output);

#endif
