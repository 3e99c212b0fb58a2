/* The functions of the extension. `_kernels.pyi` describes them. */
#include "tape.h"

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

static i64 read_side(Call *call, PyObject *number) {
    const char *message = "a Winograd tile's side must be 2 or 4";
    i64 side = read_number(call, number, 2, 4, message);
    require(call, side != 3, message);
    return side;
}

static Array read_input(Call *call, PyObject *x) {
    return borrow(call, x, "x", FOUR_AXES | IMAGE | SLICED);
}

/* A residual is dense, and so must the output be that it is added to. */
static Array read_output(Call *call, PyObject *out, PyObject *residual) {
    return borrow(call, out, "out",
                  FOUR_AXES | IMAGE | WRITABLE | (residual == Py_None ? SLICED : 0));
}

static void require_winograd(Call *call, const Layer *layer) {
    require(call, layer->y.taps == 3 && layer->x.taps == 3, "Winograd needs 3x3 weights");
    require(call, layer->y.stride == 1 && layer->x.stride == 1 && has_no_gaps(layer),
            "Winograd needs a stride of 1");
}

typedef struct {
    float *gains, *weights; /* The weights may be NULL. */
} Transformed;

static Transformed read_transformed(Call *call, PyObject *object, int flags, i64 side, i64 channels,
                                    i64 filters) {
    const Array array = borrow(call, object, "transformed", flags);
    const i64 gains = round_up(channels, PADDING), rest = array.size - gains;
    const bool small = (double)channels * filters < 1e15;
    if (!require(call, small && (!rest || rest == winograd_floats(side, channels, filters)),
                 "transformed must have room for the gains, and for all the weights or none"))
        return (Transformed){0};
    return (Transformed){array.data, rest ? (float *)array.data + gains : NULL};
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
    return call_answer(&call, finite);
}

FUNCTION(winograd_pack) {
    ARGUMENTS(4, *packed, *filters, *side, *transformed);
    Array packed = borrow(&call, in.packed, "packed", FOUR_AXES);
    i64 side = read_side(&call, in.side), channels = packed.shape[2], padded = packed.shape[3];
    const char *other = "the weights were packed for another number of filters";
    i64 filters = read_number(&call, in.filters, max(padded - PADDING + 1, 1), padded, other);
    require(&call, packed.shape[0] == 3 && packed.shape[1] == 3, "Winograd needs 3x3 weights");
    require(&call, padded % PADDING == 0, other);
    Transformed to = read_transformed(&call, in.transformed, WRITABLE, side, channels, filters);
    bool dense =
        call_start(&call) && call.kernels->winograd_pack(&call.run, packed.data, channels, filters,
                                                         side, to.gains, to.weights);
    return call_answer(&call, dense);
}

FUNCTION(convolve) {
    ARGUMENTS(9, *axes, *packed, *finite, *side, *transformed, *finish, *x, *residual, *out);
    Array x = read_input(&call, in.x), out = read_output(&call, in.out, in.residual);
    Command command = {CONVOLVE, read_layer(&call, in.axes, x, out)};
    Layer *layer = &command.layer;
    layer->finish = read_finish(&call, in.finish, layer->filters, in.residual, out.size);
    layer->weights = borrow_sized(&call, in.packed, "packed", 0, layer->y.taps * layer->x.taps,
                                  layer->channels, round_up(layer->filters, PADDING));
    layer->finite_weights = in.finite == Py_True;
    if (in.transformed != Py_None) {
        command.side = read_side(&call, in.side);
        Transformed given = read_transformed(&call, in.transformed, 0, command.side,
                                             layer->channels, layer->filters);
        command.gains = given.gains;
        command.transformed = given.weights;
        require_winograd(&call, layer);
    }
    return call_perform(&call, &command);
}

static Layer read_channelwise(Call *call, PyObject *axes, Array x, Array y) {
    require(call, x.shape[3] == y.shape[3], "the input and the output differ in channels");
    return read_layer(call, axes, x, y);
}

FUNCTION(depthwise) {
    ARGUMENTS(6, *axes, *weights, *finish, *x, *residual, *out);
    Array x = read_input(&call, in.x), out = read_output(&call, in.out, in.residual);
    Command command = {DEPTHWISE, read_channelwise(&call, in.axes, x, out)};
    Layer *layer = &command.layer;
    layer->finish = read_finish(&call, in.finish, layer->filters, in.residual, out.size);
    layer->weights = borrow_sized(&call, in.weights, "weights", 0, layer->y.taps, layer->x.taps,
                                  round_up(layer->channels, PADDING));
    return call_perform(&call, &command);
}

static PyObject *pool(PyObject *const *arguments, Py_ssize_t given, Kind kind) {
    ARGUMENTS(3, *axes, *x, *out);
    Array x = read_input(&call, in.x), out = read_output(&call, in.out, Py_None);
    return call_perform(&call, &(Command){kind, read_channelwise(&call, in.axes, x, out)});
}

FUNCTION(max_pool) { return pool(arguments, given, MAX_POOL); }
FUNCTION(avg_pool) { return pool(arguments, given, AVG_POOL); }

static Command read_pixelwise(Call *call, Kind kind, PyObject *input, PyObject *residual,
                              PyObject *output) {
    Array x = read_input(call, input), out = read_output(call, output, residual);
    require(call, !memcmp(x.shape, out.shape, sizeof x.shape),
            "the input and the output differ in shape");
    return (Command){kind, pointwise_layer(call, x, out)};
}

static i64 read_period(Call *call, PyObject *period) {
    return read_number(call, period, 1, (i64)1 << 56, "bad period");
}

FUNCTION(scale) {
    ARGUMENTS(7, *period, *center, *scale, *finish, *x, *residual, *out);
    Command command = read_pixelwise(&call, SCALE, in.x, in.residual, in.out);
    Layer *layer = &command.layer;
    command.period = read_period(&call, in.period);
    require(&call, !call.failed && command.period % layer->channels == 0,
            "the period must be of whole pixels");
    const i64 padded = round_up(command.period, PADDING);
    const i64 size = layer->batch * layer->y.out * layer->x.out * layer->filters;
    command.center = borrow_sized(&call, in.center, "center", OPTIONAL, padded, 1, 1);
    command.scale = borrow_sized(&call, in.scale, "scale", OPTIONAL, padded, 1, 1);
    layer->finish = read_finish(&call, in.finish, command.period, in.residual, size);
    return call_perform(&call, &command);
}

FUNCTION(gate) {
    ARGUMENTS(3, *x, *factors, *out);
    Command command = read_pixelwise(&call, GATE, in.x, Py_None, in.out);
    command.operand = borrow_sized(&call, in.factors, "factors", IMAGE, command.layer.batch,
                                   command.layer.channels, 1);
    return call_perform(&call, &command);
}

FUNCTION(softmax) {
    ARGUMENTS(2, *x, *out);
    Command command = read_pixelwise(&call, SOFTMAX, in.x, Py_None, in.out);
    return call_perform(&call, &command);
}

FUNCTION(mean) {
    ARGUMENTS(3, *x, *centers, *out);
    Array x = read_input(&call, in.x), out = read_output(&call, in.out, Py_None);
    Command command = {MEAN, pointwise_layer(&call, x, out)};
    require(&call, out.shape[1] == 1 && out.shape[2] == 1 && out.shape[3] == x.shape[3],
            "the output must have one pixel, with the input's channels");
    require(&call, x.shape[1] && x.shape[2], "the input must have pixels");
    command.operand = borrow_sized(&call, in.centers, "centers", OPTIONAL | IMAGE, out.size, 1, 1);
    return call_perform(&call, &command);
}

FUNCTION(resize) {
    ARGUMENTS(4, *down, *across, *x, *out);
    Array x = borrow(&call, in.x, "x", FOUR_AXES | IMAGE);
    Array out = borrow(&call, in.out, "out", FOUR_AXES | IMAGE | WRITABLE);
    Command command = {RESIZE, pointwise_layer(&call, x, out)};
    command.down = read_sources(&call, in.down, x.shape[1], out.shape[1]);
    command.across = read_sources(&call, in.across, x.shape[2], out.shape[2]);
    require(&call, x.shape[3] == out.shape[3], "the input and the output differ in channels");
    return call_perform(&call, &command);
}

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

static WeightGradient read_weight_grad(Call *call, PyObject *axes, PyObject *input, PyObject *grads,
                                       PyObject *sums, bool depthwise) {
    Array x = borrow(call, input, "x", FOUR_AXES), dy = borrow(call, grads, "dy", FOUR_AXES);
    Array parts = borrow(call, sums, "parts", FOUR_AXES | WRITABLE | (depthwise ? DOUBLES : 0));
    Layer layer = (depthwise ? read_channelwise : read_layer)(call, axes, x, dy);
    require(call, has_no_gaps(&layer), "a gradient's window can leave no gaps");
    require(call,
            parts.size && parts.shape[1] == layer.y.taps * layer.x.taps &&
                parts.shape[2] == (depthwise ? 1 : layer.channels) &&
                parts.shape[3] == round_up(layer.filters, PADDING),
            "parts must be [groups, taps, channels, padded filters]");
    require(call, parts.shape[0] <= layer.batch * layer.y.out * layer.x.out,
            "there are more groups than pixels");
    return (WeightGradient){layer, dy.data, parts.data, parts.shape[0]};
}

FUNCTION(filter_grad) {
    ARGUMENTS(4, *axes, *x, *dy, *parts);
    WeightGradient gradient = read_weight_grad(&call, in.axes, in.x, in.dy, in.parts, false);
    if (call_start(&call)) call.kernels->filter_grad(&call.run, &gradient);
    return call_close(&call);
}

FUNCTION(winograd_filter_grad) {
    ARGUMENTS(5, *axes, *x, *dy, *doubts, *parts);
    WeightGradient gradient = read_weight_grad(&call, in.axes, in.x, in.dy, in.parts, false);
    const Layer *layer = &gradient.layer;
    require_winograd(&call, layer);
    gradient.doubts = borrow_sized(&call, in.doubts, "doubts", WRITABLE | FLAGS,
                                   layer->channels + layer->filters, 1, 1);
    require(&call,
            !call.failed &&
                gradient.groups <= layer->batch * tile_count(layer->y, 4) * tile_count(layer->x, 4),
            "there are more groups than tiles");
    if (call_start(&call)) call.kernels->winograd_filter_grad(&call.run, &gradient);
    return call_close(&call);
}

FUNCTION(depthwise_filter_grad) {
    ARGUMENTS(4, *axes, *x, *dy, *parts);
    WeightGradient gradient = read_weight_grad(&call, in.axes, in.x, in.dy, in.parts, true);
    if (call_start(&call)) call.kernels->depthwise_filter_grad(&call.run, &gradient);
    return call_close(&call);
}

/* The gate is None, an array, or a (scale, bias) tuple. */
static Columns read_columns(Call *call, PyObject *period, PyObject *x, PyObject *center,
                            PyObject *dy, PyObject *gate) {
    Array values = borrow(call, x, "x", 0);
    Columns p = {values.size, read_period(call, period), .x = values.data};
    const i64 padded = round_up(p.period, PADDING);
    require(call, p.size % p.period == 0, "x must hold whole rows");
    p.center = borrow_sized(call, center, "center", 0, padded, 1, 1);
    p.dy = borrow_sized(call, dy, "dy", OPTIONAL, p.size, 1, 1);
    if (PyTuple_Check(gate) && PyTuple_Size(gate) == 2) {
        p.gate_scale = borrow_sized(call, PyTuple_GetItem(gate, 0), "gate", 0, padded, 1, 1);
        p.gate_bias = borrow_sized(call, PyTuple_GetItem(gate, 1), "gate", 0, padded, 1, 1);
    } else {
        p.gate = borrow_sized(call, gate, "gate", OPTIONAL, p.size, 1, 1);
    }
    return p;
}

FUNCTION(affine) {
    ARGUMENTS(10, *period, *center, *scale, *finish, *x, *residual, *dy, *dy_scale, *gate, *out);
    Columns p = read_columns(&call, in.period, in.x, in.center, in.dy, in.gate);
    i64 padded = round_up(p.period, PADDING);
    p.scale = borrow_sized(&call, in.scale, "scale", 0, padded, 1, 1);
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

FUNCTION(update) {
    ARGUMENTS(4, *rule, *gradient, *before, *after);
    Array gradient = borrow(&call, in.gradient, "gradient", 0);
    Update u = {.size = gradient.size, .gradient = gradient.data};
    PyObject *kind = Py_None, *before[3], *after[3];
    unpack(&call, in.rule, "rule", "Offff", &kind, &u.rate, &u.first, &u.second, &u.epsilon);
    u.rule = (Rule)read_number(&call, kind, DESCENT, RMSPROP, "there is no such rule");
    const int count = u.rule == DESCENT ? 1 : u.rule < ADAM ? 2 : 3;
    const char *format = &"OOO"[3 - count];
    unpack(&call, in.before, "before", format, before, before + 1, before + 2);
    unpack(&call, in.after, "after", format, after, after + 1, after + 2);
    for (int i = 0; i < count && !call.failed; i++) {
        u.before[i] = borrow_sized(&call, before[i], "before", 0, u.size, 1, 1);
        u.after[i] = borrow_sized(&call, after[i], "after", WRITABLE, u.size, 1, 1);
    }
    if (call_start(&call) && u.size) call.kernels->update(&call.run, &u);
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
    METHOD(scale),
    METHOD(gate),
    METHOD(softmax),
    METHOD(mean),
    METHOD(resize),
    {"make_tape", make_tape, METH_VARARGS, NULL},
    {"replay", replay, METH_VARARGS, NULL},
    METHOD(max_pool_grad),
    METHOD(filter_grad),
    METHOD(winograd_filter_grad),
    METHOD(depthwise_filter_grad),
    METHOD(affine),
    METHOD(column_sums),
    METHOD(relu_grad),
    METHOD(update),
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
