"""Harm, late labels and a new normal, over HTTP."""

import re
import signal

import numpy as np
import pytest

import leery
from leery import Predictions

CHANGE = ("--alarm-on", "change")


def rows_in(body):
    return Predictions.from_logits(body["logits"], ids=body.get("ids"))


def part(body, rows):
    return {name: column[rows] for name, column in body.items()}


def accuracy(predictions, labels):
    return np.mean(np.array(["cat", "dog", "emu", "fox"])[np.argmax(predictions["logits"], axis=1)] == labels["labels"])


def surer(model, rows):
    """A harmless change: every decision is the same, and made with more confidence."""
    return {"logits": (3 * model.draw(rows)[0]).tolist()}


def test_labels_show_harm_that_the_outputs_do_not(serve, reference, model, check_schema):
    server = serve("--metric", "f1", "--margin", 0.1)
    monitor = leery.Monitor(reference, metric="f1", margin=0.1)
    predictions, labels = model.labelled(600, wrong=0.5)
    assert (server.post(predictions)["state"], monitor.update(rows_in(predictions))) == ("steady", [])

    receipt = server.post(labels, to="labels")
    check_schema(receipt, "serve-labels")
    assert (receipt["matched"], receipt["state"], receipt["alarming"]) == (600, "hurt", True)
    assert receipt["events"] == server.events() == [event.to_dict() for event in monitor.add_labels(**labels)] != []

    status = server.status()
    check_schema(status, "serve-status")
    assert (status["state"], status["labelled_rows"]) == ("hurt", 600)
    assert status["measured"]["accuracy"]["value"] == pytest.approx(accuracy(predictions, labels))
    assert "to accept it anyway" in server.send("", to="rebaseline").text


def test_labels_are_counted_once_and_survive_a_crash(serve, model):
    server, (predictions, labels) = serve(), model.labelled(300, wrong=0.5)
    server.post(predictions, "batch")
    first = server.send(labels, "batch", to="labels")  # each route has keys of its own
    before = server.status(), server.events()
    assert (first.json()["matched"], before[0]["state"]) == (300, "hurt")
    for ending in (signal.SIGKILL, signal.SIGTERM):
        server.stop(ending)
        server = serve()
        again = server.send(labels, "batch", to="labels")
        assert (again.content, again.headers["Idempotent-Replayed"]) == (first.content, "true")
        assert server.send(labels | {"labels": labels["labels"][::-1]}, "batch", to="labels").status_code == 409
        assert server.post(labels, to="labels")["repeated"] == 300  # even without a key
        assert (server.status(), server.events()) == before


def test_every_label_is_accounted_for_in_the_receipt_the_status_the_metrics_and_the_page(serve, check_schema):
    server = serve("--label-window", 1000)
    server.post({"logits": [[5, 1, 0, 0]] * 1500, "id": list(range(1500))})
    server.post({"ids": [1400, 1401], "labels": ["cat", "cat"]}, to="labels")
    records = {1400: "cat", 1401: "dog", 1402: "cat", 1403: "yak", 1404: "yak", 3: "cat", 9999: "cat", 9998: "cat"}
    records |= dict.fromkeys(range(1410, 1414), "unsure")
    receipt = server.post([{"id": key, "label": label} for key, label in records.items()], to="labels")
    counts = {"matched": 3, "unknown": 3, "repeated": 1, "corrected": 1, "no_answer": 4, "new_class": 2}
    assert {name: receipt[name] for name in counts} == counts

    server.kill()
    server = serve("--label-window", 1000)
    status, metrics, page = server.status(), server.metrics(), server.http.get("/?scripts=false").text
    check_schema(status, "serve-status")
    assert (status["labelled_rows"], status["unmatched_labels"], status["intake"]["new_classes"]) == (5, 3, {"yak": 2})
    assert (status["intake"]["labels"]["corrected"], status["intake"]["labels"]["no_answer"]) == (1, 4)
    names = "unmatched_labels", "corrected_labels_total", "no_answer_labels_total", "new_class_labels"
    assert [metrics[f"leery_{name}"] for name in names] == [3, 1, 4, 2]
    assert re.search(r"matching no row[^:]*: 3; corrected: 1; giving no answer: 4; .*yak.*: 2\.", page)
    assert server.post({"id": 1420, "label": "gnu"}, to="labels")["new_class"] == 1  # also when it comes alone


def test_early_labels_are_kept_also_through_a_kill(serve, model):
    (predictions, labels), server = model.labelled(400, wrong=0.5), serve()
    for half, ending in [(slice(200), signal.SIGTERM), (slice(200, None), signal.SIGKILL)]:
        assert server.post(part(labels, half), to="labels")["unknown"] == 200
        server.stop(ending)
        server = serve()
    assert server.status()["unmatched_labels"] == 400
    assert server.post(predictions)["state"] == "hurt"
    status = server.status()
    assert (status["labelled_rows"], status["unmatched_labels"]) == (400, 0)
    assert status["measured"]["accuracy"]["value"] == pytest.approx(accuracy(predictions, labels))


@pytest.mark.parametrize("column", [None, "labelled_at", "updated_at"])
def test_a_corrected_label_wins(column, serve, model):
    server, (predictions, labels) = serve(), model.labelled(300)
    wrong = {"ids": labels["ids"][:150], "labels": ["emu"] * 150}
    first, second = ({column: [f"2026-02-0{day}T09:00:00Z"] * 150} if column else {} for day in (1, 2))
    server.post(predictions)
    assert server.post(wrong | first, to="labels")["state"] == "hurt"
    mended = 150 - labels["labels"][:150].count("emu")
    receipt = server.post(part(labels, slice(150)) | second, to="labels")
    assert (receipt["corrected"], receipt["state"]) == (mended, "steady")
    server.kill()

    server = serve()
    if column:  # the old file comes again
        assert server.post(wrong | first, to="labels")["conflicting"] == mended
    server.post(part(labels, slice(150, None)), to="labels")
    status = server.status()
    assert (status["state"], status["labelled_rows"]) == ("steady", 300)
    assert status["measured"]["accuracy"]["value"] == pytest.approx(accuracy(predictions, labels))


def test_rows_that_come_twice_count_once_without_a_key(serve, model, tmp_path):
    (predictions, labels), server, once = model.labelled(900), serve(), serve(state="once")
    once.post(predictions)
    once.post(labels, to="labels")
    for rows, counts in [
        (slice(400), (400, 0)),
        (slice(400), (0, 400)),
        (slice(7, 8), (0, 1)),
        (slice(900), (500, 400)),
    ]:
        receipt = server.post(part(predictions, rows))
        assert (receipt["accepted"], receipt["repeated"]) == counts
    for _ in range(2):
        server.post(labels, to="labels")
    assert "dropped every row" not in server.log

    for ending in (signal.SIGKILL, signal.SIGTERM):
        server.stop(ending)
        server = serve()
        status, expected = server.status(), once.status()
        assert status["intake"]["repeated_rows"] == server.metrics()["leery_repeated_rows_total"] == 801
        assert status | {name: expected[name] for name in ("intake", "last_row_at")} == expected
    assert server.post(part(predictions, slice(300)))["repeated"] == 300
    for each in (server, once):
        each.post({"last": 900}, to="rebaseline")
    assert server.metrics()["leery_reference_confidence_ratio"] == once.metrics()["leery_reference_confidence_ratio"]


@pytest.mark.parametrize(("route", "mark"), [("labels?random=false", {}), ("labels", {"random": False})])
def test_complaints_that_are_marked_as_such_do_not_read_as_harm(route, mark, serve, model):
    server, (predictions, labels) = serve(), model.labelled(1000)
    errors = np.flatnonzero(np.array(model.classes)[np.argmax(predictions["logits"], axis=1)] != labels["labels"])
    complaints = {name: [column[row] for row in errors] for name, column in labels.items()}
    server.post(predictions)
    assert server.send(complaints, to="labels?random=never").status_code == 422
    receipt = server.post(complaints | mark, to=route)
    assert (receipt["matched"], receipt["state"]) == (len(errors), "steady")
    server.kill()
    status = serve().status()
    assert (status["state"], status["metrics"]["accuracy"]["value"] > 0.8) == ("steady", True)


def test_a_file_of_complaints_is_not_joined_to_every_post(serve):
    refused = serve("--nonrandom-labels", "complaints.csv")
    assert (refused.exit_status, "/v1/labels?random=false" in refused.log) == (2, True)


def test_an_empty_post_of_labels_and_one_of_no_answers_are_taken(serve, model):
    server, (predictions, labels) = serve(), model.labelled(300)
    server.post(predictions)
    bodies = ["", "[]", {"ids": [], "labels": []}, "id,label\n", labels | {"labels": ["unsure"] * 300}]
    assert [server.post(body, to="labels")["matched"] for body in bodies] == [0] * 5
    server.kill()
    status = serve().status()
    assert (status["state"], status["labelled_rows"], status["intake"]["labels"]["no_answer"]) == ("steady", 0, 300)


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
    ]
    assert [server.send(body, "key", to="labels").status_code // 100 for body in bodies] == [4] * len(bodies)
    assert server.status() == before
    assert server.metrics()["leery_label_requests_total refused"] == len(bodies)

    unlabelled = serve(reference=reference.without_labels(), state="other")
    refusal = unlabelled.send({"ids": [1], "labels": ["cat"]}, to="labels")
    assert (refusal.status_code, "reference" in refusal.text) == (422, True)


@pytest.mark.parametrize("how", ["rows", "last", "the open change"])
def test_a_rebaseline_accepts_a_new_normal_and_keeps_the_history(how, serve, model, check_schema):
    server = serve(*CHANGE)
    server.post(model.body(500))
    for _ in range(3):
        server.post(surer(model, 1000))
    server.stop()  # the rows must outlive the checkpoint
    server = serve(*CHANGE)
    since = server.status()["episode"]["since"]

    body, count = {"rows": (surer(model, 1500), 1500), "last": ({"last": 2500}, 2500)}.get(how, ("", 3500 - since))
    receipt = server.post(body, "once", to="rebaseline")
    check_schema(receipt, "serve-rebaseline")
    assert (receipt["reference_rows"], receipt["state"], receipt["rows"]) == (count, "steady", 3500)
    assert [event["kind"] for event in server.events()] == ["start", "end"]

    server.kill()
    server = serve(*CHANGE)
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


@pytest.mark.parametrize("rows_first", [True, False])
def test_an_undated_batch_that_is_retried_undoes_no_correction(rows_first, serve, model):
    server, (predictions, right) = serve(), model.labelled(300)
    wrong, mended = right | {"labels": ["emu"] * 300}, 300 - right["labels"].count("emu")
    if rows_first:
        server.post(predictions)
    for batch in (wrong, right):
        server.post(batch, to="labels")
    server.kill()
    server = serve()
    receipt = server.post(wrong, to="labels")
    assert (receipt["conflicting"], receipt["corrected"], server.post(predictions)["state"]) == (mended, 0, "steady")
    assert "send a new Idempotency-Key" in server.log
    assert server.post(wrong, "on purpose", to="labels")["state"] == "hurt"


def test_a_label_may_change_back_and_a_batch_may_recur_for_new_rows(serve):
    server = serve()
    server.post({"logits": [[5, 1, 0, 0]] * 2, "ids": [1, 2]})
    changes = [server.post({"id": 1, "label": label}, to="labels")["corrected"] for label in ("cat", "dog", "cat")]
    assert changes == [0, 1, 1]
    for day, labels in enumerate([["cat", "cat"], ["cat", "dog"], ["cat", "cat"]]):
        server.post({"logits": [[6 + day, 1, 0, 0]] * 2, "ids": [1, 2]})
        assert server.post({"ids": [1, 2], "labels": labels}, to="labels")["matched"] == 2
