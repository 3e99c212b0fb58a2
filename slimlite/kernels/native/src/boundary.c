#include "boundary.h"

#include <pthread.h>
#include <stdarg.h>

/* Offsets up to this many floats, and small multiples of them, cannot overflow. */
static const double LARGEST = 1e17;

const Kernels *const *supported_kernels(void) {
#ifdef __x86_64__
    static const Kernels *const all[] = {&avx512_kernels, &avx2_kernels, &baseline_kernels, NULL};
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return all + 2;
    if (!__builtin_cpu_supports("bmi")) return all + 2;
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512dq")) return all + 1;
#else
    static const Kernels *const all[] = {&baseline_kernels, NULL};
#endif
    return all;
}

static void fail(Call *call, PyObject *type, const char *format, ...) {
    if (call->failed) return;
    va_list arguments;
    va_start(arguments, format);
    PyErr_FormatV(type, format, arguments);
    va_end(arguments);
    call->failed = true;
}

bool require(Call *call, bool condition, const char *message) {
    if (!condition) fail(call, PyExc_ValueError, "%s", message);
    return !call->failed;
}

bool unpack(Call *call, PyObject *tuple, const char *name, const char *format, ...) {
    if (!PyTuple_Check(tuple)) fail(call, PyExc_TypeError, "%s must be a tuple", name);
    if (call->failed) return false;
    va_list arguments;
    va_start(arguments, format);
    call->failed = !PyArg_VaParse(tuple, format, arguments);
    va_end(arguments);
    return !call->failed;
}

static unsigned long main_thread;

static void become_main_thread(void) { main_thread = PyThread_get_thread_ident(); }

bool find_main_thread(void) {
    PyObject *threading = PyImport_ImportModule("threading");
    PyObject *thread = threading ? PyObject_CallMethod(threading, "main_thread", NULL) : NULL;
    PyObject *ident = thread ? PyObject_GetAttrString(thread, "ident") : NULL;
    if (ident) main_thread = PyLong_AsUnsignedLong(ident);
    Py_XDECREF(ident);
    Py_XDECREF(thread);
    Py_XDECREF(threading);
    pthread_atfork(NULL, NULL, become_main_thread);
    return !PyErr_Occurred();
}

/* Let Python's signal handlers run; the one for Ctrl-C raises KeyboardInterrupt. Only the main
 * thread runs them. Any other must leave the GIL alone: if Python is exiting, asking for it ends
 * the thread, with helpers still at work on its stack. */
static bool interrupted(Run *run) {
    if (PyThread_get_thread_ident() != main_thread) return false;
    PyEval_RestoreThread(run->caller);
    bool raised = PyErr_CheckSignals() < 0;
    run->caller = PyEval_SaveThread();
    return raised;
}

void call_begin(Call *call, i64 threads) {
    call->kernels = NULL;
    call->run = (Run){threads, interrupted};
    call->failed = false;
    call->held = call->images = 0;
}

void call_open(Call *call, PyObject *engine) {
    const char *name;
    long long threads;
    call_begin(call, 1);
    if (!unpack(call, engine, "engine", "sL", &name, &threads)) return;
    for (const Kernels *const *each = supported_kernels(); *each; each++)
        if (!strcmp((*each)->name, name)) call->kernels = *each;
    if (!call->kernels) fail(call, PyExc_ValueError, "this CPU has no instruction set '%s'", name);
    require(call, threads > 0, "the thread count must be positive");
    call->run.threads = min(threads, MAX_THREADS);
}

bool call_start(Call *call) {
    if (!call->failed) call->run.caller = PyEval_SaveThread();
    return !call->failed;
}

PyObject *call_close(Call *call) {
    if (!call->failed) PyEval_RestoreThread(call->run.caller);
    while (call->held) PyBuffer_Release(&call->views[--call->held]);
    if (call->failed || call->run.status == RUN_INTERRUPTED) return NULL;
    if (call->run.status == RUN_OUT_OF_MEMORY) return PyErr_NoMemory();
    Py_RETURN_NONE;
}

PyObject *call_answer(Call *call, bool value) {
    PyObject *none = call_close(call);
    Py_XDECREF(none);
    return none ? PyBool_FromLong(value) : NULL;
}

/* The floats from pixel to pixel, if an image's channels are dense and its pixels evenly spaced. */
static i64 pitch_of(const Array *image) {
    i64 pitch = 0, pixels = 1;
    if (image->shape[3] > 1 && image->strides[3] != 1) return 0;
    for (int axis = 2; axis >= 0; pixels *= image->shape[axis--]) {
        if (image->shape[axis] < 2) continue;
        if (pixels == 1) pitch = image->strides[axis];
        if ((double)pitch * pixels > LARGEST || pitch < image->shape[3]) return 0;
        if (image->strides[axis] != pitch * pixels) return 0;
    }
    return pitch;
}

Array borrow(Call *call, PyObject *object, const char *name, int flags) {
    Array array = {0};
    if (call->failed || (object == Py_None && flags & OPTIONAL)) return array;
    Py_buffer *view = &call->views[call->held];
    if (PyObject_GetBuffer(object, view, flags & WRITABLE ? PyBUF_RECORDS : PyBUF_RECORDS_RO)) {
        call->failed = true;
        return array;
    }
    call->images |= (flags & IMAGE ? 1u : 0) << call->held++;

    const char *type = flags & DOUBLES   ? "float64"
                       : flags & INDICES ? "int64"
                       : flags & FLAGS   ? "int32"
                                         : "float32";
    const char *codes = flags & DOUBLES ? "d" : flags & INDICES ? "lq" : flags & FLAGS ? "i" : "f";
    const char *format = view->format + (view->format[0] == '=' || view->format[0] == '@');
    i64 item = flags & (DOUBLES | INDICES) ? 8 : 4;
    if (view->itemsize != item || strlen(format) != 1 || !strchr(codes, format[0]))
        fail(call, PyExc_TypeError, "%s must be %s, not '%s'", name, type, view->format);
    if (flags & FOUR_AXES && view->ndim != 4)
        fail(call, PyExc_ValueError, "%s must have 4 axes, not %d", name, view->ndim);
    bool aligned = (uintptr_t)view->buf % item == 0;
    for (int axis = 0; axis < min(view->ndim, 4); axis++) {
        array.shape[axis] = view->shape[axis];
        array.strides[axis] = view->strides[axis] / item;
        aligned &= view->shape[axis] < 2 || view->strides[axis] % item == 0;
    }
    const bool contiguous = PyBuffer_IsContiguous(view, 'C');
    array.pitch = contiguous ? array.shape[3] : flags & SLICED ? pitch_of(&array) : 0;
    if (!(flags & STRIDED) && !contiguous && !array.pitch)
        fail(call, PyExc_ValueError, "%s must be C-contiguous%s", name,
             flags & SLICED ? ", or some channels of an array that is" : "");
    if (view->len && !aligned) fail(call, PyExc_ValueError, "%s must be aligned", name);
    array.data = view->buf;
    array.size = view->len / item;
    return call->failed ? (Array){0} : array;
}

void *borrow_sized(Call *call, PyObject *object, const char *name, int flags, i64 a, i64 b, i64 c) {
    Array array = borrow(call, object, name, flags);
    if (object == Py_None || call->failed) return NULL;
    if ((double)a * b * c > LARGEST || array.size != a * b * c)
        fail(call, PyExc_ValueError, "%s has %lld values instead of %lld x %lld x %lld", name,
             (long long)array.size, (long long)a, (long long)b, (long long)c);
    return array.data;
}

static Axis read_axis(Call *call, PyObject *tuple, i64 in, i64 out) {
    long long taps, stride, rate, pad, first, step;
    if (!unpack(call, tuple, "an axis", "LLLLLL", &taps, &stride, &rate, &pad, &first, &step))
        return (Axis){0};
    require(call, taps >= 0 && first >= 0 && stride > 0 && rate > 0 && step > 0,
            "a window's stride and rate must be positive, and its size not negative");
    require(call, max(max(taps, first), max(max(stride, rate), step)) <= INT32_MAX,
            "a window's size, stride and rate must be below 2**31");
    if (call->failed) return (Axis){0};
    i64 count = first < out ? ceil_div(out - first, step) : 0;
    return (Axis){in, out, count, taps, stride, rate, pad, first, step};
}

/* No position that a kernel computes along an axis, inside the arrays or not, is farther out. */
static double reach(Axis a) {
    return fabs((double)a.pad) + a.in + a.out + a.step + (a.count + 8.0) * a.stride +
           (a.taps + 8.0) * a.rate;
}

Layer pointwise_layer(Call *call, Array x, Array y) {
    require(call, x.shape[0] == y.shape[0], "the input and the output differ in batch size");
    require(call, x.shape[3] > 0 && y.shape[3] > 0, "images must have channels");
    const Axis down = {x.shape[1], y.shape[1], y.shape[1], 1, 1, 1, .step = 1};
    const Axis across = {x.shape[2], y.shape[2], y.shape[2], 1, 1, 1, .step = 1};
    return (Layer){x.shape[0], x.shape[3], y.shape[3], down, across, .input = x.data,
                   .output = y.data, .input_pitch = x.pitch, .output_pitch = y.pitch};
}

Layer read_layer(Call *call, PyObject *axes, Array x, Array y) {
    Layer layer = pointwise_layer(call, x, y);
    PyObject *down, *across;
    if (!unpack(call, axes, "axes", "OO", &down, &across)) return layer;
    layer.y = read_axis(call, down, x.shape[1], y.shape[1]);
    layer.x = read_axis(call, across, x.shape[2], y.shape[2]);
    double depth = max(x.pitch, y.pitch), width = max(layer.x.in, layer.x.out) + 1.0;
    require(call, (reach(layer.y) * width + reach(layer.x)) * depth < LARGEST,
            "the window reaches too far");
    return layer;
}

Finish read_finish(Call *call, PyObject *terms, i64 channels, PyObject *residual, i64 size) {
    Finish finish = {0};
    PyObject *bias, *slope, *curve;
    if (!unpack(call, terms, "finish", "OOffO", &bias, &slope, &finish.low, &finish.high, &curve))
        return finish;
    finish.curve = (Curve)read_number(call, curve, STRAIGHT, SWISH, "there is no such curve");
    finish.bias = borrow_sized(call, bias, "bias", 0, round_up(channels, PADDING), 1, 1);
    finish.slope = borrow_sized(call, slope, "slope", OPTIONAL, round_up(channels, PADDING), 1, 1);
    finish.residual = borrow_sized(call, residual, "residual", OPTIONAL | IMAGE, size, 1, 1);
    return finish;
}

i64 read_number(Call *call, PyObject *number, i64 low, i64 high, const char *message) {
    int overflow = !PyLong_Check(number);
    i64 value = call->failed || overflow ? low : PyLong_AsLongLongAndOverflow(number, &overflow);
    return require(call, !overflow && value >= low && value <= high, message) ? value : low;
}

Sources read_sources(Call *call, PyObject *pair, i64 in, i64 out) {
    Sources sources = {in, out};
    PyObject *indices, *weights;
    if (!unpack(call, pair, "sources", "OO", &indices, &weights)) return sources;
    Array table = borrow(call, indices, "indices", INDICES);
    sources.indices = table.data;
    sources.taps = out ? table.size / out : 0;
    sources.weights = borrow_sized(call, weights, "weights", 0, out, sources.taps, 1);
    require(call, table.shape[0] == out && (sources.taps || !out),
            "there must be a row of indices for each output");
    for (i64 at = 0; at < table.size && !call->failed; at++)
        require(call, within(sources.indices[at], in), "an index lies outside the image");
    return sources;
}
