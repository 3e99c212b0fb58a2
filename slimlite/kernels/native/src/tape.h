/* Repeating commands in one call. `_kernels.pyi` describes the functions. */
#pragma once

#include "boundary.h"

/* If the call's checks passed, perform a command. Closes the call, and returns the command. */
PyObject *call_perform(Call *call, const Command *command);

PyObject *make_tape(PyObject *module, PyObject *arguments);
PyObject *replay(PyObject *module, PyObject *arguments);
