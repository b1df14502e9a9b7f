"""Replies as model servers log them, and numbers that only look like scores."""

import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import leery
from leery import InputError, LeeryWarning, Predictions
from tests.readers.bodies import read_body

CLASSES = ["spam", "billing", "refund"]
PROBS = [[0.7, 0.2, 0.1], [0.1, 0.6, 0.3], [0.25, 0.25, 0.5], [0.05, 0.9, 0.05]]
BEST, WINNERS = [0.7, 0.6, 0.5, 0.9], ["spam", "billing", "refund", "billing"]
USAGE = {"prompt_tokens": 31, "completion_tokens": 1, "total_tokens": 32}


def sorted_pairs(row):
    return sorted(zip(CLASSES, row, strict=True), key=lambda pair: -pair[1])


def tokens(row):
    top = [{"token": name, "logprob": float(np.log(p)), "bytes": list(name.encode())} for name, p in sorted_pairs(row)]
    return [top[0] | {"top_logprobs": top}]


def chat(row):
    choice = {"index": 0, "message": {"role": "assistant", "content": "..."}, "logprobs": {"content": tokens(row)}}
    return {"id": f"c{row}", "object": "chat.completion", "created": 1767225600, "choices": [choice], "usage": USAGE}


def completion(row):
    top = {name: float(np.log(p)) for name, p in sorted_pairs(row)}
    return {"object": "text_completion", "choices": [{"text": "...", "logprobs": {"top_logprobs": [top]}}]}


def response(row):
    message = {"type": "message", "content": [{"type": "output_text", "text": "...", "logprobs": tokens(row)}]}
    return {"object": "response", "output": [message], "usage": USAGE}


def vllm(rows):
    data = [{"index": 0, "label": sorted_pairs(row)[0][0], "probs": row, "num_classes": 3} for row in rows]
    return {"id": "classify-1", "object": "list", "created": 1767225600, "data": data, "usage": USAGE}


def kserve(rows, data=np.ravel):
    label = {"name": "label", "shape": [len(rows)], "datatype": "INT64", "data": np.argmax(rows, axis=1).tolist()}
    probs = {"name": "output__1", "shape": [len(rows), 3], "datatype": "FP32", "data": data(rows).tolist()}
    return {"model_name": "m", "id": "1", "outputs": [label, probs]}


def tf_rows(rows):
    return [
        dict(zip(("classes", "scores"), map(list, zip(*sorted_pairs(row), strict=True)), strict=True)) for row in rows
    ]


def in_a_batch(body):
    return {"id": "batch_req_1", "custom_id": "mine", "response": {"status_code": 200, "body": body}, "error": None}


REPLIES = {
    "chat": list(map(chat, PROBS)),
    "chat in a batch": [in_a_batch(chat(row)) for row in PROBS],
    "completions": list(map(completion, PROBS)),
    "responses": list(map(response, PROBS)),
    "vllm": [vllm([row]) for row in PROBS],
    "vllm, several inputs": [vllm(PROBS[:1]), vllm(PROBS[1:])],
    "vllm in a batch": [in_a_batch(vllm(PROBS))],
    "kserve": [kserve(PROBS[:3]), kserve(PROBS[3:])],
    "kserve, nested": [kserve(PROBS, np.array)],
    "tf predict": [{"predictions": tf_rows(PROBS[:2])}, {"predictions": tf_rows(PROBS[2:])}],
    "tf predict, by column": [{"outputs": pd.DataFrame(tf_rows(PROBS)).to_dict("list")}],
    "tf classify": [{"results": [list(map(list, sorted_pairs(row))) for row in PROBS]}],
    "tf classify, no names": [{"result": [[["", p] for p in row] for row in PROBS]}],
    "torchserve": [{"took": 0.25, "response": dict(sorted_pairs(row))} for row in PROBS],
    "any wrapping": [{"took": 0.25, "response": {"body": {"scores": row}}, "usage": USAGE} for row in PROBS],
}


def lines(values):
    return io.StringIO("".join(json.dumps(value) + "\n" for value in values))


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@pytest.mark.parametrize("server", REPLIES)
def test_replies_need_no_flags_as_a_log_or_as_requests(server):
    like = Predictions.from_probs(PROBS, classes=CLASSES)
    assert leery.read(lines(REPLIES[server])).confidence == pytest.approx(BEST)
    posted = Predictions.concat([read_body(reply, like=like) for reply in REPLIES[server]])
    for rows in posted, leery.read(lines(REPLIES[server]), like=like):
        assert (rows.confidence.tolist(), rows.predicted.tolist()) == (pytest.approx(BEST), WINNERS)
        assert rows.labels is None


@pytest.mark.parametrize("server", ["chat", "vllm", "any wrapping", "torchserve"])
def test_long_logs_and_frames_of_replies_read_the_same(server):
    log = [reply | {"id": f"r{at}"} for at, reply in enumerate(REPLIES[server] * 60)]
    assert leery.read(lines(log)).confidence == pytest.approx(BEST * 60)
    for source in REPLIES[server], pl.DataFrame(REPLIES[server]), io.StringIO(pd.DataFrame(REPLIES[server]).to_csv()):
        assert leery.read(source).confidence == pytest.approx(BEST)


def test_a_batch_job_is_joined_by_its_custom_id_and_its_failures_are_bad_rows():
    log = [{"custom_id": "x", "response": None, "error": {"code": "timeout"}}]
    log += [in_a_batch(chat(row)) | {"custom_id": name} for name, row in zip("abcd", PROBS, strict=True)]
    with pytest.warns(LeeryWarning, match="skipped 1"):
        rows = leery.read(lines(log), labels={"custom_id": ["d", "a"], "label": ["spam"] * 2}, skip_bad=True)
    assert (rows.correct.tolist(), rows.time[0]) == ([True, False, False, False], np.datetime64("2026-01-01"))


def test_a_chat_without_logprobs_says_what_to_ask_for():
    with pytest.raises(InputError, match="top_logprobs"):
        leery.read(lines([{"choices": [{"message": {"content": "spam"}, "logprobs": None}], "usage": USAGE}]))


def test_a_tensor_that_does_not_fill_its_shape_is_no_row_of_scores():
    reply = {"outputs": [{"name": "out", "shape": [2, 3], "data": [1.5, 2.5, -1.5, 0.5, 1.5]}]}
    with pytest.raises(InputError, match="no scores"):
        leery.read(reply)


@pytest.mark.parametrize("name", ["id", "request_id", "custom_id"])
def test_the_rows_of_one_reply_do_not_share_its_id(name):
    rows = leery.read(lines([{name: "r1", "labels": [0, 1]} | kserve([PROBS[0]] * 2)]))
    assert (rows.ids, rows.correct.tolist()) == (None, [True, False])


def test_vllms_winners_name_its_classes():
    assert leery.read(lines([vllm([row]) | {"label": "spam"} for row in PROBS])).correct.tolist() == [1, 0, 0, 0]


def test_classes_that_every_row_lists_in_one_order_keep_it():
    rows = leery.read([{"classes": CLASSES, "scores": row, "label": 1} for row in PROBS])
    assert rows.correct.tolist() == [False, True, False, True]


@pytest.mark.parametrize(
    ("data", "path"),
    [(lambda row: ",".join(map(str, row)) + "\n", ""), (lambda row: json.dumps({"out": [row]}), ".out[0]")],
)
def test_sagemakers_capture(data, path):
    log = [
        {"captureData": {"endpointOutput": {"data": data(row)}}, "eventMetadata": {"eventId": f"e{i}"}}
        for i, row in enumerate(PROBS)
    ]
    rows = leery.read(
        lines(log), columns={"scores": f"captureData.endpointOutput.data{path}", "id": "eventMetadata.eventId"}
    )
    assert (rows.confidence.tolist(), rows.ids[-1]) == (BEST, "e3")
    with pytest.raises(InputError, match=r"choose from .*'captureData\.endpointOutput\.data'"):
        leery.read(lines(log), columns={"scores": "captureData.output"})


def test_sparks_vectors_dense_or_sparse():
    def dense(row):
        return {"type": 1, "size": None, "indices": None, "values": row}

    sparse = {"type": 0, "size": 3, "indices": [1, 2], "values": [0.9, 0.1]}
    frame = pl.DataFrame({"probability": [*map(dense, PROBS[:3]), sparse], "rawPrediction": [dense([3.5, 1, 2])] * 4})
    assert leery.read(frame).confidence.tolist() == BEST
    assert leery.read(frame[:3]).confidence.tolist() == BEST[:3]


def test_tidymodels_binary_columns():
    rows = leery.read({".pred_class": ["no"], ".pred_yes": [0.3], ".pred_no": [0.7], "age": [0.5], "truth": ["no"]})
    assert (rows.classes, rows.correct.tolist()) == (("yes", "no"), [True])


FRAUD = [0.9, 0.2, 0.7, 0.4]
VECTORS = np.random.default_rng(0).normal(size=(4, 5)).tolist()


@pytest.mark.parametrize("name", ["fraud_probability", "churn_score", "p_default"])
@pytest.mark.parametrize(
    "others",
    [
        {"embedding": VECTORS},
        {"vec": VECTORS},
        {"ids": [[101, 7, 102]] * 4},
        {"counts": [USAGE] * 4},
        {"position": [{"lat": 59.9, "lon": 10.7}] * 4},
        {f"emb_{i}": [0.25, 0.5, 0.125, 0.75] for i in range(3)},
    ],
)
def test_a_column_that_says_what_it_is_outranks_one_with_the_shape(name, others):
    table = others | {name: FRAUD}
    assert leery.read(table).confidence == pytest.approx([0.9, 0.8, 0.7, 0.6])
    one = {key: column[0] for key, column in table.items()}
    assert read_body(one, like=Predictions.from_probs(FRAUD)).confidence.tolist() == [0.9]


@pytest.mark.parametrize("others", [{"credit_score": [700.5] * 4}, {"top_prob": BEST}, {"review_score": FRAUD}])
def test_a_feature_named_like_a_score_does_not_outrank_three_classes(others):
    assert leery.read({"vals": np.log(PROBS) + 2, "label": [0, 1, 2, 0]} | others).confidence == pytest.approx(BEST)


@pytest.mark.parametrize("table", [{"embedding": VECTORS}, {"usage": [USAGE] * 4}, {"counts": [USAGE] * 4}])
def test_what_is_no_score_is_never_the_last_resort(table):
    with pytest.raises(InputError, match="no scores were found"):
        leery.read(table | {"label": [0, 1, 0, 1]})


@pytest.mark.parametrize(
    "decisions", [[0, 1, 1], [0.0, 1.0, 1.0], [2, 0, 1], [-1, 1, 1], ["spam", "ok"], [True, False], [[0], [1]]]
)
def test_bare_decisions_are_refused(decisions):
    for source in decisions, {"predictions": decisions}, {"y_pred": decisions, "label": decisions}:
        with pytest.raises(InputError, match="decisions without scores"):
            leery.read(source)


def test_certain_probabilities_are_no_decisions():
    assert leery.read({"prob": [0, 1, 1]}).confidence.tolist() == [1, 1, 1]


@pytest.mark.parametrize("names", [["1", "2", "other"], ["1.1", "1.10", "1.2"], ["10", "2", "2b"], ["01", "1", "x"]])
@pytest.mark.parametrize(("scores", "label"), [(PROBS, "label"), (PROBS, "target"), (np.log(PROBS) + 2, "y_true")])
def test_class_names_are_text(names, scores, label):
    truth = [names[i] for i in (0, 1, 2, 0)]
    rows = leery.read(io.StringIO(pd.DataFrame(scores, columns=names).assign(**{label: truth}).to_csv(index=False)))
    assert (rows.confidence.tolist(), rows.correct.tolist()) == (pytest.approx(BEST), [True, True, True, False])
    assert set(rows.classes) == set(names)


@pytest.mark.parametrize("names", [["1", "2", "other"], ["1.1", "1.10", "1.2"]])
def test_class_names_are_text_without_labels(names):
    rows = leery.read(io.StringIO(pd.DataFrame(PROBS, columns=names).to_csv(index=False)))
    assert (rows.classes, rows.confidence.tolist()) == (tuple(names), BEST)


@pytest.mark.parametrize("scores", [[[2.5, -0.5], [0.5, 1.5]], [{"a": 2.5, "b": -0.5}, {"a": 0.5, "b": 1.5}]])
def test_scores_for_the_known_classes_outrank_a_feature_named_like_a_score(scores):
    rows = leery.read({"quality_score": [0.5, 0.25], "vals": scores, "label": ["a", "b"]}, classes=["a", "b"])
    assert rows.logits.tolist() == [[2.5, -0.5], [0.5, 1.5]]


def test_an_amount_beside_columns_named_after_the_classes_is_no_class():
    table = pd.DataFrame(PROBS, columns=CLASSES).assign(amount=[12.5, 80.25, 3.5, 41.0], label=WINNERS)
    assert leery.read(table).scores.tolist() == PROBS


def test_the_shared_cases(shared):
    folder = shared / "cases"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        options = {
            key: folder / each if key != "time_format" else each for key, each in expected.get("options", {}).items()
        }
        if expected.get("refused"):
            with pytest.raises(InputError):
                leery.read(folder / name)
            continue
        if "like" in options:
            with pytest.warns(LeeryWarning, match="taken for logits"):
                rows = leery.read(folder / name, like=leery.read(options["like"]))
        else:
            rows = leery.read(folder / name, **options)
        found = {
            "rows": len(rows),
            "confidence": round(rows.confidence.mean(), 5),
            "accuracy": rows.correct.mean(),
            "predicted": rows.predicted.tolist(),
            "first_time": None if rows.time is None else str(rows.time[0])[:16],
        }
        assert {key: found[key] for key in found.keys() & expected.keys()}.items() <= expected.items(), name
