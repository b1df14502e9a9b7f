"""Queries on SQLite, and on a PostgreSQL server that the tests start."""

import os
import pickle
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import traceback
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import leery
from leery import InputError, LeeryWarning, Predictions
from leery.locations import Location
from leery.readers import Cursor, Reader, parts_of, read_labels
from leery.readers.formats.stream import Pace
from leery.readers.sources.database import Database
from leery.storage import codec

LIKE = Predictions.from_probs([0.9, 0.2])
PASSWORD = "s3cr3t/p@ss#word"
LOG = "select * from log"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture(scope="session")
def postgres_port():
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    if programs is None:
        pytest.skip("no PostgreSQL in /usr/lib/postgresql")
    with tempfile.TemporaryDirectory() as folder:
        user, port = "nobody" if os.geteuid() == 0 else None, free_port()  # it refuses to run as root
        if user:
            shutil.chown(folder, user)
        Path(folder, "password").write_text(PASSWORD)

        def run(program, *words):
            command = [programs / program, "-D", "data", *words]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "kim", "--pwfile=password", "-A", "password", "--no-sync", "--no-locale", "-E", "UTF8")
        options = f"-p {port} -h 127.0.0.1 -k '' -F -c timezone=Asia/Tokyo"
        run("pg_ctl", "-o", options, "-l", "log", "-w", "start")
        yield port
        run("pg_ctl", "-m", "immediate", "stop")


class Server:
    """A database with an empty table `log`."""

    def __init__(self, uri):
        self.uri = uri
        time = "text" if uri.startswith("sqlite") else "timestamptz"
        self.run("drop table if exists log")
        self.run(f"create table log (id integer, time {time}, prob float8, label integer, note text)")

    def __call__(self, query=LOG):
        return {"uri": self.uri, "query": query}

    def run(self, sql):
        address = Location(self.uri).address
        if self.uri.startswith("sqlite"):
            connection = sqlite3.connect(address)
        else:
            connection = pytest.importorskip("adbc_driver_postgresql.dbapi").connect(address)
        with closing(connection), closing(connection.cursor()) as cursor:
            cursor.execute(sql)
            connection.commit()

    def insert(self, ids, hours=None):
        start = datetime(2026, 1, 1)
        rows = (
            f"({id}, '{start + timedelta(hours=int(hour))}Z', {(id * 37 % 101 + 0.5) / 102}, {id % 2}, 'note')"
            for id, hour in zip(ids, ids if hours is None else hours, strict=True)
        )
        self.run(f"insert into log values {', '.join(rows)}")


@pytest.fixture
def postgres(postgres_port, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    return Server(f"postgresql://kim:${{DB_PASSWORD}}@127.0.0.1:{postgres_port}/postgres")


@pytest.fixture
def sqlite(tmp_path):
    return Server(f"sqlite:///{tmp_path}/a log.db")


@pytest.fixture(params=["sqlite", "postgres"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr("leery.readers.sources.query._SAMPLE_ROWS", 50)
    for name, live in ("LIVE", True), ("WHOLE", False):
        monkeypatch.setattr(f"leery.readers.reading.{name}", Pace(1000, live=live))


@pytest.fixture
def asked(monkeypatch):
    """The statements that were run."""
    statements, running = [], Database._running
    monkeypatch.setattr(Database, "_running", lambda self, sql: statements.append(sql) or running(self, sql))
    return statements


def test_a_query_gives_its_rows_in_its_order_without_pyarrow(server, monkeypatch):
    server.insert(range(30))
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    query = "-- all of it\nselect * from log where note like 'n%' order by id desc;\n"
    for source in server(query), f"{server.uri}?query={query}":
        rows = leery.read(source, features=True)
        assert (rows.ids.tolist(), rows.features.columns) == (list(range(30))[::-1], ["note"])
        assert rows.probs[-2, 1] == pytest.approx(37.5 / 102)
        assert (rows.time[-2], rows.labels[-2]) == (np.datetime64("2026-01-01T01"), 1)


def test_sqlite_cells_need_not_be_of_the_kind_that_the_first_are(sqlite):
    sqlite.run("create table t (id, prob, label)")
    sqlite.run(
        "insert into t with recursive n(i) as (select 1 union all select i + 1 from n where i < 3000) "
        "select i, iif(i < 2000, 1, 0.123456789), iif(i < 2500, null, 'cat') from n"
    )
    rows = leery.read(sqlite("select * from t"), classes=["dog", "cat"])
    assert (rows.labelled.sum(), rows.probs[-1, 1]) == (501, pytest.approx(0.123456789))


def test_the_types_of_postgresql(postgres):
    rows = leery.read(
        postgres(
            "select md5('a')::uuid as id, array[0.25, 0.75] as probs, true as label, date '2026-01-31' as time, "
            """1.5::numeric(4, 2) as amount, interval '1 second' as took, '{"a": 1}'::jsonb as body, null as nothing"""
        ),
        features=["amount"],
    )
    assert (rows.ids.tolist(), rows.probs.tolist()) == (["0cc175b9-c0f1-b6a8-31c3-99e269772661"], [[0.25, 0.75]])
    assert (rows.features.item(), rows.correct.item(), rows.time.item()) == (1.5, True, datetime(2026, 1, 31))


@pytest.mark.usefixtures("small_pieces")
def test_only_the_columns_and_days_that_are_needed_are_asked_for(server, asked):
    server.insert(range(2000))
    rows = leery.read(server(f"{LOG} order by id"), since="2026-02-01T12:00+02:00", until="2026-02-03")
    assert rows.ids.tolist() == list(range(31 * 24 + 10, 33 * 24))
    assert "note" not in asked[-1]
    assert "\"time\" >= '2026-01-31'" in asked[-1]


def test_queries_cannot_write(server):
    server.insert(range(3))
    server.run("create sequence if not exists numbers" if "postgres" in server.uri else "select 1")
    for query in "delete from log", "delete from log returning *", "select nextval('numbers') as prob", f"{LOG}; {LOG}":
        with pytest.raises(InputError, match="the query failed"):
            leery.read(server(query))
    assert len(leery.read(server())) == 3


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("sqlite:///absent.db?query=select 1", "no such database"),
        ("sqlite:///absent.db", "needs a query"),
        ("mysql://db/logs?query=select 1", "begin the URI with one of sqlite://"),
        ({"uri": "log.csv", "query": "select 1"}, "begin the URI with"),
        ({"uri": "sqlite:///absent.db", "sql": "select 1"}, "has the keys 'uri' and 'query'"),
        ("${NO_SUCH_NAME}?query=select 1", "no variable NO_SUCH_NAME"),
    ],
)
def test_mistakes_are_named_and_no_file_is_made(source, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        leery.read(source)
    assert not list(tmp_path.iterdir())


def test_a_relative_database_starts_from_the_base(sqlite, tmp_path, monkeypatch):
    sqlite.insert(range(3))
    monkeypatch.setenv("DATABASE", "sqlite:///a log.db")
    for uri in "sqlite:///a log.db", "${DATABASE}":
        assert len(leery.read(Location.of({"uri": uri, "query": LOG}, base=tmp_path))) == 3


def test_a_missing_extra_is_named(sqlite, monkeypatch):
    monkeypatch.setitem(sys.modules, "adbc_driver_sqlite", None)
    with pytest.raises(InputError, match=r"leery\[sql\]"):
        leery.read(sqlite())


def test_an_empty_result(server):
    with pytest.raises(InputError, match="it has no rows"):
        leery.read(server())
    assert len(read_labels(server(), empty_ok=True)) == 0
    assert (parts_of(server()), list(Reader(like=LIKE).since(server(), Cursor()))) == ([], [])


RELAY = """
import select, socket, sys
door = socket.create_server(("127.0.0.1", 0))
print(door.getsockname()[1], flush=True)
while True:
    with door.accept()[0] as client, socket.create_connection(("127.0.0.1", sys.argv[1])) as database:
        left = int(sys.argv[2])
        while left and (data := (end := select.select([client, database], [], [])[0][0]).recv(left)):
            (client if end is database else database).sendall(data)
            left -= len(data)
"""


@pytest.mark.parametrize("limit", [200_000, 2_500_000])
def test_a_dropped_connection_is_never_a_short_read(postgres, postgres_port, limit, monkeypatch):
    """A relay hangs up after so many bytes: in the first rows, or in the whole result."""
    monkeypatch.setattr("leery.readers.sources.query._SAMPLE_ROWS", 20_000)
    query = "select 0.3::float8 as prob from generate_series(1, {})"
    command = [sys.executable, "-c", RELAY, str(postgres_port), str(limit)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as relay:
        try:
            uri = postgres.uri.replace(str(postgres_port), relay.stdout.readline().strip())
            assert len(leery.read({"uri": uri, "query": query.format(100)})) == 100
            with pytest.raises(InputError, match=r"the query failed .*(closed|connection)"):
                leery.read({"uri": uri, "query": query.format(300_000)})
        finally:
            relay.kill()


@pytest.mark.parametrize("password", ["wrong-one", "bad%escape", "has space", "has@sign", "has/slash", "${DB_WRONG}"])
def test_no_password_is_in_an_error_or_its_chain(postgres, password, monkeypatch):
    monkeypatch.setenv("DB_WRONG", "from%the/environment")
    monkeypatch.setenv("DB_URI", uri := postgres.uri.replace("${DB_PASSWORD}", password))
    for spelling in [uri] if "$" in password else ["${DB_URI}", uri]:
        with pytest.raises(InputError) as caught:
            leery.read({"uri": spelling, "query": LOG})
        assert caught.value.__context__ is caught.value.__cause__ is None
        said = "".join(traceback.format_exception_only(caught.value))
        assert not [word for word in ("wrong-one", "escape", "has space", "sign", "slash", "the/env") if word in said]


def test_commands_take_queries_and_keep_their_secrets(postgres, cli, tmp_path):
    postgres.insert(range(1500))
    uri = postgres.uri.replace("${DB_PASSWORD}", "s3cr3t%2Fp%40ss%23word")
    reference, log = f"{uri}?query={LOG} where id < 500", f"{uri}?query=select id, time, prob from log where id >= 500"
    labels = [f"{uri}?query=select id, label from log where id between {at} and {at + 99}" for at in (500, 900)]
    page, state = tmp_path / "page.html", tmp_path / "state"
    runs = [
        cli("trend", reference, log, "--labels", labels[0], "--labels", labels[1], "--json", "-o", page),
        cli("sample", reference, log, "--rows", 10, "-o", tmp_path / "todo.csv"),
        *(cli("watch", reference, log, "--late-labels", labels[0], "--state", state) for _ in range(2)),
    ]
    assert [run.status for run in runs] == [0] * 4
    assert "200 of 200 labels matched" in runs[0].err
    assert leery.Monitor.load(state).rows == 1000
    assert "postgresql://kim:" in page.read_text()
    assert "s3cr3t" not in str(runs) + page.read_text() + str(leery.Monitor.load(state).bookmark)


@pytest.mark.usefixtures("small_pieces")
@pytest.mark.parametrize("query", ["select id, prob from log", "select time, 0.3 + 0 * prob as prob from log"])
@settings(max_examples=3, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(steps=st.lists(st.tuples(st.lists(st.integers(0, 3), min_size=1, max_size=40), st.booleans()), max_size=3))
def test_a_cursor_gives_each_row_once_with_ties_and_late_commits(server, query, steps, monkeypatch):
    monkeypatch.setattr("leery.readers.sources.query._LATE_ROWS", 45)
    server.run("delete from log")
    stored, given_out, rows = codec.dumps(Cursor()), 0, 0
    for hours, stops_early in [([-100] * 30 + [-50] * 50, False), *steps, ([3], False)]:
        server.insert(range(rows, rows := rows + len(hours)), [hour + rows // 60 for hour in hours])
        for piece, cursor in Reader(like=LIKE).since(server(query), codec.loads(Cursor, stored)):
            stored, given_out = codec.dumps(cursor), given_out + len(piece)
            if stops_early:
                break
    assert given_out == rows


def test_rows_that_come_too_late_for_a_cursor_are_counted(server, monkeypatch):
    monkeypatch.setattr("leery.readers.sources.query._LATE_ROWS", 10)
    server.insert(range(200))
    *_, (_, cursor) = Reader(like=LIKE).since(server(), Cursor())
    server.insert([200, 201, 202, 203], hours=[0, 185, 195, 199])
    with pytest.warns(LeeryWarning, match="2 rows came over 10 rows too late"):
        assert [piece.ids.tolist() for piece, _ in Reader(like=LIKE).since(server(), cursor)] == [[202, 203]]


def test_too_many_rows_without_times_are_refused_by_a_cursor(sqlite, monkeypatch, small_pieces):
    monkeypatch.setattr("leery.readers.limits.REMEMBERED_ROWS", 100)
    sqlite.insert(range(3000))
    with pytest.raises(InputError, match="have no time to tell the new ones by"):
        list(Reader(like=LIKE).since(sqlite("select prob from log"), Cursor()))


@pytest.mark.parametrize("time", ["time", "1767225600000 + id * 3600000.0 as time"])
def test_only_the_parts_whose_rows_change_get_a_new_stamp(server, time):
    source = server(f"select id, {time}, prob, label from log")

    def listed():
        return {(part.name, part.stamp): pickle.loads(pickle.dumps(part)) for part in parts_of(source)}

    def ids_in(parts):
        return sorted(id for part in parts for piece in Reader(like=LIKE).pieces(part) for id in piece.ids.tolist())

    server.insert(range(24 * 62))
    server.run("update log set time = null where id = 1000")
    before = listed()
    assert (len(before) in (5, 6), ids_in(before.values())) == (True, list(range(24 * 62)))
    assert listed().keys() == before.keys()
    for change in "update log set label = 1 - label where id = 900", "delete from log where id = 901":
        server.run(change)
        (changed,) = (part for key, part in listed().items() if key not in before)
        assert 900 in ids_in([changed])
        before = listed()
    assert len(parts_of(server("select id, prob from log"))) == 1


def test_a_record_with_a_field_called_query_is_no_query():
    assert Location.of({"query": "cats", "prob": 0.9}) is Location.of(pl.DataFrame({"uri": ["a"]})) is None
