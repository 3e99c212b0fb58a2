/* What the Python boundary hands to the kernels. Arrays are C-contiguous, and images NHWC. */
#pragma once

#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "pool.h"

/* Weights and per-channel terms are padded to a multiple of the widest vector. Those for each
 * channel start over in their padding. */
enum { PADDING = 16 };

/* A window along one axis. Step i reads the inputs i * stride - pad + tap * rate, of which those
 * outside [0, in) are padding, and writes output first + i * step, while that is below `out`.
 * Only the phases of a transposed convolution leave gaps between their outputs. */
typedef struct {
    i64 in, out, count;
    i64 taps, stride, rate, pad, first, step;
} Axis;

/* What follows a layer: add the bias and the residual, then leak or clamp. */
typedef struct {
    const float *bias;
    const float *residual, *slope; /* Either may be NULL. */
    float low, high;
} Finish;

typedef struct {
    i64 batch, channels, filters;
    Axis y, x;
    const float *input, *weights;
    float *output;
    Finish finish;
    bool finite_weights;
} Layer;

/* [h, w, in, out] weights with any strides, counted in floats. */
typedef struct {
    const float *data;
    i64 shape[4], strides[4];
} Weights;

/* A gradient summed in `groups` parts, so that it does not depend on how threads share the work. */
typedef struct {
    Layer layer; /* Its output is not used. */
    const float *dy;
    void *parts;
    i64 groups;
} WeightGradient;

typedef struct {
    Layer layer; /* Its output is the gradient, shaped like its input. */
    const float *pooled, *dy;
} PoolGradient;

/* Output i along an axis is the sum of weights[i][tap] * input[indices[i][tap]]. */
typedef struct {
    i64 in, out, taps;
    const i64 *indices;
    const float *weights;
} Sources;

typedef struct {
    i64 batch, channels;
    Sources y, x;
    const float *input;
    float *output;
} Resize;

typedef enum { SIGMOID, TANH, ELU } Curve;

/* `size` values in rows of `period`, with one of each term for each column. The last row may be
 * short. Where there is a `gate`, `dy` counts as zero unless the gate is positive. */
typedef struct {
    i64 size, period;
    const float *x, *dy, *gate;
    const float *center, *scale, *dy_scale;
    Finish finish;
    float *output;
    double *parts;
    i64 groups;
    Curve curve;
} Columns;

typedef enum { DEPTHWISE, MAX_POOL, AVG_POOL } Reduction;

/* The kernels, as compiled for one instruction set. */
typedef struct {
    const char *name;
    bool (*pack)(Run *, const Weights *, float *packed);
    void (*convolve)(Run *, const Layer *);
    bool (*winograd_pack)(Run *, const float *packed, i64 channels, i64 filters, i64 side, float *);
    void (*winograd)(Run *, const Layer *, const float *transformed, i64 side);
    void (*filter_grad)(Run *, const WeightGradient *);
    void (*slide)(Run *, const Layer *, Reduction);
    void (*depthwise_filter_grad)(Run *, const WeightGradient *);
    void (*max_pool_grad)(Run *, const PoolGradient *);
    void (*resize)(Run *, const Resize *);
    void (*affine)(Run *, const Columns *);
    void (*column_sums)(Run *, const Columns *);
    void (*relu_grad)(Run *, const Columns *);
    void (*curve)(Run *, const Columns *);
} Kernels;

extern const Kernels baseline_kernels;
#ifdef __x86_64__
extern const Kernels avx2_kernels, avx512_kernels;
#endif

static inline i64 min(i64 a, i64 b) { return a < b ? a : b; }
static inline i64 max(i64 a, i64 b) { return a > b ? a : b; }
static inline i64 clamp(i64 a, i64 low, i64 high) { return min(max(a, low), high); }
static inline i64 ceil_div(i64 a, i64 b) { return (a + b - 1) / b; }
static inline i64 round_up(i64 a, i64 b) { return ceil_div(a, b) * b; }
static inline bool within(i64 at, i64 length) { return (uint64_t)at < (uint64_t)length; }

typedef struct {
    i64 start, stop;
} Range;

/* One of `parts` nearly equal parts of [0, total). */
static inline Range share(i64 total, i64 parts, i64 index) {
    i64 size = total / parts, larger = total % parts;
    i64 start = index * size + min(index, larger);
    return (Range){start, start + size + (index < larger)};
}

/* The i in [0, count) for which origin + i * step lies in [0, length). */
static inline Range overlap(i64 origin, i64 step, i64 count, i64 length) {
    i64 start = origin < 0 ? min(ceil_div(-origin, step), count) : 0;
    if (origin + (count - 1) * step < length) return (Range){start, count};
    return (Range){start, max(start, origin < length ? ceil_div(length - origin, step) : 0)};
}

static inline i64 winograd_floats(i64 side, i64 channels, i64 filters) {
    return (side + 2) * (side + 2) * channels * round_up(filters, PADDING);
}

static inline bool has_no_gaps(const Layer *layer) {
    return layer->y.step == 1 && layer->x.step == 1 && !layer->y.first && !layer->x.first;
}

/* How many tasks to make of `items` that together touch `values` floats. */
static inline i64 task_count(const Run *run, i64 items, i64 values) {
    i64 tasks = values / 32768;
    return clamp(tasks > 1 ? round_up(tasks, run->threads) : 1, 1, items);
}
