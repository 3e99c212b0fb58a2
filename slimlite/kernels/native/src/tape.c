#include "tape.h"

#include "bands.h"

static const char COMMAND[] = "slimlite.command", TAPE[] = "slimlite.tape";

enum { IMAGES = 4, MOST_AXES = 8 };

/* A command keeps its images, so that no other array takes their addresses. A tape does not. */
typedef struct {
    Command command;
    i64 threads;
    PyObject *weights, *images; /* Lists. */
} Recorded;

/* A place within one of a tape's arrays. */
typedef struct {
    i64 base, offset; /* The base is -1 for none. */
} Anchor;

typedef struct {
    Command command;
    Anchor anchors[IMAGES];
    i64 chained; /* The commands, from this one on, that go in bands together. */
} Entry;

typedef struct {
    i64 axes, item, shape[MOST_AXES], strides[MOST_AXES], bytes;
    Anchor within; /* If it is part of an earlier array, it must stay the same part. */
    bool written;
} Base;

typedef struct {
    i64 threads, entry_count, base_count;
    Entry *entries;
    Base *bases;
    PyObject *weights;
} Tape;

static void free_recorded(PyObject *capsule) {
    Recorded *recorded = PyCapsule_GetPointer(capsule, COMMAND);
    Py_XDECREF(recorded->weights);
    Py_XDECREF(recorded->images);
    PyMem_Free(recorded);
}

static PyObject *record(const Call *call, const Command *command) {
    Recorded *recorded = PyMem_Calloc(1, sizeof *recorded);
    PyObject *capsule =
        recorded ? PyCapsule_New(recorded, COMMAND, free_recorded) : PyErr_NoMemory();
    if (!capsule) {
        PyMem_Free(recorded);
        return NULL;
    }
    *recorded = (Recorded){*command, call->run.threads, PyList_New(0), PyList_New(0)};
    recorded->command.kernels = call->kernels;
    bool failed = !recorded->weights || !recorded->images;
    for (int i = 0; i < call->held && !failed; i++)
        failed = PyList_Append(call->images >> i & 1 ? recorded->images : recorded->weights,
                               call->views[i].obj);
    if (failed) Py_CLEAR(capsule);
    return capsule;
}

PyObject *call_perform(Call *call, const Command *command) {
    PyObject *capsule = call->failed ? NULL : record(call, command);
    call->failed = !capsule;
    if (call_start(call)) call->kernels->perform(&call->run, command);
    PyObject *none = call_close(call);
    if (!none) Py_CLEAR(capsule);
    Py_XDECREF(none);
    return capsule;
}

static void free_tape(PyObject *capsule) {
    Tape *tape = PyCapsule_GetPointer(capsule, TAPE);
    Py_XDECREF(tape->weights);
    PyMem_Free(tape->entries);
    PyMem_Free(tape->bases);
    PyMem_Free(tape);
}

static void release_all(Py_buffer *views, i64 count) {
    while (count) PyBuffer_Release(views + --count);
    PyMem_Free(views);
}

/* The buffers of a list's arrays, or NULL with an exception set. */
static Py_buffer *borrow_all(PyObject *arrays, i64 count) {
    Py_buffer *views = PyMem_Calloc(count + 1, sizeof *views);
    if (!views) return (Py_buffer *)PyErr_NoMemory();
    for (i64 i = 0; i < count; i++) {
        PyObject *array = PyList_GetItem(arrays, i);
        if (!array || PyObject_GetBuffer(array, views + i, PyBUF_STRIDES)) {
            release_all(views, i);
            return NULL;
        }
    }
    return views;
}

/* Find the first of `count` arrays that holds these bytes. False if one holds only some. */
static bool find_anchor(const Tape *tape, const Py_buffer *views, i64 count, const void *start,
                        i64 bytes, Anchor *anchor) {
    *anchor = (Anchor){-1};
    for (i64 i = 0; i < count; i++) {
        const i64 offset = (intptr_t)start - (intptr_t)views[i].buf, size = tape->bases[i].bytes;
        if (offset >= size || offset + bytes <= 0) continue;
        *anchor = (Anchor){i, offset};
        return offset >= 0 && offset + bytes <= size;
    }
    return true;
}

static bool describe_base(Tape *tape, const Py_buffer *views, i64 index) {
    const Py_buffer *view = views + index;
    Base *base = tape->bases + index;
    if (view->ndim > MOST_AXES || !view->len) return false;
    *base = (Base){view->ndim, view->itemsize, .bytes = view->itemsize};
    for (int axis = 0; axis < view->ndim; axis++) {
        base->shape[axis] = view->shape[axis];
        base->strides[axis] = view->strides[axis];
        base->bytes += (view->shape[axis] - 1) * view->strides[axis];
        if (view->shape[axis] > 1 && view->strides[axis] < 0) return false;
    }
    return (uintptr_t)view->buf % 4 == 0 &&
           find_anchor(tape, views, index, view->buf, base->bytes, &base->within);
}

static bool is_like_base(const Tape *tape, const Py_buffer *views, i64 index) {
    const Py_buffer *view = views + index;
    const Base *base = tape->bases + index;
    if (view->ndim != base->axes || view->itemsize != base->item) return false;
    for (int axis = 0; axis < view->ndim; axis++) {
        if (view->shape[axis] != base->shape[axis]) return false;
        if (view->shape[axis] > 1 && view->strides[axis] != base->strides[axis]) return false;
    }
    const Anchor within = base->within;
    return (uintptr_t)view->buf % 4 == 0 && !(base->written && view->readonly) &&
           (within.base < 0 ||
            (intptr_t)view->buf - (intptr_t)views[within.base].buf == within.offset);
}

static bool anchor_images(Tape *tape, const Py_buffer *views, Entry *entry) {
    const Layer *layer = &entry->command.layer;
    const i64 inputs = layer->batch * layer->y.in * layer->x.in;
    const i64 outputs = layer->batch * layer->y.out * layer->x.out;
    const float *images[IMAGES] = {layer->output, layer->input, layer->finish.residual,
                                   entry->command.operand};
    const i64 floats[IMAGES] = {(outputs - 1) * layer->output_pitch + layer->filters,
                                (inputs - 1) * layer->input_pitch + layer->channels,
                                outputs * layer->filters, layer->batch * layer->channels};
    if (!inputs || !outputs) return false;
    for (int i = 0; i < IMAGES; i++) {
        Anchor *anchor = entry->anchors + i;
        *anchor = (Anchor){-1};
        if (i > 1 && !images[i]) continue;
        if (!find_anchor(tape, views, tape->base_count, images[i], 4 * floats[i], anchor))
            return false;
        if (anchor->base < 0) return false;
    }
    return tape->bases[entry->anchors[0].base].written = true;
}

static Command relocated(const Entry *entry, const Py_buffer *views) {
    float *images[IMAGES];
    for (int i = 0; i < IMAGES; i++) {
        const Anchor anchor = entry->anchors[i];
        images[i] =
            anchor.base < 0 ? NULL : (float *)((char *)views[anchor.base].buf + anchor.offset);
    }
    Command command = entry->command;
    command.layer.output = images[0];
    command.layer.input = images[1];
    command.layer.finish.residual = images[2];
    command.operand = images[3];
    return command;
}

/* Returns whether the commands fit the arrays. It may have set an exception if not. */
static bool fill_tape(Tape *tape, PyObject *commands, const Py_buffer *views) {
    for (i64 i = 0; i < tape->base_count; i++)
        if (!describe_base(tape, views, i)) return false;
    Entry *head = NULL;
    bool intact = false;
    for (i64 i = 0; i < tape->entry_count; i++) {
        PyObject *pair = PyList_GetItem(commands, i), *capsule;
        int follows;
        if (!pair || !PyArg_Parse(pair, "(Op)", &capsule, &follows)) return false;
        const Recorded *recorded = PyCapsule_GetPointer(capsule, COMMAND);
        if (!recorded || PyList_Append(tape->weights, recorded->weights)) return false;
        tape->threads = recorded->threads;
        Entry *entry = tape->entries + i;
        entry->command = recorded->command;
        if (!anchor_images(tape, views, entry)) return false;
        /* The rest of a broken chain is no chain: its result may lie where its input does. */
        intact = !follows || (intact && head->chained < LONGEST_CHAIN &&
                              entry[-1].command.layer.output == entry->command.layer.input &&
                              can_follow(&entry[-1].command, &entry->command));
        if (!follows || !intact) head = entry;
        head->chained++;
    }
    return true;
}

PyObject *make_tape(PyObject *module, PyObject *arguments) {
    PyObject *commands, *arrays;
    if (!PyArg_ParseTuple(arguments, "O!O!", &PyList_Type, &commands, &PyList_Type, &arrays))
        return NULL;
    Tape *tape = PyMem_Calloc(1, sizeof *tape);
    PyObject *capsule = tape ? PyCapsule_New(tape, TAPE, free_tape) : PyErr_NoMemory();
    if (!capsule) {
        PyMem_Free(tape);
        return NULL;
    }
    const i64 entries = PyList_Size(commands), bases = PyList_Size(arrays);
    *tape = (Tape){1, entries, bases, PyMem_Calloc(entries + 1, sizeof(Entry)),
                   PyMem_Calloc(bases + 1, sizeof(Base)), PyList_New(0)};
    const bool made = tape->entries && tape->bases && tape->weights;
    Py_buffer *views = made ? borrow_all(arrays, bases) : (Py_buffer *)PyErr_NoMemory();
    const bool fits = views && fill_tape(tape, commands, views);
    if (views) release_all(views, bases);
    if (fits) return capsule;
    Py_DECREF(capsule);
    if (PyErr_Occurred()) return NULL;
    Py_RETURN_NONE;
}

static void play(const Tape *tape, const Py_buffer *views, Run *run) {
    for (i64 i = 0, count; i < tape->entry_count && run->status == RUN_OK; i += count) {
        Command chain[LONGEST_CHAIN];
        count = tape->entries[i].chained;
        for (i64 j = 0; j < count; j++) chain[j] = relocated(tape->entries + i + j, views);
        if (count > 1) perform_in_bands(run, chain, count);
        else chain->kernels->perform(run, chain);
    }
}

PyObject *replay(PyObject *module, PyObject *arguments) {
    PyObject *capsule, *arrays;
    if (!PyArg_ParseTuple(arguments, "OO!", &capsule, &PyList_Type, &arrays)) return NULL;
    const Tape *tape = PyCapsule_GetPointer(capsule, TAPE);
    Py_buffer *views = tape ? borrow_all(arrays, tape->base_count) : NULL;
    if (!views) return NULL;
    bool fits = true;
    for (i64 i = 0; i < tape->base_count; i++) fits &= is_like_base(tape, views, i);
    Call call;
    call_begin(&call, tape->threads);
    if (call_start(&call) && fits) play(tape, views, &call.run);
    PyObject *result = call_answer(&call, fits);
    release_all(views, tape->base_count);
    return result;
}
