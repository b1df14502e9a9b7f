"""Folders, partitions and Delta tables, and carrying on in a log whatever has happened to it since."""

import gzip
import io
import json
import os
import sys
import uuid
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import leery
from leery import InputError, LeeryWarning, Predictions
from leery.readers import Cursor, Reader
from leery.readers.formats.stream import Pace, Stream
from leery.storage import codec

LIKE = Predictions.from_probs([0.9, 0.2])
FIXTURE = Path(__file__).parents[1] / "fixtures" / "cursor-1.json"


def frame(start, stop):
    ids = np.arange(start, stop)
    return pl.DataFrame({"id": ids, "prob": (ids * 37 % 101 + 0.5) / 102, "note": ['two\n"lines"'] * len(ids)})


def write(path, rows):
    file = io.BytesIO()
    kind = next(kind for kind in ("parquet", "jsonl", "csv") if kind in path.name)
    {"parquet": rows.write_parquet, "jsonl": rows.write_ndjson, "csv": rows.write_csv}[kind](file)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(file.getvalue()) if path.suffix == ".gz" else file.getvalue())
    return path


class Job:
    """Keeps only its cursor from one run to the next, and that as JSON."""

    def __init__(self, **options):
        self.stored, self.options = codec.dumps(Cursor()), options

    def run(self, source, pieces=None):
        self.reader, ids = Reader(like=LIKE, **self.options), []
        for count, (piece, cursor) in enumerate(self.reader.since(source, codec.loads(Cursor, self.stored)), 1):
            ids, self.stored = ids + piece.ids.tolist(), codec.dumps(cursor)
            if count == pieces:
                break
        return ids


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr("leery.readers.reading.LIVE", Pace(400, live=True))


@pytest.mark.usefixtures("small_pieces")
@pytest.mark.parametrize("name", ["log.csv", "log.jsonl", "log.parquet", "log.csv.gz"])
def test_a_log_that_grows_gives_each_row_once(name, tmp_path):
    job, seen = Job(), 0
    for rows in 0, 1, 5, 5, 60, 61, 61, 150:
        assert job.run(write(tmp_path / name, frame(0, rows))) == list(range(seen, rows))
        assert job.reader.seen == seen
        seen = rows
    assert len(codec.loads(Cursor, job.stored).marks) == 1


@pytest.mark.usefixtures("small_pieces")
@pytest.mark.parametrize("name", ["log.csv", "log.jsonl", "log.parquet"])
def test_a_run_may_stop_after_any_piece(name, tmp_path):
    job, log = Job(), write(tmp_path / name, frame(0, 70))
    runs = list(iter(lambda: job.run(log, pieces=1), []))
    assert len(runs) > 2
    assert [row for run in runs for row in run] == list(range(70))


@pytest.mark.usefixtures("small_pieces")
@pytest.mark.parametrize("name", ["log.csv", "log.jsonl"])
def test_carrying_on_does_not_read_what_was_seen(name, tmp_path, monkeypatch):
    job, sizes, blocks = Job(), [], Stream.blocks
    job.run(write(tmp_path / name, frame(0, 1000)))
    monkeypatch.setattr(Stream, "blocks", lambda self: (sizes.append(len(each[0])) or each for each in blocks(self)))
    assert (job.run(tmp_path / name), sizes) == ([], [])
    assert job.run(write(tmp_path / name, frame(0, 1003))) == [1000, 1001, 1002]
    assert sum(sizes) < (tmp_path / name).stat().st_size / 8


@pytest.mark.parametrize("name", ["log.csv", "log.parquet", "other.jsonl.gz"])
def test_a_log_that_is_exported_again_with_its_labels_is_the_same_log(name, tmp_path):
    job = Job()
    job.run(write(tmp_path / "log.csv", frame(0, 40)))
    assert job.run(write(tmp_path / name, frame(0, 50).with_columns(label=1))) == list(range(40, 50))


@pytest.mark.parametrize("rows", [frame(100, 140), frame(0, 30), pl.concat([frame(0, 30), frame(100, 130)])])
def test_a_file_that_is_replaced_is_a_new_log(rows, tmp_path):
    job = Job()
    job.run(write(tmp_path / "log.csv", frame(0, 40)))
    assert job.run(write(tmp_path / "log.csv", rows)) == rows["id"].to_list()


def test_an_older_copy_and_an_earlier_log_are_known(tmp_path):
    job = Job()
    for rows in frame(0, 20), frame(0, 40), frame(100, 120):
        job.run(write(tmp_path / "log.csv", rows))
    assert job.run(write(tmp_path / "log.csv", frame(0, 20))) == []
    assert job.run(write(tmp_path / "log.csv", frame(0, 41))) == [40]


@pytest.mark.filterwarnings("ignore:.*half written")
@pytest.mark.parametrize("kind", ["csv", "jsonl"])
@settings(max_examples=15, deadline=None)
@given(steps=st.lists(st.integers(1, 700) | st.sampled_from(["rotate", "run"]), max_size=12))
def test_no_history_of_writing_and_rotating_loses_or_repeats_a_row(kind, steps, tmp_path_factory):
    folder, job, ids, logs = tmp_path_factory.mktemp("logs"), Job(), [], 0
    log = folder / f"app.{kind}"

    def begin():
        text = write(log, frame(100 * logs, 100 * logs + 40)).read_bytes()
        log.write_bytes(b"")
        return text

    text = begin()
    for step in [*steps, "rotate", "run"]:
        if step == "run":
            ids += job.run(folder)
        elif step != "rotate":
            log.write_bytes(text[: log.stat().st_size + step])
        else:
            for age in range(logs, 1, -1):
                Path(f"{log}.{age}.gz").rename(f"{log}.{age + 1}.gz")
            if logs:
                Path(f"{log}.2.gz").write_bytes(gzip.compress(Path(f"{log}.1").read_bytes()))
            Path(f"{log}.1").write_bytes(text)
            logs += 1
            text = begin()
    assert ids == [100 * log + row for log in range(logs) for row in range(40)]


def test_the_rows_before_a_bad_one_are_not_given_again(tmp_path):
    job, log = Job(), write(tmp_path / "log.csv", frame(0, 30).drop("note"))
    log.write_text(log.read_text() + "30,oops\n31,0.5\n")
    for _ in range(2):
        with pytest.raises(InputError, match=r"row 30 \(line 32\)"):
            job.run(log)
    log.write_text(log.read_text().replace("oops", "0.5"))
    assert job.run(log) == [30, 31]


def test_spark_appends_files_that_sort_before_the_old_ones(tmp_path):
    job = Job()
    for number, name in enumerate("c5a"):
        for part in 0, 1:
            first = 20 * number + 10 * part
            path = tmp_path / f"part-0000{part}-{uuid.UUID(name * 32)}-c000.snappy.parquet"
            os.utime(write(path, frame(first, first + 10)), (number, number))
        write(tmp_path / "_temporary" / "part-0.parquet", frame(900, 910))
        assert job.run(tmp_path) == list(range(20 * number, 20 * number + 20))
    assert leery.read(tmp_path).ids.tolist() == list(range(60))


def test_a_shard_that_is_being_written_waits_and_an_old_broken_one_is_refused(tmp_path):
    job, late = Job(), write(tmp_path / "0.parquet", frame(0, 5))
    write(tmp_path / "1.parquet", frame(5, 9))
    late.write_bytes(late.read_bytes()[:-20])
    with pytest.warns(LeeryWarning, match="0.parquet is cut short"):
        assert job.run(tmp_path) == [5, 6, 7, 8]
    os.utime(late, (0, 0))
    with pytest.raises(InputError, match="damaged"):
        job.run(tmp_path)
    assert job.run(write(late, frame(0, 5)).parent) == [0, 1, 2, 3, 4]


@pytest.mark.usefixtures("small_pieces")
def test_a_packed_shard_that_was_read_in_part_goes_on_where_it_broke_off(tmp_path):
    job, late = Job(), write(tmp_path / "0.csv.gz", frame(0, 1000))
    whole = late.read_bytes()
    late.write_bytes(whole[: len(whole) // 4]), write(tmp_path / "1.csv", frame(1000, 1005))
    with pytest.warns(LeeryWarning, match="0.csv.gz is cut short"):
        ids = job.run(tmp_path)
    assert 5 < len(ids) < 1000
    late.write_bytes(whole)
    assert sorted(ids + job.run(tmp_path)) == list(range(1005))


def test_only_marks_of_files_that_are_gone_are_forgotten(tmp_path, monkeypatch):
    monkeypatch.setattr("leery.readers.sources.files.MOST_GONE", 1)
    job = Job()
    for day in range(6):
        write(tmp_path / f"{day}.csv", frame(day, day + 1))
        (tmp_path / f"{day - 3}.csv").unlink(missing_ok=True)
        assert job.run(tmp_path) == [day]
    assert len(codec.loads(Cursor, job.stored).marks) == 4


def test_a_stored_cursor_opens(tmp_path):
    job = Job()
    job.stored = FIXTURE.read_bytes()
    assert job.run(write(tmp_path / "log.csv", frame(0, 42))) == [40, 41]


@pytest.mark.parametrize(
    "names",
    [
        ["app.jsonl.10.gz", "app.jsonl.2.gz", "app.jsonl.1", "app.jsonl"],
        ["app.csv-20260309.gz", "app.csv-20260310", "app.csv"],
        ["app.jsonl.2026-03-09_23", "app.jsonl.2026-03-10_00", "app.jsonl"],
        ["jsonl.log.2.gz", "jsonl.log.1", "jsonl.log"],
        ["app-2026-03-09.1.jsonl.gz", "app-2026-03-09.2.jsonl", "app.jsonl"],
    ],
)
def test_rotated_logs_come_oldest_first(names, tmp_path):
    for row, name in enumerate(names):
        write(tmp_path / name, frame(row, row + 1))
    assert leery.read(tmp_path).ids.tolist() == leery.read(tmp_path / "*").ids.tolist() == list(range(len(names)))


def test_a_backup_in_a_folder_is_left_out_with_a_warning(tmp_path):
    write(tmp_path / "app.jsonl.old", frame(0, 2)), write(tmp_path / "app.jsonl", frame(2, 3))
    with pytest.warns(LeeryWarning, match=r"'app\.jsonl\.old' may hold copies"):
        assert leery.read(tmp_path).ids.tolist() == [2]
    assert sorted(leery.read(tmp_path / "app.*").ids) == [0, 1, 2]


@pytest.mark.parametrize("name", ["0.parquet", "0.csv", "0.jsonl"])
def test_the_keys_of_partitions_are_columns(name, tmp_path):
    folders = ["date=2026-03-10/region=New%20York/shop=7", "date=2026-03-11/region=__HIVE_DEFAULT_PARTITION__/shop=8"]
    for row, folder in enumerate(folders):
        write(tmp_path / folder / name, frame(row, row + 1))
    for source in tmp_path, tmp_path / "**" / name:
        rows = leery.read(source, features=["region", "shop"])
        assert rows.features.rows() == [("New York", 7), (None, 8)]
        assert rows.time.astype("M8[D]").astype(str).tolist() == ["2026-03-10", "2026-03-11"]


@pytest.mark.usefixtures("small_pieces")
def test_a_delta_table_gives_each_row_once(tmp_path):
    deltalake, job = pytest.importorskip("deltalake"), Job()

    def append(start, stop):
        rows = frame(start, stop).with_columns(label=pl.lit(None, pl.Int64), region=pl.lit("New York/5%"))
        deltalake.write_deltalake(tmp_path, rows, mode="append", partition_by=["region"])
        return deltalake.DeltaTable(tmp_path)

    append(0, 30), append(30, 60)
    begun = job.run(tmp_path, pieces=1)
    append(60, 70).optimize.compact()
    assert 0 < len(begun) < 30
    assert sorted(begun + job.run(tmp_path)) == list(range(70))
    append(70, 75).update({"label": "1"}, predicate="id < 10")
    append(75, 80).delete("id = 20")
    assert (sorted(job.run(tmp_path)), job.run(tmp_path), job.reader.seen) == (list(range(70, 80)), [], 80)
    rows = leery.read(tmp_path, features=["region"])
    assert (len(rows), rows.labelled.sum(), set(rows.features["region"])) == (79, 10, {"New York/5%"})
    with pytest.raises(InputError, match="files of a Delta table"):
        leery.read(tmp_path / "**" / "*.parquet")


def test_a_compacted_delta_table_keeps_rows_that_are_alike(tmp_path):
    deltalake, reader, cursor = pytest.importorskip("deltalake"), Reader(like=LIKE), Cursor()
    for rows in 3, 2:
        deltalake.write_deltalake(tmp_path, pl.DataFrame({"prob": [0.9] * rows}), mode="append")
        deltalake.DeltaTable(tmp_path).optimize.compact()
        ((piece, cursor),) = reader.since(tmp_path, cursor)
        assert len(piece) == rows
    deltalake.write_deltalake(tmp_path, pl.DataFrame({"prob": [0.1]}), mode="overwrite")
    deltalake.DeltaTable(tmp_path).vacuum(0, dry_run=False, enforce_retention_duration=False)
    with pytest.raises(InputError, match="vacuumed since the last run"):
        list(reader.since(tmp_path, cursor))


def test_rows_that_a_delta_table_marks_as_deleted_are_left_out(tmp_path):
    pytest.importorskip("deltalake").write_deltalake(tmp_path, frame(0, 5))
    job, log = Job(), tmp_path / "_delta_log"
    assert job.run(tmp_path) == [0, 1, 2, 3, 4]
    (add,) = (
        line["add"] for line in map(json.loads, (log / f"{0:020}.json").read_text().splitlines()) if "add" in line
    )
    rows_1_and_3 = {
        "storageType": "i",
        "pathOrInlineDv": "^Bg9^0rr910000000000iXQKl0rr91000315c8Xg0rri4",
        "sizeInBytes": 36,
        "cardinality": 2,
    }
    features = {"readerFeatures": ["deletionVectors"], "writerFeatures": ["deletionVectors"]}
    actions = [
        {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7} | features},
        {"remove": {"path": add["path"], "dataChange": True}},
        {"add": add | {"deletionVector": rows_1_and_3}},
    ]
    (log / f"{1:020}.json").write_text("\n".join(map(json.dumps, actions)))
    assert (leery.read(tmp_path).ids.tolist(), job.run(tmp_path)) == ([0, 2, 4], [])


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    (tmp_path / "_delta_log").mkdir()
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(InputError, match=r"Delta table.*leery\[delta\]"):
        leery.read(tmp_path)


@pytest.mark.parametrize("columns", [None, {"scores": "response.predictions"}])
@pytest.mark.parametrize("copies", [1, 150])
def test_a_request_about_several_inputs_becomes_several_rows(columns, copies):
    requests = [
        {
            "id": "a",
            "time": "2026-03-10 00:01",
            "labels": [1, 1],
            "response": {"predictions": [[0.1, 0.9], [0.8, 0.2]]},
        },
        {"id": "b", "time": "2026-03-10 00:02", "labels": [0], "response": {"predictions": [[0.7, 0.3]]}},
    ]
    requests = [{key: value for key, value in each.items() if key != "id" or copies == 1} for each in requests * copies]
    for source in io.StringIO("".join(json.dumps(each) + "\n" for each in requests)), pl.DataFrame(requests):
        rows = leery.read(source, columns=columns)
        assert (rows.confidence.tolist(), rows.correct.tolist()) == ([0.9, 0.8, 0.7] * copies, [1, 0, 1] * copies)
        assert [time.minute for time in rows.time.tolist()] == [1, 1, 2] * copies
        assert copies > 1 or rows.ids.tolist() == [None, None, "b"]


@pytest.mark.parametrize("predictions", [[[0.1, 0.9], [0.8, 0.2]], [{"probs": [0.1, 0.9]}, {"probs": [0.8, 0.2]}]])
def test_a_batch_gives_its_time_to_its_rows(predictions):
    rows = leery.read(io.StringIO(json.dumps({"timestamp": 60, "predictions": predictions}) + "\n"))
    assert rows.time.astype("M8[m]").astype(int).tolist() == [1, 1]


@pytest.mark.parametrize("name", ["prob", "score"])
def test_a_matrix_beside_a_score_is_no_batch(name):
    rows = leery.read([{name: 0.9, "layers": {"output": [[1.5, 2.5], [0.5, 1.5]]}}])
    assert len(rows) == 1


def outputs(start, stop, digits=9):
    """Rows without ids."""
    return pl.DataFrame({"prob": np.random.default_rng(0).random(5000).round(digits)[start:stop]})


def watched(job, source):
    """The outputs of the rows that are new."""
    found = []
    for piece, cursor in Reader(like=LIKE).since(source, codec.loads(Cursor, job.stored)):
        found, job.stored = found + piece.probs[:, 1].round(6).tolist(), codec.dumps(cursor)
    return found


@pytest.mark.usefixtures("small_pieces")
@pytest.mark.parametrize("name", ["all.parquet", "all.csv"])
@settings(max_examples=8)
@given(sizes=st.lists(st.integers(1, 90), min_size=2, max_size=5), more=st.integers(0, 30), data=st.data())
def test_shards_that_are_compacted_in_any_order_count_once(name, sizes, more, data, tmp_path_factory):
    folder, job, ends = tmp_path_factory.mktemp("log"), Job(), np.cumsum([0, *sizes])
    shards = {write(folder / f"{start}.csv", rows := outputs(start, stop)): rows for start, stop in pairwise(ends)}
    assert len(watched(job, folder)) == ends[-1]
    new = outputs(ends[-1], ends[-1] + more)
    write(folder / name, pl.concat([*data.draw(st.permutations(list(shards.values()))), new]))
    for path in shards:
        path.unlink()
    assert watched(job, folder) == pytest.approx(new["prob"].to_list(), abs=1e-5)
    write(folder / "next.csv", outputs(4000, 4005))
    assert (len(watched(job, folder)), watched(job, folder)) == (5, [])


@pytest.mark.parametrize(
    ("digits", "rewritten"),
    [
        (9, lambda rows: rows.sort("prob")),
        (9, lambda rows: rows[10:]),
        (2, lambda rows: pl.concat([rows[:300], outputs(900, 950), rows[300:]])),
    ],
)
def test_rows_without_ids_that_come_again_in_another_arrangement_are_refused(digits, rewritten, tmp_path):
    job, shards = Job(), [write(tmp_path / f"{at}.parquet", outputs(at, at + 300, digits)) for at in (0, 300)]
    watched(job, tmp_path)
    shards[0].unlink(), shards[1].unlink()
    write(tmp_path / "later.parquet", outputs(1000, 4000, digits))
    assert len(watched(job, tmp_path)) == 3000
    write(tmp_path / "all.parquet", rewritten(outputs(0, 600, digits)))
    with pytest.raises(InputError, match=r"all\.parquet: some of its rows were watched .* compacting"):
        watched(job, tmp_path)
