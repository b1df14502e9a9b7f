"""Real `leery serve` processes, each on a free port of 127.0.0.1."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from itertools import count
from pathlib import Path

import httpx
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from leery import Predictions


class Model:
    """A made-up classifier. Each call draws fresh rows; at `lead` 0 it is guessing."""

    classes = ("cat", "dog", "emu", "fox")

    def __init__(self, seed):
        self.rng, self.numbers = np.random.default_rng(seed), count()

    def draw(self, rows, lead=2.5):
        labels = self.rng.integers(4, size=rows)
        return 2.5 * (self.rng.normal(size=(rows, 4)) + lead * np.eye(4)[labels]), labels

    def body(self, rows, lead=2.5):
        return {"logits": self.draw(rows, lead)[0].tolist()}

    def stuck(self, rows):
        """Logits of a model whose inputs are broken: unsure, and mostly of one class."""
        return 0.3 * self.draw(rows, lead=0)[0] + [0.7, 0, 0, 0]

    def labelled(self, rows, lead=2.5, *, wrong=0.0):
        """A body of predictions with new ids, and the body of their labels, of which a share is made `wrong`."""
        logits, labels = self.draw(rows, lead)
        labels = np.where(self.rng.random(rows) < wrong, (labels + 1) % 4, labels)
        ids = [f"request-{next(self.numbers)}" for _ in range(rows)]
        return {"logits": logits.tolist(), "ids": ids}, {"ids": ids, "labels": [self.classes[i] for i in labels]}

    def reference(self, classes=classes):
        return Predictions.from_logits(*self.draw(2000), classes=classes)


_OPENED = []


@pytest.fixture(autouse=True)
def close_connections():
    """Those of other threads too. Left to the collector, one would raise a warning in some later test."""
    yield
    while _OPENED:
        _OPENED.pop().close()


class Client:
    """What the tests ask of a sidecar that is listening."""

    def __init__(self, url):
        self.url, self._own = url, threading.local()

    @property
    def http(self):
        """One for each thread, since httpx may close a shared connection while another thread reads it."""
        if not hasattr(self._own, "http") or self._own.http.is_closed:
            self._own.http = httpx.Client(base_url=self.url, timeout=120, trust_env=False, verify=False)
            _OPENED.append(self._own.http)
        return self._own.http

    def send(self, body, key=None, *, to="predictions", **headers):
        content = json.dumps(body) if isinstance(body, dict | list) else body
        return self.http.post(f"/v1/{to}", content=content, headers=headers | ({"Idempotency-Key": key} if key else {}))

    def post(self, body, key=None, *, to="predictions"):
        response = self.send(body, key, to=to)
        assert response.status_code == 200, response.text
        return response.json()

    def get(self, path, **query):
        return self.http.get(path, params=query).raise_for_status().json()

    def status(self):
        return self.get("/v1/status")

    def events(self):
        page = self.get("/v1/events", limit=1000)
        assert not page["more"]
        return page["events"]

    def metrics(self):
        """Each sample's value, by its name and then its label's value."""
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        return {
            " ".join([each.name, *each.labels.values()]): each.value for family in families for each in family.samples
        }


class Server(Client):
    """A forked `leery serve`. If it ended without listening, `url` is empty."""

    def __init__(self, forker, args, env, constants, log, pause):
        log.touch()
        self._forker, self._log, self._exit_status = forker, log, None
        start = {"args": ["serve", *map(str, args)], "env": env, "constants": constants, "log": str(log)}
        self.pid = forker({"start": start})
        wait_for(lambda: self._address() or self.exit_status is not None, pause=pause)
        super().__init__(self._address())

    @property
    def log(self):
        return self._log.read_text()

    @property
    def exit_status(self):
        if self._exit_status is None:
            self._exit_status = self._forker({"poll": self.pid})
        return self._exit_status

    def stop(self, how=signal.SIGTERM):
        if self.exit_status is None:
            os.kill(self.pid, how)
            wait_for(lambda: self.exit_status is not None)
        self.http.close()

    def kill(self):
        self.stop(signal.SIGKILL)

    def _address(self):
        return "".join(re.findall(r"serving on (\S+)\n", self.log))


def wait_for(condition, *, pause=0.02):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return found


@pytest.fixture(name="wait_for")
def wait_for_fixture():
    return wait_for


@pytest.fixture
def connect():
    """connect(url), for a sidecar that the test has started in its own way."""
    return Client


@pytest.fixture
def model():
    return Model(seed=1)


@pytest.fixture(scope="session")
def reference():
    return Model(seed=0).reference()


@pytest.fixture(scope="session")
def reference_file(reference, tmp_path_factory):
    path = tmp_path_factory.mktemp("reference") / "reference.parquet"
    reference.save(path)
    return path


@pytest.fixture(scope="session")
def forker():
    command = [sys.executable, Path(__file__).with_name("forker.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def ask(request):
            process.stdin.write(json.dumps(request) + "\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline())

        yield ask


@pytest.fixture
def serve(forker, reference_file, tmp_path):
    """serve("--seed", 1) starts a sidecar on tmp_path/state. A traceback in its log fails the test."""
    started, numbers = [], count()

    def start(*flags, reference=reference_file, state="state", port=0, env=None, constants=None, pause=0.02):
        if isinstance(reference, Predictions):
            reference.save(reference := tmp_path / f"{next(numbers)}.parquet")
        args = [reference, "--state", tmp_path / state, "--port", port, *flags]
        started.append(Server(forker, args, env or {}, constants or {}, tmp_path / f"{next(numbers)}.log", pause))
        return started[-1]

    yield start
    for server in started:
        server.kill()
    assert [server.log for server in started if "Traceback" in server.log] == []
