"""How `cuheadroom report` shows caches and stacks, and compares reports."""

import json
import subprocess

import pytest

from harness import COMMAND, MIB
from harness.reports import ALLOCATOR, MAIN, PACKAGES, holder, layer, native, python, report


@pytest.fixture
def run(tmp_path):
    def run(*arguments, env=None, **documents):
        for name, document in documents.items():
            (tmp_path / f"{name}.json").write_text(json.dumps(document))
        command = [*COMMAND, "report", *(f"{name}.json" for name in documents), *arguments]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    return run


@pytest.fixture
def shown(run):
    """What is printed, with each run of blanks as one space."""

    def shown(**options):
        result = run(**options)
        assert (result.returncode, result.stderr) == (0, "")
        return " ".join(result.stdout.split())

    return shown


def test_the_job_is_split_into_what_is_in_use_and_cached_where_that_is_known(shown):
    text = shown(a=report(layer(5, 900, 500), cached=200))
    assert "The job 900 MiB 500 MiB In use 300 MiB Cached by PyTorch 200 MiB Idle" in text
    assert "PyTorch had 300 MiB in use and 200 MiB merely cached" in text
    assert "Cached by" not in shown(a=report(layer(5, 900, 500)))


def test_a_peak_after_the_last_asking_is_not_hidden_by_the_old_answer(shown):
    early = report(layer(5, 300, 300), cached=100)
    late = report(layer(5, 300, 300), cached=100)
    (card,) = late["cards"]
    card["timeline"].append({**card["timeline"][-1], "ms": 30, "live": 900 * MIB})
    card["peak"] = 900 * MIB
    text = shown(a=late)
    assert "In use 800 MiB" in text and "After that the job grew to 900 MiB." in text
    assert "After that" not in shown(a=early)
    assert "800 MiB" in shown(a=early, b=late)


def test_the_count_of_failures_says_that_refusals_are_not_in_it(shown):
    document = report(layer(5, 300, 300))
    document["cards"][0]["counters"] = {"refusals": 2, "failures": 0}
    assert "refusals 2, failures other than refusals 0." in shown(a=document)


def test_a_holder_is_shown_at_the_jobs_own_line_with_readable_names(shown):
    text = shown(a=report(layer(5, 900, 0)))
    assert (
        "900 MiB 0 MiB nets/model.py:5 in forward through at::native::repeat "
        "called from train.py:90 in <module>"
    ) in text
    assert "each line here is one that made the cache grow" in text


def test_stacks_of_one_line_are_added_up_and_keep_what_they_share(shown):
    adam = f"{PACKAGES}/torch/optim/adam.py"
    step = [python("/job/train.py", 40, "train"), python(adam, 1, "Adam.step")]
    holders = [
        holder(100, 100, python("/job/train.py", line, "main"), *step, python(adam, 2, name))
        for line, name in ((1, "Adam._init_group"), (2, "adam"))
    ]
    text = shown(a=report(*holders))
    assert text.endswith("200 MiB 200 MiB train.py:40 in train through Adam.step")


def test_a_model_from_a_package_is_named_and_so_is_the_line_that_called_it(shown):
    model = python(f"{PACKAGES}/transformers/bert.py", 12, "Bert.forward")
    text = shown(a=report(holder(2, 2, MAIN, model, python(f"{PACKAGES}/torch/f.py", 1, "gelu"))))
    assert "transformers/bert.py:12 in Bert.forward through gelu called from train.py:90" in text


def test_the_backward_pass_libraries_and_native_code_are_named(shown):
    engine = native("libtorch_cpu.so", "_ZN5torch8autograd6Engine11thread_mainEv")
    step = native("libtorch_cpu.so", "_ZN5torch8autograd9generated11MmBackward05applyEv")
    text = shown(
        a=report(
            holder(30, 0, native("libc.so.6"), engine, step, *ALLOCATOR),
            holder(20, 0, MAIN, native("libcudnn.so.9", "cudnnCreate"), library="cuDNN"),
            holder(10, 0, native("solver", offset=0x12AB), native("libcudart.so", "cudaMalloc")),
        )
    )
    assert "30 MiB 0 MiB PyTorch's backward pass, in MmBackward0" in text
    assert "runs on a thread with no Python line" in text
    assert "20 MiB 0 MiB cuDNN, for train.py:90 in <module>" in text
    assert "10 MiB 0 MiB solver+0x12ab through cudaMalloc" in text
    assert "cache grow" not in text


def test_the_largest_at_the_peak_and_at_the_end_are_listed_and_the_rest_summed(shown):
    early = [layer(line, 100 + line, 0) for line in range(10)]
    text = shown(a=report(*early, layer(77, 0, 4), holder(6, 2)))
    assert text.count("in forward") == 9 and "0 MiB 4 MiB nets/model.py:77" in text
    assert "207 MiB 2 MiB Other code" in text


def test_without_binutils_names_stay_mangled_and_the_report_says_why(shown):
    text = shown(a=report(layer(5, 2, 2)), env={"PATH": "/nowhere"})
    assert "through _ZN2at6native6repeat" in text and "takes binutils' c++filt" in text


def test_without_binutils_more_names_than_a_pipe_holds_do_not_end_the_command(shown):
    frames = [native("libx.so", f"_Z1000{'f' * 997}{n:03}v") for n in range(100)]
    document = report(layer(5, 2, 2), holder(1, 1, *frames))
    assert "takes binutils' c++filt" in shown(a=document, env={"PATH": "/nowhere"})


@pytest.mark.parametrize("index", [-1, 99, True, "0"])
def test_a_stack_with_a_frame_that_is_not_there_is_damage(run, index):
    document = report(layer(5, 2, 2))
    document["cards"][0]["holders"][0]["stack"][0] = index
    assert "holders[0].stack names a frame that is not there" in run(a=document).stderr


# ---- Several reports ----

USUAL = report(layer(5, 1000, 500), layer(6, 200, 200))
GREEDY = report(layer(5, 1000, 500), layer(6, 200, 200), layer(7, 3000, 0), rest=900, status=1)


def test_ranks_are_each_shown_and_then_compared_with_the_largest_difference_first(shown):
    text = shown(a=USUAL, b=GREEDY, c=USUAL)
    assert text.count("Which code took the memory") == 3
    assert "b.json 4.1 GiB 700 MiB 694 MiB 900 MiB 16 GiB 0" in text
    assert text.split("What differs most - ")[1].split(" - ") == [
        "Not every process ended well: b.json (status 1).",
        "The job's peak differs by 2.93 GiB: 4.1 GiB in b.json, against 1.17 GiB in a.json and "
        "c.json.",
        "What nets/model.py:7 in forward held at the peak differs by 2.93 GiB: 2.93 GiB in b.json, "
        "against 0 MiB in a.json and c.json.",
        "What the context and other processes had differs by 600 MiB: 900 MiB in b.json, against "
        "300 MiB in a.json and c.json.",
    ]


def test_runs_that_are_alike_are_said_to_be(shown):
    assert "Nothing differs" in shown(a=USUAL, b=report(layer(5, 1010, 500), layer(6, 200, 200)))
    assert "Side by side" not in shown(a=USUAL)


def test_a_run_without_stacks_is_not_taken_to_have_held_nothing(shown):
    plain = report(layer(5, 1000, 500), layer(6, 200, 200))
    del plain["cards"][0]["holders"]
    assert "Nothing differs" in shown(a=USUAL, b=plain)


def test_json_has_a_row_for_each_card_and_each_difference_with_its_values(run):
    two = {**USUAL, "cards": [USUAL["cards"][0], {**GREEDY["cards"][0], "ordinal": 1}]}
    got = json.loads(run("--json", a=two, b={**USUAL, "cards": []}, c=USUAL).stdout)
    assert [(row["file"], row["card"], row["peak"] // MIB) for row in got["rows"]] == [
        ("a.json", 0, 1200),
        ("a.json", 1, 4200),
        ("c.json", 0, 1200),
    ]
    assert [difference["kind"] for difference in got["differences"]] == ["peak", "code", "rest"]
    assert got["differences"][1]["values"] == [0, 3000 * MIB, 0]
    assert "a.json, GPU 1" in got["differences"][1]["text"]


def test_html_gives_a_page_for_each_report_or_with_a_name_one_for_all(run, tmp_path):
    assert run("--html", a=USUAL, b=GREEDY).stdout == "Wrote a.html\nWrote b.html\n"
    assert run("--html", "all.html", a=USUAL, b=GREEDY).stdout == "Wrote all.html\n"
    assert "What differs most" in (tmp_path / "all.html").read_text()
    assert run("--json", "--html", a=USUAL).returncode == 2
