"""`leery watch`."""

import gzip
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import leery
from leery import Monitor, Predictions
from leery.config import ModelConfig
from leery.monitoring import job
from leery.report.timeline import text
from leery.storage import locked

HEADER = ",".join(f"logit_{number}" for number in range(10)) + "\n"


def lines(rows, plus=0):
    return "".join(",".join(map(repr, row)) + "\n" for row in (rows.logits + plus).tolist())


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
    arguments += ["--alarm-on", "change"]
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
    assert run.status == 2 and "were watched in another file" in run.err

    log.write_text(HEADER + lines(stream[400:], plus=1))  # other logits, with the same probabilities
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
        (["--state", other], "some other kind of file"),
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


def test_a_pipe_says_when_an_episode_turns_out_to_be_something_else(traffic):
    pieces = [traffic(100, mix=np.eye(10)[0]), traffic(1000, scale=0.3), traffic(1000, scale=0.3)]
    reference, news = traffic(2000), []
    job.Job(reference, "-", ModelConfig(), news.append).watch_pipe(iter(pieces))
    assert [each.signal for each in news if isinstance(each, leery.Event)] == ["classes"]
    assert "".join(map(text.aside, news[1:])).count("episode 1 now looks like confidence down") == 1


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


def test_an_idle_pipe_is_saved_and_takes_labels_as_they_are_written(traffic, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "SECONDS_BETWEEN_SAVES", 0.02)
    reference, state, labels = traffic(2000, labelled=True), tmp_path / "state", tmp_path / "labels.csv"
    rows = Predictions.from_logits(traffic.logits(300)[0], ids=np.arange(300))
    labels.write_text("id,label\n1000,1\n")

    def wait_for(condition):
        deadline = time.monotonic() + 60
        while not (state.exists() and condition(Monitor.load(state))):
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def pipe():
        yield rows
        wait_for(lambda saved: saved.rows == 300)
        (tmp_path / "draft").write_text(labels_csv(rows.ids, (rows.predicted + 1) % 10))
        (tmp_path / "draft").replace(labels)
        wait_for(lambda saved: saved.state == "hurt")

    job.Job(reference, "-", ModelConfig(), lambda news: None, state=state, late_labels=labels).watch_pipe(pipe())


def labels_csv(ids, labels):
    return "id,label\n" + "".join(f"{key},{label}\n" for key, label in zip(ids, labels, strict=True))


def test_late_labels_reach_the_rows_of_earlier_runs_and_of_this_one(cli, traffic, reference, tmp_path):
    logits, truth = traffic.logits(2000)
    for day in (0, 1):
        ids = [f"r{row}" for row in range(1000 * day, 1000 * day + 1000)]
        Predictions.from_logits(logits[1000 * day :][:1000], ids=ids).save(tmp_path / f"{day}.parquet")
    some, labels = np.arange(0, 2000, 10), tmp_path / "labels.csv"
    labels.write_text(labels_csv([f"r{row}" for row in some], (truth[some] + (some % 20 == 0)) % 10))
    flags = ["--alarm-on", "harm", "--json", "--state", tmp_path / "state", "--fail-on-alarm"]

    assert cli("watch", reference, tmp_path / "0.parquet", *flags).status == 0
    run = cli("watch", reference, tmp_path / "1.parquet", *flags, "--late-labels", labels)
    assert run.status == 3 and [(event["state"], event["row"]) for event in events_of(run)] == [("hurt", 999)]
    assert "100 labels are new" in run.err and "Labelled: 200" in run.err
    run = cli("watch", reference, tmp_path / "1.parquet", *flags, "--late-labels", labels)
    assert run.out == "" and "0 labels are new, 0 corrected and 200 repeated" in run.err
    assert Monitor.load(tmp_path / "state").timeline.labelled_rows == 200


def test_a_nightly_job_fails_on_an_incident_that_ended_and_counts_each_partition_once(cli, traffic, reference, log):
    state, calm, empty = (log.with_name(name) for name in ("state", "calm.csv", "empty.csv"))
    calm.write_text(HEADER + lines(traffic(500)))
    empty.write_text(HEADER)

    def night(partition):
        return cli("watch", reference, partition, "--state", state, "--fail-on-episode")

    assert [night(partition).status for partition in (calm, log, calm)] == [0, 3, 0]
    run = night(log)
    assert run.status == 0 and "has no new rows" in run.out and Monitor.load(state).rows == 2500
    for content in (HEADER, ""):
        empty.write_text(content)
        run = night(empty)
        assert run.status == 4 and "empty.csv is empty" in run.out and "No episode" not in run.out


def test_a_rerun_after_a_crash_repeats_no_event_and_still_fails_the_gate(cli, traffic, reference, stream, log):
    arguments = ["watch", reference, log, "--state", log.with_name("state"), "--json", "--fail-on-episode"]
    log.write_text(HEADER + lines(stream) + "nan" + ",1" * 9 + "\n")
    run = cli(*arguments)
    assert run.status == 2 and len(events_of(run)) == 2
    log.write_text(HEADER + lines(stream) + lines(traffic(1)))
    run = cli(*arguments)
    assert (run.status, run.out) == (3, "") and cli(*arguments).status == 0


def test_a_second_run_on_one_state_is_refused(cli, reference, log, tmp_path):
    with locked(tmp_path / "state"):
        run = cli("watch", reference, log, "--state", tmp_path / "state")
    assert run.status == 2 and "in use by another run" in run.err and not (tmp_path / "state").exists()


def test_a_rebaseline_is_kept_in_the_state_and_is_done_once(cli, traffic, reference, tmp_path):
    days = [tmp_path / f"{day}.csv" for day in range(3)]
    for day in days:
        day.write_text(HEADER + lines(traffic(1500, mix=[0.55] + [0.05] * 9)))
    flags = ["--alarm-on", "change", "--state", tmp_path / "state", "--json", "--fail-on-episode"]
    assert cli("watch", reference, days[0], *flags).status == 3
    run = cli("watch", reference, days[1], *flags, "--rebaseline", days[0])
    assert run.status == 0 and [event["kind"] for event in events_of(run)] == ["end"] and "no labels" in run.err
    for more in ([], ["--rebaseline", days[0]]):
        run = cli("watch", reference, days[2], *flags, *more)
        assert (run.status, run.out) == (0, "")
    timeline = Monitor.load(tmp_path / "state").timeline
    assert (timeline.rows, timeline.episode_count, len(timeline.rebaselines)) == (4500, 1, 1)


def test_a_grown_log_is_known_again_when_its_later_dates_show_that_days_come_first(cli, traffic, reference, log):
    rows = [
        f"{1 + row // 20:02}/02/2026 10:{row % 20:02},{line}\n" for row, line in enumerate(lines(traffic(400)).split())
    ]
    for count in (100, 400):
        log.write_text("time," + HEADER + "".join(rows[:count]))
        assert cli("watch", reference, log, "--state", log.with_name("state")).status == 0
    assert Monitor.load(log.with_name("state")).rows == 400


def test_a_log_cut_inside_a_quoted_cell_is_half_written(cli, traffic, reference, log):
    whole = HEADER.replace("\n", ",note\n") + lines(traffic(100)).replace("\n", ',"two\nlines"\n')
    for content, rows in ((whole[:-7], 99), (whole[:-4], 99), (whole, 100)):
        log.write_text(content)
        assert cli("watch", reference, log, "--state", log.with_name("state")).status == 0
        assert Monitor.load(log.with_name("state")).rows == rows


def test_a_state_of_format_1_carries_on_in_its_log_as_that_release_did(cli, tmp_path):
    """The state is what release 0.1.0 left after `log.csv`. Given these further rows, it printed this end."""
    folder, rows = Path(__file__).parents[1] / "fixtures" / "watch-1", np.arange(1000, 1200)
    more = 4 * np.sin(rows[:, None] ** 2 * np.sqrt([2, 3, 5]))
    grown = "".join(
        f"{1_700_000_000 + 60 * row},{a:.4f},{b:.4f},{c:.4f},\n" for row, (a, b, c) in zip(rows, more, strict=True)
    )
    (tmp_path / "log.csv").write_text((folder / "log.csv").read_text() + grown)
    (tmp_path / "state").write_bytes(gzip.decompress((folder / "state.gz").read_bytes()))
    run = cli("watch", folder / "reference.csv", tmp_path / "log.csv", "--state", tmp_path / "state", "--json")
    assert [(e["kind"], e["episode"], e["row"], e["since"]) for e in events_of(run)] == [("end", 2, 447, 406)]
    timeline = Monitor.load(tmp_path / "state").timeline
    assert timeline.rows == 600 and [(each.since, each.until) for each in timeline.episodes] == [(99, 160), (300, 406)]


def test_a_folder_that_gains_files_anywhere_in_its_order_counts_each_row_once(cli, traffic, reference, tmp_path):
    folder, state = tmp_path / "log", tmp_path / "state"
    folder.mkdir()
    for name in ("part-00000-f3", "part-00001-f3", "part-00000-0a"):
        (folder / f"{name}.csv").write_text(HEADER + lines(traffic(300)))
        assert cli("watch", reference, folder, "--state", state).status == 0
    assert Monitor.load(state).rows == 900


@pytest.mark.parametrize("gate", ["--fail-on-alarm", "--fail-on-episode"])
def test_a_gate_with_too_little_to_judge_by_does_not_pass(cli, traffic, reference, log, gate):
    for content, status in (("", 4), (lines(traffic(10)), 4), (lines(traffic(100)), 0)):
        log.write_text(HEADER + content)
        assert (cli("watch", reference, log, gate).status, cli("watch", reference, log).status) == (status, 0)
    log.write_text(HEADER + ("nan" + ",1" * 9 + "\n") * 50)
    assert cli("watch", reference, log, gate, "--skip-bad").status == 4


def test_labels_from_complaints_are_given_apart(cli, traffic, reference, tmp_path):
    logits, truth = traffic.logits(3000)
    Predictions.from_logits(logits, ids=np.arange(3000)).save(log := tmp_path / "log.parquet")
    errors = np.flatnonzero(logits.argmax(axis=1) != truth)
    (labels := tmp_path / "complaints.csv").write_text(labels_csv(errors, truth[errors]))
    for flag, status in (("--late-labels", 3), ("--nonrandom-labels", 0)):
        run = cli("watch", reference, log, flag, labels, "--fail-on-episode")
        assert run.status == status and f"Labelled: {len(errors)}" in run.out


@pytest.mark.parametrize("runs_before", [0, 1])
def test_a_sample_whose_rows_were_numbered_afresh_is_refused(cli, traffic, reference, tmp_path, runs_before):
    rows = Predictions.from_logits(*traffic.logits(1000), ids=np.arange(1000))
    rows.without_labels().save(log := tmp_path / "log.parquet")
    arguments, todo = ["watch", reference, log, "--state", tmp_path / "state"], tmp_path / "todo.csv"
    for _ in range(runs_before):
        cli(*arguments)
    sample = leery.sample(leery.read(reference), rows.without_labels(), every=1000, rows=100)
    sample = sample.with_columns(label=rows.labels[sample["id"].to_numpy()].astype(int))
    for ids, status in ((np.arange(100), 2), (sample["id"], 0)):
        sample.with_columns(id=ids).write_csv(todo)
        run = cli(*arguments, "--late-labels", todo)
        assert (run.status, "ids are not the rows'" in run.err) == (status, bool(status))


def test_a_log_with_its_newest_rows_first_gives_the_same_events(cli, reference, stream, tmp_path):
    rows = Predictions.from_logits(stream.logits, time=np.arange(len(stream)))
    rows.save(tmp_path / "rising.parquet")
    rows[::-1].save(tmp_path / "falling.parquet")
    rising, falling = (
        cli("watch", reference, tmp_path / f"{name}.parquet", "--json") for name in ("rising", "falling")
    )
    assert events_of(falling) == events_of(rising) != [] and "newest rows first" in falling.err
