"""Harm, late labels and a new normal, over HTTP."""

import json
import signal

import numpy as np
import pytest

import leery
from leery import Predictions

HARM = ("--alarm-on", "harm")


def rows_in(body):
    return Predictions.from_logits(body["logits"], ids=body.get("ids"))


def as_json(events):
    return json.loads(json.dumps([event.to_dict() for event in events]))


def surer(model, rows):
    """A harmless change: every decision is the same, and made with more confidence."""
    return {"logits": (3 * model.draw(rows)[0]).tolist()}


def test_labels_show_harm_that_the_outputs_do_not(serve, reference, model, check_schema):
    server = serve(*HARM, "--metric", "f1", "--margin", 0.1)
    monitor = leery.Monitor(reference, alarm_on="harm", metric="f1", margin=0.1)
    predictions, labels = model.labelled(600, wrong=0.5)
    assert (server.post(predictions)["state"], monitor.update(rows_in(predictions))) == ("steady", [])

    receipt = server.post(labels, to="labels")
    check_schema(receipt, "serve-labels")
    assert (receipt["matched"], receipt["state"], receipt["alarming"]) == (600, "hurt", True)
    assert receipt["events"] == server.events() == as_json(monitor.add_labels(**labels)) != []

    status = server.status()
    check_schema(status, "serve-status")
    right = np.array(model.classes)[np.argmax(predictions["logits"], axis=1)] == labels["labels"]
    assert (status["state"], status["labelled_rows"]) == ("hurt", 600)
    assert status["measured"]["accuracy"]["value"] == pytest.approx(right.mean())
    assert "to accept it anyway" in server.send("", to="rebaseline").text


def test_labels_are_counted_once_and_survive_a_crash(serve, model):
    server, (predictions, labels) = serve(*HARM), model.labelled(300, wrong=0.5)
    server.post(predictions, "batch")
    first = server.send(labels, "batch", to="labels")  # each route has keys of its own
    before = server.status(), server.events()
    assert (first.json()["matched"], before[0]["state"]) == (300, "hurt")
    for ending in (signal.SIGKILL, signal.SIGTERM):
        server.stop(ending)
        server = serve(*HARM)
        again = server.send(labels, "batch", to="labels")
        assert (again.content, again.headers["Idempotent-Replayed"]) == (first.content, "true")
        assert server.send(labels | {"labels": labels["labels"][::-1]}, "batch", to="labels").status_code == 409
        assert server.post(labels, to="labels")["repeated"] == 300  # even without a key
        assert (server.status(), server.events()) == before


def test_the_receipt_accounts_for_every_label(serve):
    server = serve("--label-window", 1000)
    server.post({"logits": [[5, 1, 0, 0]] * 1500, "id": list(range(1500))})
    server.post({"ids": [1400, 1401], "labels": ["cat", "cat"]}, to="labels")
    records = {1400: "cat", 1401: "dog", 1402: "cat", 1403: "emu", 3: "cat", 9999: "cat", 9998: "cat"}
    receipt = server.post([{"id": key, "label": label} for key, label in records.items()], to="labels")
    assert [receipt[count] for count in ("matched", "unknown", "repeated", "conflicting")] == [2, 3, 1, 1]


@pytest.mark.parametrize(
    "body",
    [
        '{"id": "007", "label": "dog"}',
        '[{"id": "007", "label": "dog", "chance": 0.5}, {"id": "7", "label": null}]',
        '{"ids": ["007"], "labels": [1]}',
        '{"ids": ["007"], "labels": ["hound"]}',
        "id,label\n007,dog\n",
    ],
)
def test_each_way_to_write_a_label_finds_its_row_also_after_a_crash(body, serve):
    server = serve("--label-map", "hound=dog")
    server.post({"logits": [[0, 5, 0, 0], [5, 0, 0, 0]], "id": ["007", "7"]})
    assert server.post(body, to="labels")["matched"] == 1
    before = server.status()
    assert before["measured"]["accuracy"]["value"] == 1
    server.kill()
    assert serve("--label-map", "hound=dog").status() == before


def test_bad_labels_are_named_and_change_nothing(serve, reference, model):
    server, (predictions, _) = serve(), model.labelled(5)
    server.post(predictions)
    before = server.status()
    bodies = [
        {"labels": ["cat"]},
        {"ids": ["request-0"]},
        {"ids": ["request-0", "request-1"], "labels": ["cat"]},
        {"ids": ["request-0"], "labels": ["cat"], "chance": [7]},
        '{"ids": [',
        "",
    ]
    assert [server.send(body, "key", to="labels").status_code // 100 for body in bodies] == [4] * len(bodies)
    assert server.status() == before
    assert server.metrics()["leery_label_requests_total refused"] == len(bodies)

    unlabelled = serve(reference=reference.without_labels(), state="other")
    refusal = unlabelled.send({"ids": [1], "labels": ["cat"]}, to="labels")
    assert (refusal.status_code, "reference" in refusal.text) == (422, True)


@pytest.mark.parametrize("how", ["rows", "last", "the open change"])
def test_a_rebaseline_accepts_a_new_normal_and_keeps_the_history(how, serve, model, check_schema):
    server = serve()
    server.post(model.body(500))
    for _ in range(3):
        server.post(surer(model, 1000))
    server.stop()  # the rows must outlive the checkpoint
    server = serve()
    since = server.status()["episode"]["since"]

    body, count = {"rows": (surer(model, 1500), 1500), "last": ({"last": 2500}, 2500)}.get(how, ("", 3500 - since))
    receipt = server.post(body, "once", to="rebaseline")
    check_schema(receipt, "serve-rebaseline")
    assert (receipt["reference_rows"], receipt["state"], receipt["rows"]) == (count, "steady", 3500)
    assert [event["kind"] for event in server.events()] == ["start", "end"]

    server.kill()
    server = serve()
    assert server.post(body, "once", to="rebaseline") == receipt
    assert server.post(surer(model, 1000))["events"] == []
    (start,) = server.post(model.body(500))["events"]  # the old normal is a change
    assert (start["kind"], start["episode"]) == ("start", 2)


def test_a_rebaseline_that_cannot_be_made_says_why(serve, model):
    server = serve(constants={"leery.service.sidecar.LATEST_ROWS": 500})
    server.post(model.body(800))
    before = server.status()
    for body, cause in [
        ({}, "no change is open"),
        ({"last": 501}, "only the last 500 rows are kept"),
        ({"last": "all"}, "a number of rows"),
        ({"last": 3}, "rows"),
        ({"logits": [[1, 2, 3]] * 500}, "3 scores"),
    ]:
        refusal = server.send(body, to="rebaseline")
        assert (refusal.status_code, cause in refusal.text) == (422, True), refusal.text
    assert server.status() == before
