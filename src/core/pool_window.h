/* Where pooling windows lie along one axis. Every device compiles this same text, after defining
 * SHARED_FUNCTION and the signed type `position`. */
#ifndef FV_CORE_POOL_WINDOW_H
#define FV_CORE_POOL_WINDOW_H

typedef struct fv_pool_axis {
    position inputs, outputs, size, stride, padding;
} fv_pool_axis;

typedef struct fv_span {
    position first, end;
} fv_span;

/* Where a window begins, which may be in the padding. */
SHARED_FUNCTION position fv_window_start(fv_pool_axis axis, position output) {
    return output * axis.stride - axis.padding;
}

/* The inputs that a window covers. */
SHARED_FUNCTION fv_span fv_window_inputs(fv_pool_axis axis, position output) {
    position start = fv_window_start(axis, output), end = start + axis.size;
    fv_span span = {start < 0 ? 0 : start, end > axis.inputs ? axis.inputs : end};
    return span;
}

/* The windows that cover an input. */
SHARED_FUNCTION fv_span fv_window_outputs(fv_pool_axis axis, position input) {
    position padded = input + axis.padding, end = padded / axis.stride + 1;
    fv_span span = {padded < axis.size ? 0 : (padded - axis.size) / axis.stride + 1,
                    end > axis.outputs ? axis.outputs : end};
    return span;
}

/* This axis's factor of an average's divisor. What hangs over beyond the padding never counts. */
SHARED_FUNCTION position fv_window_weight(fv_pool_axis axis, position output, int counts_padding) {
    fv_span covered = fv_window_inputs(axis, output);
    position room = axis.inputs + axis.padding - fv_window_start(axis, output);
    return counts_padding ? (room < axis.size ? room : axis.size) : covered.end - covered.first;
}

#endif
