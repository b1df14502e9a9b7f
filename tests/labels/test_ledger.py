"""The ledger agrees with a plain dictionary, however labels and rows are batched."""

import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leery.labels import UNLABELLED, Delivery, LabelCounts, LabelLedger, Labels, LedgerState, merged_chance
from leery.storage import Format, archive

PETS = ("cat", "dog", "owl")
IDS = [0, 7, -3, "007", "a", "b"]
LINES = st.tuples(
    st.sampled_from(IDS),
    st.sampled_from([*PETS, "", "unsure"]),
    st.sampled_from([None, 0.2, 0.5, 1.0]),
    st.sampled_from([None, 1, 2, 3]),
)
ROWS = st.tuples(st.sampled_from(IDS), st.sampled_from(["", "", *PETS]))


def delivery(lines):
    ids, labels, chance, times = ([line[i] for line in lines] for i in range(4))
    times = [time and f"2026-01-0{time}" for time in times]
    return Delivery.of(ids, labels, chance, labelled_at=times).spelt_as(PETS, positions=False)


def stored(ledger):
    form = Format("the ledger")
    return LabelLedger(ledger.limit, archive.unpack(LedgerState, archive.pack(ledger.state, form), form, remedy=""))


class Model:
    """One line and one row at a time."""

    def __init__(self):
        self.label, self.chance, self.time, self.matched, self.corrected, self.unsure = {}, {}, {}, set(), set(), 0

    def add(self, key, label, chance, time):
        self.unsure += label == "unsure"
        if label not in PETS:
            return
        if self.label.get(key, label) != label:
            self.corrected.add(key)
        if in_time := time is None or time >= self.time.get(key, 0):
            self.label[key], self.time[key] = label, time or self.time.get(key, 0)
        if chance == 1 or (chance and in_time and self.chance.get(key) != 1):
            self.chance[key] = chance

    def take(self, key, own):
        if key not in self.label:
            return own
        self.matched.add(key)
        if own not in ("", self.label[key]):
            self.corrected.add(key)
        return self.label[key]

    @property
    def counts(self):
        return LabelCounts(len(self.label), len(self.matched), len(self.corrected), self.unsure)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.lists(LINES, max_size=8), max_size=4), st.lists(st.lists(ROWS, min_size=1, max_size=5), max_size=3))
def test_a_logs_rows_get_the_labels_that_stand(deliveries, batches):
    ledger, model = LabelLedger(), Model()
    for lines in deliveries:
        ledger.add(delivery(lines))
        for line in lines:
            model.add(*line)
    for rows in batches:
        ids, own = map(list, zip(*rows, strict=True))
        labels, chance = ledger.onto(
            ledger.keys_of(Delivery.of(ids, own).ids), Labels.of(own), np.full(len(ids), np.nan)
        )
        assert labels.to_list() == [model.take(*row) for row in rows]
        np.testing.assert_array_equal(chance, [model.chance.get(key, math.nan) for key in ids])
    assert ledger.counts == model.counts


class Stream:
    """Keeps rows, as a monitor does."""

    def __init__(self, limit=100):
        self.ledger, self.label, self.chance = LabelLedger(limit), {}, {}

    def rows(self, ids):
        keys = self.ledger.keys_of(pl.Series([str(each) for each in ids]))
        labels, chance = self.ledger.onto(keys, Labels.missing(len(ids)), np.full(len(ids), np.nan))
        self.label.update(zip(keys, labels.index_in(PETS), strict=True))
        self.chance.update(zip(keys, chance, strict=True))

    def labels(self, lines):
        news = self.ledger.add(delivery(lines))
        found = np.array([key in self.label for key in news.keys], dtype=bool)
        before, after = np.array([self.label.get(key, UNLABELLED) for key in news.keys]), news.labels.index_in(PETS)
        outcome = self.ledger.settle(news, found=found, before=before, after=after)
        changed = outcome.new | outcome.corrected
        self.label.update(zip(news.keys[changed], after[changed], strict=True))
        for key, chance in zip(news.keys[found], news.chance[found], strict=True):
            self.chance[key] = float(merged_chance(self.chance[key], chance))
        return int(outcome.new.sum()), int(outcome.corrected.sum()), outcome.repeated, outcome.stale, outcome.waiting


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.lists(LINES, max_size=6), st.integers(0, 2), st.booleans()), max_size=5))
def test_a_stream_ends_the_same_whether_labels_come_early_or_late(turns):
    stream, model, to_come = Stream(), Model(), IDS
    for lines, rows, restart in turns:
        assert sum(stream.labels(lines)) == sum(line[1] in PETS for line in lines)
        for line in lines:
            model.add(*line)
        if arriving := to_come[:rows]:
            stream.rows(arriving)
        to_come = to_come[rows:]
        stream.ledger = stored(stream.ledger) if restart else stream.ledger
    come = [each for each in IDS if each not in to_come]
    assert [PETS[index] if index >= 0 else "" for index in stream.label.values()] == [model.take(e, "") for e in come]
    np.testing.assert_array_equal(list(stream.chance.values()), [model.chance.get(each, math.nan) for each in come])
    assert stream.ledger.counts == model.counts


def test_what_became_of_each_line():
    stream = Stream()
    stream.rows([1, 2])
    assert stream.labels([(1, "cat", None, 2), (1, "cat", None, 2), (9, "dog", None, None)]) == (1, 0, 1, 0, 1)
    assert stream.labels([(1, "dog", None, 1)]) == (0, 0, 0, 1, 0)
    assert stream.labels([(1, "dog", None, 3)]) == (0, 1, 0, 0, 0)
    stream.label.clear()  # the rows have left the window
    assert stream.labels([(1, "dog", None, 3), (2, "dog", None, 3)]) == (0, 0, 1, 0, 1)


def test_in_a_stream_an_id_that_is_used_again_gets_a_label_of_its_own():
    stream = Stream()
    stream.labels([(5, "cat", None, None)])
    labels, _ = stream.ledger.onto(np.array([4, 5, 5]), None, None)
    assert labels.to_list() == ["", "cat", ""]
    stream.rows([5])
    assert stream.labels([(5, "cat", None, None)]) == (1, 0, 0, 0, 0)


@pytest.mark.parametrize("step", [1, 7, 50])
def test_only_the_latest_labels_are_remembered(step):
    ledger = LabelLedger(50)
    for start in range(0, 700, step):
        ids = list(range(start, start + step))
        ledger.add(Delivery.of(ids, [f"class {each}" for each in ids]))
    assert len(ledger.state.entries) == 50 and len(ledger.state.names) < 400
    labels, _ = stored(ledger).onto(np.arange(700), None, None)
    assert labels.to_list() == [""] * 650 + [f"class {each}" for each in range(650, 700)]
    assert ledger.onto(np.arange(700), None, None)[0].to_list() == labels.to_list()
    assert ledger.counts.unmatched == 650


def test_a_delivery_larger_than_the_limit_is_kept_whole():
    ledger = LabelLedger(50)
    for _ in range(2):
        ledger.add(Delivery.of(range(300), ["cat"] * 300))
    assert ledger.onto(np.arange(300), None, None)[0].to_list() == ["cat"] * 300


def test_stored_keys_never_change():
    assert LabelLedger(1).keys_of(pl.Series(["a", "-12"])).view(np.uint64)[0] == 0xAF63DC4C8601EC8C  # FNV-1a's own


def test_a_delivery_goes_through_json():
    first = Delivery.of(["007", 7], ["cat", None], [None, 0.5], labelled_at=["2026-01-31T09:30:00+01:00", None])
    plain = {"ids": ["007", "7"], "labels": ["cat", ""], "chance": [None, 0.5]}
    assert Delivery.of(**first.to_plain()).to_plain() == plain | {"labelled_at": ["2026-01-31T08:30:00", None]}
