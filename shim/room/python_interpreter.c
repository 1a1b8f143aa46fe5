#include "shim/room/python_interpreter.h"

#include "shim/base/clock.h"
#include "shim/base/fork.h"
#include "shim/base/signals.h"
#include "shim/room/python_api.h"

#include <stdatomic.h>

/* How long finalisation waits for a call in progress. Its cards were idle, so a call is brief. */
enum { FINISH_MS = 5000 };

static atomic_bool is_closed; /* for good: the interpreter is ending, or this is a forked child */
static atomic_uint calls;     /* threads that are in the interpreter or waiting for its GIL */
static atomic_uint pauses;    /* of the collector */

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

/* Spares each later question the system call that fork_is_child() makes. */
static void watch_forks(void)
{
    if (fork_is_child() || pthread_atfork(NULL, NULL, close_in_child) != 0)
        is_closed = true;
}

bool interpreter_is_live(void)
{
    static struct once once = ONCE_INIT;
    once_run(&once, watch_forks);
    /* Py_IsInitialized turns false at the moment when finalisation shuts other threads out. */
    return !is_closed && python_api_ready() && python.Py_IsInitialized();
}

bool interpreter_may_be_held_here(void)
{
    return python.PyGILState_Check();
}

/* These two consume what a call returned, or the exception that it raised. */
static bool succeeded(PyObject *result)
{
    python.PyErr_Clear();
    python.Py_DecRef(result);
    return result != NULL;
}

static bool take_int(PyObject *result, long long *value)
{
    if (result)
        *value = python.PyLong_AsLongLong(result);
    bool raised = python.PyErr_Occurred();
    return succeeded(result) && !raised;
}

/* A module that the job has imported. Raises for any other. */
static PyObject *imported(const char *name)
{
    return python.PyMapping_GetItemString(python.PyImport_GetModuleDict(), name);
}

static PyObject *call_gc(const char *name)
{
    PyObject *gc = imported("gc");
    PyObject *result = gc ? python.PyObject_CallMethod(gc, name, NULL) : NULL;
    python.Py_DecRef(gc);
    return result;
}

/* A collection would run the job's finalisers on this thread. Some, such as Tk's, abort anywhere
 * but on their own. Says whether the collector is to be resumed. */
static bool pause_collector(void)
{
    long long enabled;
    if (!take_int(call_gc("isenabled"), &enabled) || !enabled)
        return false;
    pauses++;
    succeeded(call_gc("disable"));
    return true;
}

static void resume_collector(void)
{
    succeeded(call_gc("enable"));
    pauses--;
}

/* A child does not have the thread that would have done so. */
static PyObject *resume_collector_in_child(PyObject *self, PyObject *arguments)
{
    (void)self;
    (void)arguments;
    while (pauses)
        resume_collector();
    return python.Py_BuildValue("");
}

/* A finalising interpreter ends any other thread that wants the GIL, by unwinding its stack. Inside
 * PyTorch's C++ that aborts the process, so calls in progress are let out first. */
static void before_finalising(PyObject *capsule)
{
    (void)capsule;
    if (atomic_exchange(&is_closed, true) || !calls)
        return;
    void *thread_state = python.PyEval_SaveThread();
    for (uint64_t deadline = clock_ms() + FINISH_MS; calls && clock_ms() < deadline;)
        clock_pause(1000);
    python.PyEval_RestoreThread(thread_state);
}

/* atexit drops its callbacks' arguments after the last of the job's callbacks, just before
 * finalisation. So a destructor, unlike a callback, runs even if it is left while they are at work.
 */
static bool leave_destructor(void)
{
    PyObject *atexit = imported("atexit");
    PyObject *builtins = python.PyEval_GetBuiltins();
    PyObject *harmless = atexit ? python.PyMapping_GetItemString(builtins, "id") : NULL;
    PyObject *capsule = harmless ? python.PyCapsule_New(&python, "cuheadroom", NULL) : NULL;
    /* The destructor comes last, or a failure would run it here. */
    bool left =
        succeeded(capsule ? python.PyObject_CallMethod(atexit, "register", "OO", harmless, capsule)
                          : NULL) &&
        python.PyCapsule_SetDestructor(capsule, before_finalising) == 0;
    python.Py_DecRef(capsule);
    python.Py_DecRef(harmless);
    python.Py_DecRef(atexit);
    return left;
}

/* A free-threaded build may defer a destructor to the thread that made the object, so the
 * finalising thread leaves one of its own. */
static PyObject *at_exit(PyObject *self, PyObject *arguments)
{
    (void)self;
    (void)arguments;
    leave_destructor();
    return python.Py_BuildValue("");
}

/* Two threads may both do this, which is harmless. */
static bool watch(PyObject *globals)
{
    static atomic_bool is_watching;
    static struct PyMethodDef exiting = {"cuheadroom", at_exit, PY_METH_NOARGS, NULL};
    static struct PyMethodDef forked = {"cuheadroom", resume_collector_in_child, PY_METH_NOARGS,
                                        NULL};
    if (is_watching)
        return true;
    PyObject *function = python.PyMapping_GetItemString(globals, "watch");
    PyObject *exit_hook = function ? python.PyCFunction_NewEx(&exiting, NULL, NULL) : NULL;
    PyObject *fork_hook = exit_hook ? python.PyCFunction_NewEx(&forked, NULL, NULL) : NULL;
    if (fork_hook &&
        succeeded(python.PyObject_CallFunction(function, "OO", exit_hook, fork_hook)) &&
        leave_destructor())
        is_watching = true;
    python.Py_DecRef(fork_hook);
    python.Py_DecRef(exit_hook);
    python.Py_DecRef(function);
    return is_watching;
}

/* Not with PyRun_String, which makes the interpreter forget an unhandled KeyboardInterrupt, and so
 * changes the exit status of a job that Ctrl-C has stopped. */
static bool load(PyObject *globals)
{
    PyObject *code =
        python.Py_CompileStringExFlags(reclaim_source, "<cuheadroom>", PY_FILE_INPUT, NULL, -1);
    bool loaded = code && succeeded(python.PyEval_EvalCode(code, globals, globals));
    python.Py_DecRef(code);
    return loaded;
}

/* The module is made anew each time, so that none of its objects outlives the call. */
static bool load_and_call(const char *name, bool (*proceed)(void *), void *argument,
                          long long *result)
{
    PyObject *globals = python.Py_BuildValue("{sssO}", "__name__", "cuheadroom", "__builtins__",
                                             python.PyEval_GetBuiltins());
    bool ready = globals && load(globals) && watch(globals);
    PyObject *function = ready ? python.PyMapping_GetItemString(globals, name) : NULL;
    /* Loading may have let go of the GIL, and for any length of time. */
    bool called = function && !is_closed && proceed(argument);
    bool returned = take_int(called ? python.PyObject_CallFunction(function, NULL) : NULL, result);
    python.Py_DecRef(function);
    if (globals)
        python.PyDict_Clear(globals);
    python.Py_DecRef(globals);
    return returned;
}

bool interpreter_call(const char *function, bool (*proceed)(void *), void *argument,
                      long long *result)
{
    bool returned = false;
    calls++; /* first: either before_finalising() sees this, or this thread sees it closed */
    if (interpreter_is_live()) {
        int gil = python.PyGILState_Ensure();
        if (!is_closed && proceed(argument)) {
            bool paused = pause_collector();
            returned = load_and_call(function, proceed, argument, result);
            if (paused)
                resume_collector();
        }
        python.PyGILState_Release(gil);
    }
    calls--;
    return returned;
}
