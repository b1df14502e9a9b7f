"""Files and Delta tables in an object store: moto's S3 server, on this machine."""

import gzip
import io
import os
import pickle
import socket
import subprocess
import sys
import uuid

import numpy as np
import polars as pl
import pytest

import leery
from leery import InputError, Predictions
from leery.readers import Cursor, Reader, parts_of
from leery.readers.formats.stores import Store
from leery.readers.formats.stream import Pace

LIKE = Predictions.from_probs([0.9, 0.2])
KEYS = {"AWS_ACCESS_KEY_ID": "AKIAOFTHETESTS", "AWS_SECRET_ACCESS_KEY": "secret/of+the/tests"}
SERVER = """
from moto.server import ThreadedMotoServer
(server := ThreadedMotoServer("127.0.0.1", 0, verbose=False)).start()
print(server.get_host_and_port()[1], flush=True)
input()
"""


@pytest.fixture(scope="session")
def endpoint():
    pytest.importorskip("flask_cors")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", SERVER], **pipes) as server:
        yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        server.kill()


@pytest.fixture
def no_credentials(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "LEERY_INSTANCE"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG":
        monkeypatch.setenv(name, str(tmp_path / name))


class Bucket:
    def __init__(self, endpoint):
        self.name, self.client = uuid.uuid4().hex, pytest.importorskip("boto3").client("s3", endpoint_url=endpoint)
        self.client.create_bucket(Bucket=self.name)

    def __truediv__(self, key):
        return f"s3://{self.name}/{key}"

    def put(self, key, content):
        if isinstance(content, pl.DataFrame):
            kind = next(kind for kind in ("parquet", "ndjson", "csv") if kind in key)
            getattr(content, f"write_{kind}")(file := io.BytesIO())
            content = gzip.compress(file.getvalue()) if key.endswith(".gz") else file.getvalue()
        self.client.put_object(Bucket=self.name, Key=key, Body=content)
        return self / key


@pytest.fixture
def bucket(endpoint, no_credentials, monkeypatch):
    for name, value in (KEYS | {"AWS_ENDPOINT_URL": endpoint, "AWS_DEFAULT_REGION": "us-east-1"}).items():
        monkeypatch.setenv(name, value)
    return Bucket(endpoint)


def frame(start, stop):
    ids = np.arange(start, stop)
    return pl.DataFrame({"id": ids, "prob": (ids * 37 % 101 + 0.5) / 102})


@pytest.mark.parametrize("name", ["0.parquet", "0.csv", "0.ndjson.gz"])
def test_files_folders_and_patterns_with_the_keys_of_their_partitions(bucket, name):
    first = bucket.put(f"log/dt=2026-03-09/city=New%20York/{name}", frame(0, 2))
    bucket.put(f"log/dt=2026-03-10/city=São Paulo/{name}", frame(2, 3))
    bucket.put(f"log/_temporary/{name}", frame(8, 9)), bucket.put(f"log2/{name}", frame(9, 10))
    bucket.put("log/_SUCCESS", b"")
    assert leery.read(first).ids.tolist() == [0, 1]
    for key in "log", "log/", f"log/**/{name}", "log/dt=2026-03-[01]?/*/*":
        rows = leery.read(bucket / key, features=["city"])
        assert rows.features["city"].to_list() == ["New York", "New York", "São Paulo"]
        assert [time.day for time in rows.time.tolist()] == [9, 9, 10]


def test_a_file_as_a_spreadsheet_saves_it_and_labels_in_the_store(bucket):
    log = bucket.put("log.csv", "Export\r\n\r\nid;prob\r\n1;0,25\r\n2;0,75".encode("utf-16"))
    rows = leery.read(log, labels=[bucket.put(f"{id}.csv", b"id,label\n%d,1\n" % id) for id in (1, 2)])
    assert (rows.probs[:, 1].tolist(), rows.correct.tolist()) == ([0.25, 0.75], [False, True])


def test_a_cursor_and_the_stamps_of_parts_follow_what_changes(bucket):
    bucket.put("log/0.parquet", frame(0, 20)), bucket.put("log/1.csv", frame(20, 40))
    before, (*_, (_, cursor)) = parts_of(bucket / "log"), Reader(like=LIKE).since(bucket / "log", Cursor())
    bucket.put("log/1.csv", frame(20, 42))
    assert [piece.ids.tolist() for piece, _ in Reader(like=LIKE).since(bucket / "log", cursor)] == [[40, 41]]
    same, changed = pickle.loads(pickle.dumps(parts_of(bucket / "log")))
    assert (same == before[0], changed.stamp == before[1].stamp, len(leery.read(changed))) == (True, False, 22)


def test_a_delta_table(bucket):
    deltalake, options = pytest.importorskip("deltalake"), {"allow_http": "true", "aws_region": "us-east-1"}
    for start, mode in (0, "append"), (5, "overwrite"):
        rows = frame(start, start + 5).with_columns(city=pl.lit("New York"))
        deltalake.write_deltalake(bucket / "log", rows, mode=mode, partition_by="city", storage_options=options)
    for source in bucket / "log", *pickle.loads(pickle.dumps(parts_of(bucket / "log/"))):
        rows = leery.read(source, features=True)
        assert (rows.ids.tolist(), set(rows.features["city"])) == ([5, 6, 7, 8, 9], {"New York"})
    with pytest.raises(InputError, match="files of a Delta table"):
        leery.read(bucket / "log/*/*.parquet")


def test_nothing_there_and_half_a_file(bucket):
    frame(0, 9).write_parquet(whole := io.BytesIO())
    for source, message in {
        bucket / "absent/": "no such file",
        bucket.put("empty.csv", b"id,prob\n"): "it has no rows",
        bucket.put("half.parquet", whole.getvalue()[:-20]): "cut short",
        "s3://no-such-bucket/log/": "cannot be read .*NoSuchBucket",
    }.items():
        with pytest.raises(InputError, match=message):
            leery.read(source)


def test_a_file_that_is_replaced_while_it_is_read_is_an_error(bucket, monkeypatch):
    monkeypatch.setattr("leery.readers.reading.LIVE", Pace(70_000, live=True))
    pieces = leery.read_pieces(bucket.put("log.csv", frame(0, 20_000)))
    next(pieces), bucket.put("log.csv", frame(1, 20_001))
    with pytest.raises(InputError, match="cannot be read"):
        list(pieces)


def test_a_server_that_is_gone_is_an_error_without_secrets(bucket, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("BUCKET", bucket.name)
        with pytest.raises(InputError, match=r"s3://\$\{BUCKET\}/log: it cannot be read") as caught:
            leery.read("s3://${BUCKET}/log")
    assert (bucket.name in str(caught.value), caught.value.__context__) == (False, None)
    assert str(InputError(" ".join(KEYS.values()))) == "*** ***"


@pytest.mark.usefixtures("no_credentials")
@pytest.mark.parametrize(("scheme", "cloud"), [("s3", "aws"), ("gs", "google"), ("az", "azure")])
def test_without_credentials_none_are_looked_for_unless_that_is_allowed(scheme, cloud, monkeypatch):
    assert Store(f"{scheme}://logs").options[f"{cloud}_skip_signature"] == "true"
    monkeypatch.setenv("LEERY_INSTANCE_ROLE", "1")
    assert f"{cloud}_skip_signature" not in Store(f"{scheme}://logs").options


def test_a_public_file_and_a_profile(bucket, monkeypatch, tmp_path):
    log = bucket.put("log.parquet", frame(0, 3))
    bucket.client.put_object_acl(Bucket=bucket.name, Key="log.parquet", ACL="public-read")
    for name in KEYS:
        monkeypatch.delenv(name)
    assert Store(log).options == {"aws_skip_signature": "true"}
    assert len(leery.read(log)) == 3
    lines = [f"{name.lower()} = {value}" for name, value in KEYS.items()]
    (tmp_path / "AWS_SHARED_CREDENTIALS_FILE").write_text("\n".join(["[default]", *lines]))
    assert Store(log).options["aws_secret_access_key"] == KEYS["AWS_SECRET_ACCESS_KEY"]
    assert len(leery.read(log)) == 3
