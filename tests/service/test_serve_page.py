"""The live page, in headless Chromium."""

import os
import re
import signal
import sqlite3
import time
from contextlib import closing, contextmanager

import pytest
from playwright.sync_api import expect

from leery.report.numbers import percent

CHANGE = ("--alarm-on", "change")
PATIENCE = {"timeout": 120_000}
HURRY = "{ const wait = setTimeout; window.setTimeout = (call, ms) => wait(call, ms === 2000 ? 100 : ms) }"


@pytest.fixture
def browse(browse):
    """With a shorter pause between the page's questions."""

    @contextmanager
    def visit(url):
        with browse(url) as page:
            page.evaluate(f"() => {HURRY}")
            yield page

    return visit


def test_the_page_follows_the_stream_without_being_reloaded(serve, model, browse):
    server = serve(*CHANGE)
    with browse(server.url) as page:
        heading, pulse, charts = page.locator("h1"), page.locator("#pulse"), page.locator("figure svg.marks")
        expect(pulse).to_have_text("Live. No row has come yet.", **PATIENCE)
        expect(heading).to_have_text("Nothing has been watched yet.")
        page.evaluate("window.neverReloaded = true")

        server.post(model.body(600))
        expect(heading).to_have_text("No episodes.", **PATIENCE)
        expect(page).to_have_title("leery: quiet", **PATIENCE)
        expect(charts).to_have_count(2)
        expect(pulse).to_contain_text("The last row came")

        server.post(model.body(600, lead=0))
        expect(heading).to_contain_text("Episode 1 is open", **PATIENCE)
        expect(page).to_have_title("leery: alarming", **PATIENCE)
        expect(charts).to_have_count(3)
        expect(page.locator("#open")).to_contain_text(re.compile(r"It began at .* UTC \(row"))
        status = server.status()
        expect(page.locator("#estimate h3")).to_contain_text(f"rows: {percent(status['metrics']['accuracy']['value'])}")
        expect(page.locator("#episodes")).to_contain_text(status["episode"]["detail"])

        server.post(model.body(900))
        expect(heading).to_have_text("No episode is open; 1 has ended.", **PATIENCE)
        assert page.evaluate("window.neverReloaded")


def test_a_redraw_keeps_the_place_the_selection_and_the_charts_height(serve, model, browse):
    server = serve()
    server.post(model.body(600))
    server.post(model.body(600, lead=0))
    server.post(model.body(1500))
    with browse(server.url) as page:
        page.set_viewport_size({"width": 390, "height": 700})
        page.wait_for_selector("body[data-drawn]", **PATIENCE)
        extent, episode = page.locator("#extent"), page.locator("#episodes li dl")
        episode.scroll_into_view_if_needed()
        episode.select_text()
        selection = "getSelection().toString()"
        before = page.evaluate(selection), episode.bounding_box()["y"]
        assert "Began" in before[0]

        server.post(model.body(100))
        page.wait_for_function("document.querySelector('#chart-trailing script').text.includes('2799')", **PATIENCE)
        expect(extent).to_contain_text("Rows seen: 2,800")
        page.wait_for_function("![...document.querySelectorAll('.chart')].some(box => box.style.minHeight)")
        assert (page.evaluate(selection), episode.bounding_box()["y"]) == (before[0], pytest.approx(before[1], abs=1))
        assert page.evaluate("document.documentElement.scrollWidth") == 390

        extent.select_text()  # text that is about to change waits until it is let go of
        predictions, labels = model.labelled(400, wrong=0.6)
        server.post(predictions)
        server.post(labels, to="labels")
        expect(page).to_have_title("leery: hurt", **PATIENCE)
        expect(page.locator("header > .badge")).to_have_text("hurt", **PATIENCE)
        expect(page.locator("#why")).to_contain_text("the same inputs are now wrong", **PATIENCE)
        expect(page.locator("#why")).to_contain_text("Labels that have matched no row: 0.")
        assert "Rows seen: 2,800" in page.evaluate(selection)
        page.evaluate("getSelection().removeAllRanges()")
        expect(extent).to_contain_text("Rows seen: 3,200", **PATIENCE)
        expect(page.locator("#estimate h3")).to_contain_text(percent(server.status()["measured"]["accuracy"]["value"]))


def test_the_page_shows_refused_posts_and_says_when_it_is_out_of_date(serve, model, browse):
    server = serve()
    server.post(model.body(200))
    with browse(server.url) as page:
        pulse, refusals = page.locator("#pulse"), page.locator("#refusals")
        expect(pulse).to_contain_text("Live.", **PATIENCE)
        assert (page.title(), refusals.count()) == ("leery: quiet", 0)

        os.kill(server.pid, signal.SIGSTOP)
        expect(pulse).to_contain_text("does not answer", **PATIENCE)
        assert page.title() == "leery: not answering"
        os.kill(server.pid, signal.SIGCONT)
        expect(page).to_have_title("leery: quiet", **PATIENCE)

        server.send(model.body(1), Origin="https://other.example")
        expect(refusals).to_contain_text("got 403", **PATIENCE)
        server.send({"logits": [[float("nan")] * 4] * 50})
        expect(refusals).to_contain_text("2 posts to /v1/predictions", **PATIENCE)
        expect(refusals).to_contain_text(re.compile("got 422: .*nan", re.IGNORECASE))
        expect(page).to_have_title("leery: quiet, refusing posts", **PATIENCE)


def test_a_long_silence_does_not_look_like_quiet(serve, model, browse, tmp_path):
    server = serve()
    server.post(model.body(200))
    server.stop()
    with closing(sqlite3.connect(tmp_path / "state" / "leery.sqlite")) as database, database:
        database.execute(
            "UPDATE checkpoint SET record = json_set(record, '$.clock.last_row_at', ?)", [time.time() - 3 * 3600]
        )
    server = serve()
    with browse(server.url) as page:
        expect(page.locator("#pulse.alarming")).to_have_text("Live. The last row came 3 hours ago.", **PATIENCE)
        expect(page.locator("header")).to_have_css("opacity", "0.5")
        assert page.title() == "leery: no rows are coming"
        server.post(model.body(1))
        expect(page.locator("header")).to_have_css("opacity", "1", **PATIENCE)


def test_class_names_stay_text(serve, model, browse):
    hostile = "</script><img src=x onerror=window.hit=1>{{7*7}}"
    server = serve(*CHANGE, reference=model.reference(classes=[hostile, "dog", "emu", "fox"]))
    logits, labels = model.draw(1200)
    with browse(server.url) as page:
        server.post({"logits": logits[labels == 0].tolist()})
        for _ in ("as swapped in", "as loaded"):
            expect(page.locator("#episodes")).to_contain_text(hostile, **PATIENCE)
            expect(page.locator("figure svg.marks")).to_have_count(3, **PATIENCE)
            page.locator("figure .mark-rect path").first.hover(force=True, position={"x": 40, "y": 150})
            expect(page.locator("#vg-tooltip-element")).to_contain_text(hostile, **PATIENCE)
            assert page.evaluate("[window.hit ?? null, document.images.length]") == [None, 0]
            page.reload()


def test_a_browser_gives_the_token_as_a_password(serve, model, browse):
    server = serve(*CHANGE, env={"LEERY_TOKEN": "secret"})
    with browse(f"{server.url}/healthz") as opened:
        page = opened.context.browser.new_page(http_credentials={"username": "", "password": "secret"})
        page.goto(server.url)
        server.send(model.body(300, lead=0), Authorization="Bearer secret")
        expect(page.locator("h1")).to_contain_text("Episode 1 is open", **PATIENCE)
        expect(page.locator("#pulse")).to_contain_text("Live.", **PATIENCE)
