/* The functions of the extension. `_kernels.pyi` describes them. */
#include "boundary.h"

/* Opens `call` for the first argument, the engine, and names the others as members of `in`. */
#define ARGUMENTS(count, ...)                                                        \
    if (given != count + 1)                                                          \
        return PyErr_Format(PyExc_TypeError, "expected %d arguments", count + 1);    \
    struct {                                                                         \
        PyObject __VA_ARGS__;                                                        \
    } in;                                                                            \
    _Static_assert(sizeof in == count * sizeof(PyObject *), "wrong argument count"); \
    memcpy(&in, arguments + 1, sizeof in);                                           \
    Call call;                                                                       \
    call_open(&call, arguments[0])

#define FUNCTION(name) \
    static PyObject *name(PyObject *module, PyObject *const *arguments, Py_ssize_t given)

static bool has_outputs(const Layer *layer) {
    return layer->batch && layer->y.count && layer->x.count;
}

static i64 read_side(Call *call, PyObject *number) {
    long side = !call->failed && PyLong_Check(number) ? PyLong_AsLong(number) : 0;
    require(call, side == 2 || side == 4, "a Winograd tile's side must be 2 or 4");
    return call->failed ? 0 : side;
}

static float *read_transformed(Call *call, PyObject *array, int flags, i64 side, i64 channels,
                               i64 filters) {
    if (!require(call, (double)channels * filters < 1e15, "there are too many weights")) return NULL;
    i64 size = winograd_floats(side, channels, filters) + round_up(channels, PADDING);
    return borrow_sized(call, array, "transformed", flags, size, 1, 1);
}

static PyObject *answer(Call *call, bool value) {
    PyObject *none = call_close(call);
    Py_XDECREF(none);
    return none ? PyBool_FromLong(value) : NULL;
}

FUNCTION(instruction_sets) {
    PyObject *names = PyList_New(0);
    for (const Kernels *const *each = supported_kernels(); names && *each; each++) {
        PyObject *name = PyUnicode_FromString((*each)->name);
        if (!name || PyList_Append(names, name)) Py_CLEAR(names);
        Py_XDECREF(name);
    }
    return names;
}

FUNCTION(pack) {
    ARGUMENTS(2, *weights, *packed);
    Array array = borrow(&call, in.weights, "weights", FOUR_AXES | STRIDED);
    Weights weights = {array.data};
    memcpy(weights.shape, array.shape, sizeof weights.shape);
    memcpy(weights.strides, array.strides, sizeof weights.strides);
    float *packed =
        borrow_sized(&call, in.packed, "packed", WRITABLE, array.shape[0] * array.shape[1],
                     array.shape[2], round_up(array.shape[3], PADDING));
    bool finite = true;
    if (call_start(&call) && array.size) finite = call.kernels->pack(&call.run, &weights, packed);
    return answer(&call, finite);
}

FUNCTION(winograd_pack) {
    ARGUMENTS(4, *packed, *filters, *side, *transformed);
    Array packed = borrow(&call, in.packed, "packed", FOUR_AXES);
    i64 side = read_side(&call, in.side), channels = packed.shape[2], padded = packed.shape[3];
    i64 filters = !call.failed && PyLong_Check(in.filters) ? PyLong_AsLongLong(in.filters) : 0;
    require(&call, packed.shape[0] == 3 && packed.shape[1] == 3, "Winograd needs 3x3 weights");
    require(&call, filters > 0 && filters <= padded && round_up(filters, PADDING) == padded,
            "the weights were packed for another number of filters");
    float *transformed = read_transformed(&call, in.transformed, WRITABLE, side, channels, filters);
    bool dense = call_start(&call) && call.kernels->winograd_pack(&call.run, packed.data, channels,
                                                                  filters, side, transformed);
    return answer(&call, dense);
}

FUNCTION(convolve) {
    ARGUMENTS(9, *axes, *packed, *finite, *side, *transformed, *finish, *x, *residual, *out);
    Array x = borrow(&call, in.x, "x", FOUR_AXES);
    Array out = borrow(&call, in.out, "out", FOUR_AXES | WRITABLE);
    Layer layer = read_layer(&call, in.axes, x, out);
    i64 padded = round_up(layer.filters, PADDING), side = 0;
    layer.finish = read_finish(&call, in.finish, layer.filters, in.residual, out.size);
    layer.weights = borrow_sized(&call, in.packed, "packed", 0, layer.y.taps * layer.x.taps,
                                 layer.channels, padded);
    layer.finite_weights = in.finite == Py_True;
    const float *transformed = NULL;
    if (in.transformed != Py_None) {
        side = read_side(&call, in.side);
        transformed = read_transformed(&call, in.transformed, 0, side, layer.channels, layer.filters);
        require(&call, layer.y.taps == 3 && layer.x.taps == 3, "Winograd needs 3x3 weights");
        require(&call, layer.y.stride == 1 && layer.x.stride == 1 && has_no_gaps(&layer),
                "Winograd needs a stride of 1");
    }
    if (call_start(&call) && has_outputs(&layer)) {
        if (side) call.kernels->winograd(&call.run, &layer, transformed, side);
        else call.kernels->convolve(&call.run, &layer);
    }
    return call_close(&call);
}

static Layer read_channelwise(Call *call, PyObject *axes, Array x, Array y) {
    require(call, x.shape[3] == y.shape[3], "the input and the output differ in channels");
    return read_layer(call, axes, x, y);
}

FUNCTION(depthwise) {
    ARGUMENTS(6, *axes, *weights, *finish, *x, *residual, *out);
    Array x = borrow(&call, in.x, "x", FOUR_AXES);
    Array out = borrow(&call, in.out, "out", FOUR_AXES | WRITABLE);
    Layer layer = read_channelwise(&call, in.axes, x, out);
    layer.finish = read_finish(&call, in.finish, layer.filters, in.residual, out.size);
    layer.weights = borrow_sized(&call, in.weights, "weights", 0, layer.y.taps, layer.x.taps,
                                 round_up(layer.channels, PADDING));
    if (call_start(&call) && has_outputs(&layer)) call.kernels->slide(&call.run, &layer, DEPTHWISE);
    return call_close(&call);
}

static PyObject *pool(PyObject *const *arguments, Py_ssize_t given, Reduction reduction) {
    ARGUMENTS(3, *axes, *x, *out);
    Array x = borrow(&call, in.x, "x", FOUR_AXES);
    Array out = borrow(&call, in.out, "out", FOUR_AXES | WRITABLE);
    Layer layer = read_channelwise(&call, in.axes, x, out);
    if (call_start(&call) && has_outputs(&layer)) call.kernels->slide(&call.run, &layer, reduction);
    return call_close(&call);
}

FUNCTION(max_pool) { return pool(arguments, given, MAX_POOL); }
FUNCTION(avg_pool) { return pool(arguments, given, AVG_POOL); }

FUNCTION(max_pool_grad) {
    ARGUMENTS(5, *axes, *x, *y, *dy, *out);
    Array x = borrow(&call, in.x, "x", FOUR_AXES), y = borrow(&call, in.y, "y", FOUR_AXES);
    PoolGradient gradient = {read_channelwise(&call, in.axes, x, y), y.data};
    gradient.dy = borrow_sized(&call, in.dy, "dy", 0, y.size, 1, 1);
    gradient.layer.output = borrow_sized(&call, in.out, "out", WRITABLE, x.size, 1, 1);
    require(&call, has_no_gaps(&gradient.layer), "a gradient's window can leave no gaps");
    if (call_start(&call) && x.size) call.kernels->max_pool_grad(&call.run, &gradient);
    return call_close(&call);
}

static PyObject *weight_grad(PyObject *const *arguments, Py_ssize_t given, bool depthwise) {
    ARGUMENTS(4, *axes, *x, *dy, *parts);
    Array x = borrow(&call, in.x, "x", FOUR_AXES), dy = borrow(&call, in.dy, "dy", FOUR_AXES);
    Array parts =
        borrow(&call, in.parts, "parts", FOUR_AXES | WRITABLE | (depthwise ? DOUBLES : 0));
    Layer layer = (depthwise ? read_channelwise : read_layer)(&call, in.axes, x, dy);
    WeightGradient gradient = {layer, dy.data, parts.data, parts.shape[0]};
    require(&call, has_no_gaps(&layer), "a gradient's window can leave no gaps");
    require(&call,
            parts.size && parts.shape[1] == layer.y.taps * layer.x.taps &&
                parts.shape[2] == (depthwise ? 1 : layer.channels) &&
                parts.shape[3] == round_up(layer.filters, PADDING),
            "parts must be [groups, taps, channels, padded filters]");
    require(&call, gradient.groups <= layer.batch * layer.y.out * layer.x.out,
            "there are more groups than pixels");
    if (call_start(&call)) {
        if (depthwise) call.kernels->depthwise_filter_grad(&call.run, &gradient);
        else call.kernels->filter_grad(&call.run, &gradient);
    }
    return call_close(&call);
}

FUNCTION(filter_grad) { return weight_grad(arguments, given, false); }
FUNCTION(depthwise_filter_grad) { return weight_grad(arguments, given, true); }

FUNCTION(resize) {
    ARGUMENTS(4, *down, *across, *x, *out);
    Array x = borrow(&call, in.x, "x", FOUR_AXES);
    Array out = borrow(&call, in.out, "out", FOUR_AXES | WRITABLE);
    Resize resize = {x.shape[0], x.shape[3], .input = x.data, .output = out.data};
    resize.y = read_sources(&call, in.down, x.shape[1], out.shape[1]);
    resize.x = read_sources(&call, in.across, x.shape[2], out.shape[2]);
    require(&call, x.shape[0] == out.shape[0] && x.shape[3] == out.shape[3],
            "the input and the output differ in batch size or channels");
    if (call_start(&call) && out.size) call.kernels->resize(&call.run, &resize);
    return call_close(&call);
}

static Columns read_columns(Call *call, PyObject *period, PyObject *x, PyObject *center,
                            PyObject *dy, PyObject *gate) {
    Array values = borrow(call, x, "x", 0);
    Columns columns = {values.size, .x = values.data};
    if (!call->failed && PyLong_Check(period)) columns.period = PyLong_AsLongLong(period);
    if (!require(call, columns.period > 0 && columns.period < (i64)1 << 56, "bad period"))
        return (Columns){.period = 1};
    i64 padded = round_up(columns.period, PADDING);
    columns.center = borrow_sized(call, center, "center", OPTIONAL, padded, 1, 1);
    columns.dy = borrow_sized(call, dy, "dy", OPTIONAL, values.size, 1, 1);
    columns.gate = borrow_sized(call, gate, "gate", OPTIONAL, values.size, 1, 1);
    return columns;
}

FUNCTION(affine) {
    ARGUMENTS(10, *period, *center, *scale, *finish, *x, *residual, *dy, *dy_scale, *gate, *out);
    Columns p = read_columns(&call, in.period, in.x, in.center, in.dy, in.gate);
    i64 padded = round_up(p.period, PADDING);
    p.scale = borrow_sized(&call, in.scale, "scale", OPTIONAL, padded, 1, 1);
    p.dy_scale = borrow_sized(&call, in.dy_scale, "dy_scale", p.dy ? 0 : OPTIONAL, padded, 1, 1);
    p.finish = read_finish(&call, in.finish, p.period, in.residual, p.size);
    p.output = borrow_sized(&call, in.out, "out", WRITABLE, p.size, 1, 1);
    if (call_start(&call) && p.size) call.kernels->affine(&call.run, &p);
    return call_close(&call);
}

FUNCTION(column_sums) {
    ARGUMENTS(6, *period, *center, *x, *dy, *gate, *parts);
    Columns p = read_columns(&call, in.period, in.x, in.center, in.dy, in.gate);
    p.groups = borrow(&call, in.parts, "parts", DOUBLES).shape[0];
    p.parts = borrow_sized(&call, in.parts, "parts", WRITABLE | DOUBLES, p.groups, 2,
                           round_up(p.period, PADDING));
    require(&call, p.size % p.period == 0, "x must hold whole rows");
    if (call_start(&call)) call.kernels->column_sums(&call.run, &p);
    return call_close(&call);
}

FUNCTION(relu_grad) {
    ARGUMENTS(3, *dy, *y, *out);
    Array dy = borrow(&call, in.dy, "dy", 0);
    Columns p = {dy.size, .dy = dy.data};
    p.gate = borrow_sized(&call, in.y, "y", 0, p.size, 1, 1);
    p.output = borrow_sized(&call, in.out, "out", WRITABLE, p.size, 1, 1);
    if (call_start(&call) && p.size) call.kernels->relu_grad(&call.run, &p);
    return call_close(&call);
}

FUNCTION(curve) {
    ARGUMENTS(3, *kind, *x, *out);
    long kind = !call.failed && PyLong_Check(in.kind) ? PyLong_AsLong(in.kind) : -1;
    require(&call, kind >= SIGMOID && kind <= ELU, "there is no such curve");
    Array x = borrow(&call, in.x, "x", 0);
    Columns p = {x.size, .x = x.data, .curve = call.failed ? SIGMOID : (Curve)kind};
    p.output = borrow_sized(&call, in.out, "out", WRITABLE, p.size, 1, 1);
    if (call_start(&call) && p.size) call.kernels->curve(&call.run, &p);
    return call_close(&call);
}

#define METHOD(name) {#name, (PyCFunction)(void (*)(void))name, METH_FASTCALL, NULL}

static PyMethodDef methods[] = {
    METHOD(instruction_sets),
    METHOD(pack),
    METHOD(winograd_pack),
    METHOD(convolve),
    METHOD(depthwise),
    METHOD(max_pool),
    METHOD(avg_pool),
    METHOD(max_pool_grad),
    METHOD(filter_grad),
    METHOD(depthwise_filter_grad),
    METHOD(resize),
    METHOD(affine),
    METHOD(column_sums),
    METHOD(relu_grad),
    METHOD(curve),
    {NULL},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "slimlite.kernels.native._kernels",
    .m_doc = "The C kernels.",
    .m_methods = methods,
};

PyMODINIT_FUNC PyInit__kernels(void) {
    return find_main_thread() ? PyModuleDef_Init(&definition) : NULL;
}
