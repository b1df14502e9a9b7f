"""A monitor's timeline, in words and in Chromium, as someone on call reads it."""

import re
from datetime import UTC, datetime, timedelta

import altair as alt
import numpy as np
import pytest

import leery
from leery import Monitor, Predictions
from leery.report.timeline import page as pages
from leery.report.timeline import text
from leery.report.timeline.axis import Axis

START = np.datetime64("2026-03-01T00:00:00")
MINUTE, DAY = np.timedelta64(60, "s"), np.timedelta64(1, "D")
WAREHOUSE = "shipments/returns/damaged-in-transit/reported-by-the-customer/warehouse-"
CLASSES = [f"{WAREHOUSE}north", f"{WAREHOUSE}south", "<img src=x>", "other"]


class Model:
    """A made-up classifier of four classes. At `lead` 0 it is guessing."""

    def __init__(self):
        self.rng = np.random.default_rng(0)

    def draw(self, rows, lead=2.5, mix=None):
        labels = self.rng.choice(4, size=rows, p=mix)
        return 2.5 * (self.rng.normal(size=(rows, 4)) + lead * np.eye(4)[labels]), labels

    def reference(self):
        return Predictions.from_logits(*self.draw(3000), classes=CLASSES)

    def log(self, *stretches, time=None):
        logits = np.concatenate([self.draw(*stretch)[0] for stretch in stretches])
        return Predictions.from_logits(logits, classes=CLASSES, time=time)


@pytest.fixture
def model():
    return Model()


def watched(reference, log, **settings):
    monitor = Monitor(reference, **{"alarm_on": "change"} | settings)
    monitor.update(log)
    return monitor.timeline


def with_a_gap(rows, at):
    """A row a minute, but for three days before row `at`."""
    return START + np.arange(rows) * MINUTE + (np.arange(rows) >= at) * 3 * DAY


def minutes_in(row):
    return datetime(2026, 3, 1, tzinfo=UTC) + timedelta(minutes=row)


def test_the_page_leads_with_the_worst_episode_and_says_when(model, cli, browse, tmp_path):
    """A harmless change of mix, then ten hours of guessing, a gap, and another harmless change."""
    stretches = (1000,), (500, 2.5, [0.6, 0, 0.2, 0.2]), (1500,), (600, 0), (2400,), (500, 2.5, [0, 0, 1, 0]), (1500,)
    reference, log = model.reference(), model.log(*stretches, time=with_a_gap(8000, at=5000))
    reference.save(tmp_path / "validation.parquet")
    log.save(tmp_path / "march.parquet")
    files = tmp_path / "validation.parquet", tmp_path / "march.parquet"
    run = cli("watch", *files, "--alarm-on", "change", "-o", tmp_path / "page.html")
    outage = watched(reference, log).episodes[1]
    assert (outage.since, outage.until) == (pytest.approx(3000, abs=10), pytest.approx(3600, abs=10))
    began, ended = (text.moment(minutes_in(row)) for row in (outage.since, outage.until))
    lead = "The worst of 3 episodes was number 2: at risk, confidence down, for 10 hours."
    story = f"It began at {began} (row {outage.since:,}) and ended at {ended} (row {outage.until:,})"
    assert (lead in run.out, story in run.out, "Chance" in run.out) == (True, True, False)

    with browse((tmp_path / "page.html").as_uri()) as page:
        page.wait_for_selector("body[data-drawn]", timeout=120_000)
        assert (page.inner_text("h1"), story in page.inner_text("header")) == (lead, True)
        assert "march.parquet" in page.inner_text("#about")
        assert "from 2026-03-01 00:00:00 UTC to 2026-03-09 13:19:00 UTC" in page.inner_text("#extent")
        assert page.locator("#episodes li b").first.inner_text() == "Episode 2"

        episodes = page.inner_text("#episodes")
        assert ("north'" in episodes, "south'" in episodes, "'<img src=x>'" in episodes) == (True, True, True)
        assert page.evaluate("document.images.length") == 0

        chart = page.locator("#chart-accuracy svg.marks")
        assert re.search(r"Mar 3.*time \(UTC\)", chart.text_content())
        assert chart.locator(".mark-line path").count() == 2  # it breaks at the gap
        *_, gap = (box.bounding_box()["width"] for box in chart.locator(".mark-rect path").all())
        whole = chart.locator(".mark-rule.role-mark line").first.bounding_box()["width"]
        assert gap / whole == pytest.approx(3 * 1440 / (3 * 1440 + 8000), abs=0.01)

        page.set_viewport_size({"width": 390, "height": 800})
        page.wait_for_function(
            "[...document.querySelectorAll('svg.marks')].every(svg => svg.getAttribute('width') < 390)"
        )
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert page.evaluate("[...document.querySelectorAll('.scroll')].every(t => t.scrollWidth <= t.clientWidth)")
        assert chart.locator(".role-axis-label text").first.bounding_box()["height"] >= 11  # drawn anew, not shrunk


def test_a_collapse_in_recall_shows_and_the_worst_of_hundreds_of_episodes_stay(model, browse, tmp_path):
    fraud = model.rng.beta(0.1, 2, size=22_000)
    truth = model.rng.random(len(fraud)) < fraud
    reference = Predictions.from_probs(fraud[:10_000], truth[:10_000].astype(int), classes=["fine", "fraud"])
    muted = np.where(np.arange(12_000) < 4000, fraud[10_000:], np.minimum(fraud[10_000:], 0.45))
    labelled = Predictions.from_probs(muted, truth[10_000:].astype(int), classes=["fine", "fraud"])
    leery.save_report(watched(reference, labelled), tmp_path / "fraud.html")

    blips = [(150, 2.5, [1, 0, 0, 0]), (250,)] * 230
    many = watched(model.reference(), model.log((500,), (3000, 0), (1000,), *blips))
    assert many.episode_count > 220
    leery.save_report(many, tmp_path / "many.html")

    with browse(f"{tmp_path.as_uri()}/") as page:
        page.goto((tmp_path / "fraud.html").as_uri())
        page.wait_for_selector("body[data-drawn]", timeout=120_000)
        assert page.locator("figure h4").all_inner_texts()[:3] == [
            "Accuracy",
            "Recall of class 'fraud'",
            "Precision of class 'fraud'",
        ]
        recall = page.locator("header tr", has_text="Recall")
        at_its_worst, usual = (
            float(re.match(r"[\d.]+", cell)[0]) for cell in recall.locator("td").all_inner_texts()[1:]
        )
        assert (at_its_worst, usual > 15) == (pytest.approx(0, abs=2), True)

        page.goto((tmp_path / "many.html").as_uri())
        page.wait_for_selector("body[data-drawn]", timeout=120_000)
        assert f"The worst of {many.episode_count} episodes was number 1:" in page.inner_text("h1")
        assert "the latest and the worst 200 are kept" in page.inner_text("#episodes")
        shaded = page.locator("#chart-accuracy .mark-rect path").first
        whole = page.locator("#chart-accuracy .mark-rule.role-mark line").first
        assert shaded.bounding_box()["width"] / whole.bounding_box()["width"] == pytest.approx(
            3000 / many.rows, abs=0.01
        )


def test_chance_is_offered_only_for_episodes_that_look_like_it(model):
    reference = model.reference()
    outages = watched(reference, model.log(*[(4000, 0), (300,)] * 2), false_alarm_every=3000)
    assert (outages.episode_count, outages.alarming) == (2, False)
    assert "Chance" not in text.summary(outages) + pages.html(outages)

    calm = watched(reference, model.log((20_000,)), false_alarm_every=100)
    assert "Chance alone may account for" in text.summary(calm)


@pytest.mark.parametrize(
    ("time", "is_time", "gaps"),
    [
        (None, False, 0),
        (with_a_gap(2000, at=700), True, 1),
        (np.arange(2000) + 86_400 * (np.arange(2000) // 250), False, 0),
        (START + np.sort(np.random.default_rng(0).integers(10**6, size=2000)), True, 0),
        (START + np.arange(2000) + np.random.default_rng(0).integers(10, size=2000), True, 0),
        (with_a_gap(2000, at=700)[::-1], False, 0),
        (np.full(2000, START), False, 0),
        (np.where(np.arange(2000) % 50 == 1, np.datetime64("NaT"), with_a_gap(2000, at=700)), True, 1),
    ],
    ids=["none", "a gap", "mostly gaps", "at random", "jittered", "newest first", "all the same", "some missing"],
)
@pytest.mark.filterwarnings("ignore::leery.LeeryWarning")
def test_the_axis_is_time_where_the_times_allow_it(time, is_time, gaps, model):
    timeline = watched(model.reference(), model.log((500,), (500, 0), (1000,), time=time))
    axis = Axis.of(timeline)
    assert (axis.is_time, len(axis.gaps)) == (is_time, gaps)
    since, until = axis.span(timeline.episodes[0])
    assert axis.start < since < until < axis.end


@pytest.mark.parametrize(("rows", "charts"), [(0, 0), (5, 2), (1000, 3)])
def test_charts_are_valid_at_any_length(model, rows, charts):
    timeline = watched(model.reference(), model.log((500,), (500, 0), time=with_a_gap(1000, at=300))[:rows])
    assert (
        len([alt.LayerChart.from_dict(chart.specs()["plain"]) for chart in pages.charts(timeline).values()]) == charts
    )
    assert pages.html(timeline).count("<figcaption") == charts


def test_an_incident_inside_a_long_harmless_change_is_what_leads(model):
    mix = [0.55, 0.15, 0.15, 0.15]
    timeline = watched(model.reference(), model.log((6000, 2.5, mix), (2500, 0), (8000, 2.5, mix)))
    worst = text.past_worst(timeline)
    assert (timeline.alarming, timeline.episode_count) == (True, 1)
    assert (worst.since, worst.until) == (pytest.approx(6000, abs=600), pytest.approx(8500, abs=600))
    assert f"It began at row {worst.since:,} and ended" in text.summary(timeline)


def test_harm_that_only_labels_show_is_not_called_quiet(model):
    logits, labels = model.draw(1000)
    wrong = Predictions.from_logits(logits, (labels + 1) % 4, classes=CLASSES)
    timeline = watched(model.reference(), wrong)
    assert (timeline.alarming, text.in_a_word(timeline)) == (False, "hurt")
    assert text.summary(timeline).startswith("Labels show harm.")
    assert "Estimated accuracy" not in text.summary(watched(model.reference(), wrong, alarm_on="harm"))
