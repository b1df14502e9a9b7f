"""Labels that come apart find their rows, and ids, features and embeddings come along."""

import io
import json
import logging
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import leery
from leery import InputError, LeeryWarning, Predictions
from leery.inputs import open_inputs, open_log
from leery.labels import LabelCounts
from leery.options import Reading
from leery.predictions import aligned
from leery.readers import read_labelled, read_labels, spare_columns
from leery.readers.formats.stream import Pace
from tests.readers.bodies import read_body

FIXTURES = Path(__file__).parents[1] / "fixtures" / "predictions"
PROB = [0.9, 0.2, 0.7, 0.4]


def csv(text):
    return io.StringIO(text)


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr("leery.readers.reading.LIVE", Pace(20, live=True))
    monkeypatch.setattr("leery.readers.reading.WHOLE", Pace(20, live=False))


@pytest.mark.parametrize("key", ["id", "requestId", "order_id", "Transaction ID", "filename"])
@pytest.mark.parametrize("ids", [[11, 12, 13, 14], ["a", "b", "007", "7"]])
def test_any_shared_key_joins_any_subset_in_any_order(key, ids):
    rows = leery.read({key: ids, "prob": PROB}, labels=csv(f"{key},truth\n{ids[3]},0\n{ids[0]},1\n{ids[2]},0\n"))
    assert (rows.labels.tolist(), rows.ids.tolist()) == ([1, None, 0, 0], ids)


def test_the_key_that_tells_rows_apart_wins():
    log = {"user_id": [1, 1, 2, 2], "order_id": [5, 6, 7, 8], "prob": PROB}
    labels = {"user_id": [2, 1, 2, 1], "order_id": [8, 6, 7, 5], "label": [0, 0, 1, 1]}
    assert leery.read(log, labels=labels).labels.tolist() == [1, 0, 1, 0]


def test_a_key_that_only_groups_rows_keeps_them_in_order():
    log = {"user_id": [1, 1, 2, 2], "prob": PROB}
    assert leery.read(log, labels={"user_id": [1, 1, 2, 2], "label": [1, 0, 1, 0]}).correct.all()
    with pytest.raises(InputError, match="two different labels"):
        leery.read(log, labels={"user_id": [2, 1, 2, 1], "label": [1, 1, 0, 0]})


def test_a_frames_index_is_a_key_unless_it_was_reset():
    labels = ",label\n3,1\n0,0\n2,1\n1,0\n"
    assert leery.read(csv(",prob\n0,0.2\n3,0.9\n1,0.2\n2,0.7\n"), labels=csv(labels)).correct.all()
    reset = ",prob\n0,0.9\n1,0.2\n2,0.7\n3,0.4\n"
    with pytest.raises(InputError, match="in another order"):
        leery.read(csv(reset), labels=csv(labels))
    assert leery.read(csv(reset), labels=csv(labels), columns={"id": None}).correct.all()
    assert leery.read(csv(reset), labels=csv(",label\n31,1\n5,0\n2,1\n17,0\n")).correct.all()
    assert leery.read(csv(",prob\n31,0.9\n0,0.2\n2,0.7\n"), labels=csv(",label\n0,1\n1,0\n2,1\n")).correct.all()


def test_labels_given_apart_correct_the_rows_own():
    log = {"id": [1, 2, 3], "prob_a": [0.9] * 3, "prob_b": [0.1] * 3, "label": ["a", "NA", None]}
    assert leery.read(log, labels={"id": [2, 1], "label": [1, 0]}).labels.tolist() == ["a", "b", None]
    assert leery.read(log, labels={"id": [1, 2, 3], "label": [1, 1, 1]}).labels.tolist() == ["b"] * 3
    other = {"id": [1], "label": ["b"], "by": ["me"]}
    assert leery.read(log, labels=other).label_counts == LabelCounts(given=1, matched=1, corrected=1)
    assert leery.read(log, labels={"id": [1, 2], "label": ["unsure", 0]}).labels.tolist() == ["a", "a", None]
    assert leery.read(log, labels=other, columns={"label": None}).labels.tolist() == ["b", None, None]


def test_ids_under_two_names():
    log = {"event_id": list("abcd"), "prob": PROB}
    assert leery.read(log, labels={"id": ["d", "a"], "label": [0, 1]}).labels.tolist() == [1, None, None, 0]
    log = {"ref": [5, 6, 7, 8], "prob": PROB}
    rows = leery.read(log, labels={"id": [8], "outcome": [0], "by": ["x"]}, columns={"id": "ref", "label": "outcome"})
    assert rows.labels.tolist() == [None, None, None, 0]


def test_a_folder_of_daily_files_is_joined_to_every_piece(tmp_path, small_pieces, caplog):
    (tmp_path / "day=1").mkdir()
    (tmp_path / "day=1" / "a.csv").write_text("label;id\n1;3,0\nNA;4\n")
    (tmp_path / "day=1" / "none.csv").write_text("id,label\n")
    (tmp_path / "day=1" / "b.jsonl").write_text(
        '{"id": "4", "label": 0}\n{"id": 3, "label": 1}\n{"id": 9, "label": 1}\n'
    )
    log = "id,prob\n" + "".join(f"{i},{p}\n" for i, p in enumerate(PROB, 1))
    with caplog.at_level(logging.INFO, "leery"):
        pieces = list(open_log(csv(log), Reading(labels=tmp_path / "day=1"), like=Predictions.from_probs(PROB)))
    assert len(pieces) > 1
    assert Predictions.concat(pieces).labels.tolist() == [None, None, 1, 0]
    assert caplog.messages[-1].startswith("2 of 3 labels matched")


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"id": ["x", "y"], "label": [1, 0]}, "none of the 2 labels matches"),
        ({"id": [1], "a": [1], "b": [0]}, "--column labels:label=NAME"),
    ],
)
def test_labels_that_cannot_be_joined(labels, message):
    with pytest.raises(InputError, match=message):
        leery.read({"id": [1, 2, 3, 4], "prob": PROB}, labels=labels)


@pytest.mark.parametrize(
    ("log", "labels"),
    [
        ({"request_id": list("abcd")}, {"source-ref": ["s3://d", "s3://c", "s3://b", "s3://a"]}),
        ({"request_id": list("abcd")}, {"annotator": ["me"] * 4}),
        ({"ref": [1, 2, 3, 4]}, {"id": [4, 3, 2, 1]}),
        ({"age": [31, 32, 33, 33]}, {"age": [33, 33, 32, 31]}),
        ({"user_id": [1, 1, 2, 2]}, {"id": [0, 1, 2, 3]}),
        ({}, {"file": list("dcba")}),
    ],
)
def test_only_a_bare_list_is_taken_in_order_unasked(log, labels):
    log, labels = log | {"prob": PROB}, labels | {"label": [1, 0, 1, 0]}
    with pytest.raises(InputError, match=r"no column of ids that the rows have too.*--column id= "):
        leery.read(log, labels=labels)
    assert leery.read(log, labels=labels, columns={"id": None}).correct.all()
    assert leery.read(log, labels={"label": labels["label"]}).correct.all()


@pytest.mark.parametrize(
    ("log", "theirs"),
    [
        ({"request_id": [1, 2, 3, 4]}, "request_id"),
        ({"id": [1, 2, 3, 4]}, "prediction_id"),
        ({"id": [4, 2, 3, 1], "request_id": [1, 2, 3, 4]}, "request_id"),
        ({"id": [1, 2, 3, 4], "order_id": [1, 2, 3, 4]}, "order_id"),
        ({"id": [5, 6, 7, 8], "order_id": [1, 2, 3, 4]}, "order_id"),
        ({"id": [1, 2, 3, 4], "number": [1, 2, 3, 4]}, "number"),
        ({"request_id": [1, 2, 3, 4], "order_id": [1, 2, 3, 4]}, "order_id"),
    ],
)
def test_an_exports_own_ids_are_not_the_rows(log, theirs):
    export = {"id": [1, 2, 3, 4], theirs: [4, 3, 2, 1], "annotator": [1] * 4, "label": [0, 1, 0, 1]}
    assert leery.read(log | {"prob": PROB}, labels=export).correct.all()
    if theirs not in ("order_id", "number"):
        assert read_labels(export).ids.to_list() == [4, 3, 2, 1]


def test_ids_that_may_be_an_exports_own_are_asked_about():
    log, export = {"id": [1, 2, 3, 4], "prob": PROB}, {"id": [1, 2, 3], "log_id": [3, 2, 1], "label": [1, 0, 1]}
    for read in lambda: leery.read(log, labels=export), lambda: read_labels(export):
        with pytest.raises(InputError, match="--column id=id or --column id=log_id"):
            read()
    assert read_labels(export, columns={"id": "log_id"}).ids.to_list() == [3, 2, 1]
    export = {"id": [1, 2, 3], "request": [3, 2, 1], "label": [1, 0, 0]}
    with pytest.raises(InputError, match="--column id=request"):
        leery.read(log, labels=export)
    assert leery.read(log, labels=export, columns={"id": "request"}).labels.tolist() == [0, 0, 1, None]


def test_a_log_that_is_written_again_with_labels_may_be_its_own_labels(small_pieces):
    log, like = "id,prob,label\n1,0.9,\n2,0.2,0\n3,0.7,0\n1,0.9,1\n3,0.7,1\n", Predictions.from_probs(PROB)
    pieces = aligned(open_log(csv(log), Reading(labels=csv(log)), like=like), like)
    for rows in leery.read(csv(log)), Predictions.concat(list(pieces)):
        assert rows.distinct().labels.tolist() == [1, 0, 1]


def test_late_labels_go_by_the_same_ids_as_their_log(tmp_path):
    (log := tmp_path / "log.csv").write_text("id,order_id,prob\n1,3,0.9\n2,1,0.2\n3,2,0.7\n")
    export = {"id": [1, 2, 3], "order_id": [2, 3, 1], "label": [1, 1, 0]}
    with pytest.raises(InputError, match="say --column id=order_id"):
        read_labels(export, log=log)
    assert read_labels(export, log=log, columns={"id": "order_id"}).ids.to_list() == [2, 3, 1]
    assert read_labels(export | {"order_id": [3, 1, 2]}, log=log).ids.to_list() == [1, 2, 3]


def test_file_names_join_a_log_that_came_twice():
    rows = leery.read({"file": list("abcd") * 2, "prob": PROB * 2}, labels={"file": ["d", "a"], "label": [0, 1]})
    assert rows.distinct().labels.tolist() == [1, None, None, 0]


@pytest.mark.parametrize("spelt", [lambda each: each.bytes, str])
def test_uuids_in_bytes_match_their_text(spelt, tmp_path):
    ids = [uuid.uuid5(uuid.NAMESPACE_OID, name) for name in "abcd"]
    pl.DataFrame({"id": [each.bytes for each in ids], "prob": PROB}).write_parquet(tmp_path / "log")
    pl.DataFrame({"id": [spelt(each) for each in ids[::-1]], "label": [0, 1, 0, 1]}).write_parquet(tmp_path / "labels")
    rows = leery.read(tmp_path / "log", labels=tmp_path / "labels")
    assert rows.correct.all() and rows.ids.tolist() == list(map(str, ids))
    assert rows.with_labels([ids[0].bytes], [0]).with_labels([ids[1]], [1]).labels.tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize("when", ["labelled_at", "Updated At"])
def test_the_latest_label_wins_over_the_later_file(when, tmp_path):
    (tmp_path / "1.csv").write_text(f"id,outcome,{when}\n1,1,2026-04-02\n2,1,2026-04-01\n3,0,\n")
    (tmp_path / "2.csv").write_text(f"id,outcome,{when}\n1,0,2026-04-01\n2,0,2026-04-02\n3,1,\n9,1,\n")
    rows = leery.read({"id": [1, 2, 3, 4], "prob": PROB}, labels=tmp_path)
    assert (rows.labels.tolist(), rows.label_counts) == ([1, 0, 1, None], LabelCounts(4, 3, 3))
    with pytest.raises(InputError, match="'last week', so there is no telling"):
        read_labels(f"id,label,{when}\n1,1,last week\n".encode())


def test_a_log_that_came_twice_takes_corrected_labels_once(small_pieces):
    log = "id,prob\n" + "1,0.9\n2,0.2\n3,0.7\n" * 2
    rows = leery.read(csv(log), labels={"id": [3, 1, 3], "label": [0, 1, 1]}).distinct()
    assert (rows.labels.tolist(), rows.duplicates, rows.label_counts) == ([1, None, 1], 3, LabelCounts(2, 2, 1))


def test_labels_that_were_not_drawn_at_random():
    log, complaints = {"id": [1, 2, 3, 4], "prob": PROB}, {"id": [2, 3], "label": [1, 0]}
    rows = leery.read(log, labels={"id": [1, 2], "label": [1, 0], "chance": [0.5] * 2}, nonrandom_labels=complaints)
    assert (rows.labels.tolist(), rows.chance[:3].tolist()) == ([1, 1, 0, None], [0.5, 1, 1])
    assert leery.read(log, nonrandom_labels=complaints).chance[1:3].tolist() == [1, 1]
    for found in read_labels(complaints, random=False), read_labels(complaints | {"random": False}):
        assert found.chance.tolist() == [1, 1]


def test_no_answer_is_not_a_third_class_and_a_class_may_be_called_skip():
    log = {"id": [1, 2, 3], "prob_fraud": PROB[:3]}
    rows = leery.read(log, labels={"id": [1, 2, 3], "label": ["fraud", "ok", "unsure"]})
    assert rows.labels.tolist() == ["fraud", "ok", None]
    winners = {"id": [1, 2], "predicted": ["skip", "play"], "confidence": [0.9, 0.8]}
    assert leery.read(winners, labels={"id": [2, 1], "label": ["play", "skip"]}).correct.all()


TODO = "id,period,predicted,confidence,chance,label\n{},w1,1,0.7,0.5,0\n{},w1,1,0.9,0.25,1\n{},w1,0,0.6,0.5,\n"


@pytest.mark.parametrize(
    ("log", "todo"),
    [
        ({"id": list("abcd")}, TODO.format(*"cad")),
        ({"request_id": ["-a", "b", "=c", "d"]}, TODO.format("'=c", "'-a", "d")),
        ({}, TODO.format(2, 0, 3)),
        ({}, "\ufeff" + TODO.format(2, 0, 3).replace(",", ";").replace(".", ",").replace("\n", "\r\n") + ";;;;;\r\n"),
    ],
)
def test_a_half_filled_sample_is_a_labels_file(log, todo):
    rows = leery.read(log | {"prob": PROB}, labels=csv(todo))
    assert rows.labels.tolist() == [1, None, 0, None]
    assert rows.chance[rows.labelled].tolist() == [0.25, 0.5]


def test_a_samples_ids_are_not_taken_for_row_numbers_if_they_are_none():
    with pytest.raises(InputError, match=r"confidences differ.*--column id=NAME"):
        leery.read({"order": [1, 3, 0, 2], "prob": PROB}, labels=csv(TODO.format(0, 1, 2)))
    with pytest.raises(InputError, match="are not the rows', since the confidences differ"):
        leery.read({"id": [1, 2, 3, 4], "prob": PROB}, labels=csv(TODO.format(1, 2, 3)))


def test_labels_as_numpy_writes_them():
    np.savetxt(file := io.BytesIO(), [1, 0, 1, 0])
    assert leery.read({"prob": PROB}, labels=io.BytesIO(file.getvalue())).correct.all()


def test_row_numbers_count_the_rows_that_were_skipped(small_pieces):
    with pytest.warns(LeeryWarning, match="skipped 1"):
        rows = leery.read(csv("prob\n0.9\nbad\n0.7\n0.4\n"), labels=csv(TODO.format(2, 0, 3)), skip_bad=True)
    assert rows.labels.tolist() == [1, 0, None]


def test_labels_by_id_name_a_lone_scores_classes():
    rows = leery.read({"id": [1, 2], "prob_fraud": [0.9, 0.2]}, labels={"id": [2, 1], "label": ["ok", "fraud"]})
    assert rows.correct.all()


@pytest.mark.parametrize(
    "body",
    [
        {"ids": ["b", "a", "c"], "labels": ["dog", "cat", None]},
        [{"id": "b", "label": "dog"}, {"id": "a", "label": "cat"}],
        {"labels": [{"id": "b", "label": "dog"}, {"id": "a", "label": "cat"}]},
        b'{"id": "b", "label": "dog"}\n{"id": "a", "label": "cat"}',
        b"requestId,label\nb,dog\na,tabby\n",
    ],
)
def test_labels_in_a_request(body):
    found = read_labels(body, label_map={"tabby": "cat"})
    assert {key: name for key, name in zip(found.ids, found.labels.to_list(), strict=True) if name} == {
        "a": "cat",
        "b": "dog",
    }


def test_labels_that_have_yet_to_arrive(tmp_path):
    for source in tmp_path, b"", b"id,label\n", b"[]", b'{"ids": [], "labels": []}':
        assert len(read_labels(source, empty_ok=True).ids) == 0
        with pytest.raises(InputError, match=r"empty|no file"):
            read_labels(source)
    with pytest.raises(InputError, match="no such file"):
        read_labels(tmp_path / "misspelt", empty_ok=True)


def test_labels_in_a_request_need_ids():
    with pytest.raises(InputError, match="no ids"):
        read_labels({"labels": ["cat"]})


def test_pandas_integers_with_gaps_keep_their_digits_and_any_name_will_do():
    frame = pd.DataFrame({"id": pd.array([2**60 + 1, None], dtype="Int64"), "^a$": ["x", None], "prob": [0.9, 0.2]})
    rows = leery.read(frame, features=True)
    assert (rows.ids.tolist(), rows.features.rows()) == ([2**60 + 1, None], [("x",), (None,)])


def test_ids_in_a_request():
    like = Predictions.from_probs(PROB)
    assert read_body({"id": "a", "probs": [[0.3, 0.7]]}, like=like).ids.tolist() == ["a"]
    assert read_body({"ids": [4, 5], "probs": [0.3, 0.7]}, like=like).ids.tolist() == [4, 5]
    assert read_body({"id": "batch", "probs": [[0.3, 0.7]] * 2}, like=like).ids is None


WIDE = 'id,zip,age,rate,member,city,prob\n1,007,31,"0,5",True,Oslo,0.9\n2,120,NA,2,False,NA,0.2\n'


def test_features_of_a_csv_get_their_types_and_text_stays_text():
    assert leery.read(csv(WIDE)).features is None
    assert spare_columns(csv(WIDE)) == ["zip", "age", "rate", "member", "city"]
    rows = leery.read(csv(WIDE), features=True)
    assert rows.features.rows() == [("007", 31, 0.5, True, "Oslo"), ("120", None, 2.0, False, "NA")]
    later = leery.read(csv("zip,prob\n120,0.5\n"), like=rows, features=["zip"])
    assert later.features["zip"].to_list() == ["120"]
    with pytest.raises(InputError, match=r"no column 'agee' for the features; choose from .*'age'"):
        leery.read(csv(WIDE), features=["agee"])


def test_a_feature_that_turns_to_text_loses_nothing(small_pieces):
    rows = leery.read(csv("size,prob\n1,0.9\n2,0.2\n3,0.3\n4,0.2\n5,0.2\nlarge,0.4\n"), features=True)
    assert rows.features["size"].to_list() == ["1", "2", "3", "4", "5", "large"]


@pytest.mark.parametrize("form", ["parquet", "ndjson"])
def test_typed_features_and_embeddings_come_through_every_piece(form, tmp_path, small_pieces):
    vectors = np.arange(8, dtype=np.float32).reshape(4, 2)
    frame = pl.DataFrame({"code": list("1234"), "size": [1, 2, 3, 4], "spare": 0.5, "embedding": vectors, "prob": PROB})
    getattr(frame, f"write_{form}")(tmp_path / "log")
    pieces = list(leery.read_pieces(tmp_path / "log", features=["code", "size"]))
    rows = Predictions.concat(pieces)
    assert len(pieces) > 1
    assert rows.features.equals(frame["code", "size"])
    assert rows.embeddings.tolist() == vectors.tolist()


def test_embeddings_in_a_column_for_each_element():
    table = {"h0": [1.0, 2.0], "h1": [3.0, 4.0], "prob": [0.9, 0.2]}
    assert leery.read(table, columns={"embedding": "h*"}).embeddings.tolist() == [[1, 3], [2, 4]]


def test_a_broken_embedding_stops_only_those_who_ask_for_it():
    table = {"embedding": [[1.0, 2.0], None], "prob": [0.9, 0.2]}
    with pytest.warns(LeeryWarning, match="left out"):
        assert leery.read(table).embeddings is None
    with pytest.raises(InputError, match="row 1, column 'embedding', is no whole vector"):
        leery.read(table, columns={"embedding": "embedding"})


def test_features_in_a_nested_record():
    lines = [{"features": {"age": age}, "user": {"plan": "a"}, "prob": 0.5} for age in (30, 40)]
    text = "\n".join(map(json.dumps, lines))
    assert leery.read(csv(text), features=True).features.to_dict(as_series=False) == {"age": [30, 40]}
    assert leery.read(csv(text), features=["user.plan"]).features.rows() == [("a",), ("a",)]


def with_everything():
    features = {"label": ["007", None], "a.b": [1.5, 2.5]}
    extras = {"ids": ["x", "y"], "features": features, "embeddings": [[1, 2], [3, 4]], "chance": [0.5, 1]}
    return Predictions.from_probs([[0.6, 0.4]] * 2, ["a", "b"], classes=["a", "b"], predicted=["b", "a"], **extras)


def test_all_that_was_saved_comes_back(tmp_path):
    rows = with_everything()
    rows.save(tmp_path / "saved")
    for back in leery.read(tmp_path / "saved"), leery.read(FIXTURES / "format-2-everything.parquet"):
        assert (back.spec, back.features.equals(rows.features)) == (rows.spec, True)
        for name in ("ids", "labels", "predicted", "confidence", "chance", "embeddings"):
            assert getattr(back, name).tolist() == getattr(rows, name).tolist()
    assert leery.read(tmp_path / "saved", classes=["c", "d"]).predicted.tolist() == ["d", "c"]


@pytest.mark.parametrize(
    ("table", "likely"),
    [
        ({"Purchase": list("abab"), "prediction_label": list("abba"), "prediction_score": [0.9] * 4}, "Purchase"),
        ({"intent": list("abab"), "intent_prediction": [{"name": n, "confidence": 0.9} for n in "abba"]}, "intent"),
    ],
)
def test_a_file_that_needs_labels_is_told_where_they_may_be(table, likely):
    table = {"text": list("wxyz")} | table
    with pytest.raises(InputError, match=f"no labels; '{likely}' could hold them.*--column label=NAME"):
        read_labelled(table)
    assert read_labelled(table, columns={"label": likely}).correct.tolist() == [True, True, False, False]


def test_a_list_of_file_names_is_several_files(tmp_path):
    (tmp_path / "1.csv").write_text("id,label\n1,1\n")
    (tmp_path / "2.csv").write_text("id,label\n3,0\n")
    rounds = [str(tmp_path / name) for name in ("1.csv", "2.csv")]
    assert leery.read({"id": [1, 2, 3, 4], "prob": PROB}, labels=rounds).labels.tolist() == [1, None, 0, None]


@pytest.mark.filterwarnings("error")
def test_an_id_column_that_only_the_labels_have_leaves_the_reference_its_own():
    rows = pl.DataFrame({"id": [5, 3, 8, 1], "prob": [0.9, 0.2, 0.7, 0.4], "label": [1, 0, 1, 0]})
    config = Reading(labels=rows.select("label", Key="id"), columns={"id": "Key"})
    reference, (log,) = open_inputs(rows, rows.drop("label"), config, features=True)
    assert (reference.features, reference.ids.tolist(), log.correct.all()) == (None, [5, 3, 8, 1], True)
