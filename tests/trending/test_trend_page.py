"""The trend's page, in Chromium."""

import altair as alt
import polars as pl
import pytest
from markupsafe import escape
from playwright.sync_api import expect

import leery
from leery.report.trend.page import charts, html

ID = pl.col("id")
MARKUP = "</script><img src=x onerror=alert(1)>\"'"


@pytest.fixture(scope="module")
def result(traffic):
    """Six days. The third is empty, the last two are hurt, and users' names are full of markup."""

    def named(frame):
        return frame.with_columns(pl.col("region").replace("north", MARKUP)).rename({"noise": MARKUP})

    log = traffic.flipped(traffic(6000), ID >= 4000).filter(~ID.is_between(2000, 2999))
    log = log.with_columns(noise=pl.col("noise") + 3000 * (ID >= 4000), label=pl.when(ID % 2 == 0).then("label"))
    return leery.trend(traffic.rows(named(traffic(3000, seed=1))), traffic.rows(named(log)), every="1d", by="region")


def test_the_page_on_a_desk_on_a_phone_in_the_dark_and_on_paper(result, browse, tmp_path):
    path = tmp_path / "trend.html"
    leery.save_report(result, path, files={"log": "/home/kim/may.parquet"})
    with browse(path.as_uri()) as page:
        page.wait_for_selector("body[data-drawn]", timeout=120_000)
        assert page.inner_text("h1").startswith("Accuracy has been down since 2024-01-05")
        assert "log may.parquet" in page.inner_text("#about")
        assert "from 2024-01-01 to 2024-01-06" in page.inner_text("header")
        assert page.locator("figure svg.marks").count() == len(charts(result)) == 12
        assert page.locator("img").count() == 0
        assert page.locator("td", has_text=MARKUP).count() >= 2

        dots = page.locator('#metric .mark-symbol.role-mark path[aria-label*="state:"]')
        drawn = [label.partition("state: ")[2] for label in dots.evaluate_all("all => all.map(dot => dot.ariaLabel)")]
        assert drawn == [period.state for period in result.periods if period.rows]

        for width, height in ((1280, 720), (390, 844)):
            page.set_viewport_size({"width": width, "height": height})
            advice = page.locator(".advice").bounding_box()
            assert advice["y"] + advice["height"] < height
            assert page.evaluate("document.documentElement.scrollWidth") <= width

        assert page.locator(".periods small").first.is_visible()
        assert page.locator(".courses th", has_text="reference").is_visible()
        for mark, words in ((".strip .hurt", "2024-01-05: Labels show harm"), ("#metric svg.marks", "accuracy: about")):
            page.locator(mark).first.scroll_into_view_if_needed()
            box = page.locator(mark).first.bounding_box()
            finger = {"x": box["x"] + 0.7 * box["width"], "y": box["y"] + 0.3 * box["height"]}
            touch = page.context.new_cdp_session(page)
            touch.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [finger]})
            touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
            expect(page.locator("#tapped")).to_contain_text(words)
        assert "needs scripts" in path.read_text(encoding="utf-8")
        assert page.get_by_text("This chart needs scripts").count() == 0

        def paints():
            script = "box => getComputedStyle(box).fill"
            return [
                page.locator(mark).first.evaluate(script)
                for mark in (".strip .size-0", "#metric .role-axis-label text")
            ]

        light = paints()
        page.emulate_media(color_scheme="dark")
        assert all(dark != paint for dark, paint in zip(paints(), light, strict=True))
        page.emulate_media(media="print")
        assert paints() == light


def test_the_charts_are_valid_and_can_be_saved(result, tmp_path):
    found = charts(result)
    for name in ("judged accuracy", f"feature {MARKUP} mean", "other rows"):
        alt.LayerChart.validate(found[name].specs()["plain"])
    assert len(leery.save_charts(result, tmp_path, formats="svg")) == len(found)


@pytest.mark.parametrize(("rows", "every"), [(5, 1000), (500, 1000), (1500, 10)])
def test_a_page_with_little_to_show(reference, traffic, rows, every):
    bare = traffic.rows(traffic(rows).select("prob"))
    result = leery.trend(reference.with_columns(features=None), bare, every=every)
    assert escape(result.summary.headline) in html(result)
