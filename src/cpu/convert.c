/* Copying elements between types. A double holds every value of every other type but i64, which is
 * exact when copied to its own type. */
#include "cpu/cpu.h"

enum { BLOCK = 256 };

#define LOOP(statement)                                                                            \
    for (int64_t i = 0; i < count; i++) (statement);                                               \
    break

static void load(double *values, const void *from, fv_dtype dtype, int64_t stride, int64_t count) {
    switch (dtype) {
    case FV_F64: LOOP(values[i] = ((const double *)from)[i * stride]);
    case FV_F32: LOOP(values[i] = ((const float *)from)[i * stride]);
    case FV_BF16: LOOP(values[i] = fv_from_bf16(((const uint16_t *)from)[i * stride]));
    case FV_F16: LOOP(values[i] = fv_from_f16(((const uint16_t *)from)[i * stride]));
    case FV_I32: LOOP(values[i] = ((const int32_t *)from)[i * stride]);
    case FV_I64: LOOP(values[i] = (double)((const int64_t *)from)[i * stride]);
    default: LOOP(values[i] = ((const uint8_t *)from)[i * stride]);
    }
}

static int64_t saturate(double value, int64_t low, int64_t high) {
    if (value != value) return 0;
    return value <= (double)low ? low : value >= (double)high ? high : (int64_t)value;
}

static void store(void *to, fv_dtype dtype, int64_t stride, const double *values, int64_t count) {
    switch (dtype) {
    case FV_F64: LOOP(((double *)to)[i * stride] = values[i]);
    case FV_F32: LOOP(((float *)to)[i * stride] = (float)values[i]);
    case FV_BF16: LOOP(((uint16_t *)to)[i * stride] = fv_to_bf16((float)values[i]));
    case FV_F16: LOOP(((uint16_t *)to)[i * stride] = fv_to_f16((float)values[i]));
    case FV_I32:
        LOOP(((int32_t *)to)[i * stride] = (int32_t)saturate(values[i], INT32_MIN, INT32_MAX));
    case FV_I64: LOOP(((int64_t *)to)[i * stride] = saturate(values[i], INT64_MIN, INT64_MAX));
    default: LOOP(((uint8_t *)to)[i * stride] = (uint8_t)saturate(values[i], 0, UINT8_MAX));
    }
}

static void move(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t count,
                 size_t size) {
    if (to_stride == 1 && from_stride == 1) {
        memmove(to, from, (size_t)count * size);
        return;
    }
    switch (size) {
    case 8: LOOP(memcpy(to + 8 * i * to_stride, from + 8 * i * from_stride, 8));
    case 4: LOOP(memcpy(to + 4 * i * to_stride, from + 4 * i * from_stride, 4));
    case 2: LOOP(memcpy(to + 2 * i * to_stride, from + 2 * i * from_stride, 2));
    default: LOOP(to[i * to_stride] = from[i * from_stride]);
    }
}

void fv_cpu_convert(void *to, fv_dtype to_dtype, int64_t to_stride, const void *from,
                    fv_dtype from_dtype, int64_t from_stride, int64_t count) {
    if (to_dtype == from_dtype) {
        move(to, to_stride, from, from_stride, count, fv_dtype_size(to_dtype));
        return;
    }
    int64_t to_step = to_stride * (int64_t)fv_dtype_size(to_dtype);
    int64_t from_step = from_stride * (int64_t)fv_dtype_size(from_dtype);
    for (int64_t done = 0; done < count; done += BLOCK) {
        double values[BLOCK];
        int64_t length = FV_MIN(BLOCK, count - done);
        load(values, (const char *)from + done * from_step, from_dtype, from_stride, length);
        store((char *)to + done * to_step, to_dtype, to_stride, values, length);
    }
}
