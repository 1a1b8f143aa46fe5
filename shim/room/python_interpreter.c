#include "shim/room/python_interpreter.h"

#include "shim/base/clock.h"
#include "shim/base/fork.h"
#include "shim/base/loader.h"

#include <dlfcn.h>
#include <sched.h>
#include <stdatomic.h>

enum {
    /* A program may load Python at any time, but looking for it takes the loader's lock. */
    LOOK_AGAIN_MS = 1000,
    /* How long finalisation waits for a call in progress. Its card was idle, so it is brief. */
    FINISH_MS = 5000,
    PY_FILE_INPUT = 257,
};

typedef struct PyObject PyObject;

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
    X(PyObject *, PyCapsule_New, void *, const char *, void (*)(PyObject *))             \
    X(int, PyCapsule_SetDestructor, PyObject *, void (*)(PyObject *))                    \
    X(PyObject *, PyErr_Occurred, void)                                                  \
    X(void, PyErr_Clear, void)

/* Constant once is_found is true. */
static struct api {
#define X(result, name, ...) result (*name)(__VA_ARGS__);
    PYTHON_FUNCTIONS(X)
#undef X
} api;

static atomic_bool is_found;
static atomic_bool is_closed; /* for good: the interpreter is ending, or this is a forked child */
static atomic_uint calls;     /* threads that are in the interpreter or waiting for its GIL */

__asm__(".pushsection .rodata\n"
        "reclaim_source:\n"
        ".incbin \"shim/room/reclaim.py\"\n"
        ".byte 0\n"
        ".popsection");
extern const char reclaim_source[] __attribute__((visibility("hidden")));

/* The GIL may belong to a thread that a child does not have. */
static void close_in_child(void)
{
    is_closed = true;
}

/* Only in the global scope, where a framework's extension modules find their Python too. glibc
 * never unloads a library in which a preloaded one has found a symbol this way. */
static bool find_functions(struct api *found)
{
    bool complete = true;
#define X(result, name, ...) \
    complete = complete && (found->name = loader_symbol(RTLD_DEFAULT, #name));
    PYTHON_FUNCTIONS(X)
#undef X
    return complete;
}

static bool find_api(void)
{
    static _Atomic uint64_t next_look;
    if (clock_ms() < next_look)
        return false;
    struct api found;
    if (!find_functions(&found)) {
        next_look = clock_ms() + LOOK_AGAIN_MS;
        return false;
    }
    if (fork_is_child() || pthread_atfork(NULL, NULL, close_in_child) != 0) {
        is_closed = true;
        return false;
    }
    /* Threads race to the same answer, as none may wait for one that needs the loader's lock. */
    static atomic_flag claimed = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&claimed)) {
        api = found;
        is_found = true;
    }
    while (!is_found)
        sched_yield();
    return true;
}

bool interpreter_is_live(void)
{
    /* Py_IsInitialized turns false at the moment when finalisation shuts other threads out. */
    return !is_closed && (is_found || find_api()) && api.Py_IsInitialized();
}

bool interpreter_may_be_held_here(void)
{
    return api.PyGILState_Check();
}

/* Consumes what a call returned, which is an int or NULL, and any exception. */
static bool take_int(PyObject *object, long long *value)
{
    if (object)
        *value = api.PyLong_AsLongLong(object);
    bool valid = object && !api.PyErr_Occurred();
    api.PyErr_Clear();
    api.Py_DecRef(object);
    return valid;
}

/* A module that the job has imported, or NULL. */
static PyObject *imported(const char *name)
{
    PyObject *module = api.PyMapping_GetItemString(api.PyImport_GetModuleDict(), name);
    api.PyErr_Clear();
    return module;
}

/* A finalising interpreter ends any other thread that wants the GIL, by unwinding its stack. Inside
 * PyTorch's C++ that aborts the process, so calls in progress are let out first. */
static void before_finalising(PyObject *capsule)
{
    (void)capsule;
    if (atomic_exchange(&is_closed, true) || !calls)
        return;
    void *thread_state = api.PyEval_SaveThread();
    for (uint64_t deadline = clock_ms() + FINISH_MS; calls && clock_ms() < deadline;)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    api.PyEval_RestoreThread(thread_state);
}

/* atexit drops its callbacks' arguments just before finalisation, after the job's own callbacks
 * have run. So a destructor, unlike a callback, works even if it is registered while they run. */
static bool watch_finalisation(void)
{
    static atomic_bool is_watching;
    if (is_watching)
        return true;
    PyObject *atexit = imported("atexit");
    PyObject *harmless =
        atexit ? api.PyMapping_GetItemString(api.PyEval_GetBuiltins(), "id") : NULL;
    PyObject *capsule = harmless ? api.PyCapsule_New(&api, "cuheadroom", NULL) : NULL;
    PyObject *registered =
        capsule ? api.PyObject_CallMethod(atexit, "register", "OO", harmless, capsule) : NULL;
    if (registered && api.PyCapsule_SetDestructor(capsule, before_finalising) == 0)
        is_watching = true;
    api.PyErr_Clear();
    api.Py_DecRef(registered);
    api.Py_DecRef(capsule);
    api.Py_DecRef(harmless);
    api.Py_DecRef(atexit);
    return is_watching;
}

static void call_method(PyObject *object, const char *name)
{
    api.Py_DecRef(api.PyObject_CallMethod(object, name, NULL));
    api.PyErr_Clear();
}

/* A collection would run the job's finalisers on this thread. Some, such as Tk's, abort anywhere
 * but on their own. Returns what resume_collector() needs. */
static PyObject *pause_collector(void)
{
    PyObject *gc = imported("gc");
    long long enabled;
    if (gc && take_int(api.PyObject_CallMethod(gc, "isenabled", NULL), &enabled) && enabled) {
        call_method(gc, "disable");
        return gc;
    }
    api.Py_DecRef(gc);
    return NULL;
}

static void resume_collector(PyObject *gc)
{
    if (gc)
        call_method(gc, "enable");
    api.Py_DecRef(gc);
}

/* Not with PyRun_String, which makes the interpreter forget an unhandled KeyboardInterrupt, and so
 * changes the exit status of a job that Ctrl-C has stopped. */
static PyObject *load_function(PyObject *globals, const char *name)
{
    PyObject *code =
        api.Py_CompileStringExFlags(reclaim_source, "<cuheadroom>", PY_FILE_INPUT, NULL, -1);
    PyObject *none = code ? api.PyEval_EvalCode(code, globals, globals) : NULL;
    PyObject *function = none ? api.PyMapping_GetItemString(globals, name) : NULL;
    api.Py_DecRef(none);
    api.Py_DecRef(code);
    return function;
}

/* The module is made anew each time, so that none of its objects outlives the call. */
static bool load_and_call(const char *name, bool (*proceed)(void *), void *argument,
                          long long *result)
{
    PyObject *globals = api.Py_BuildValue("{sssO}", "__name__", "cuheadroom", "__builtins__",
                                          api.PyEval_GetBuiltins());
    PyObject *function = globals ? load_function(globals, name) : NULL;
    /* Loading may have let go of the GIL, and for any length of time. */
    bool called = function && !is_closed && proceed(argument);
    bool returned = take_int(called ? api.PyObject_CallFunction(function, NULL) : NULL, result);
    api.Py_DecRef(function);
    if (globals)
        api.PyDict_Clear(globals);
    api.Py_DecRef(globals);
    return returned;
}

bool interpreter_call(const char *function, bool (*proceed)(void *), void *argument,
                      long long *result)
{
    bool returned = false;
    calls++; /* first: either before_finalising() sees this, or this thread sees it closed */
    if (interpreter_is_live()) {
        int gil = api.PyGILState_Ensure();
        if (proceed(argument)) {
            PyObject *gc = pause_collector();
            returned = watch_finalisation() && load_and_call(function, proceed, argument, result);
            resume_collector(gc);
        }
        api.PyGILState_Release(gil);
    }
    calls--;
    return returned;
}
