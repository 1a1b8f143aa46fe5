"""Removes each guard on asking Python from the library, and expects its test to notice."""

import os
import subprocess
import sys

import pytest

from harness import BUILD, LIBRARY, ROOT
from harness.mutants import build_mutant

TESTS = "tests/e2e/test_asking_python.py"
# Seconds. Without some guards a job hangs, and the tests that are used here take five at most.
HANG = 15

CACHES, THREAD = "shim/room/python.c", "shim/room/python_thread.c"
INTERPRETER = "shim/room/python_interpreter.c"

# The test, as words for -k; then the file, the guard, and what replaces it.
GUARDS = [
    ("holds_the_gil", THREAD, "interpreter_may_be_held_here()", "false"),
    ("sub_interpreter", THREAD, "interpreter_may_be_held_here()", "false"),
    ("gil_is_held_by", THREAD, "clock_ms() + GIL_MS", "UINT64_MAX"),
    ("gil_is_held_by", THREAD, "wanted = !is_abandoned(task)", "wanted = true"),
    ("sixteen", THREAD, "task ? task : start(call, deadline)", "start(call, deadline)"),
    ("allocator_does_not_wait", THREAD, "strcmp(task->call.function, call->function) == 0", "true"),
    ("wait_for_itself", THREAD, "own_task || ", ""),
    ("own_thread", "shim/base/threads.c", "sigfillset", "sigemptyset"),
    ("cancelled", THREAD, "PTHREAD_CANCEL_DISABLE", "PTHREAD_CANCEL_ENABLE"),
    ("no_context", THREAD, "driver.context_push(context)", "CUDA_SUCCESS"),
    ("before_the_wait", CACHES, "request->may_run", "python_is_live"),
    ("before_the_wait", THREAD, "task->call.may_run() && driver", "driver"),
    ("with_the_wait", CACHES, "python_thread_drain();", ""),
    ("while_loading", THREAD, "wanted && task->call.may_run()", "wanted"),
    ("while_loading", INTERPRETER, "function && !is_closed && proceed(argument)", "function"),
    ("capture_begins_while_emptying", THREAD, "MODE_RELAXED", "MODE_GLOBAL"),
    ("keep_their_memory and not meanwhile", CACHES, " | other_devices", ""),
    ("used_meanwhile", CACHES, "python_thread_wait_again();", ""),
    ("forked_child", INTERPRETER, "fork_is_child() || ", ""),
    ("inherits_none", INTERPRETER, "NULL, NULL, close_in_child", "NULL, NULL, NULL"),
    ("inherits_none", INTERPRETER, "while (pauses)", "while (false)"),
    ("no_finalisers", INTERPRETER, "paused = pause_collector()", "paused = false"),
    ("no_trace", INTERPRETER, " || !enabled", ""),
    ("lets_an_asking_finish", INTERPRETER, "capsule, before_finalising", "capsule, NULL"),
    ("during_atexit", INTERPRETER, "leave_destructor())", "true)"),
    ("stuck", INTERPRETER, "calls && clock_ms() < deadline", "calls"),
    ("finalising_interpreter", INTERPRETER, " && python.Py_IsInitialized()", ""),
    ("loaded_late", "shim/room/python_api.c", "clock_ms() + LOOK_AGAIN_MS", "UINT64_MAX"),
    ("no_python", INTERPRETER, "python_api_ready() && ", ""),
    ("raises", INTERPRETER, "python.PyErr_Clear", '((void (*)(void))dlsym(NULL, "PyErr_Print"))'),
    (
        "after_ctrl_c",
        INTERPRETER,
        "python.PyEval_EvalCode(code,",
        '((PyObject * (*)(const char *, int, void *, void *))dlsym(NULL, "PyRun_String"))'
        "(reclaim_source, PY_FILE_INPUT,",
    ),
]


def build_with(directory, path, text):
    """Fills a build directory that differs from the real one in that file of the library."""
    for entry in BUILD.iterdir():
        if entry != LIBRARY:
            (directory / entry.name).symlink_to(entry)
    build_mutant(directory / LIBRARY.name, path, f"#include <dlfcn.h>\n{text}")


def run_tests(build, words):
    command = [sys.executable, "-m", "pytest", TESTS, "-x", "-k", words, f"--timeout={HANG}"]
    command += [f"--basetemp={build / 'tmp'}", "-p", "no:cacheprovider"]
    environment = {**os.environ, "TEST_BUILD": str(build), "TEST_PYTHONS": ""}
    return subprocess.run(command, cwd=ROOT, env=environment, check=False).returncode


def test_a_library_rebuilt_with_no_change_passes(tmp_path):
    build_with(tmp_path, INTERPRETER, (ROOT / INTERPRETER).read_text())
    assert run_tests(tmp_path, "cured_in_silence") == pytest.ExitCode.OK


@pytest.mark.parametrize(
    ("words", "path", "guard", "replacement"), GUARDS, ids=[row[0] for row in GUARDS]
)
def test_a_missing_guard_is_noticed(tmp_path, words, path, guard, replacement):
    text = (ROOT / path).read_text()
    assert text.count(guard) == 1
    build_with(tmp_path, path, text.replace(guard, replacement))
    assert run_tests(tmp_path, words) == pytest.ExitCode.TESTS_FAILED
