"""CUHEADROOM_OBSERVE changes nothing, and says what would have been cured.

`make soak` compares more jobs, and `make verdicts` judges the verdict on every cure in the suite.
"""

import sys
from pathlib import Path

import pytest
from job_runs import LOW, paused, steps

from harness import BUILD, COMMAND, GIB, MIB
from harness.doctoring import Diagnosis
from harness.telling import advice, advised, explanation, read_report
from harness.trial import OBSERVE, assert_only_observed, assert_random_jobs_only_observed

TRIAL = {"OBSERVE": 1, "REPORT": "r.json"}
CARD = {"cards": [8192], **LOW}


def test_random_jobs_that_fill_the_card_get_what_they_would_without_the_shim(machine):
    assert_random_jobs_only_observed(machine, seed=1, count=60)


@pytest.mark.parametrize(
    "job",
    [
        "fill cudnn",
        "cudnn fill convolve",
        "kernel=700M fill launch",
        "fill=async show",
        "fill fft=700M",
        "idle=8M idle=8M show",
    ],
)
def test_nothing_is_repeated_or_pooled(machine, job):
    assert_only_observed(lambda: machine(**CARD), steps(job))


def test_nothing_is_held_and_no_neighbour_is_asked(machine):
    host = machine(**CARD)
    neighbour = paused(host, "malloc=1G cudnn")
    held = host.held_by(neighbour)
    assert held > 2 * GIB
    observed = paused(host, "malloc=1G", settings=OBSERVE)
    assert host.held_by(observed) == GIB + LOW["context"] * MIB
    assert not host.run(steps("fill cudnn"), settings=OBSERVE).ok
    assert host.held_by(neighbour) == held


def test_python_is_not_asked_for_its_cache_which_would_have_cured_the_job(machine):
    host = machine(cards=[4096, 4096], cudnn=1000, cublas=1000)
    job = [sys.executable, Path(__file__).with_name("asking_job.py"), "cure"]
    result = host.run(job, settings=TRIAL, env={"PYTHONPATH": BUILD / "torch"})
    assert "gets_handle" in result.stderr and not result.ok
    (failure,) = read_report(host.directory / "r.json")["failures"]
    assert failure["curable"]


@pytest.mark.plain_build
def test_run_neither_claims_nor_chooses_a_card(machine):
    job = ["--need", "1T", "sh", "-c", "echo ${CUDA_VISIBLE_DEVICES-all} ${_CUHEADROOM_CLAIM-none}"]
    result = machine(**CARD).run([*COMMAND, "run", "--observe", *job], shim=False)
    assert result.output == "all none\n"


VERDICTS = {
    "fills the card": ("fill cudnn", {}, True),
    "takes what is free": ("malloc=free-20M cudnn", {}, True),
    "takes a fraction of the total": ("malloc=0.99total", {}, True),
    "a neighbour comes later": ("malloc=1M neighbour cudnn", {}, True),
    "needs all that it takes": ("malloc=7900M cudnn", {}, False),
    "is too big": ("malloc=4G malloc=4G", {}, False),
    "a neighbour was there first": ("neighbour=7900M cudnn", {}, False),
    "needs more than a reserve": ("fill fft=2G", {}, False),
    "would have a larger reserve": ("fill fft=2G", {"RESERVE": "3G"}, True),
    "would have no reserve": ("fill cudnn", {"RESERVE": "0"}, False),
    "would have too small a reserve": ("fill cublas cudnn", {"RESERVE": "64M"}, False),
    "would borrow half": ("fill=insisting cudnn", {}, True),
    "would borrow too much": ("cublas fill=insisting cudnn", {"RESERVE": "256M"}, False),
    "would be lent it all": ("fill cudnn", {"LEND": "all"}, False),
}


@pytest.mark.parametrize(("job", "settings", "curable"), VERDICTS.values(), ids=VERDICTS)
def test_the_verdict_is_what_becomes_of_the_job(machine, job, settings, curable):
    host = machine(**CARD)
    result = host.run(steps(job), settings={**TRIAL, **settings})
    report = read_report(host.directory / "r.json")
    (failure,) = report["failures"]
    assert not result.ok and report["process"]["observed"] and failure["curable"] == curable
    words = "probably have cured this" if curable else "probably not have cured this"
    assert words in explanation(result)
    assert machine(**CARD).run(steps(job), settings=settings).ok == curable


@pytest.mark.parametrize("job", ["fill cudnn", "fill fft=2G"])
def test_the_advice_ends_the_trial_and_works(machine, job):
    message = explanation(machine(**CARD).run(steps(job), settings=TRIAL))
    assert "CUHEADROOM_OBSERVE=0" in advice(message)
    assert machine(**CARD).run(steps(job), settings=TRIAL, env=advised(message)).ok


def test_a_job_that_is_not_observed_gets_no_verdict(machine):
    host = machine(**CARD)
    result = host.run(steps("fill fft=2G"), settings={"REPORT": "r.json"})
    report = read_report(host.directory / "r.json")
    assert not report["process"]["observed"] and not report["failures"][0]["curable"]
    assert "observing" not in explanation(result)


@pytest.mark.plain_build
def test_doctor_says_that_the_library_only_observes(machine):
    doctor = Diagnosis(machine(**CARD), settings={"OBSERVE": 1})
    doctor.expect("WARN", "settings", "CUHEADROOM_OBSERVE .*cures nothing")
    doctor.expect("ok", "card 0", "shown 8 GiB in all")
    assert doctor.active
