"""`explain` on made-up logs, where what went wrong is known, and on two real streams."""

from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import precision_recall_fscore_support

import leery
from leery.estimation import Estimator
from leery.explaining import Excerpt, causes_of, classes_of, excerpts

CLASSES = np.array(["cat", "dog", "fox"])
BROKEN = (pl.col("shop") == "north") & (pl.col("size") > 10)


def table(rows=4000, seed=0, mix=(1, 1, 1), dark=0.15):
    """Ten days of a calibrated model, which is worse on foxes and in the dark."""
    rng = np.random.default_rng(seed)
    label = rng.choice(3, rows, p=np.divide(mix, sum(mix)))
    in_the_dark = rng.random(rows) < dark
    centres = np.array([[3, 0], [0, 1.5], [0, 0]]) * np.where(in_the_dark, 0.2, 1.5)[:, None, None]
    seen = centres[np.arange(rows), label] + rng.normal(size=(rows, 2))
    probs = np.exp(-((seen[:, None] - centres) ** 2).sum(axis=2) / 2) * [1, 1, 0.5]
    return pl.DataFrame(probs / probs.sum(axis=1, keepdims=True), [f"prob_{name}" for name in CLASSES]).with_columns(
        id=np.arange(rows),
        time=np.datetime64("2024-03-01", "us") + np.arange(rows) * np.timedelta64(864_000_000_000 // rows, "us"),
        shop=rng.choice(["north", "south", "east", "west"], rows),
        size=rng.normal(10, 2, rows),
        light=np.where(in_the_dark, "dark", "bright"),
        label=CLASSES[label],
    )


REFERENCE, LOG = table(), table(seed=1)


def relabelled(log, where):
    """These rows are made wrong."""
    turned = pl.Series(predicted(log)).replace({"cat": "dog", "dog": "fox", "fox": "cat"})
    return log.with_columns(label=pl.when(where).then(turned).otherwise("label"))


def few_labels(log, one_in=4):
    return log.with_columns(pl.when(pl.col("id") % one_in == 0).then("label"))


def predicted(log):
    return CLASSES[log.select("^prob_.*$").to_numpy().argmax(axis=1)]


def accuracy(log):
    return (predicted(log) == log["label"].to_numpy()).mean()


def test_with_every_label_the_classes_are_exact_and_add_up():
    log = table(seed=1, mix=(1, 1, 4))
    why = leery.explain(REFERENCE, log)
    for when, rows in (("then", REFERENCE), ("now", log)):
        precision, recall, _, support = precision_recall_fscore_support(rows["label"], predicted(rows))
        for each, *truth in zip(
            sorted(why.classes, key=lambda each: each.name), precision, recall, support / 4000, strict=True
        ):
            assert [getattr(of, when).value for of in (each.precision, each.recall, each.share)] == pytest.approx(truth)
    fox, foxes = why.classes[0], log.filter(label="fox")
    assert (fox.name, fox.share_moved, fox.recall_fell) == ("fox", True, False)
    assert fox.confusions[0].now == pytest.approx((predicted(foxes) == fox.confusions[0].predicted).mean())
    assert sum(each.fall for each in why.classes) == pytest.approx(accuracy(REFERENCE) - accuracy(log))


def test_a_label_that_the_model_has_never_seen_is_named():
    log = LOG.with_columns(label=pl.when(pl.col("id") % 5 == 0).then(pl.lit("yak")).otherwise("label"))
    with pytest.warns(leery.LeeryWarning):
        why = leery.explain(REFERENCE, log)
    assert (why.classes[0].name, why.classes[0].new, why.classes[0].share.now.value) == ("yak", True, 0.2)
    assert why.causes[0].name == "class_mix" and "never seen (yak)" in why.summary["Classes"]


def test_a_planted_slice_is_one_finding_with_its_true_figures():
    log = relabelled(LOG, BROKEN)
    (found,) = leery.explain(REFERENCE, few_labels(log)).slices
    assert found.text == "shop = north and size > 10"
    assert found.rows == len(log.filter(found.expr))
    assert found.then == pytest.approx(accuracy(REFERENCE.filter(BROKEN)))
    assert found.low <= accuracy(log.filter(BROKEN)) <= found.high
    assert found.fall == pytest.approx((len(LOG.filter(BROKEN)) / 4000) * accuracy(REFERENCE.filter(BROKEN)))


@pytest.mark.parametrize(
    ("reference", "log"),
    [
        (REFERENCE, LOG),
        (relabelled(REFERENCE, BROKEN), relabelled(LOG, BROKEN)),
    ],
    ids=["no change", "always overconfident"],
)
def test_no_slice_and_no_fault_is_named_without_cause(reference, log):
    why = leery.explain(reference, few_labels(log))
    assert why.slices == why.faults == ()


def test_an_even_fall_seldom_has_a_slice():
    draws = ((table(seed=seed), relabelled(table(seed=seed + 50), pl.col("id") % 5 == 0)) for seed in range(20))
    found = [leery.explain(reference, few_labels(log)) for reference, log in draws]
    assert all(why.fell for why in found) and sum(bool(why.slices) for why in found) <= 2


def test_a_slice_is_found_whose_conditions_each_show_only_a_slight_fall():
    corner = (pl.col("shop") == "north") & (pl.col("size") > 12) & (pl.col("hour") > 19)
    reference, log = (table(30_000, seed).with_columns(hour=pl.col("id") % 24) for seed in (0, 1))
    (found,) = leery.explain(reference, relabelled(log, corner)).slices
    assert found.text == "shop = north and size > 12 and hour > 19"


def test_labels_count_by_their_chances():
    log = relabelled(LOG, BROKEN)
    chance = np.where(log["shop"] == "north", 0.8, 0.1)
    labels = log.select("id", "label", chance=chance).filter(np.random.default_rng(0).random(4000) < chance)
    why = leery.explain(REFERENCE, log.drop("label"), labels=labels)
    assert why.fall == pytest.approx(accuracy(REFERENCE) - accuracy(log), abs=0.03)
    assert why.slices[0].share == pytest.approx(len(log.filter(BROKEN)) / 4000, abs=0.01)


def test_without_labels_it_says_only_where_the_outputs_moved():
    dim = table(seed=2, dark=1).filter(shop="east")
    why = leery.explain(REFERENCE.drop("light"), pl.concat([LOG.filter(pl.col("shop") != "east"), dim]).drop("label"))
    assert [(each.text, each.part) for each in why.slices] == [("shop = east", None)]
    assert why.causes == () and "That is all this shows" in why.summary["Where the outputs moved"]


@pytest.mark.parametrize(
    ("cause", "log"),
    [
        ("class_mix", table(seed=1, mix=(1, 1, 6))),
        ("input_mix", table(seed=1, dark=0.6)),
        ("same_inputs", relabelled(LOG, pl.col("shop") == "north")),
    ],
)
def test_the_planted_cause_is_largest_also_from_counts_alone(cause, log):
    why = leery.explain(REFERENCE, few_labels(log))
    estimator = Estimator.fit(reference := leery.read(REFERENCE))
    counts = estimator.count(leery.read(few_labels(log), like=reference))
    for causes in (why.causes, causes_of(estimator, counts)):
        assert causes[0].name == cause and causes[0].part > 0.7
        assert sum(each.fall for each in causes) == pytest.approx(why.fall)
    assert classes_of(estimator, counts) == why.classes


def test_more_of_a_slice_that_was_always_overconfident_is_input_mix():
    reference, log = (relabelled(each, pl.col("shop") == "north") for each in (REFERENCE, table(12_000, seed=1)))
    why = leery.explain(reference, log.filter((pl.col("shop") == "north") | (pl.col("id") % 5 == 0)))
    assert why.causes[0].name == "input_mix" and why.causes[0].part > 0.8


@pytest.mark.parametrize(
    ("column", "kind", "value"),
    [
        ("size", "missing", None),
        ("size", "constant", 0.0),
        ("size", "units", pl.col("size") * 2.54),
        ("shop", "constant", pl.lit("west")),
        ("shop", "new_values", pl.col("shop").replace("west", "WEST")),
    ],
)
def test_a_fault_has_its_name_and_date(column, kind, value):
    log = LOG.with_columns(pl.when(pl.col("time").dt.day() >= 7).then(value).otherwise(column).alias(column))
    (fault,) = leery.explain(REFERENCE, log, every="1d").faults
    assert (fault.column, fault.kind, fault.ongoing) == (column, kind, True)
    assert fault.start == datetime(2024, 3, 7, tzinfo=UTC)
    assert leery.explain(REFERENCE, log, every="1d", period="2024-03-01..2024-03-06").faults == ()


@pytest.mark.parametrize(
    "value",
    [
        pl.lit(None, pl.Float64),
        pl.lit(10.0),
        pl.col("size") * 1000,
        pl.col("size") + 100,
        pl.when(pl.col("id") % 2 == 0).then("size"),
    ],
    ids=["missing", "constant", "units", "offset", "half missing"],
)
def test_a_column_that_the_model_ignores_takes_no_blame(value):
    why = leery.explain(REFERENCE, relabelled(LOG, pl.col("shop") == "north").with_columns(size=value))
    parts = {each.name: each.fall for each in why.causes}
    assert parts == pytest.approx({"same_inputs": why.fall, "input_mix": 0, "class_mix": 0}, abs=0.015)


def test_a_fault_that_reached_the_model_is_counted_once():
    log = relabelled(table(seed=1, dark=0.6), pl.col("shop") == "north").with_columns(size=pl.lit(None, pl.Float64))
    why = leery.explain(REFERENCE, log)
    parts = {each.name: each.fall for each in why.causes}
    assert parts == pytest.approx({"input_mix": why.fall, "same_inputs": 0, "class_mix": 0}, abs=0.015)


def test_a_column_that_the_log_lacks_has_gone_missing():
    log = relabelled(table(seed=1, dark=0.3), BROKEN).drop("size")
    with pytest.warns(leery.LeeryWarning, match="lacks"):
        why = leery.explain(REFERENCE, log)
    assert [(each.column, each.kind, each.now, each.ongoing) for each in why.faults] == [("size", "missing", 1, True)]
    ignoring = leery.explain(REFERENCE, log, ignore=["size"])
    assert ignoring.faults == () and ignoring.causes == why.causes


def test_a_gradual_drift_is_no_change_of_units():
    assert leery.explain(REFERENCE, LOG.with_columns(pl.col("size") * (1 + pl.col("id") / 2000))).faults == ()


def test_groups_are_told_apart_and_show_their_text():
    rng = np.random.default_rng(0)
    then, now = rng.normal(size=(2, 4000, 16)) + 4 * np.eye(16)[0]
    words = pl.format("tweet number {} of {}", "id", "size").alias("tweet")
    reference = REFERENCE.with_columns(words, embedding=then)
    assert leery.explain(reference, LOG.with_columns(words, embedding=now)).groups == ()
    now[1000:1600:2], now[3800:] = (rng.normal(size=(n, 16)) + 9 * np.eye(16)[at] for n, at in ((300, 1), (200, 2)))
    why = leery.explain(reference, LOG.with_columns(words, embedding=now), every="1d")
    assert [(each.first, each.last) for each in why.groups] == [("2024-03-03", "2024-03-04"), ("2024-03-10",) * 2]
    assert [each.rows for each in why.groups] == pytest.approx([300, 200], rel=0.05)
    assert why.groups[1].figure.value == pytest.approx(accuracy(LOG[3800:]), abs=0.02)
    assert all(each.text.startswith(f"tweet number {each.id} of") for each in why.groups[0].examples)
    assert "tweet" not in why.searched and why.faults == ()


def test_an_excerpt_is_bounded_and_owes_nothing_to_the_pieces(monkeypatch):
    monkeypatch.setattr(excerpts, "_MOST", 300)
    rows, found = leery.read(few_labels(LOG, 20)), []
    for size in (170, 4000):
        excerpt = Excerpt()
        for places in np.split(np.arange(4000), range(size, 4000, size)):
            excerpt.add(rows[places], places // 2000, places)
        kept, stands = excerpt.within([0, 1])
        found.append(kept.place.tolist())
        assert 430 < len(stands) <= 500 and kept.rows.labelled.sum() == 200  # the chance goes in steps of a fifth
        assert stands.sum() == pytest.approx(4000, rel=0.15)
    assert found[0] == found[1]


def test_a_period_keeps_its_labels_in_a_long_log(monkeypatch):
    monkeypatch.setattr(excerpts, "_MOST", 500)
    slices = leery.explain(REFERENCE, relabelled(LOG, BROKEN), every="1d", period="last").slices
    assert slices[0].text.startswith("shop = north and size >")
    assert all(found.labelled_rows == found.rows for found in slices)


@pytest.mark.parametrize(
    "log", [LOG[:1], LOG[:40].drop("label"), few_labels(LOG, 5000), LOG.select("^prob_.*$", "label")]
)
@pytest.mark.filterwarnings("ignore::leery.LeeryWarning")
def test_too_little_to_go_by_names_nothing(log, check_schema, tmp_path):
    why = leery.explain(REFERENCE, log)
    assert not (why.fell or why.slices or why.faults or any(each.stands_out for each in why.classes))
    check_schema(why.to_dict(), "explain")
    leery.save_report(why, tmp_path / "why.html")


def test_the_command(cli, check_schema, tmp_path):
    files = [tmp_path / name for name in ("reference.csv", "log.csv", "labels.csv")]
    reference, log = (
        each.with_columns(pl.col("shop").replace("north", "<b>[red]")) for each in (REFERENCE, relabelled(LOG, BROKEN))
    )
    for rows, file in zip((reference, log.drop("label"), log["id", "label"].gather_every(4)), files, strict=True):
        rows.write_csv(file)
    command = "explain", files[0], files[1], "--labels", files[2]
    assert "shop = <b>[red] and size > 10" in cli(*command, "-o", tmp_path / "why.html").out
    page = (tmp_path / "why.html").read_text()
    assert "shop = &lt;b&gt;[red] and" in page and "<b>[red]" not in page
    record = cli(*command, "--every", "1d", "--period", "2024-03-02", "--json").json
    check_schema(record, "explain")
    assert (record["rows"], record["labelled_rows"]) == (400, 100)
    refused = cli(*command, "--every", "1d", "--period", "May")
    assert refused.status == 2 and "2024-03-01" in refused.err


def test_rodents_from_a_few_labels(shared):
    reference, log, labels = (
        pl.read_parquet(shared / "streams/rodents" / f"{name}.parquet") for name in ("reference", "log", "labels")
    )
    log = log[-5000:]
    why = leery.explain(reference, log, labels=labels.join(log, on="id", how="semi").sample(400, seed=0))
    other = why.classes[0]
    assert other.name == "other" and other.share_moved and other.recall_fell
    assert (other.share.then.value, other.share.now.value) == pytest.approx((0.17, 0.62), abs=0.04)
    assert "units" not in [each.kind for each in why.faults]


def test_a_new_cluster_of_tweets(shared):
    reference, log = (
        pl.read_parquet(shared / "streams/airline-tweets" / f"{name}.parquet") for name in ("reference", "log")
    )
    rng, vectors = np.random.default_rng(0), np.array(log["embedding"].to_list())
    planted = log["time"].dt.day().is_in([22, 23]).to_numpy() & (rng.random(len(log)) < 0.3)
    centre, noise = rng.normal(size=vectors.shape[1]), rng.normal(size=vectors[planted].shape)
    vectors[planted] = vectors.std() * (centre + noise / 2)
    (group,) = leery.explain(reference, log.with_columns(embedding=vectors), every="1d").groups
    assert (group.first, group.last) == ("2015-02-22", "2015-02-23")
    assert group.rows == pytest.approx(planted.sum(), rel=0.03)
