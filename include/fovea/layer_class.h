/* Writing a layer: one descriptor gives it options, JSON, messages and a place in the harness.
 * The built-in layers use the same one. docs/writing-a-layer.md walks through an example. */
#ifndef FOVEA_LAYER_CLASS_H
#define FOVEA_LAYER_CLASS_H

#include <fovea/layer.h>

FV_BEGIN_C

/* Each kind names the C type of its field in the settings struct. */
typedef enum fv_option_kind {
    FV_OPTION_BOOL = 0,         /* bool */
    FV_OPTION_INT = 1,          /* int64_t */
    FV_OPTION_NUMBER = 2,       /* double, finite */
    FV_OPTION_CHOICE = 3,       /* int: the word's position in `allowed` */
    FV_OPTION_INT_PAIR = 4,     /* int64_t[2], from one number or two; word k gives -1 - k */
    FV_OPTION_NUMBER_PAIR = 5,  /* double[2], from two numbers */
    FV_OPTION_INT_LIST = 6,     /* fv_shape, from one number or a list of up to FV_MAX_RANK */
    FV_OPTION_SIZES = 7,        /* the same, but one number is saved bare; word k gives [-1 - k] */
    FV_OPTION_OPTIONAL_INT = 8, /* fv_optional_int, from a number or null */
    FV_OPTION_MARGINS = 9,      /* fv_margins, from a flat list of pairs */
    FV_OPTION_TEXT = 10,        /* char[FV_MAX_TEXT + 1] */
    FV_OPTION_NAMES = 11,       /* fv_names, from one name or a list */
    FV_OPTION_WEIGHTS = 12      /* fv_weight_list, from {name={shape=[2, 3], init=0.5}, ...} */
} fv_option_kind;

typedef struct fv_optional_int {
    int64_t value;
    bool is_set;
} fv_optional_int;

/* Amounts before and after each of `count` axes. */
typedef struct fv_margins {
    int count;
    int64_t pairs[FV_MAX_RANK][2];
} fv_margins;

#define FV_MAX_TEXT 1000
#define FV_MAX_NAMES 16
#define FV_MAX_NAME 31

/* No two are alike. Each is ASCII letters, digits and underscores, and starts with no digit. */
typedef struct fv_names {
    int count;
    char at[FV_MAX_NAMES][FV_MAX_NAME + 1];
} fv_names;

/* Weights that the user names. A shape is [] by default, and the initial value 0. */
typedef struct fv_weight_list {
    fv_names names;
    fv_shape shapes[FV_MAX_NAMES];
    double initial[FV_MAX_NAMES];
} fv_weight_list;

/* One row of an option table, which ends with a NULL name. For the first three kinds, the word null
 * in `allowed` lets null stand for the default. As a row of an array it will never gain a member,
 * and nor will fv_example. */
typedef struct fv_option {
    const char *name;
    fv_option_kind kind;
    size_t offset;       /* of its field in the settings struct */
    const char *initial; /* the default, as text; NULL if required; "null" leaves it zero */
    const char *allowed; /* an interval, words, or both: "[0, 1)", "sum|mean", "[0, 9]|same" */
    const char *help;
} fv_option;

typedef enum fv_init {
    FV_INIT_CONSTANT = 0, /* `scale` everywhere */
    FV_INIT_UNIFORM = 1,  /* between -scale and scale */
    FV_INIT_NORMAL = 2    /* mean 0, deviation `scale` */
} fv_init;

enum {
    FV_WEIGHT_STATE = 1 << 0,        /* saved, but updated by `eval` and not by an optimizer */
    FV_WEIGHT_CHANNELS_LAST = 1 << 1 /* stored with axis 1 innermost */
};

enum {
    FV_LAYER_RANDOM = 1 << 0,      /* draws from the context's random numbers */
    FV_LAYER_F64_ONLY = 1 << 1,    /* written for doubles alone; the library converts both ways */
    FV_LAYER_ON_DEVICE = 1 << 2,   /* gets the device's strided tensors, not row-major host ones */
    FV_LAYER_CAPTURABLE = 1 << 3,  /* only queues work on the device, the same on every call */
    FV_LAYER_LOSS = 1 << 4,        /* its output stays f32 at 16-bit precisions */
    FV_LAYER_WIDE_WEIGHTS = 1 << 5 /* and so do its weights, which are then not copied */
};

/* A configuration that the harness can run. A list of them ends with NULL shapes. */
typedef struct fv_example {
    const char *options;
    const char *shapes; /* one for each input: "4,3 4,3" */
} fv_example;

typedef struct fv_declaration fv_declaration;
typedef struct fv_call fv_call;

/* Members marked ? may be left zero. A callback reports a failure with fv_fail. */
typedef struct fv_layer_class {
    size_t size; /* sizeof(fv_layer_class) */
    const char *type;
    const char *summary;        /* ? one sentence for the reference */
    const fv_option *options;   /* ? */
    size_t settings_size;       /* ? of the struct that the options fill */
    int min_inputs, max_inputs; /* ? 1 and min_inputs; a maximum of -1 is no limit */
    unsigned integer_inputs;    /* ? bit i: input i may be integers, which arrive unconverted */
    unsigned flags;             /* ? FV_LAYER_... */
    const fv_example *examples; /* ? */

    /* ? Checks the options against each other, and calls fv_declare_weight for each weight. */
    fv_status (*declare)(const void *settings, fv_declaration *declaration);

    /* ? Checks the inputs and sets the output, which arrives with the first input's shape and the
     * layer's type. */
    fv_status (*shape)(const void *settings, const fv_spec *inputs, int count, fv_spec *output);

    /* Fills fv_call_output, and keeps what `accumulate` will need. */
    fv_status (*eval)(fv_call *call);

    /* Adds to each fv_call_input_gradient and fv_call_weight_gradient that is wanted. */
    fv_status (*accumulate)(fv_call *call);

    /* ? Whether, on these inputs, an item's output depends on the rest of the batch. */
    bool (*mixes_batch)(const void *settings, const fv_spec *inputs, int count);

    /* ? For an integer input, the end of its valid values from 0, so that tests can make some. */
    int64_t (*index_limit)(const void *settings, const fv_spec *inputs, int input);

    /* ? Floating-point operations in one forward pass; one for each output element if absent. */
    double (*flops)(const void *settings, const fv_spec *inputs, const fv_spec *output);
} fv_layer_class;

/* Makes a class known to fv_layer_new and fv_load for the life of the process. The descriptor is
 * copied; what it points to must stay. Registering the same one again does nothing. Fails if it is
 * incomplete or has unknown flags, if an option has the name of one that every layer has, if
 * another class has its type, or after 256 classes. */
FV_API fv_status fv_register_layer(const fv_layer_class *layer_class);

/* Lends the class at a position among the registered ones; NULL, with no error, past the last.
 * The highest bit of its `flags` is the library's. */
FV_API const fv_layer_class *fv_registered_layer(int index);

/* Returns a new text: the reference of all registered layers, in Markdown. */
FV_API fv_buffer *fv_layer_reference(void);

/* Declares the next weight; `flags` are FV_WEIGHT_... Fails for a bad shape, or a name that is
 * repeated or longer than 47 bytes. */
FV_API fv_status fv_declare_weight(fv_declaration *declaration, const char *name, fv_shape shape,
                                   fv_init init, double scale, unsigned flags);

/* The rest is for `eval` and `accumulate`. All tensors are lent until the callback returns, and
 * unless the class is FV_LAYER_ON_DEVICE they are row-major on the host, with floats of type
 * fv_call_dtype. A tensor that cannot be had is NULL, and fails the call whatever it returns. */

/* Lends the settings struct. */
FV_API const void *fv_call_settings(const fv_call *call);

/* Lends the context, for its mode and its random numbers. In `accumulate`, fv_context_training
 * gives what it gave in `eval`. */
FV_API fv_context *fv_call_context(const fv_call *call);

/* The floating type to compute in: FV_F64 or FV_F32, or on the device also a 16-bit one. */
FV_API fv_dtype fv_call_dtype(const fv_call *call);

/* Whether the layer was frozen when `eval` ran. A frozen layer leaves its state as it is. */
FV_API bool fv_call_frozen(const fv_call *call);

/* The number of inputs, and the shape of one (rank -1 if out of range), in either direction. */
FV_API int fv_call_input_count(const fv_call *call);
FV_API fv_shape fv_call_input_shape(const fv_call *call, int index);

/* An input, to read. In `accumulate`, only one that was kept. */
FV_API fv_tensor *fv_call_input(fv_call *call, int index);

/* A weight by the order of its declaration, to read. In training, `eval` may write state. */
FV_API fv_tensor *fv_call_weight(fv_call *call, int index);

/* In `eval` the output, to fill; in `accumulate` the same to read, if it was kept. */
FV_API fv_tensor *fv_call_output(fv_call *call);

/* In `eval`: as fv_call_output, but it is input `index` itself if nobody else holds that and it
 * was not kept. */
FV_API fv_tensor *fv_call_output_over(fv_call *call, int index);

/* Whether a gradient will be wanted for an input or a weight. */
FV_API bool fv_call_wants_input(const fv_call *call, int index);
FV_API bool fv_call_wants_weight(const fv_call *call, int index);

#define FV_KEEP_SLOTS 6

/* In `eval`: hold on to an input, the output, or any tensor, for `accumulate`. They do nothing
 * when no gradient is wanted. Keep an input before asking for fv_call_output_over. */
FV_API void fv_call_keep_input(fv_call *call, int index);
FV_API void fv_call_keep_output(fv_call *call);
FV_API void fv_call_keep(fv_call *call, int slot, fv_tensor *tensor);

/* In `eval`: whether the caller gave a state, as to fv_eval_carrying. */
FV_API bool fv_call_carries(const fv_call *call);

/* In `eval`: returns a new copy, of type fv_call_dtype, of what this layer carried under a name, or
 * zeros if there is no such thing or no state. Fails if it has another shape. */
FV_API fv_tensor *fv_call_carried(fv_call *call, const char *name, fv_shape shape);

/* In `eval`: leaves a copy of a tensor for the next call on this state, if there is a state. A
 * failure fails the call. */
FV_API fv_status fv_call_carry(fv_call *call, const char *name, fv_tensor *tensor);

/* In `accumulate`: the tensor that fv_call_keep put in a slot. */
FV_API fv_tensor *fv_call_kept(fv_call *call, int slot);

/* In `accumulate`: the gradient of the output, to read. */
FV_API fv_tensor *fv_call_gradient(fv_call *call);

/* In `accumulate`: zeros to add this call's gradient to, which the library then sums with those
 * of other uses. NULL, with no failure, if that gradient is not wanted. */
FV_API fv_tensor *fv_call_input_gradient(fv_call *call, int index);
FV_API fv_tensor *fv_call_weight_gradient(fv_call *call, int index);

FV_END_C

#endif
