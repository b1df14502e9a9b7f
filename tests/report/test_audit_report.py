import io
from dataclasses import replace
from itertools import combinations

import altair as alt
import numpy as np
import pytest
from PIL import Image

import leery
from leery import Predictions, Sweep
from leery.auditing.gallery import Example, Gallery
from leery.metrics import METRICS, metrics_of
from leery.report.audit import page as audit_page
from leery.report.page import render
from leery.report.style import Chart, table

BLANK = Chart("blank", "", lambda: table(x=[0]).mark_point())  # in place of a chart that is dear to draw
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
        assert page.locator("#metrics th").count() == 2 * 2 + len(metrics_of("binary")) - 1  # in two tables; no cost
        assert f"{result.shifted[MARKUP].metrics['roc_auc'].value:.3f}" in page.inner_text("#metrics")

        density = page.locator("#shifted-1 figure:has(.spread)").first
        assert page.inner_text("#shifted-1 .surest h4") == "The mistakes that it is surest of"
        assert "99%" not in density.locator("svg.marks").text_content()
        density.locator(".spread input").check()
        density.locator("svg.marks text", has_text="99%").first.wait_for()


def test_a_notebook_shows_the_page(tmp_path, browse):
    result = leery.audit(rows(0, 4))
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
    day, night = (rows(seed, size, count, range(classes)) for seed, size in ((0, 4), (1, 1)))
    leery.save_report(leery.audit(day, shifted={"s": night}, sweeps={"s": Sweep([0, 1], [day, night])}), tmp_path / "r")
    assert (tmp_path / "r").stat().st_size < 1_500_000


def test_a_page_without_labels_says_so():
    logs = Predictions.from_top([0.9, 1.0], ["a", "b"])
    page = audit_page.html(leery.audit(logs, shifted={"s": logs}, sweeps={"s": Sweep([0, 1], [logs, logs])}))
    assert "too little labelled" in page
    assert "No temperature can be fitted" in page


def boxes(texts):
    return texts.evaluate_all("texts => texts.map(text => text.getBoundingClientRect().toJSON())")


def test_a_dozen_alike_sets_keep_their_names_apart_and_their_verdicts_on_a_phone(tmp_path, browse):
    result = leery.audit(rows(0, 4), shifted={f"warehouse number {seed}": rows(seed, 1.5) for seed in range(1, 13)})
    overview = audit_page.charts(result)["overview"]
    (tmp_path / "page.html").write_text(
        render(
            "audit/page.html",
            audit=result,
            metrics=METRICS,
            charts=dict.fromkeys(audit_page.charts(result), BLANK) | {"overview": overview},
        ),
        encoding="utf-8",
    )
    with browse((tmp_path / "page.html").as_uri()) as page:
        page.wait_for_selector("body[data-drawn]", timeout=120_000)
        for width in (1200, 390):
            page.set_viewport_size({"width": width, "height": 800})
            page.wait_for_function("(figure => figure.drawnAt == figure.clientWidth)(document.querySelector('figure'))")
            names = boxes(page.locator("#overview .role-mark text"))
            assert len(names) == 13
            assert all(a["bottom"] <= b["top"] or b["bottom"] <= a["top"] for a, b in combinations(names, 2))
        assert max(box["right"] for box in boxes(page.locator("#summary td:visible"))) < 390
        assert page.locator("#summary .badge:visible").count() == 12
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_collapse_of_recall_is_on_a_phone_s_first_screen(tmp_path, browse):
    def finding(found):
        return Predictions.from_probs(np.where(np.arange(5000) < found, 0.99, 0.01), np.arange(5000) < 100)

    leery.save_report(leery.audit(finding(80), shifted={"june": finding(0)}), tmp_path / "page.html")
    with browse((tmp_path / "page.html").as_uri()) as page:
        page.set_viewport_size({"width": 390, "height": 660})
        page.wait_for_selector("body[data-drawn]", timeout=120_000)
        assert "recall falls from 80.0% to 0.0%" in page.inner_text("h1")
        assert boxes(page.locator("h1"))[0]["bottom"] < 660
        assert page.inner_text("#guard .badge") == "open"

        # Every confidence is 99%, which is the hardest case for an axis of log-odds.
        page.locator("#shifted-1 .spread input").last.check()
        for figure in page.locator("#shifted-1 figure:has(.spread)").all():
            labels = figure.locator(".role-axis[aria-label^=X] .role-axis-label text[opacity='1']")
            if "stream" in figure.locator("h4").inner_text():
                labels = figure.locator(".role-axis[aria-label^=Y] .role-axis-label text[opacity='1']")
            assert {"99%"} < set(labels.all_text_contents())
            assert labels.count() >= 3


def columns(result, chart, having):
    datasets = audit_page.charts(result)[chart].specs()["plain"]["datasets"]
    return next(table for (table,) in datasets.values() if having in table)


def test_a_sweep_s_chart_shows_the_figures_that_its_text_quotes(result):
    swept = result.sweeps[MARKUP]
    drawn = columns(result, f"sweep {MARKUP}", "accuracy")
    at = drawn["position"].index(swept.worst_level)
    assert f"to {drawn['accuracy'][at]:.1%}" in swept.reason
    assert f"to {drawn['confidence'][at]:.1%}" in swept.reason


def test_the_histogram_has_the_mean_that_the_text_quotes(result):
    drawn = columns(result, f"density {MARKUP}", "shifted")
    middles = np.add(drawn["start"], drawn["end"]) / 2
    assert middles @ drawn["shifted"] == pytest.approx(result.shifted[MARKUP].confidence, abs=0.005)
    assert middles @ drawn["reference"] == pytest.approx(result.reference.confidence, abs=0.005)


def test_a_verdict_that_may_be_noise_does_not_look_like_an_accusation():
    def scoring(right):
        return Predictions.from_top([0.9] * 100, ["a"] * right + ["b"] * (100 - right), ["a"] * 100)

    page = audit_page.html(leery.audit(scoring(90), shifted={"s": scoring(83)}))
    assert '<header class="unknown">' in page
    assert "<title>leery audit: blind?</title>" in page
