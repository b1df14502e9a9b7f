"""What every page gets from the shared parts, tried on a small audit."""

import io
import math
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import leery
from leery import InputError, Predictions
from leery.report import check_report_path
from leery.report.style import spread_axis

FITTED = "[...document.querySelectorAll('figure')].every(figure => figure.drawnAt == figure.clientWidth)"
SHRUNK = "svg => svg.getBoundingClientRect().width < 0.98 * svg.viewBox.baseVal.width"


@pytest.fixture(scope="module")
def result():
    logits = np.random.default_rng(0).normal(0, 3, (200, 2))
    return leery.audit(Predictions.from_logits(logits, (logits[:, 1] - logits[:, 0] > 1).astype(int)))


@pytest.fixture
def page(result, tmp_path, browse):
    files = {f"part {number}": f"logs/<b>{number}</b>.parquet" for number in range(5)}
    leery.save_report(result, tmp_path / "page.html", model="<i>net</i>", files=files)
    with browse((tmp_path / "page.html").as_uri()) as opened:
        opened.wait_for_selector("body[data-drawn]", timeout=120_000)
        yield opened


def brightness(page, selector, attribute):
    colour = page.locator(selector).first.evaluate(f"element => getComputedStyle(element).{attribute}")
    return np.mean([int(part) for part in colour.removeprefix("rgb(").removesuffix(")").split(",")])


def test_the_page_suits_a_phone_a_dark_screen_and_paper(page):
    assert "model <i>net</i>" in page.inner_text("#about")

    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_function(FITTED)
    assert not page.locator("svg.marks").evaluate_all(f"all => all.some({SHRUNK})")
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    texts = [("h1", "color"), (".role-legend-label text", "fill"), (".role-axis-label text", "fill")]
    assert max(brightness(page, *text) for text in texts) < 128 < brightness(page, "section", "backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert min(brightness(page, *text) for text in texts) > 128 > brightness(page, "section", "backgroundColor")

    assert page.pdf(format="A4").startswith(b"%PDF")
    assert page.evaluate("document.querySelector('details').open") is False
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    assert page.evaluate(FITTED)
    assert "logs/<b>4</b>.parquet" in page.inner_text("#about")
    assert max(brightness(page, *text) for text in texts) < 128
    assert page.locator("figure").evaluate_all("all => all.every(one => getComputedStyle(one).breakInside == 'avoid')")
    assert page.evaluate(
        "[...document.querySelectorAll('main *')].every(one => one.getBoundingClientRect().right <= 701)"
    )


def test_charts_are_saved_from_the_keyboard_in_light_colours(page):
    page.emulate_media(color_scheme="dark")
    saved = {}
    for label, key in (("Save PNG", "Enter"), ("Save SVG", "Space")):
        for _ in range(10):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent") == label:
                break
        with page.expect_download(timeout=120_000) as download:
            page.keyboard.press(key)
        saved[download.value.suggested_filename] = download.value.path().read_bytes()
    picture = Image.open(io.BytesIO(saved["accuracy-against-confidence.png"]))
    assert (picture.width > 800, picture.convert("L").getpixel((0, 0))) == (True, 255)
    assert b">Accuracy against confidence</text>" in saved["accuracy-against-confidence.svg"]


@pytest.mark.parametrize("name", ["a.pdf", "a.PDF", "a.json", "a.png", "a.csv", "a.md", "a.docx", "a.html.gz"])
def test_a_name_that_promises_another_format_is_refused(result, tmp_path, name):
    with pytest.raises(InputError, match=r"end its name in \.html"):
        leery.save_report(result, tmp_path / name)
    assert not any(tmp_path.iterdir())


def test_a_name_that_promises_nothing_is_written(result, tmp_path):
    for name in (None, "a.htm", "a.HTML", "/dev/stdout", "tmp.Xk3fPq9aZb", "audit-1.5", "a.html.tmp"):
        check_report_path(name)
    leery.save_report(result, os.devnull)
    leery.save_report(result, tmp_path / "audit-1.5")
    assert (tmp_path / "audit-1.5").read_text(encoding="utf-8").startswith("<!doctype html>")


@given(st.floats(-13.8, 13.8), st.floats(-13.8, 13.8))
def test_an_axis_of_log_odds_spans_its_data_with_three_labels_or_more(one, other):
    low, high = sorted((one, other))
    ticks = spread_axis(None, low, high)["axis"]["values"]
    assert ticks[0] <= low <= high <= ticks[-1]
    assert len({f"{1 / (1 + math.exp(-tick)):.7f}" for tick in ticks}) == len(ticks) >= 3
