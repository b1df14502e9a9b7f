"""A run from kept sums gives what `trend` gives on the whole log, whatever the nights have brought."""

import os
import shutil
import signal
import subprocess
import sys
import warnings
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import leery
from leery.config import ModelConfig
from leery.explaining import Explainer, excerpts
from leery.project import nightly, store, summing
from leery.project.parts import Outline, Prints
from leery.readers.sources import stretches
from leery.trending import segments

DAY, START = 200, np.datetime64("2024-03-01", "us")
SEEDS = range(*map(int, os.environ.get("LEERY_NIGHTS", "0:7").split(":")))


def day(number, rows=DAY, seed=0):
    """On days 2 and 3 the model is wrong in the south."""
    rng = np.random.default_rng([seed, number + 100])
    prob, site = (
        rng.beta(0.3, 0.3, rows),
        rng.choice(["north", "south", f"rare {number % 3}"], rows, p=[0.5, 0.48, 0.02]),
    )
    label = np.where((site == "south") & (number in (2, 3)), prob < 0.5, rng.random(rows) < prob).astype(int)
    times = START + np.timedelta64(number, "D") + np.arange(rows) * np.timedelta64(86_400_000_000 // rows, "us")
    columns = {"id": number * 1000 + np.arange(rows), "time": times, "site": site, "size": rng.normal(size=rows)}
    return pl.DataFrame(columns | {"prob": prob, "label": label})


class Lake:
    """A reference, a folder of logs and a file of labels. `shape` is done to each frame before it is written."""

    def __init__(self, folder, shape=lambda frame: frame, days=range(4), **options):
        self.folder, self.shape, self.files, self.labels = folder, shape, {}, day(0).select("id", "label").clear()
        self.log, self.reference, self.state = folder / "log", folder / "reference.parquet", folder / "state"
        self.config = ModelConfig(**{"labels": folder / "labels.parquet", "every": "1d"} | options)
        self.log.mkdir()
        shape(day(-1, 600)).write_parquet(self.reference)
        for number in days:
            self.write(f"{number:02}.parquet", day(number))
            self.label(day(number).gather_every(2))

    def write(self, name, frame):
        self.files[name], path = frame, self.log / name
        shaped = self.shape(frame).drop("label") if self.config.labels else self.shape(frame)
        shaped.write_csv(path) if name.endswith(".csv") else shaped.write_parquet(path)

    def remove(self, name):
        (self.log / name).unlink()
        return self.files.pop(name)

    def label(self, frame):
        self.labels = pl.concat([self.labels, frame.select("id", "label")])
        self.shape(self.labels).write_parquet(self.folder / "labels.parquet")

    def night(self, **keywords):
        with warnings.catch_warnings(action="ignore", category=leery.LeeryWarning):
            return nightly.night_of(self.reference, self.log, self.config, self.state, **keywords)

    def checked(self):
        night = self.night()
        with warnings.catch_warnings(action="ignore", category=leery.LeeryWarning):
            assert_alike(night.trend.to_dict(), leery.trend(self.reference, self.log, config=self.config).to_dict())
        return night


def assert_alike(ours, theirs, place=""):
    """But for the rounding of sums that were added in another order."""
    if isinstance(ours, dict | list) and type(ours) is type(theirs) and len(ours) == len(theirs):
        for key in ours if isinstance(ours, dict) else range(len(ours)):
            assert_alike(ours[key], theirs[key], f"{place}/{key}")
    else:
        assert ours == (pytest.approx(theirs, rel=1e-7, abs=1e-9) if isinstance(theirs, float) else theirs), place


def surprise(lake, rng, today):
    """One of the things that a night may bring."""
    name = rng.choice(sorted(lake.files))
    frame, some = lake.files[name], lake.files[name].sample(20, seed=today)
    match rng.choice(["late", "append", "rewrite", "compact", "delete", "twice", "label", "correct", "early", "unsay"]):
        case "late":
            lake.write(
                f"{name[:2]}_late_{today}.parquet", day(int(name[:2]), 30, today).with_columns(pl.col("id") + 500)
            )
        case "append":
            lake.write(name, pl.concat([frame, day(int(name[:2]), 10, today).with_columns(pl.col("id") + 600)]))
        case "rewrite":
            lake.write(name, frame.with_columns(pl.col("size").reverse()))
        case "compact" if len(lake.files) > 2:
            lake.write(name, pl.concat([frame, lake.remove(rng.choice(sorted(lake.files.keys() - {name})))]))
        case "delete" if len(lake.files) > 2:
            lake.remove(name)
        case "twice":
            lake.write(f"{rng.integers(today):02}_again_{today}.parquet", pl.concat([some, some[:3]]))
        case "label":
            lake.label(some)
        case "correct":
            lake.label(some.with_columns(label=1 - pl.col("label")))
        case "early":
            lake.label(day(today + 1)[:50])
        case "unsay":
            lake.labels = lake.labels.sample(fraction=0.9, seed=today)
            lake.label(some[:0])


def text_ids(frame):
    return frame.with_columns(pl.format("request {}", "id").alias("id"))


def as_regressor(frame):
    return frame.rename({"prob": "prediction"}, strict=False).with_columns(pl.col("label") * 1.5)


LAKES = [
    {"by": ["site"]},
    {"shape": text_ids, "every": None, "zone": "Asia/Tokyo"},
    {"shape": lambda frame: frame.drop("time", strict=False), "every": 300, "by": ["label"]},
    {"shape": lambda frame: frame.cast({pl.Datetime: pl.Date}), "labels": None, "zone": "America/Lima"},
    {"shape": lambda frame: frame.drop("id", strict=False) if "time" in frame else frame, "labels": None},
    {"every": "site", "by": ["predicted"]},
    {"shape": as_regressor, "task": "regression", "by": ["site"]},
]


def outcome(run):
    try:
        return run().to_dict()
    except leery.InputError as error:
        return str(error)


@pytest.mark.filterwarnings("ignore::leery.LeeryWarning")
@pytest.mark.parametrize("seed", SEEDS)
def test_any_nights_end_as_a_run_from_nothing_does(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(excerpts, "_MOST", 300)
    monkeypatch.setattr(summing, "_BRANCHES", 2)
    monkeypatch.setattr(summing, "_BLOCK", 500)
    rng, lake = np.random.default_rng(seed), Lake(tmp_path, **LAKES[seed % len(LAKES)])
    lake.night()
    for today in range(4, 6):
        lake.write(f"{today:02}.{rng.choice(['parquet', 'csv'])}", day(today))
        for _ in range(4):
            surprise(lake, rng, today)
        found = outcome(lambda: lake.night().trend)
        assert_alike(found, outcome(lambda: leery.trend(lake.reference, lake.log, config=lake.config)))
    shutil.rmtree(lake.state)
    assert found == outcome(lambda: lake.night().trend)


def test_only_what_has_changed_is_read(tmp_path, monkeypatch):
    lake, shares = Lake(tmp_path), []
    assert lake.night(progress=shares.append).read == 4 * DAY and sum(shares) == pytest.approx(1)
    with monkeypatch.context() as patch:
        patch.delattr(Explainer, "explain")  # an old episode's explanation is kept
        lake.write("04.parquet", day(4))
        lake.label(day(4)[::2])
        assert lake.night().read == DAY
        lake.labels = lake.labels.reverse()
        lake.label(day(9))
        assert lake.night().read == 0
    lake.label(day(1)[1::2])
    assert (night := lake.night()).read == DAY and night.trend.periods[1].labelled_rows == DAY
    lake.remove("00.parquet")
    lake.write("02_again.parquet", pl.concat([day(2)[:30], day(3)[:30]]))
    assert (night := lake.checked()).trend.repeated_rows == 60 and night.read == DAY


def test_a_growing_file_is_read_from_its_last_stretch(tmp_path, monkeypatch):
    monkeypatch.setattr(stretches, "STRETCH_BYTES", 16_000)
    lake = Lake(tmp_path, days=[], labels=None)
    lake.write("00.csv", pl.concat([day(0), day(1), day(4)]))
    lake.night()
    lake.write("00.csv", pl.concat([day(0), day(1), day(4), day(5, 20)]))
    assert 20 <= lake.checked().read < 1.5 * DAY


def test_another_reference_option_or_release_starts_afresh(tmp_path, monkeypatch):
    lake = Lake(tmp_path, days=[0, 1])
    lake.night()
    files = len(list((lake.state / "sums").iterdir()))
    day(-1, 600).with_columns(pl.col("size") + 3).write_parquet(lake.reference)
    assert lake.checked().read == 2 * DAY
    lake.config = replace(lake.config, threshold=0.3)
    assert lake.night().read == 2 * DAY
    monkeypatch.setattr(store, "software", lambda: "another")
    assert lake.night().read == 2 * DAY
    assert len(list((lake.state / "sums").iterdir())) == files


def test_a_damaged_state_is_made_again(tmp_path):
    lake = Lake(tmp_path, days=[1, 2, 3])
    lake.write("03_again.parquet", day(3)[:10])
    whole = lake.night().trend.to_dict()
    for at, path in enumerate(sorted((lake.state / "sums").iterdir())):
        data = bytearray(path.read_bytes())
        data[data.index(b'{"record"') + 12] ^= 1
        path.write_bytes([data, data[: len(data) // 2], b""][at % 3])
    assert lake.night().trend.to_dict() == whole


def test_an_excerpt_is_drawn_again_when_the_log_has_shrunk(tmp_path, monkeypatch):
    monkeypatch.setattr(excerpts, "_MOST", 150)
    lake = Lake(tmp_path, days=range(2, 10))
    lake.night()
    for number in range(4, 10):
        lake.remove(f"{number:02}.parquet")
    assert lake.checked().trend.episodes[0].explanation.slices


def test_a_log_that_cannot_be_counted_in_parts_is_read_whole(tmp_path, monkeypatch):
    lake = Lake(tmp_path, days=[0, 1], every=150)
    lake.write("00_later.parquet", day(4))
    lake.night()
    assert lake.checked().read == 3 * DAY

    monkeypatch.setattr(segments, "_MOST_VALUES", 3)
    lake.config = replace(lake.config, every="1d", by=("site",))
    lake.checked()

    lake.config = ModelConfig(every="1d")
    for name, frame in (*lake.files.items(), ("05.parquet", day(0)[:5].with_columns(label=1 - pl.col("label")))):
        lake.write(name, frame)
    with pytest.raises(leery.InputError, match="comes again later with a new label"):
        lake.night()


def test_rows_that_are_alike_by_chance_all_count(tmp_path):
    def coarse(frame):
        return frame.with_columns(pl.col("id") % 20, pl.col("prob").round(1), pl.col("time").cast(pl.Date))

    lake = Lake(tmp_path, days=[], labels=None)
    for number in (0, 1):
        lake.write(f"{number}.parquet", coarse(day(number)))
    assert [period.rows for period in lake.checked().trend.periods] == [DAY, DAY]
    assert lake.night().read == 2 * DAY


def test_a_file_that_grows_while_it_is_read_costs_no_more(tmp_path):
    lake = Lake(tmp_path, days=[0, 1])
    lake.night()
    lake.write("04.csv", day(4)[:100])
    assert lake.night(progress=lambda _: lake.write("04.csv", day(4))).read == 100
    assert lake.checked().read == DAY


def test_a_model_whose_labels_are_yet_to_come_is_judged_by_its_outputs(tmp_path):
    lake = Lake(tmp_path, days=[])
    lake.label(day(0)[:0])
    with pytest.raises(leery.InputError, match="the folder has no file"):
        lake.night()
    lake.write("00.parquet", day(0))
    assert "labels given are empty" in lake.night().trend.warnings[0]
    lake.label(day(0))
    assert lake.checked().trend.periods[0].labelled_rows == DAY


def test_a_file_that_is_being_written_waits(tmp_path):
    lake = Lake(tmp_path, days=[0, 1])
    (path := lake.log / "01.parquet").write_bytes(path.read_bytes()[:500])
    found = lake.night().trend
    assert len(found.periods) == 1 and "cut short" in found.warnings[0]
    os.utime(path, (0, 0))
    with pytest.raises(leery.InputError, match=r"01\.parquet"):
        lake.night()


def test_the_usual_gap_is_one_that_has_come_twice(tmp_path):
    night = Lake(tmp_path, days=[0, 3, 4, 7, 20]).night()
    assert (night.latest.date().isoformat(), night.usual_gap) == ("2024-03-21", timedelta(days=2, hours=1))


def test_a_log_without_times_is_dated_by_the_runs_that_saw_it_grow(tmp_path):
    lake, before = Lake(tmp_path, lambda frame: frame.drop("time", strict=False), [0, 1], every=DAY), datetime.now(UTC)
    first = lake.night().latest
    lake.remove("00.parquet")
    assert before < first == lake.night().latest
    lake.write("04.parquet", day(4))
    assert lake.night().latest > first


# Each child is forked from one process that has done the imports. Its `write` is the last that it lives to begin.
KILLER = """
import os, signal, sys
from pathlib import Path
from leery.config import ModelConfig
from leery.project import nightly, store

def run(write):
    if pid := os.fork():
        return pid
    packed, writes = store.packed, iter(range(1, 999))
    store.packed = lambda record: os.kill(os.getpid(), signal.SIGKILL) if next(writes) == write else packed(record)
    config = ModelConfig(labels="labels.parquet", every="1d")
    print(nightly.night_of("reference.parquet", "log", config, Path("state")).read, flush=True)
    os._exit(0)

for writes in ([2], [7], [5], [0, 0]):
    for pid in [run(write) for write in writes]:
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), file=sys.stderr)
"""


def test_kills_and_two_runs_at_once_lose_and_double_nothing(tmp_path):
    lake = Lake(tmp_path, days=[0, 1, 4])
    done = subprocess.run([sys.executable, "-c", KILLER], cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.stderr.split() == [str(-signal.SIGKILL)] * 3 + ["0", "0"]
    assert sorted(map(int, done.stdout.split())) == [0, 3 * DAY]
    assert lake.checked().read == 0 and not list(lake.state.rglob("*.part"))


def test_no_secret_is_kept(tmp_path, monkeypatch):
    (tmp_path / "opensesame").mkdir()
    lake = Lake(tmp_path / "opensesame", days=[0, 1])
    monkeypatch.setenv("SECRET", "opensesame")
    (path := lake.log / "01.parquet").write_bytes(path.read_bytes()[:500])
    lake.log = f"{tmp_path}/${{SECRET}}/log"
    assert "${SECRET}" in lake.night().trend.warnings[0]
    assert not any(b"opensesame" in path.read_bytes() for path in lake.state.rglob("*") if path.is_file())


def test_a_state_of_version_1_opens():
    path = Path(__file__).parents[1] / "fixtures" / "nightly-1.state"
    arrivals, outline, prints = store.unpacked(tuple[nightly.Arrivals, Outline, Prints], path)
    assert arrivals == nightly.Arrivals((datetime(2026, 1, 31, tzinfo=UTC),), 400, -7)
    assert (outline.rows, prints.prints.tolist(), len(prints.marks)) == (3, [-5, 0, 9], 0)
