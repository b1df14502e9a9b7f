"""`leery watch`, and the page that it draws."""

import json
import signal
import subprocess
import sys

import numpy as np
import pytest

import leery
from leery import Monitor, Predictions
from leery.cli.watch import _from_pipe
from leery.report import timeline_page, timeline_text

HEADER = ",".join(f"logit_{number}" for number in range(10)) + "\n"


def lines(rows):
    return "".join(",".join(map(repr, row)) + "\n" for row in rows.logits.tolist())


@pytest.fixture
def reference(traffic, tmp_path):
    traffic(2000, labelled=True).save(tmp_path / "reference.parquet")
    return tmp_path / "reference.parquet"


@pytest.fixture
def stream(traffic):
    return traffic.interrupted()


@pytest.fixture
def log(stream, tmp_path):
    (tmp_path / "log.csv").write_text(HEADER + lines(stream))
    return tmp_path / "log.csv"


def events_of(run):
    return [json.loads(line) for line in run.out.splitlines()]


def test_json_is_the_library_s_events(cli, check_schema, reference, stream, log):
    run = cli("watch", reference, log, "--json", "--fail-on-alarm")
    assert run.status == 0
    assert events_of(run) == [event.to_dict() for event in Monitor(leery.read(reference)).update(stream)]
    assert len(events_of(run)) == 2
    for event in events_of(run):
        check_schema(event, "event")


def test_an_open_episode_is_summed_up_and_fails_the_gate(cli, reference, stream, tmp_path):
    Predictions.from_logits(stream.logits[:1000], time=np.arange(1000)).save(tmp_path / "log.parquet")
    arguments = ["watch", reference, tmp_path / "log.parquet", "--false-alarm-every", "1e6", "--signals", "confidence"]
    run = cli(*arguments)
    assert run.status == 0 and cli(*arguments, "--fail-on-alarm").status == 3
    assert "start of episode 1 at row 5" in run.out and "(1970-01-01 00:08:" in run.out
    assert "ignoring changes to 2% of rows" in cli(*arguments, "--tolerance", "0.02").out
    assert "Episode 1 is open: confidence down" in run.out and run.out.count("Estimated accuracy") == 2
    assert "one false alarm per 1,000,000 predictions, or one per 12 days" in run.out


def test_a_rerun_carries_on_in_a_grown_log_and_starts_over_in_a_rotated_one(cli, reference, stream, log, tmp_path):
    expected, arguments = events_of(cli("watch", reference, log, "--json")), ["--json", "--state", tmp_path / "state"]
    found = []
    for rows in (800, 800, 2000):
        log.write_text(HEADER + lines(stream[:rows]))
        found += events_of(cli("watch", reference, log, *arguments))
    assert found == expected

    log.write_text(HEADER + lines(stream[400:]))
    run = cli("watch", reference, log, *arguments)
    assert [event["episode"] for event in events_of(run)] == [2, 2] and "counts as row 2,000" in run.err
    assert Monitor.load(tmp_path / "state").rows == 3600


def test_a_bad_row_stops_with_the_state_untouched_or_is_skipped(cli, reference, stream, log, tmp_path):
    state = tmp_path / "state"
    cli("watch", reference, log, "--state", state)
    before = state.read_bytes()
    log.write_text(log.read_text() + lines(stream[:10]) + "nan" + ",1" * 9 + "\n" + "oops\n" + lines(stream[:5]))
    run = cli("watch", reference, log, "--state", state)
    assert run.status == 2 and "2010" in run.err.replace(",", "") and state.read_bytes() == before
    run = cli("watch", reference, log, "--state", state, "--skip-bad")
    assert run.status == 0 and "Rows seen: 2,017, of which 2 skipped" in run.out


def test_files_that_are_not_this_monitor_s_are_left_alone(cli, traffic, reference, log, tmp_path):
    state, other = tmp_path / "state", tmp_path / "other"
    Monitor(traffic(1000)).save(state)
    other.write_text("my notes")
    for flags, message in (
        (["--state", state], "another reference"),
        (["--state", other], "not a monitor's state"),
        (["--state", log], "overwrite an input"),
        (["-o", reference], "overwrite an input"),
        (["-o", state, "--state", state], "its own file"),
    ):
        before = flags[1].read_bytes()
        run = cli("watch", reference, log, *flags)
        assert (run.status, run.out) == (2, "") and message in run.err and flags[1].read_bytes() == before


def test_standard_input_cannot_be_both_files(cli):
    run = cli("watch", "-", "-")
    assert run.status == 2 and "both standard input" in run.err


def test_a_pipe_says_when_an_episode_turns_out_to_be_something_else(traffic, capsys):
    pieces = [traffic(100, mix=np.eye(10)[0]), traffic(1000, scale=0.3), traffic(1000, scale=0.3)]
    events = [event for batch in _from_pipe(Monitor(traffic(2000)), iter(pieces), None) for event in batch]
    assert [event.signal for event in events] == ["classes"]
    assert capsys.readouterr().err.count("episode 1 now looks like confidence down") == 1


def test_the_summary_says_how_many_episodes_chance_may_explain(traffic):
    monitor = Monitor(traffic(2000), false_alarm_every=1000)
    monitor.update(traffic.interrupted(before=0, during=100, after=400))
    assert "Chance" not in timeline_text.summary(monitor.timeline)
    monitor.update(traffic.interrupted(before=0, during=100, after=400))
    assert "Chance alone may account for about 1 of the episodes" in timeline_text.summary(monitor.timeline)


def test_a_pipe_gives_events_as_they_happen_and_a_signal_loses_no_rows(reference, stream, tmp_path):
    (start,) = Monitor(leery.read(reference)).update(stream[:600])
    command = [sys.executable, "-m", "leery", "watch", reference, "-", "--json", "--state", tmp_path / "state"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as watcher:
        watcher.stdin.write(HEADER + lines(stream[: start.row + 1]))
        watcher.stdin.flush()
        assert json.loads(watcher.stdout.readline()) == start.to_dict()
        watcher.send_signal(signal.SIGTERM)
        assert watcher.wait(timeout=60) == 128 + signal.SIGTERM
    monitor = Monitor.load(tmp_path / "state")
    assert (monitor.rows, monitor.alarming) == (start.row + 1, True)


def test_the_page_draws_episodes_and_keeps_class_names_as_text(cli, browse, traffic, tmp_path):
    names = ["<img src=x>", *"bcdefghij"]
    collapsed = traffic.interrupted(lead=3, mix=np.eye(10)[0])
    Predictions.from_logits(*traffic.logits(2000), classes=names).save(tmp_path / "reference")
    Predictions.from_logits(collapsed.logits, classes=names, time=np.arange(2000)).save(tmp_path / "log")
    assert cli("watch", tmp_path / "reference", tmp_path / "log", "-o", tmp_path / "page.html").status == 0
    with browse((tmp_path / "page.html").as_uri()) as page:
        page.wait_for_selector("body[data-drawn]")
        assert page.locator("figure svg.marks").count() == 3
        assert "1970-01-01 00:16:" in page.locator("figure svg.marks").nth(1).text_content()
        assert "class '<img src=x>' went from" in page.inner_text("#episodes")


@pytest.mark.parametrize(("rows", "charts"), [(0, 0), (5, 2), (1000, 3)])
def test_charts_are_valid_at_any_length(traffic, stream, rows, charts):
    monitor = Monitor(traffic(1000, labelled=True))
    monitor.update(stream[:rows])
    assert len([chart.draw().to_dict() for chart in timeline_page.charts(monitor.timeline).values()]) == charts
    assert timeline_page.html(monitor.timeline).count("<figcaption") == charts
