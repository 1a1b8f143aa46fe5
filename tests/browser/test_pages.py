"""The pages of the report and the history as a browser lays them out. It opens local files only."""

import json
import shutil
import subprocess

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

import cuheadroom
from harness import CHECKOUT_COMMAND, ROOT, histories
from harness.reports import MAIN, holder, layer, python, report

HOSTILE = "</span><img src=x onerror=document.title=1><script>document.title=1</script>\"'"
TRAINING = report(layer(5, 3000, 0), layer(6, 900, 900), layer(7, 100, 300), cached=400)
VERSION_1 = json.loads((ROOT / "tests/e2e/report-v1.json").read_text())
LONG = report(holder(9, 9, MAIN, python("/" + "long" * 200, 1, "name" * 200)))


@pytest.fixture(scope="module")
def browser():
    program, driver = map(shutil.which, ("chromium", "chromedriver"))
    assert program and driver, "apt install chromium chromium-driver"
    options = webdriver.ChromeOptions()
    options.binary_location = program
    for flag in (
        "--headless",
        "--no-sandbox",  # which root cannot have
        "--disable-dev-shm-usage",
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--remote-debugging-pipe",
    ):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


@pytest.fixture
def open_page(browser, tmp_path):
    def open_page(*words, width=1200, scheme="light"):
        subprocess.run([*CHECKOUT_COMMAND, *words, "--html", "p.html"], cwd=tmp_path, check=True)
        screen = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", media)
        browser.get((tmp_path / "p.html").as_uri())
        assert browser.get_log("browser") == [], "the page tried to load or run something"

    return open_page


@pytest.fixture
def show(open_page, tmp_path):
    def show(*documents, **screen):
        files = [tmp_path / f"rank{rank}.json" for rank in range(len(documents))]
        for file, document in zip(files, documents):
            file.write_text(json.dumps(document))
        open_page("report", *(file.name for file in files), **screen)

    return show


def box(browser, text):
    """The label of the first box in view that has this text."""
    labels = browser.find_elements(By.CSS_SELECTOR, "details[open] .frame > span")
    return next(label for label in labels if text in label.get_attribute("title"))


def shares(browser, *lines):
    whole = box(browser, "All").rect["width"]
    return [box(browser, f"model.py:{line}").rect["width"] / whole for line in lines]


def test_a_box_is_as_wide_as_its_memory_and_lies_under_its_caller(browser, show):
    show(TRAINING)
    assert shares(browser, 5, 6, 7) == pytest.approx([0.75, 0.225, 0.025], abs=0.002)
    tops = [box(browser, text).rect["y"] for text in ("All", "train.py", "model.py", "cudaMalloc")]
    assert tops == sorted(set(tops))


def test_a_click_zooms_in_and_another_on_the_root_zooms_out(browser, show):
    show(TRAINING)
    box(browser, "model.py:7").click()
    assert shares(browser, 7) == pytest.approx([1])
    assert not box(browser, "model.py:5").is_displayed()
    box(browser, "All").click()
    assert shares(browser, 5, 7) == pytest.approx([0.75, 0.025], abs=0.002)


def test_the_graph_for_the_end_opens_with_a_click(browser, show):
    show(TRAINING)
    for summary in browser.find_elements(By.TAG_NAME, "summary"):
        summary.click()
    assert shares(browser, 6, 7) == pytest.approx([0.75, 0.25], abs=0.002)


def test_the_deepest_stack_keeps_its_shape(browser, show):
    show(report(holder(2, 2, *(python("/job/a.py", line, "f") for line in range(256)))))
    rows = "return new Set([...arguments[0]].map(e => e.getBoundingClientRect().y)).size"
    labels = browser.find_elements(By.CSS_SELECTOR, "details[open] .frame > span")
    assert browser.execute_script(rows, labels) == 257


def test_the_cache_is_drawn_above_what_is_in_use(browser, show):
    show(report(layer(5, 8192, 8192), cached=4096))
    find = "const [x, y] = arguments; return document.elementsFromPoint(x, y).map(e => e.classList)"
    plot = browser.find_element(By.CSS_SELECTOR, "rect.free").rect

    def layer_at(share):
        point = plot["x"] + 0.9 * plot["width"], plot["y"] + (1 - share) * plot["height"]
        return next((c[1] for c in browser.execute_script(find, *point) if "layer" in c), None)

    assert [layer_at(share) for share in (0.15, 0.4, 0.6)] == ["live", "cached", None]


def test_bars_of_a_comparison_have_one_scale(browser, show):
    show(TRAINING, report(layer(5, 1000, 0)))
    first, second = (
        bar.rect["width"] for bar in browser.find_elements(By.CSS_SELECTOR, ".bar .live")
    )
    assert first / second == pytest.approx(4, rel=0.05)
    assert "model.py:5" in browser.find_element(By.CLASS_NAME, "differences").text


def test_hostile_frames_are_shown_as_text(browser, show):
    hostile = report(holder(900, 9, python(HOSTILE, 1, HOSTILE)))
    for documents in [hostile], [hostile, TRAINING]:
        show(*documents)
        assert HOSTILE in browser.find_element(By.TAG_NAME, "body").text
        assert not browser.find_elements(By.CSS_SELECTOR, "img, script")


def test_in_a_notebook_the_page_is_shown_whole_and_its_styles_stay_inside(browser, tmp_path):
    hostile = report(layer(5, 900, 0), holder(900, 9, python(HOSTILE, 1, HOSTILE)))
    notebook = tmp_path / "notebook.html"
    notebook.write_text(f"<h1>Notes</h1>{cuheadroom.Report(hostile)._repr_html_()}")
    browser.get(notebook.as_uri())
    assert browser.find_element(By.TAG_NAME, "h1").value_of_css_property("font-size") == "32px"
    browser.switch_to.frame(0)
    assert HOSTILE in browser.find_element(By.TAG_NAME, "body").text
    heights = "const page = document.documentElement; return [page.scrollHeight, innerHeight]"
    whole, shown = browser.execute_script(heights)
    assert whole == shown > 1000 and browser.get_log("browser") == []


@pytest.mark.parametrize("width", [380, 1200])
def test_no_page_is_wider_than_the_window(browser, show, width):
    for documents in [TRAINING], [VERSION_1], [LONG], [TRAINING, VERSION_1, LONG]:
        show(*documents, width=width)
        assert browser.execute_script("return document.documentElement.scrollWidth") <= width


# Each element with text of its own: its colour, and the nearest background behind it.
COLOURS = """
const channels = colour => colour.match(/[\\d.]+/g).map(Number);
const behind = e => {
  const colour = channels(getComputedStyle(e).backgroundColor);
  return colour[3] === 0 ? behind(e.parentElement) : colour;
};
return [...document.body.querySelectorAll(':not(svg *)')]
  .filter(e => [...e.childNodes].some(node => node.nodeValue?.trim()))
  .map(e => [e.textContent, channels(getComputedStyle(e).color), behind(e)]);
"""


def luminance(colour):
    linear = [c / 3294.6 if c <= 10 else ((c / 255 + 0.055) / 1.055) ** 2.4 for c in colour]
    return sum(weight * c for weight, c in zip((0.2126, 0.7152, 0.0722), linear))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_has_the_contrast_that_wcag_asks_for(browser, show, scheme):
    for documents in [TRAINING], [VERSION_1], [TRAINING, VERSION_1]:
        show(*documents, scheme=scheme)
        texts = browser.execute_script(COLOURS)
        assert len(texts) > 20
        for text, *colours in texts:
            dark, light = sorted(map(luminance, colours))
            assert (light + 0.05) / (dark + 0.05) >= 4.5, text


@pytest.mark.parametrize("width", [380, 1200])
def test_a_history_is_drawn_to_scale_and_its_names_stay_text(browser, open_page, tmp_path, width):
    for job in "abc":
        histories.save(tmp_path, histories.record(job))
    failure = histories.failure(reason=HOSTILE, card="long" * 60)
    histories.save(tmp_path, histories.record("d", failure, host=HOSTILE))
    open_page("history", tmp_path, width=width)
    assert HOSTILE in browser.find_element(By.TAG_NAME, "body").text
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    for shape, length in ("rect", "height"), (".parts i", "width"):
        sound = browser.find_element(By.CSS_SELECTOR, f"{shape}.no_failure-job")
        failed = sound.find_element(By.XPATH, "preceding-sibling::*[1]")
        assert sound.rect[length] / failed.rect[length] == pytest.approx(3, rel=0.05)
