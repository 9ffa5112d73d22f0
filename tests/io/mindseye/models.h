/* MindsEye's files, in short: ' stands for a quote, and @ for the start of a layer's class. */
#ifndef TESTS_IO_MINDSEYE_MODELS_H
#define TESTS_IO_MINDSEYE_MODELS_H

#include "core/pass.h"
#include "io/files.h"
#include "refcount/buffer.h"

#define LAYER(class, keys) "{'class': '@" class "', " keys "}"
#define PLAIN(class) "{'class': '@" class "'}"
#define NETWORK(keys)                                                                              \
    "{'class': 'com.simiacryptus.mindseye.network.PipelineNetwork', 'labels': {}, " keys "}"

/* These run their layers one after the other. */
#define CHAIN_OF_1(a)                                                                              \
    NETWORK("'inputs': ['in'], 'head': 'a', 'nodes': {'a': 'A'}, 'links': {'a': ['in']}, "         \
            "'layers': {'A': " a "}")
#define CHAIN_OF_2(a, b)                                                                           \
    NETWORK("'inputs': ['in'], 'head': 'b', 'nodes': {'b': 'B', 'a': 'A'}, 'links': {'a': "        \
            "['in'], 'b': ['a']}, 'layers': {'A': " a ", 'B': " b "}")
#define CHAIN_OF_3(a, b, c)                                                                        \
    NETWORK("'inputs': ['in'], 'head': 'c', 'nodes': {'c': 'C', 'b': 'B', 'a': 'A'}, 'links': "    \
            "{'a': ['in'], 'b': ['a'], 'c': ['b']}, 'layers': {'A': " a ", 'B': " b ", 'C': " c    \
            "}")

/* A layer on both inputs of a network. */
#define ON_TWO(a)                                                                                  \
    NETWORK("'inputs': ['x', 't'], 'head': 'a', 'nodes': {'a': 'A'}, 'links': {'a': ['x', 't']}, " \
            "'layers': {'A': " a "}")

#define DOUBLES(shape, ...) TENSOR(FV_F64, shape, __VA_ARGS__)

/* Return a new text in full, and a new layer. */
fv_buffer *spelt_out(const char *text);
fv_layer *from_mindseye(const char *text);

/* Returns a new tensor that holds 1, 2, 3 and so on. */
fv_tensor *counting(fv_shape shape);

/* Whether this build has libzip; if not, skips the test. */
bool has_archives(void);

#endif
