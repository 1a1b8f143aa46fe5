"""What the stand-in PyTorch cannot show about asking Python, since it has no C++ in it."""

import signal

from clients import job

CARD = {"cards": 4096, "cublas": 1000}


def test_a_thread_that_finalisation_finds_in_empty_cache_aborts_the_process(machine):
    result = machine(**CARD).run(job("torch_exit", "direct"), shim=False)
    assert result.returncode == -signal.SIGABRT, result


def test_a_job_that_ends_while_it_is_being_asked_exits_cleanly(machine):
    result = machine(**CARD).run(job("torch_exit", "starved"))
    assert result.ok, result
