"""What the sidecar answers, held to the library's own answers on the same rows."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from importlib.resources import files

import numpy as np
import pytest
from fastapi.openapi.models import OpenAPI
from scipy.special import softmax

import leery
from leery import Predictions

CHANGE = ("--alarm-on", "change")
CLASSES = ["cat", "dog", "emu", "fox"]


def interrupted(model, times=1):
    """Logits with that many episodes in them."""
    return np.concatenate([model.draw(rows, lead)[0] for rows, lead in [(300, 2.5), (300, 0), (600, 2.5)] * times])


def watched(reference, rows, **settings):
    return [event.to_dict() for event in leery.Monitor(reference, alarm_on="change", **settings).update(rows)]


def outline(events):
    return [[event[field] for field in ("kind", "row", "since", "signal", "direction")] for event in events]


def ranking(scores):
    return sorted(
        ({"label": name, "score": score} for name, score in zip(CLASSES, scores, strict=True)),
        key=lambda x: -x["score"],
    )


def test_posts_raise_the_events_of_a_monitor(serve, reference, model, check_schema):
    server, logits = serve(*CHANGE, "--false-alarm-every", 5000, "--seed", 3), interrupted(model, 2)
    receipts = [server.post({"logits": batch.tolist()}) for batch in np.split(logits, [1, 2, 50, 500, 501, 2000])]

    expected = watched(reference, Predictions.from_logits(logits), false_alarm_every=5000, seed=3)
    assert [event["kind"] for event in expected] == ["start", "end"] * 2
    assert [event for receipt in receipts for event in receipt["events"]] == server.events() == expected
    assert [receipt["rows"] for receipt in receipts] == [1, 2, 50, 500, 501, 2000, 2400]
    assert [receipt["accepted"] for receipt in receipts] == [1, 1, 48, 450, 1, 1499, 400]
    assert [receipt["alarming"] for receipt in receipts[:5]] == [False, False, False, True, True]
    for receipt in receipts:
        check_schema(receipt, "serve-receipt")
    for event in expected:
        check_schema(event, "event")


LAYOUTS = {
    "bare lists": ("logits", lambda rows: rows),
    "any name": ("logits", lambda rows: {"model": "v3", "outputs": rows}),
    "records": ("logits", lambda rows: [{"id": i, "logits": row} for i, row in enumerate(rows)]),
    "wrapped records": ("logits", lambda rows: {"predictions": [{"logits": row} for row in rows]}),
    "listed classes": ("logits", lambda rows: {"logits": [row[::-1] for row in rows], "classes": CLASSES[::-1]}),
    "a column per class": ("logits", lambda rows: {f"logit_{CLASSES[i]}": [r[i] for r in rows] for i in (2, 0, 3, 1)}),
    "a frame of pandas": ("logits", lambda rows: {"columns": [f"logit_{name}" for name in CLASSES], "data": rows}),
    "probs": ("probs", lambda rows: {"probs": rows}),
    "logprobs": ("probs", lambda rows: {"logprobs": np.log(rows).tolist()}),
    "classes with scores": ("logits", lambda rows: [dict(zip(CLASSES, row, strict=True)) for row in rows]),
    "a pipeline's lists": ("probs", lambda rows: [ranking(row) for row in rows]),
    "a pipeline's winners": ("top", lambda rows: [ranking(row)[0] for row in rows]),
    "a log of winners": (
        "top",
        lambda rows: {"predicted": [CLASSES[np.argmax(row)] for row in rows], "confidence": [max(row) for row in rows]},
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_raises_the_same_events(layout, serve, reference, model):
    (kind, write), logits, server = LAYOUTS[layout], interrupted(model), serve(*CHANGE)
    scores = logits if kind == "logits" else softmax(logits, axis=1)
    for batch in np.split(scores, [1, 3, 7, 400]):
        assert server.post(write(batch.tolist()))["accepted"] == len(batch)

    rows = Predictions.from_logits(logits, classes=CLASSES)
    confidence = rows.confidence[-1000:].mean()
    if kind == "probs":
        rows = Predictions.from_probs(scores, classes=CLASSES)
    elif kind == "top":
        rows = Predictions.from_top(rows.confidence, rows.predicted)
    expected = outline(watched(reference, rows))
    assert len(expected) == 2
    assert outline(server.events()) == expected
    assert server.status()["confidence"] == pytest.approx(confidence)


def test_one_row_needs_no_outer_list_and_keeps_its_time(serve):
    server, events = serve(*CHANGE), []
    for second in range(60):
        events += server.post({"logits": [0.1, 0, 0, 0], "time": f"2026-01-31T09:30:{second:02}Z"})["events"]
    (event,) = events
    assert event["time"] == f"2026-01-31T09:30:{event['row']:02}Z"


def test_a_binary_model_posts_its_one_score(serve, model):
    fraud = model.rng.beta(0.3, 2, size=2000)
    labels = (model.rng.random(2000) < fraud).astype(int)
    reference = Predictions.from_probs(np.column_stack([1 - fraud, fraud]), labels)
    server = serve("--threshold", 0.2, reference=reference)
    server.post({"prob": 0.3})
    server.post({"prob": [0.1, 0.25, 0.9]})
    status = server.status()
    assert status["rows"] == 4
    assert status["confidence"] == pytest.approx(np.mean([0.3, 0.9, 0.25, 0.9]))
    assert status["estimate"]["metrics"]["precision"]["value"] is not None


@pytest.mark.parametrize("write", [lambda p: {"prob": p}, lambda p: {"score": p, "prediction": int(p >= 0.8)}])
def test_single_rows_and_a_batch_are_read_alike(write, serve, model):
    """At this threshold a score of 0.6 means class 0, which a lone row must not be taken to contradict."""
    fraud = model.rng.random(2060).round(4)
    reference = Predictions.from_probs(fraud[:2000], (model.rng.random(2000) < fraud[:2000]).astype(int))
    records = [write(score) for score in fraud[2000:].tolist()]
    statuses = []
    for bodies in (records, [records]):
        server = serve(*CHANGE, "--threshold", 0.8, reference=reference, state=str(len(bodies)))
        assert [event for body in bodies for event in server.post(body)["events"]] == []
        statuses.append(server.status() | {"last_row_at": None})
    assert statuses[0] == statuses[1]


def test_what_one_body_settled_holds_for_the_next_also_after_a_crash(serve):
    server = serve(*CHANGE)
    server.post({"logits": [[5, 1, 0, 0]], "time": ["13/01/2026 09:00"]})
    server.kill()
    (event,) = serve(*CHANGE).post({"logits": [[0.1, 0, 0, 0]] * 100, "time": ["01/02/2026 09:00"] * 100})["events"]
    assert event["time"] == "2026-02-01T09:00:00Z"


def test_a_log_of_winners_may_bring_new_classes(serve, reference):
    server = serve(*CHANGE, reference=Predictions.from_top(reference.confidence, reference.predicted, reference.labels))
    server.post({"predicted": ["yak"] * 100, "confidence": reference.confidence[:100].tolist()})
    server.post({"predicted": ["gnu", "cat"], "confidence": [0.9, 0.9]})
    status = server.status()
    assert (status["alarming"], status["estimate"]["rows"]) == (True, 102)


def test_status_before_any_row(serve, check_schema):
    status = serve().status()
    check_schema(status, "serve-status")
    assert status == {
        "format": 1,
        "state": "unknown",
        "intake": {
            "repeated_rows": 0,
            "labels": dict.fromkeys(["given", "matched", "corrected", "no_answer"], 0),
            "new_classes": {},
        },
        "reason": status["reason"],
        "alarming": False,
        "metrics": {},
        "measured": {},
        **dict.fromkeys(["rows", "skipped", "labelled_rows", "episodes", "unmatched_labels"], 0),
        **dict.fromkeys(["episode", "confidence", "estimate", "last_row_at"]),
    }


def test_status_has_the_open_episode_and_the_estimate_of_recent_rows(serve, reference, model, check_schema):
    server, monitor, sent = serve(*CHANGE), leery.Monitor(reference, alarm_on="change"), np.empty((0, 4))
    for rows, lead, alarming in [(700, 2.5, False), (1200, 0, True), (900, 2.5, False)]:
        logits = model.draw(rows, lead)[0]
        server.post({"logits": logits.tolist()})
        monitor.update(Predictions.from_logits(logits))
        sent, status = np.concatenate([sent, logits]), server.status()

        check_schema(status, "serve-status")
        check_schema(status["estimate"], "estimate")
        assert (status["rows"], status["alarming"]) == (len(sent), alarming)
        assert status["episode"] == (monitor.timeline.episodes[-1].to_dict() if alarming else None)
        guess = leery.estimate(reference, Predictions.from_logits(sent[-1000:]))
        for field in ("accuracy", "low", "high", "rows"):
            assert status["estimate"][field] == pytest.approx(getattr(guess, field))
    assert status["episodes"] == 1


def test_without_labels_there_are_alarms_and_no_estimate(serve, reference, model):
    server = serve(reference=reference.without_labels())
    server.post(model.body(300, lead=0))
    assert (server.status()["alarming"], server.status()["estimate"]) == (True, None)
    assert [name for name in server.metrics() if "accuracy" in name] == []
    assert "Episode 1 is open" in server.http.get("/?scripts=false").text


def test_only_new_rows_move_the_time_of_the_last_row(serve, model):
    server, body, before = serve("--skip-bad"), model.body(5), time.time()
    server.post(body, "first")
    stamp = server.status()["last_row_at"]
    assert before <= datetime.fromisoformat(stamp).timestamp() <= time.time()

    server.post(body, "first")
    assert server.send("{").status_code == 400
    assert server.post({"logits": [[None, 1, 2, 3]] * 2})["accepted"] == 0
    server.kill()
    server = serve("--skip-bad")
    assert server.status()["last_row_at"] == stamp
    expected = pytest.approx(datetime.fromisoformat(stamp).timestamp(), abs=1e-3)
    assert server.metrics()["leery_last_row_timestamp_seconds"] == expected
    server.post(body)
    assert datetime.fromisoformat(server.status()["last_row_at"]) > datetime.fromisoformat(stamp)


def test_skip_bad_counts_what_it_drops(serve):
    server = serve("--skip-bad")
    receipt = server.post({"logits": [[5, 1, 0, 0], [1, 2], [0, None, 1, 2], [0, 6, 1, 1]]})
    assert (receipt["accepted"], receipt["skipped"], receipt["rows"]) == (2, 2, 4)
    assert server.status()["skipped"] == server.metrics()["leery_skipped_rows_total"] == 2


def test_a_batch_that_is_skipped_whole_does_not_pass_for_silence(serve):
    server = serve("--skip-bad")
    assert server.post({"logits": [[float("nan")] * 4] * 30})["skipped"] == 30
    for place in (server.http.get("/?scripts=false").text, server.log):
        assert "dropped every row, as it does when scores are NaN" in place


def test_events_come_in_pages_whose_cursor_waits_for_more(serve, model, check_schema):
    server = serve(*CHANGE)
    raised = server.post({"logits": interrupted(model, 4).tolist()})["events"]
    pages = [server.get("/v1/events", limit=3)]
    while pages[-1]["more"]:
        pages.append(server.get("/v1/events", limit=3, after=pages[-1]["next"]))
    assert [page["events"] for page in pages] == [raised[:3], raised[3:6], raised[6:]]
    assert server.get("/v1/events", limit=8)["more"] is False
    check_schema(pages[0], "serve-events")

    cursor = pages[-1]["next"]
    assert server.get("/v1/events", after=cursor) == {"format": 1, "events": [], "next": cursor, "more": False}
    (later,) = server.post(model.body(300, lead=0))["events"]
    assert server.get("/v1/events", after=cursor)["events"] == [later]
    for query in ("limit=0", "limit=1001", "after=-1", "after=x", f"after={2**63}"):
        assert server.http.get(f"/v1/events?{query}").status_code == 422


def test_posts_at_once_each_count_once_and_a_refusal_spares_the_others(serve, model):
    server, bodies = serve(), [model.body(1 + i % 5) for i in range(60)]
    server.post(model.body(1), "taken")
    requests = [(body, key) for i, body in enumerate(bodies) for key in (f"k{i}", f"k{i}", "taken")]
    with ThreadPoolExecutor(8) as clients:
        responses = list(clients.map(lambda request: server.send(*request), requests))

    assert [response.status_code for response in responses] == [200, 200, 409] * 60
    receipts = [response.json() for response in responses[::3]]
    assert receipts == [response.json() for response in responses[1::3]]
    covered = [row for receipt in receipts for row in range(receipt["rows"] - receipt["accepted"], receipt["rows"])]
    assert sorted(covered) == list(range(1, 181))
    assert server.status()["rows"] == 181


def test_a_doubt_about_bodies_is_logged_once(serve):
    server = serve()
    for i in range(3):
        server.post({"logits": [5, 1, 0, 0], "time": f"teatime {i}"})
    assert server.log.count("teatime") == 1


def test_openapi_describes_every_route_with_the_published_schemas(serve):
    server = serve()
    spec = server.get("/openapi.json")
    OpenAPI.model_validate(spec)
    posts, gets = ("labels", "rebaseline", "check", "repair"), ("status", "events")
    others = {"/v1/predictions", "/healthz", "/metrics", "/alerts.yml", "/alertmanager.yml"}
    assert set(spec["paths"]) == others | {f"/v1/{name}" for name in posts + gets}
    post = spec["paths"]["/v1/predictions"]["post"]
    assert [parameter["name"] for parameter in post["parameters"]] == ["Idempotency-Key"]
    assert set(post["responses"]) == {"200", "400", "408", "409", "413", "415", "422", "503"}
    operations = {"receipt": post} | {name: spec["paths"][f"/v1/{name}"]["get"] for name in gets}
    operations |= {name: spec["paths"][f"/v1/{name}"]["post"] for name in posts}
    operations["repair-status"] = spec["paths"]["/v1/repair"]["get"]
    for name, operation in operations.items():
        published = json.loads((files("leery") / "schemas" / f"serve-{name}.json").read_text())
        described = json.loads(json.dumps(spec["components"]["schemas"]).replace("/components/schemas/", "/$defs/"))
        named = operation["responses"]["200"]["content"]["application/json"]["schema"]["$ref"]
        assert named == published["$ref"].replace("/$defs/", "/components/schemas/")
        assert {kind: described[kind] for kind in published["$defs"]} == published["$defs"]
    assert "/openapi.json" in server.http.get("/docs").text
    assert server.get("/healthz") == {"status": "ok"}


def test_real_predictions_alarm_where_the_model_grows_surer(serve, shared):
    reference, foreign = (
        leery.read(shared / f"predictions/fashion-resnet-weak/{name}.parquet")
        for name in ("in-domain", "shifted-mnist")
    )
    half = len(reference) // 2
    server = serve(*CHANGE, reference=reference[:half])
    assert server.post({"logits": reference[half : half + 1000].logits.tolist()})["events"] == []
    (event,) = server.post({"logits": foreign[:300].logits.tolist()})["events"]
    assert event["kind"] == "start"
    assert 1000 <= event["row"] < 1100
