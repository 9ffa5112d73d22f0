/* What every header needs: linkage, the opaque types, and list macros valid in C and C++. */
#ifndef FOVEA_BASE_H
#define FOVEA_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FV_VERSION "0.1.0"

#if defined(__MINGW32__)
#ifdef FV_BUILDING_LIBRARY
#define FV_API __declspec(dllexport)
#else
#define FV_API
#endif
#define FV_PRINTF(text, first) __attribute__((format(gnu_printf, text, first)))
#elif defined(__GNUC__)
#define FV_API __attribute__((visibility("default")))
#define FV_PRINTF(text, first) __attribute__((format(printf, text, first)))
#else
#define FV_API
#define FV_PRINTF(text, first)
#endif

/* FV_LIST(T, a, b) stands for two arguments: an array of T and its length. */
#ifdef __cplusplus
#include <initializer_list>
template <class... Items> char (&fv_list_length(Items &&...))[sizeof...(Items)];
#define FV_LIST(T, ...)                                                                            \
    std::initializer_list<T>{__VA_ARGS__}.begin(), (int)sizeof(fv_list_length(__VA_ARGS__))
#define FV_BEGIN_C extern "C" {
#define FV_END_C }
#else
#define FV_LIST(T, ...) (T[]){__VA_ARGS__}, (int)(sizeof((T[]){__VA_ARGS__}) / sizeof(T))
#define FV_BEGIN_C
#define FV_END_C
#endif

typedef struct fv_buffer fv_buffer;
typedef struct fv_cluster fv_cluster;
typedef struct fv_context fv_context;
typedef struct fv_data fv_data;
typedef struct fv_deltas fv_deltas;
typedef struct fv_dict fv_dict;
typedef struct fv_layer fv_layer;
typedef struct fv_optimizer fv_optimizer;
typedef struct fv_parameter fv_parameter;
typedef struct fv_predictor fv_predictor;
typedef struct fv_profile fv_profile;
typedef struct fv_result fv_result;
typedef struct fv_sparse fv_sparse;
typedef struct fv_step fv_step;
typedef struct fv_tensor fv_tensor;

#endif
