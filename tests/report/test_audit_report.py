import io
from dataclasses import replace

import altair as alt
import numpy as np
import pytest
from PIL import Image

import leery
from leery import Predictions, Sweep
from leery.auditing.gallery import Example, Gallery
from leery.report import audit as audit_page

MARKUP = "</script><img src=x onerror=\"document.title='hit'\">{{7*7}}'[red]"


def rows(seed, size, count=300, classes=("cat", "dog", MARKUP)):
    rng = np.random.default_rng(seed)
    logits = rng.normal(0, size, (count, len(classes)))
    labels = (logits * size / 4 + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return Predictions.from_logits(logits, labels, classes=classes)


@pytest.fixture(scope="module")
def result():
    sweep = Sweep([0, 0.5, 1], [rows(2, 4), rows(3, 1), rows(4, 1.5)])
    shifted = {MARKUP: rows(1, 1), "unlabelled": rows(5, 1).without_labels(), "foreign": rows(6, 1).as_foreign()}
    picture = io.BytesIO()
    Image.new("L", (8, 8)).save(picture, "PNG")
    gallery = Gallery(
        surest={MARKUP: (Example(MARKUP, 0.9, label=MARKUP, text=MARKUP),)},
        strips={MARKUP: (Example("cat", 0.9, png=picture.getvalue(), level=0.5),)},
    )
    return replace(leery.audit(rows(0, 4), shifted=shifted, sweeps={MARKUP: sweep}), gallery=gallery)


def test_the_page_draws_offline_and_text_stays_text(result, tmp_path, browse):
    leery.save_report(result, tmp_path / "report.html")
    with browse((tmp_path / "report.html").as_uri()) as page:
        page.wait_for_selector("body[data-drawn]", timeout=120_000)
        assert page.inner_text("h1") == result.headline
        assert page.title() == f"leery audit: {result.verdict}"
        assert page.locator("svg.marks").count() == page.locator("figcaption").count() == len(audit_page.charts(result))
        assert page.inner_text("#shifted-1 q") == page.inner_text("#summary a >> nth=0") == MARKUP
        assert page.locator("img").count() == 1
        assert f"{result.shifted[MARKUP].accuracy:.1%}" in page.inner_text("#summary")

        density = page.locator("#shifted-1 figure").first
        assert "99%" not in density.locator("svg.marks").text_content()
        density.locator(".spread input").check()
        density.locator("svg.marks text", has_text="99%").first.wait_for()


def test_a_notebook_shows_the_page(result, tmp_path, browse):
    (tmp_path / "cell.html").write_text(f'<meta charset="utf-8">{result._repr_html_()}', encoding="utf-8")
    with browse((tmp_path / "cell.html").as_uri()) as page:
        page.frame_locator("iframe").locator("svg.marks").first.wait_for(timeout=120_000)
        assert page.frame_locator("iframe").locator("h1").inner_text() == result.headline


def test_every_chart_is_valid_vega_lite(result):
    for chart in audit_page.charts(result).values():
        for spec in chart.specs().values():
            kind = alt.LayerChart if "layer" in spec else alt.Chart
            assert kind.validate(spec) is None


def test_charts_export_inside_their_folder(tmp_path):
    paths = leery.save_charts(leery.audit(rows(0, 4), shifted={"../up": rows(1, 1).without_labels()}), tmp_path)
    assert sorted(paths) == sorted(tmp_path.iterdir())
    assert Image.open(tmp_path / "03-density-up-spread.png").width > 800
    assert "Confidence in the reference and on ../up" in (tmp_path / "03-density-up.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(("count", "classes"), [(200_000, 3), (2000, 1000)])
def test_the_page_stays_small(count, classes, tmp_path):
    home, away = (rows(seed, size, count, range(classes)) for seed, size in ((0, 4), (1, 1)))
    leery.save_report(leery.audit(home, shifted={"s": away}, sweeps={"s": Sweep([0, 1], [home, away])}), tmp_path / "r")
    assert (tmp_path / "r").stat().st_size < 1_500_000


def test_a_page_without_labels_says_so():
    logs = Predictions.from_top([0.9, 1.0], ["a", "b"])
    page = audit_page.html(leery.audit(logs, shifted={"s": logs}, sweeps={"s": Sweep([0, 1], [logs, logs])}))
    assert "too little labelled" in page
    assert "No temperature can be fitted" in page
