/* Checks on what Python hands over. No argument can make a kernel reach outside its arrays.
 *
 * The first failed check sets an exception and marks the call; later steps then do nothing, so a
 * function reads straight through and asks once, at `call_start`.
 */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "kernels.h"

enum { MAX_ARRAYS = 16 };

typedef struct {
    const Kernels *kernels;
    Run run;
    bool failed;
    int held;
    unsigned images; /* A bit for each view that was borrowed as an IMAGE. */
    Py_buffer views[MAX_ARRAYS];
} Call;

/* A borrowed array. If it is absent or was refused, all is zero. */
typedef struct {
    void *data;
    i64 size, shape[4], strides[4];
    i64 pitch; /* From pixel to pixel, if it has four axes. */
} Array;

/* Arrays are aligned, C-contiguous float32 ones unless these say otherwise. */
enum {
    WRITABLE = 1,
    OPTIONAL = 2,
    FOUR_AXES = 4,
    STRIDED = 8,
    DOUBLES = 16,
    INDICES = 32,
    FLAGS = 64,    /* int32 */
    IMAGE = 128,   /* A tape may be given another array in its place. */
    SLICED = 256,  /* It may be some of the channels of a contiguous array. */
};

/* The variants that this CPU runs, fastest first, and then NULL. */
const Kernels *const *supported_kernels(void);

/* Called on import. Returns false with an exception set if it fails. */
bool find_main_thread(void);

void call_begin(Call *call, i64 threads);

/* Begin a call for an `(instruction set, threads)` pair. */
void call_open(Call *call, PyObject *engine);

/* If all checks passed, release the GIL and return true. */
bool call_start(Call *call);

/* Take the GIL back, release the arrays, and return None or NULL. */
PyObject *call_close(Call *call);

/* The same, but return a bool. */
PyObject *call_answer(Call *call, bool value);

/* Returns whether this check and all before it passed. */
bool require(Call *call, bool condition, const char *message);

/* Parse a tuple as PyArg_ParseTuple does. Returns as `require` does. */
bool unpack(Call *call, PyObject *tuple, const char *name, const char *format, ...);

Array borrow(Call *call, PyObject *object, const char *name, int flags);

/* Borrow an array that must have exactly a * b * c items. */
void *borrow_sized(Call *call, PyObject *object, const char *name, int flags, i64 a, i64 b, i64 c);

/* A layer from `x` to `y`, with a (taps, stride, rate, pad, first, step) tuple for each axis. */
Layer read_layer(Call *call, PyObject *axes, Array x, Array y);

/* The same with a window of one pixel. */
Layer pointwise_layer(Call *call, Array x, Array y);

/* A (bias, slope, low, high, curve) tuple for these channels, and a residual of this size. */
Finish read_finish(Call *call, PyObject *terms, i64 channels, PyObject *residual, i64 size);

/* An int from `low` to `high`. */
i64 read_number(Call *call, PyObject *number, i64 low, i64 high, const char *message);

/* An (indices, weights) pair for an axis of `in` inputs and `out` outputs. */
Sources read_sources(Call *call, PyObject *pair, i64 in, i64 out);
