/* What the Python boundary hands to the kernels. Images are NHWC. Arrays are C-contiguous, but
 * a layer's input and output may be some of the channels of one that is. */
#pragma once

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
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

typedef enum { STRAIGHT, SIGMOID, TANH, ELU, SWISH } Curve;

/* What follows a layer: add the bias and the residual, then leak or clamp, then bend. */
typedef struct {
    const float *bias;
    const float *residual, *slope; /* Either may be NULL. */
    float low, high;
    Curve curve;
} Finish;

typedef struct {
    i64 batch, channels, filters;
    Axis y, x;
    const float *input, *weights;
    float *output;
    i64 input_pitch, output_pitch; /* From pixel to pixel. With a residual, the output is dense. */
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
    _Atomic int32_t *doubts; /* For Winograd's method: a flag for each channel, then each filter. */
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

/* Those before MEAN can give a band of rows. Those before RESIZE need only a band for it. */
typedef enum { CONVOLVE, DEPTHWISE, MAX_POOL, AVG_POOL, SCALE, GATE, SOFTMAX, RESIZE, MEAN } Kind;

/* A step of a forward pass, which a tape can repeat. Kinds with no window have one of 1x1. */
typedef struct {
    Kind kind;
    Layer layer;
    i64 side;                    /* CONVOLVE: that of Winograd's tiles, or 0. */
    const float *gains;          /* With a side: each channel's largest weight, */
    const float *transformed; /* and the weights, or NULL to transform them as they are needed. */
    const float *center, *scale; /* SCALE: either may be NULL. Like the finish, they repeat */
    i64 period;                  /* after this many values, a multiple of the channels. */
    const float *operand;        /* [batch][channels]. GATE: factors. MEAN: NULL, or centers. */
    Sources down, across;        /* RESIZE */
    const struct Kernels *kernels;
} Command;

/* `size` values in rows of `period`, with one of each term for each column. The last row may be
 * short. `dy` counts as zero where a ReLU gave zero: either the ReLU whose output is `gate`, or the
 * ReLU of (x - center) * gate_scale + gate_bias. */
typedef struct {
    i64 size, period;
    i64 x_gap, output_gap; /* Floats to skip after each row. */
    const float *x, *dy, *gate;
    const float *center, *scale, *dy_scale, *gate_scale, *gate_bias;
    Finish finish;
    float *output;
    double *parts;
    i64 groups;
} Columns;

typedef enum { DESCENT, MOMENTUM, NESTEROV, ADAM, RMSPROP } Rule;

/* An optimizer's step on a variable and up to two slots. */
typedef struct {
    Rule rule;
    i64 size;
    float rate, first, second, epsilon; /* `first` and `second` are the slots' decays. */
    const float *gradient, *before[3];
    float *after[3];
} Update;

/* The kernels, as compiled for one instruction set. */
typedef struct Kernels {
    const char *name;
    bool (*pack)(Run *, const Weights *, float *packed);
    bool (*winograd_pack)(Run *, const float *packed, i64 channels, i64 filters, i64 side,
                          float *gains, float *transformed);
    void (*perform)(Run *, const Command *);
    void (*filter_grad)(Run *, const WeightGradient *);
    void (*winograd_filter_grad)(Run *, const WeightGradient *);
    void (*depthwise_filter_grad)(Run *, const WeightGradient *);
    void (*max_pool_grad)(Run *, const PoolGradient *);
    void (*affine)(Run *, const Columns *);
    void (*column_sums)(Run *, const Columns *);
    void (*relu_grad)(Run *, const Columns *);
    void (*update)(Run *, const Update *);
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

/* Winograd's tiles along an axis. Each side * rate outputs are covered by `rate` of them. */
static inline i64 tile_count(Axis axis, i64 side) {
    return axis.out / (side * axis.rate) * axis.rate +
           min(axis.out % (side * axis.rate), axis.rate);
}

static inline i64 winograd_floats(i64 side, i64 channels, i64 filters) {
    return (side + 2) * (side + 2) * channels * round_up(filters, PADDING);
}

static inline bool has_no_gaps(const Layer *layer) {
    return layer->y.step == 1 && layer->x.step == 1 && !layer->y.first && !layer->x.first;
}

static inline bool is_dense(const Layer *layer) {
    return layer->input_pitch == layer->channels && layer->output_pitch == layer->filters;
}

static inline bool has_outputs(const Layer *layer) {
    return layer->batch && layer->y.count && layer->x.count;
}

/* Whether an array of so many floats is unlikely to be in a core's own cache. */
static inline bool is_streamed(i64 floats) { return floats > 1 << 19; }

/* Take the next `bytes` of a scratch. Laying out a NULL scratch only measures it. */
static inline void *carve(char *scratch, i64 *used, i64 bytes) {
    void *part = scratch ? scratch + *used : NULL;
    *used += round_up(bytes, 64);
    return part;
}

/* How many tasks to make of `items` that together touch `values` floats. */
static inline i64 task_count(const Run *run, i64 items, i64 values) {
    i64 tasks = values / 32768;
    return clamp(tasks > 1 ? round_up(tasks, run->threads) : 1, 1, items);
}
