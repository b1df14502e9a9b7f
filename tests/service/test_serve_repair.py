"""POST /v1/repair: it learns from posted labels, outlives a kill, and hides nothing from the monitor."""

import numpy as np

from leery import Predictions, Repair


def right(answer, labels):
    return np.mean(np.array(answer["predicted"]) == labels["labels"])


def test_it_learns_from_late_labels_and_keeps_that_through_a_kill(serve, reference, model, check_schema):
    server, (asked, truth) = serve(), model.labelled(500, wrong=1)
    before = server.post(asked, to="repair")
    check_schema(before, "serve-repair")
    assert not (before["active"] or any(before["changed"])) and before["ids"] == asked["ids"]

    rows, labels = model.labelled(300, wrong=1)
    server.post(rows)
    server.post(model.labelled(12_000)[0])
    server.post({"last": 2000}, to="rebaseline")  # which makes a checkpoint
    server.post(labels, to="labels")
    server.kill()
    server = serve()
    after, library = server.post(asked, to="repair"), Repair(reference)
    library.update(Predictions.from_logits(rows["logits"], labels["labels"], classes=model.classes))
    expected = library.apply(Predictions.from_logits(asked["logits"], classes=model.classes))
    assert np.mean(after["predicted"] == expected.predicted) > 0.98  # it weighs labels by all the window's rows
    assert right(after, truth) > right(before, truth) + 0.6

    server.kill()
    server = serve()
    assert server.post(asked, to="repair") == after
    server.post(asked | truth)
    standing, status = server.get("/v1/repair"), server.status()
    check_schema(standing, "serve-repair-status")
    assert standing["effect"]["labels"] == 800 and standing["effect"]["gain"]["low"] > 0.3
    assert (status["state"], status["rows"]) == ("hurt", 12_800)


def test_early_labels_count_corrections_undo_and_complaints_do_not(serve, model):
    server, asked = serve("--skip-bad"), model.body(20)
    rows, labels = model.labelled(300)
    wrong = labels | {"labels": [*labels["labels"][1:], "cat"]}
    rows["logits"][5] = [None] * 4
    server.post(wrong, to="labels")
    server.post(rows)
    assert server.post(asked, to="repair")["active"]
    server.post(labels, to="labels")
    standing = server.get("/v1/repair")
    assert not standing["active"] and standing["effect"]["labels"] == 299 and standing["effect"]["raw"] > 0.85

    rows, labels = model.labelled(2000, wrong=1)
    server.post(rows)
    server.post({name: column[::10] for name, column in labels.items()}, to="labels?random=false")
    assert server.get("/v1/repair") == standing
    assert server.send({"logits": [[None, 1, 2, 3]]}, to="repair").status_code == 422


def test_labels_wait_while_their_chances_leave_most_rows_out(serve, model):
    server, (rows, labels) = serve(), model.labelled(2000)
    server.post(rows)
    for start, learnt in ((0, 0), (5, 400)):
        half = {name: column[start::10] for name, column in labels.items()}
        server.post(half | {"chance": [0.2] * 200}, to="labels")
        assert (server.get("/v1/repair")["effect"] or {"labels": 0})["labels"] == learnt


def test_costs_choose_the_decisions_and_a_log_of_winners_has_no_repair(serve, reference):
    server = serve("--cost", "cat:dog=200")
    assert server.post({"logits": [[5, 6, 0, 0], [0, 20, 0, 0]]}, to="repair")["predicted"] == ["cat", "dog"]
    winners = Predictions.from_top(reference.confidence, reference.predicted, reference.labels)
    refusal = serve(reference=winners, state="other").send({"logits": [[5, 6, 0, 0]]}, to="repair")
    assert (refusal.status_code, "every class's score" in refusal.text) == (404, True)
