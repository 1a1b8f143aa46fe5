/* The part of CPython's C API that the shim uses, found in the job's own interpreter.
 *
 * The shim links no Python and looks inside none of its objects, so one build serves every version,
 * free-threaded ones too. */
#pragma once

#include <stdbool.h>

typedef struct PyObject PyObject;

/* These are fixed by the stable ABI. */
enum { PY_FILE_INPUT = 257, PY_METH_NOARGS = 4 };
struct PyMethodDef {
    const char *name;
    PyObject *(*function)(PyObject *self, PyObject *arguments);
    int flags;
    const char *doc;
};

/* The first is never called. It is new in 3.8, the oldest version that is tested. */
#define PYTHON_FUNCTIONS(X)                                                              \
    X(void, Py_InitializeFromConfig, void)                                               \
    X(int, Py_IsInitialized, void)                                                       \
    X(int, PyGILState_Check, void)                                                       \
    X(int, PyGILState_Ensure, void)                                                      \
    X(void, PyGILState_Release, int)                                                     \
    X(void *, PyEval_SaveThread, void)                                                   \
    X(void, PyEval_RestoreThread, void *)                                                \
    X(PyObject *, PyEval_GetBuiltins, void)                                              \
    X(PyObject *, PyEval_EvalCode, PyObject *, PyObject *, PyObject *)                   \
    X(PyObject *, Py_CompileStringExFlags, const char *, const char *, int, void *, int) \
    X(PyObject *, Py_BuildValue, const char *, ...)                                      \
    X(void, Py_DecRef, PyObject *)                                                       \
    X(PyObject *, PyImport_GetModuleDict, void)                                          \
    X(PyObject *, PyMapping_GetItemString, PyObject *, const char *)                     \
    X(void, PyDict_Clear, PyObject *)                                                    \
    X(PyObject *, PyObject_CallFunction, PyObject *, const char *, ...)                  \
    X(PyObject *, PyObject_CallMethod, PyObject *, const char *, const char *, ...)      \
    X(long long, PyLong_AsLongLong, PyObject *)                                          \
    X(PyObject *, PyCFunction_NewEx, struct PyMethodDef *, PyObject *, PyObject *)       \
    X(PyObject *, PyCapsule_New, void *, const char *, void (*)(PyObject *))             \
    X(int, PyCapsule_SetDestructor, PyObject *, void (*)(PyObject *))                    \
    X(PyObject *, PyErr_Occurred, void)                                                  \
    X(void, PyErr_Clear, void)

struct python_api {
#define X(result, name, ...) result (*name)(__VA_ARGS__);
    PYTHON_FUNCTIONS(X)
#undef X
};

/* Constant once python_api_ready() has been true. */
extern struct python_api python;

/* Whether the job has loaded a usable Python. Until it has, this asks the loader once a second. */
bool python_api_ready(void);
