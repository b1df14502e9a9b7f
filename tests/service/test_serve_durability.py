"""An acknowledged batch is never lost, and never counted twice."""

import gzip
import json
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from collections import deque
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import httpx
import numpy as np
import polars as pl
import pytest

import leery
from leery.service import store
from leery.service.sidecar import JOURNAL_BODIES, Sidecar
from leery.storage.codec import to_plain

CHANGE = ("--alarm-on", "change")
FIXTURES = Path(__file__).parents[1] / "fixtures"


def timeless(server):
    return server.status() | {"last_row_at": None}, server.events()


def undisturbed(serve, bodies):
    """The receipts, and then the status and events, of a sidecar that nothing happens to."""
    server = serve(state="undisturbed")
    return [server.post(body) for body in bodies], timeless(server)


def test_a_retry_gets_the_first_answer_and_is_not_counted(serve, model):
    server, body = serve(*CHANGE), model.body(300, lead=0)
    first = server.send(body, "a")
    server.post(model.body(900), "b")
    assert [event["kind"] for event in server.events()] == ["start", "end"]
    assert (first.json()["events"], "Idempotent-Replayed" in first.headers) == (server.events()[:1], False)

    before = server.status(), server.events()
    for ending in (signal.SIGKILL, signal.SIGTERM, None):
        again, other = server.send(body, "a"), server.send(model.body(300), "a")
        assert (again.content, again.headers["Idempotent-Replayed"]) == (first.content, "true")
        assert (other.status_code, "another body" in other.text) == (409, True)
        assert (server.status(), server.events()) == before
        if ending:
            server.stop(ending)
            server = serve()
    assert [server.post(body, key)["rows"] for key in ("c", None, None)] == [1500, 1800, 1800]


def test_a_batch_without_ids_or_a_key_counts_once_unless_it_may_well_recur(serve, model):
    server, batch = serve(), model.body(50)
    first = server.send(batch)
    server.kill()
    server = serve()
    again = server.send(batch)
    assert (again.content, again.headers["Idempotent-Replayed"]) == (first.content, "true")
    assert server.post(model.body(50))["rows"] == 100
    one_row, stuck = model.body(1), {"logits": [[5, 1, 0, 0]] * 50}
    assert [server.post(body)["rows"] for body in (one_row, one_row, stuck, stuck)] == [101, 102, 152, 202]


def posts_without_end(model):
    """Routes and bodies. Sizes vary so that kills find the journal empty, long, and being replaced by a checkpoint.

    Labels come a few batches late, but some come early, and some rows twice.
    In turn the model is fine, guessing, fine, and wrong with its outputs unchanged.
    """
    rng, late = model.rng, deque()
    for turn in count():
        size, phase = rng.choice([1, 30, 200, 2000], p=[0.4, 0.3, 0.26, 0.04]), turn // 10 % 4
        predictions, labels = model.labelled(size, lead=0 if phase == 1 else 2.5, wrong=0.5 * (phase == 3))
        if turn % 7 == 3:
            yield "labels", {"ids": labels["ids"][:5], "labels": ["cat"] * min(size, 5)}
        yield "predictions", predictions
        if turn % 7 == 5:
            yield "predictions", predictions
        late.append(labels)
        if len(late) > 2:
            yield "labels", late.popleft()
        if turn % 40 == 25:
            logits, answers = model.draw(1000)
            yield "rebaseline", {"logits": logits.tolist(), "labels": answers.tolist()}


def test_fifty_kills_at_random_moments_change_nothing(serve, model):
    source, posts, receipts, pauses = posts_without_end(model), [], [], np.random.default_rng(0)

    def send(server, turn):
        if turn == len(posts):
            posts.append(next(source))
        return server.post(posts[turn][1], f"post-{turn}", to=posts[turn][0])

    server = serve()
    for _ in range(50):
        for _ in range(pauses.integers(1, 5)):
            receipts.append(send(server, len(receipts)))
        killer = threading.Timer(pauses.uniform(0, 0.05), os.kill, (server.pid, signal.SIGKILL))
        killer.start()
        with pytest.raises(httpx.TransportError):
            while True:
                receipts.append(send(server, len(receipts)))
        killer.join()
        server.kill()

        server = serve()
        rows = receipts[-1]["rows"]
        assert server.status()["rows"] in (rows, rows + len(posts[-1][1].get("logits", [])))
        assert send(server, len(receipts) - 1) == receipts[-1]
    receipts.append(send(server, len(receipts)))

    assert len(server.events()) >= 4
    assert {"steady", "hurt"} <= {receipt["state"] for receipt in receipts}
    calm = serve(state="undisturbed")
    assert (receipts, timeless(server)) == ([send(calm, turn) for turn in range(len(posts))], timeless(calm))


def test_a_stop_as_soon_as_it_is_announced_is_a_clean_one(serve, tmp_path):
    for _ in range(5):
        serve(pause=0).stop()
        assert [file.name for file in (tmp_path / "state").iterdir()] == [store.FILE]


def test_a_second_process_is_refused_until_the_first_is_gone(serve, model):
    serve().stop()  # so that the first has nothing to write when it starts
    first, second = serve(), serve()
    assert (second.exit_status, second.url) == (2, "")
    assert "another process is using this state" in second.log
    first.post(model.body(7))
    first.kill()
    assert serve().status()["rows"] == 7


def test_a_state_of_another_reference_or_other_settings_is_refused_and_kept(serve, model):
    server = serve()
    server.post(model.body(300, lead=0))
    before = server.status()
    server.kill()
    for cause, refused in {
        "another reference": serve(reference=model.reference()),
        "false_alarm_every 100000, not 500": serve("--false-alarm-every", 500),
        "tolerance": serve("--tolerance", 0.02),
        "signals": serve("--signals", "confidence"),
        "seed": serve("--seed", 1),
    }.items():
        assert (refused.exit_status, cause in refused.log) == (2, True), refused.log
    assert serve().status() == before


def test_the_journal_is_read_with_the_flags_that_it_was_accepted_with(serve):
    server = serve("--skip-bad")
    server.post({"logits": [[5, 1, 0, 0], [1, 2]]})
    server.kill()
    server = serve()
    assert server.send({"logits": [[5, 1, 0, 0], [1, 2]]}).status_code == 422
    server.kill()
    assert (serve().status()["rows"]) == 2


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (f"PRAGMA user_version = {store.VERSION + 1}", "upgrade leery"),
        ("PRAGMA application_id = 7", "some other program"),
        (None, "not a database"),
    ],
)
def test_a_file_that_this_leery_cannot_use_is_left_alone(change, cause, serve, tmp_path):
    serve().stop()
    file = tmp_path / "state" / "leery.sqlite"
    if change:
        with closing(sqlite3.connect(file)) as database:
            database.execute(change)
    else:
        file.write_text("notes\n" * 100)
    before, refused = file.read_bytes(), serve()
    assert (refused.exit_status, cause in refused.log) == (2, True), refused.log
    assert file.read_bytes() == before


def test_a_state_of_format_1_carries_on(serve, tmp_path):
    """It was left by a crash: 600 rows are in its checkpoint, and 60 more in its journal."""
    server = serve(reference=unpacked("serve-1", tmp_path) / "reference.csv")

    status, events = server.status(), server.events()
    assert (status["rows"], status["episode"]["number"], status["estimate"]["rows"]) == (660, 2, 660)
    assert [(event["kind"], event["episode"]) for event in events] == [("start", 1), ("end", 1), ("start", 2)]
    retry = server.post('{"probs": [' + ", ".join(["[0.4, 0.3, 0.3]"] * 60) + "]}", "last")
    assert (retry["rows"], retry["events"], server.status()) == (660, events[2:], status)
    (end,) = server.post({"probs": leery.read(FIXTURES / "serve-1" / "reference.csv").probs.tolist()})["events"]
    assert (end["kind"], end["episode"]) == ("end", 2)


def unpacked(name, tmp_path):
    """Put a fixture's database where `serve` looks for it, and return the folder that it came from."""
    (tmp_path / "state").mkdir()
    for packed in (FIXTURES / name).glob("leery.*.gz"):
        (tmp_path / "state" / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    return FIXTURES / name


def version_of(tmp_path):
    with closing(sqlite3.connect(tmp_path / "state" / store.FILE)) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def tables_in(folder):
    with closing(sqlite3.connect(folder / store.FILE)) as database:
        names = database.execute("SELECT name FROM sqlite_master").fetchall()
        return {name: database.execute(f"PRAGMA table_info({name})").fetchall() for (name,) in names}


def test_a_state_of_format_1_that_a_kill_left_gives_the_answers_that_it_gave(serve, tmp_path):
    """Three posts are in its write-ahead log alone, as raw bodies. One needs --skip-bad, which is not given here."""
    fixture = unpacked("serve-1-killed", tmp_path)
    given = json.loads((fixture / "answers.json").read_text())
    serve = partial(serve, "--threshold", 0.3, reference=fixture / "reference.csv")

    refused = serve("--seed", 1)
    assert (refused.exit_status, "seed" in refused.log, version_of(tmp_path)) == (2, True, 1)
    for ending in (signal.SIGKILL, signal.SIGTERM):
        server = serve()
        status, before = server.status(), given["status"]
        for field in ("rows", "skipped", "alarming", "episodes", "last_row_at"):
            assert status[field] == before[field]
        assert status["confidence"] == pytest.approx(before["confidence"])
        for field in ("number", "since", "start", "time", "signal", "detail"):
            assert status["episode"][field] == before["episode"][field]
        assert server.events() == given["events"]
        assert [server.post(post["body"], post["key"]) for post in given["posts"]] == [
            post["answer"] for post in given["posts"]
        ]
        server.stop(ending)

    serve(state="new").stop()
    assert (version_of(tmp_path), tables_in(tmp_path / "state")) == (store.VERSION, tables_in(tmp_path / "new"))
    assert serve("--alarm-on", "harm").status()["rows"] == before["rows"]


def test_a_journal_of_format_1_that_cannot_be_read_is_not_dropped(serve, tmp_path):
    fixture = unpacked("serve-1", tmp_path)
    with closing(sqlite3.connect(tmp_path / "state" / store.FILE)) as database, database:
        database.execute("INSERT INTO journal VALUES (NULL, 0, ?)", [b"{}"])
    refused = serve(reference=fixture / "reference.csv")
    assert (refused.exit_status, "start the leery that wrote it" in refused.log, version_of(tmp_path)) == (2, True, 1)


def test_a_state_of_format_2_carries_on(serve, tmp_path):
    """A kill left it with 200 rows and 2 labels in its checkpoint, and 100 rows and 80 labels in its journal."""
    posted = json.loads((unpacked("serve-2", tmp_path) / "labels.json").read_text())
    server = serve("--alarm-on", "harm", "--label-window", 1000, reference=FIXTURES / "serve-1" / "reference.csv")
    status = server.status()
    assert (status["rows"], status["labelled_rows"], status["state"]) == (300, 82, "hurt")
    assert status["episode"]["time"] == "2026-01-31T09:04:59Z"
    assert server.post(posted["body"], "labels", to="labels") == posted["answer"]
    assert server.post({"ids": ["row-0", "row-299"], "labels": [0, 0]}, to="labels")["matched"] == 2
    assert server.post({"last": 300}, to="rebaseline")["reference_rows"] == 300


def test_a_state_of_format_3_carries_on(serve, tmp_path):
    """A kill left it with 300 rows and a repair from 200 labels in its checkpoint, and 100 more rows, 50 again and 110
    labels after it. Every label is against the model."""
    unpacked("serve-3", tmp_path)
    log = pl.read_csv(FIXTURES / "71e9a7f" / "log.csv")
    server = serve("--label-window", 1000, reference=FIXTURES / "71e9a7f" / "reference.csv")
    status, standing = server.status(), server.get("/v1/repair")
    assert (status["rows"], status["labelled_rows"], status["unmatched_labels"]) == (400, 300, 10)
    assert status["intake"]["repeated_rows"] == 50
    assert (standing["active"], standing["effect"]["labels"], standing["effect"]["raw"]) == (True, 300, 0)
    outdated = log[100:410].select("id", label=pl.lit("yak"), labelled_at=pl.lit("2026-02-01T00:00:00Z"))
    assert server.post(outdated.to_dicts(), to="labels")["conflicting"] == 310
    assert server.post(log[:500].to_dicts())["repeated"] == 400
    assert server.status()["labelled_rows"] == 310


@pytest.mark.parametrize("mode", ["harm", "change"])
def test_a_state_of_the_release_replays_to_what_it_acknowledged_and_keeps_its_mode(mode, serve, tmp_path):
    """In `change`, its journal has rows that it counted twice, and early and corrected labels that it turned down."""
    fixture = unpacked(f"71e9a7f/serve/{mode}", tmp_path)
    given = json.loads(gzip.decompress((fixture / "answers.json.gz").read_bytes()))
    serve, before = partial(serve, reference=FIXTURES / "71e9a7f" / "reference.csv"), given["status"]
    for ending in (signal.SIGKILL, signal.SIGTERM):
        server = serve()
        status = server.status()
        for field in ("rows", "labelled_rows", "state", "alarming", "episodes", "last_row_at"):
            assert status[field] == before[field]
        assert status["confidence"] == pytest.approx(before["confidence"])
        assert (status["episode"]["signal"] == "labels") == (mode == "harm")
        assert server.events() == given["events"]
        for post in given["posts"]:
            assert server.post(post["body"], post["key"], to=post["route"]) == post["answer"]
        server.stop(ending)

    server = serve()
    receipt = server.post((FIXTURES / "71e9a7f" / "labels.csv").read_text(), to="labels")
    twice = 6 if mode == "change" else 0  # labelled rows that came again, and whose second copy takes the label now
    assert (receipt["repeated"], receipt["matched"], receipt["corrected"]) == (237 - twice, 30 + twice, 0)
    assert server.post({"last": 700}, to="rebaseline")["reference_rows"] == 700


def test_labels_that_the_release_took_are_not_refused_in_a_replay(serve, tmp_path):
    unpacked("71e9a7f/serve/harm", tmp_path)
    labels = b'{"ids": [601, 602], "labels": ["other", "ant"], "chance": [NaN, 0.5]}'
    blank = b'{"ids": [], "labels": [], "chance": null}'
    with closing(sqlite3.connect(tmp_path / "state" / store.FILE)) as database, database:
        database.executemany("INSERT INTO journal VALUES (NULL, 0, NULL, ?)", [[labels], [blank]])
    status = serve(reference=FIXTURES / "71e9a7f" / "reference.csv").status()
    assert (status["labelled_rows"], status["intake"]["new_classes"]) == (239, {"other": 1})


def test_a_mode_that_is_named_is_kept_through_a_kill(serve, model):
    def alarms_on_a_harmless_change(*flags):
        server = serve(*flags)
        receipt = server.post({"logits": (3 * model.draw(500)[0]).tolist()})
        server.kill()
        assert receipt["state"] == "changed"
        return receipt["alarming"]

    starts = [(), CHANGE, (), ("--alarm-on", "harm"), ()]
    assert [alarms_on_a_harmless_change(*flags) for flags in starts] == [False, True, True, False, False]


def test_a_checkpoint_or_a_batch_may_be_over_sqlite_s_limit_on_one_value(reference, model, tmp_path):
    limit = 100_000

    def opened():
        sidecar = Sidecar(leery.Monitor(reference), reference, tmp_path, {})
        sidecar.store.database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, limit)
        return sidecar

    def post(route, body):
        return sidecar.accept([sidecar.parser.post(route, json.dumps(body).encode())])[0]

    sidecar = opened()
    for rows in (1000, 10_000, 1000):
        predictions, labels = model.labelled(rows)
        assert (post("predictions", predictions).accepted, post("labels", labels).matched) == (rows, rows)
    assert "only the last" in str(post("rebaseline", {"last": 1001}))  # and not rows from before the large batch
    assert len(sidecar.store.snapshot()) > 5 * limit
    before = sidecar.status()
    sidecar.store.close()  # as a kill would
    with closing(opened()) as sidecar:
        assert sidecar.status() == before


def test_the_drive_s_own_cache_is_flushed_too(tmp_path):
    with closing(store.Store(tmp_path)) as opened:
        assert (opened.value("PRAGMA fullfsync"), opened.value("PRAGMA synchronous")) == (1, 2)


def test_disk_use_stops_growing(reference, model, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "EVENTS_KEPT", 10)
    monkeypatch.setattr(store, "KEYS_KEPT", 100)
    monkeypatch.setattr("leery.monitoring.episodes.listing.MOST_EPISODES", 3)
    monkeypatch.setattr("leery.monitoring.episodes.listing._LATEST_KEPT", 1)
    sidecar, sizes = Sidecar(leery.Monitor(reference, alarm_on="change"), reference, tmp_path, {}), []
    cycle = [model.body(1500, lead=0), model.body(1500), *(model.body(1) for _ in range(JOURNAL_BODIES // 10))]
    batches = [sidecar.parser.post("predictions", str(body["logits"]).encode()) for body in cycle]
    for turn in range(120):
        receipts = sidecar.accept([replace(batch, key=f"{turn}-{i}") for i, batch in enumerate(batches)])
        sizes.append(sum(file.stat().st_size for file in tmp_path.iterdir()))

    kept = sidecar.store.events(after=0, limit=1000)
    assert min(kept) > 200
    assert len(kept) == 10
    assert max(sizes[60:]) <= 1.05 * max(sizes[:60]) < 8e6
    assert sidecar.accept([replace(batches[-1], key=f"119-{len(batches) - 1}")]) == [to_plain(receipts[-1])]
    sidecar.close()
    with closing(sqlite3.connect(tmp_path / store.FILE)) as database:
        assert database.execute("SELECT count(*) FROM keys").fetchone() == (100,)
        assert database.execute("SELECT count(*) FROM journal").fetchone()[0] < 4 * len(batches)  # the latest rows


def outlast_a_full_disk(server, serve, model, *, fill, free):
    bodies = [model.body(400, lead=0 if turn % 6 in (3, 4) else 2.5) for turn in range(60)]
    receipts = [server.post(body, str(turn)) for turn, body in enumerate(bodies[:3])]
    fill()
    while (response := server.send(bodies[len(receipts)], str(len(receipts)))).status_code == 200:
        receipts.append(response.json())

    for _ in range(2):
        assert (response.status_code, "could not be stored" in response.text) == (503, True)
        assert server.status()["rows"] == receipts[-1]["rows"]
        assert server.events() == [event for receipt in receipts for event in receipt["events"]]
        response = server.send(bodies[len(receipts)], str(len(receipts)))
    assert server.post(bodies[0], "0") == receipts[0]
    assert server.metrics()["leery_requests_total failed"] == 3

    free()
    receipts += [server.post(bodies[turn], str(turn)) for turn in range(len(receipts), len(bodies))]
    assert (receipts, timeless(server)) == undisturbed(serve, bodies)
    return response.json()["detail"]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
def test_a_write_that_fails_halfway_is_not_acknowledged(serve, model, tmp_path):
    server = serve()

    def limit_files_to(size):
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    log = tmp_path / "state" / "leery.sqlite-wal"
    outlast_a_full_disk(
        server,
        serve,
        model,
        fill=lambda: limit_files_to(log.stat().st_size + 10_000),
        free=lambda: limit_files_to(resource.RLIM_INFINITY),
    )
    assert server.log.count("could not be stored") == 1
    before = server.status()
    server.kill()
    assert serve().status() == before


def test_a_full_disk_gives_an_error_until_there_is_room(serve, connect, model, reference_file, tmp_path):
    """The real command, on a small file system that only it can see."""
    (disk := tmp_path / "disk").mkdir()
    mounted = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        'mount -t tmpfs -o size=12m tmpfs "$0" && exec "$@"',
        disk,
    ]
    if not shutil.which("unshare") or subprocess.run([*mounted, "true"], capture_output=True).returncode:
        pytest.skip("cannot mount a small file system in a namespace (needs unshare)")
    command = [*mounted, sys.executable, "-m", "leery", "serve", reference_file, "--state", disk, "--port", "0"]
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it
    environment = os.environ | {"LEERY_TOKEN": ""}
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=environment, preexec_fn=heed_ctrl_c
    ) as process:
        try:
            server = connect(next(line for line in process.stderr if "serving on" in line).split()[-1])
            ballast = Path(f"/proc/{process.pid}/root{disk}/ballast")

            def fill():
                with pytest.raises(OSError, match="No space left"):
                    ballast.write_bytes(bytes(13 << 20))

            assert "disk is full" in outlast_a_full_disk(server, serve, model, fill=fill, free=ballast.unlink)
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.stderr.read()
            assert process.wait() == 130
        finally:
            process.kill()
