"""Run by test_ray.py inside a network namespace. These refuse to start Ray anywhere else."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image

import leery
from leery.readers import parts_of

HEAD = "127.0.0.1:6379"
X = np.random.default_rng(0).random((600, 4, 4))
Y = X[:, 0].argmax(axis=1)

# Each process that loads this model leaves a file, to which it adds a mark for every batch.
MODEL = """
import os, pathlib, signal, time

def build():
    log = pathlib.Path(__file__).parent / "workers" / str(os.getpid())
    log.parent.mkdir(exist_ok=True)
    with log.open("a") as file:
        file.write("L")

    def model(batch):
        with log.open("a") as file:
            file.write(".")
        time.sleep(0.05)
        return batch[:, 0] * 8.0 - 4
    return model
"""


@pytest.fixture(scope="module", autouse=True)
def sealed():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "start these through test_ray.py"


@pytest.fixture
def model(tmp_path):
    (tmp_path / "counted.py").write_text(MODEL)
    return f"{tmp_path}/counted.py:build"


def noise(model, **options):
    swept = leery.sweep(model, X, Y, leery.GaussianNoise(), n_levels=8, seed=5, **options)
    return np.stack([rows.logits for rows in swept.predictions])


def plain(batch):
    return batch[:, 0] * 8.0 - 4


def once(marker, action):
    """A model like `plain`, whose first call anywhere does something else too."""

    def model(batch):
        try:
            marker.touch(exist_ok=False)
        except FileExistsError:
            return batch[:, 0] * 8.0 - 4
        return action()

    return model


def test_local_from_the_command(cli, model, tmp_path, monkeypatch):
    monkeypatch.delenv("RAY_USAGE_STATS_ENABLED")
    for row in range(40):
        (tmp_path / "images" / str(Y[row])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.uint8(X[row] * 255)).save(tmp_path / "images" / str(Y[row]) / f"{row}.png")
    command = ["audit", tmp_path / "images", "--model", model, "--n-levels", 3, "--perturb", "noise", "--json"]
    assert cli(*command, "--ray", "local", "--save", tmp_path / "kept").json == cli(*command).json
    assert os.environ["RAY_USAGE_STATS_ENABLED"] == "0"


@pytest.mark.parametrize("address", ["127.0.0.1:9", "no-port"])
def test_an_address_with_no_cluster(address):
    with pytest.raises(leery.InputError, match="HOST:PORT"):
        leery.predict(plain, X, ray=address)


@pytest.fixture(scope="module")
def second_node():
    """A head and one more node, started as the manual says, with one CPU each."""
    command = Path(sys.executable).with_name("ray")
    subprocess.run([command, "get-auth-token", "--generate"], check=True, capture_output=True)
    start = [command, "start", "--num-cpus=1", "--object-store-memory=100000000"]
    start += ["--node-ip-address=127.0.0.1", "--disable-usage-stats"]
    subprocess.run([*start, "--head", "--port=6379", "--include-dashboard=false"], check=True)
    return subprocess.Popen([*start, f"--address={HEAD}", "--block"], start_new_session=True)


@pytest.fixture(scope="module")
def ray(second_node):
    import ray

    ray.init(HEAD)
    while ray.cluster_resources()["CPU"] < 2:
        assert second_node.poll() is None
        time.sleep(0.2)
    ray.shutdown()
    return ray


def test_two_nodes_give_what_one_machine_gives(ray, model, tmp_path):
    assert np.array_equal(noise(model, ray=HEAD, batch_size=20), noise(plain))
    logs = [path.read_text() for path in (tmp_path / "workers").iterdir() if path.name != str(os.getpid())]
    assert [(log.count("L"), "." in log) for log in logs] == [(1, True)] * 2
    assert not ray.is_initialized()


def test_without_the_clusters_token_the_message_says_where_it_is(ray, tmp_path):
    script = f"import leery; leery.predict(lambda batch: batch, [[2.0, 1.0]], ray={HEAD!r})"
    another_user = os.environ | {"HOME": str(tmp_path)}
    run = subprocess.run([sys.executable, "-c", script], env=another_user, capture_output=True, text=True)
    assert "without its token; copy ~/.ray/auth_token" in run.stderr.splitlines()[-1]


def test_a_torch_module_in_the_callers_own_connection(ray):
    import torch

    module = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Dropout(), torch.nn.Linear(16, 4))
    with ray.init(HEAD):
        assert noise(module, ray=HEAD) == pytest.approx(noise(module), abs=1e-6)
        assert np.array_equal(
            leery.predict(module, X, embeddings=True, ray=HEAD).embeddings, X.reshape(600, 16).astype("f4")
        )
        assert ray.is_initialized()


def test_a_workers_error_is_the_one_a_local_run_raises(ray):
    with pytest.raises(leery.InputError, match=r"^level 0: the model returned one class"):
        noise(lambda batch: batch[:, 0].argmax(axis=1), ray=HEAD)


def test_a_killed_worker(ray, tmp_path):
    dying = once(tmp_path / "died", lambda: os.kill(os.getpid(), signal.SIGKILL))
    with pytest.warns(leery.LeeryWarning, match="worker died"):
        assert np.array_equal(noise(dying, ray=HEAD), noise(plain))


def test_a_log_is_summed_as_one_process_sums_it_though_a_worker_is_killed(ray, tmp_path, monkeypatch):
    rng, ids = np.random.default_rng(0), np.arange(2400)
    rows = pl.DataFrame({"id": ids, "time": 1.7e9 + 216 * ids, "site": ids % 2, "prob": rng.beta(0.3, 0.3, 2400)})
    rows = rows.with_columns(label=(rng.random(2400) < rows["prob"].to_numpy()) ^ (ids % 2 * ids > 1600))
    rows[:800].write_parquet(tmp_path / "reference.parquet")
    rows[800:].select("id", "label").write_parquet(tmp_path / "labels.parquet")
    for start in range(800, 2400, 400):  # each file has some of the next one's rows
        rows[start : start + 420].drop("label").write_parquet(tmp_path / f"log-{start}.parquet")
    files = 'reference = "reference.parquet"\nlog = "log-*"\nlabels = "labels.parquet"'
    (toml := tmp_path / "leery.toml").write_text(f'[models.m]\n{files}\nevery = "1d"\nby = "site"')
    alone = leery.run(toml).to_dict()
    shutil.rmtree(tmp_path / "leery-state")

    def with_a_trap(log, **options):
        def tables(needs):
            with (tmp_path / "readers").open("a") as file:
                print(os.getpid(), file=file)
            if len((tmp_path / "readers").read_text().split()) == 2:  # it has been looked at, and is now counted
                os.kill(os.getpid(), signal.SIGKILL)
            return last.tables(needs)

        *others, last = parts_of(log, **options)
        return [*others, replace(last, tables=tables)]

    monkeypatch.setattr("leery.project.nightly.parts_of", with_a_trap)
    assert leery.run(toml, ray=HEAD).to_dict() == alone and alone["models"]["m"]["repeated_rows"] == 60
    _, killed, heir = map(int, (tmp_path / "readers").read_text().split())
    assert len({os.getpid(), killed, heir}) == 3


def test_workers_that_always_die_end_the_run(ray):
    with pytest.warns(leery.LeeryWarning), pytest.raises(RuntimeError, match="keep dying"):
        noise(lambda batch: os._exit(1), ray=HEAD)


def test_a_lost_node(ray, second_node):
    group = second_node.pid

    def model(batch):
        if os.getsid(0) == group:  # on the second node, in the middle of a task
            os.killpg(group, signal.SIGKILL)
            os._exit(1)
        time.sleep(0.05)
        return batch[:, 0] * 8.0 - 4

    with pytest.warns(leery.LeeryWarning, match="worker died"):
        assert np.array_equal(noise(model, ray=HEAD, batch_size=20), noise(plain))
    assert second_node.wait(10) == -signal.SIGKILL
