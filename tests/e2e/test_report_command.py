"""`cuheadroom report`. report-v1.json is a real run on the simulator, and must open for ever."""

import copy
import json
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest

from harness import COMMAND, GIB, MIB, ROOT

sys.path.insert(0, str(ROOT / "scripts"))

from cuheadroom_cli import Error
from cuheadroom_cli.report import compare, compare_page, page, reader, text, words

VERSION_1 = Path(__file__).with_name("report-v1.json")
HOSTILE = "</title></pre><script>alert(1)</script><img src=x>\"'&amp;\x1b[2J\r\u202e\ud800"


@pytest.fixture
def document():
    return json.loads(VERSION_1.read_text())


@pytest.fixture
def full(document):
    """With the fields that a report has only for a framework, or with stacks."""
    (card,) = document["cards"]
    card["caches"] = [{"framework": "CuPy", "ms": 9, "in_use": 1, "cached": 2, "most_in_use": 3}]
    card["timeline"][0]["cached"] = 0
    card["frames"] = [
        {"function": "step", "file": "/job/train.py", "line": 7},
        {"function": "cudaMalloc", "file": "libcudart.so", "offset": 16},
    ]
    names = {"library": "cuDNN", "framework": "CuPy"}
    card["holders"] = [{"bytes": GIB, "peak_bytes": GIB, **names, "stack": [0, 0, 1]}]
    return document


def compared(report, file="b.json"):
    """As text and as a page, beside the report of version 1."""
    other = reader.parse(VERSION_1.read_bytes(), "a.json")
    comparison = compare.compare([("a.json", other), (file, report)])
    return text.render_comparison(comparison), compare_page.render(comparison)


def parse(document):
    return reader.parse(json.dumps(document).encode(), "r.json")


def printed(document):
    return " ".join(text.render(parse(document)).split())


def run(*arguments, cwd=None, stdin=""):
    command = [*COMMAND, "report", *arguments]
    return subprocess.run(command, cwd=cwd, input=stdin, capture_output=True, text=True)


def places(value):
    """Every (container, key) in a document, but only the first of a list's items."""
    keys = value if isinstance(value, dict) else range(min(len(value), 1))
    for key in list(keys):
        yield value, key
        if isinstance(value[key], (dict, list)):
            yield from places(value[key])


class Page(HTMLParser):
    def __init__(self, report, render=page.render):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(render(report).encode().decode())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def shape(self):
        return [(tag, sorted(attributes)) for tag, attributes in self.elements]

    def with_class(self, name):
        return [a for _, a in self.elements if name in a.get("class", "").split()]


def test_a_version_1_report_opens_with_the_same_figures():
    result = run(VERSION_1)
    assert (result.returncode, result.stderr) == (0, "")
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert {
        "steps (pid 32348 on node1, job example)",
        "The job 14.71 GiB 14.71 GiB",
        "Reserve held 162 MiB 162 MiB",
        "kernels 600 MiB 600 MiB",
        "Context and other processes 300 MiB 300 MiB",
        "Total 16 GiB 16 GiB",
        "The reserve was 1 GiB, of which 100 MiB was lent to the job.",
    } <= set(lines)


def test_fields_and_events_from_a_later_release_do_no_harm(document):
    for container, _ in list(places(document)):
        if isinstance(container, dict):
            container["later"] = 7
    document["cards"][0]["events"][0]["kind"] = "eviction"
    assert "eviction" in Page(parse(document)).text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_that_came_by_way_of_windows_reads_the_same(document, encoding):
    data = VERSION_1.read_text().replace("\n", "\r\n").encode(encoding)
    assert reader.parse(data, "r.json") == parse(document)


# ---- Files that cannot be read ----


def test_a_report_cut_anywhere_is_called_truncated():
    data = VERSION_1.read_bytes().rstrip()
    for length in [*range(1, 400), *range(400, len(data), 37), len(data) - 1]:
        with pytest.raises(Error, match="is truncated"):
            reader.parse(data[:length], "r.json")


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"", "is empty"),
        (b"step,loss\n1,0.5\n", "not a cuheadroom report"),
        (b'{"version": 1, "cards": []}', "not a cuheadroom report"),
        (b"[1, 2]", "not a cuheadroom report"),
        (b"\x80\x04\x95\xff\x00" * 9, "not a cuheadroom report"),
        (b"[" * 100000, "not a cuheadroom report"),
        (b'{"format": "cuheadroom-report", "version": 2}', "newer report, version 2.*Upgrade"),
        (b'{"format": "cuheadroom-report", "version": "1"}', "version should be a whole number"),
        (b'{"format": "cuheadroom-report",,\n"version": 1\n}', "damaged: line 1, column 32"),
        (b'{"format": "cuheadroom-report", "version": 1,}', "damaged: line 1"),
    ],
    ids=range(10),
)
def test_any_other_file_gets_an_error_that_names_the_cause(data, complaint):
    with pytest.raises(Error, match=complaint):
        reader.parse(data, "r.json")


def test_figures_that_do_not_add_up_are_not_shown(document):
    document["cards"][0]["usage"]["live"] += 1
    with pytest.raises(Error, match=r"cards\[0\].usage and free do not add up"):
        parse(document)


def test_any_wrong_value_gives_an_error_or_a_page_and_never_a_traceback(full):
    document = full
    del document["cards"][0]["timeline"][3:], document["cards"][0]["events"][2:]
    errors = 0
    for container, key in list(places(document)):
        right = container[key]
        for container[key] in (None, -1, 0, 2**64 - 1, 1.5, "x", [], {}):
            try:
                report = parse(document)
            except Error:
                errors += 1
            else:
                assert text.render(report) and page.render(report) and compared(report)
        container[key] = right
    assert errors > 300


@pytest.mark.parametrize("name", ["missing\x1b.json", ".", "cut.json"])
def test_an_error_is_one_line_and_status_1(tmp_path, name):
    (tmp_path / "cut.json").write_text(VERSION_1.read_text()[:999])
    result = run(name, "--html", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("cuheadroom: ") and result.stderr.rstrip().isprintable()
    assert not list(tmp_path.glob("*.html"))


# ---- Text stays text ----


def test_hostile_names_stay_text_in_the_terminal_and_on_the_page(full):
    def with_strings(string):
        changed = copy.deepcopy(full)
        for container, key in places(changed):
            if isinstance(container[key], str) and key != "format":
                container[key] = string
        changed["cards"][0]["libraries"][string] = changed["cards"][0]["counters"][string] = 1
        return parse(changed)

    hostile = with_strings(HOSTILE)
    assert text.render(hostile).replace("\n", "").isprintable()
    assert Page(hostile).shape() == Page(with_strings("tame")).shape()
    assert "<script>alert(1)</script>" in Page(hostile).text

    def side_by_side(string):
        return compared(with_strings(string), string)[1]

    assert compared(hostile, HOSTILE)[0].replace("\n", "").isprintable()
    assert Page(HOSTILE, side_by_side).shape() == Page("tame", side_by_side).shape()


# ---- The page ----


def test_the_page_has_every_layer_event_and_failure_and_loads_nothing(document):
    shown = Page(parse(document))
    assert len(shown.with_class("layer")) == 5
    assert len(shown.with_class("badge")) == len(document["cards"][0]["events"]) > 0
    assert document["failures"][0]["message"] in shown.text
    for tag, attributes in shown.elements:
        assert tag not in {"script", "link", "img"} and not {"src", "href"} & set(attributes)
    assert "url(" not in shown.text and "@import" not in shown.text


def test_a_layers_height_is_its_share_of_the_card(document):
    (card,) = document["cards"]
    usage = {"live": 8 * GIB, "idle": 0, "held": 4 * GIB, "libraries": 0, "rest": 0}
    card["timeline"] = [{"ms": 0, **usage}]
    shown = Page(parse(document))
    plot = shown.with_class("free")[0]
    top, height = float(plot["y"]), float(plot["height"])
    for layer, share in (("live", 0.5), ("held", 0.75), ("rest", 0)):
        edge = float(shown.with_class(layer)[0]["d"].split("V")[1].split("H")[0])
        assert edge == top + height * (1 - share)


@pytest.mark.parametrize(
    ("arguments", "written"),
    [("r.json --html", "r.html"), ("--html r.json", "r.html"), ("r.json --html a.htm", "a.htm")],
)
def test_the_page_goes_beside_the_report_or_where_it_is_told(tmp_path, arguments, written):
    (tmp_path / "r.json").write_bytes(VERSION_1.read_bytes())
    (tmp_path / written).write_text("<!DOCTYPE html>an earlier page")
    assert run(*arguments.split(), cwd=tmp_path).stdout == f"Wrote {written}\n"
    assert (tmp_path / written).read_text() == run(
        "-", "--html", stdin=VERSION_1.read_text()
    ).stdout


def test_a_page_never_replaces_a_report(tmp_path):
    for name in ("a.json", "b.json"):
        (tmp_path / name).write_bytes(VERSION_1.read_bytes())
    result = run("--html", "a.json", "b.json", cwd=tmp_path)  # as `--html *.json` expands
    assert result.returncode == 1 and "is not a page" in result.stderr
    assert (tmp_path / "a.json").read_bytes() == VERSION_1.read_bytes()


# ---- Findings ----


@pytest.fixture
def card(document):
    """Nothing has gone wrong, and the reserve is 1 GiB."""
    (card,) = document["cards"]
    document["failures"] = []
    card.update(counters={}, timeline=card["timeline"][:1], limit=None)
    card["reserve"].update(size=GIB, lent=0)
    return card


def test_a_smaller_reserve_is_not_advised_to_a_job_that_does_not_pay_for_it(document, card):
    card.update(libraries_peak=200 * MIB, shown_total=card["total"] - GIB // 2)
    assert "CUHEADROOM_RESERVE" not in printed(document)


@pytest.mark.parametrize(
    ("libraries", "finding"),
    [
        (200, "CUHEADROOM_RESERVE=256M would have sufficed, and given the job 768 MiB more"),
        (950, "do not lower it"),
        (1800, "it will need CUHEADROOM_RESERVE=2G"),
    ],
)
def test_the_reserve_is_judged_by_what_the_libraries_took(document, card, libraries, finding):
    card["libraries_peak"] = libraries * MIB
    assert finding in printed(document)


def test_a_cost_seen_in_the_rest_before_its_call_returned_counts_once(document, card):
    moments = [(0, 300), (0, 500), (200, 300), (200, 350)]
    card["timeline"] = [
        {**card["timeline"][0], "libraries": libraries * MIB, "rest": rest * MIB}
        for libraries, rest in moments
    ]
    card["libraries_peak"] = 200 * MIB
    assert "took up to 250 MiB" in printed(document)
    card["timeline"][-1]["rest"] = 300 * MIB + 2 * GIB
    assert "The rest grew by 2 GiB" in printed(document)


def test_no_reserve_is_called_sufficient_after_a_failure_or_a_loan(document, card):
    card.update(libraries_peak=200 * MIB, counters={"failures": 1})
    assert "sufficed" not in printed(document)
    card["counters"], card["reserve"]["lent"] = {}, 100 * MIB
    assert "sufficed" not in printed(document)
    assert "borrowing 100 MiB" in printed(document)


def test_layers_that_double_are_not_called_a_growing_cache(document, card):
    card.update(peak=GIB, growth={"count": 10, "first": MIB, "last": 512 * MIB, "sum": 1023 * MIB})
    assert "ever larger" not in printed(document)
    card["growth"]["last"] = 200 * MIB
    assert "10 ever larger allocations" in printed(document)


def test_a_process_with_no_card_still_shows_its_failure(document):
    document["cards"] = []
    assert "failed with" in printed(document) and "never had a context" in printed(document)


def test_durations_are_in_their_two_largest_units():
    lengths = [0, 40, 1500, 59_999, 60_000, 125_000, 3_600_500, 273_600_000]
    assert list(map(words.duration, lengths)) == [
        *("0 s", "40 ms", "1.5 s", "59.99 s"),
        *("1 min", "2 min 5 s", "1 h", "3 d 4 h"),
    ]


def test_no_line_ends_between_a_size_and_its_unit(document, monkeypatch):
    for columns in range(40, 101):
        monkeypatch.setenv("COLUMNS", str(columns))
        lines = text.render(parse(document)).splitlines()
        assert not [line for line in lines if line.lstrip().startswith(("MiB", "GiB"))]
