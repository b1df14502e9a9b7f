import json
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import polars as pl
import pytest


class Inbox(ThreadingHTTPServer):
    """A webhook on this machine, which keeps what is posted to each path, and refuses the paths that are `down`."""

    def __init__(self):
        self.posts, self.down = [], set()
        super().__init__(("127.0.0.1", 0), Posting)

    def url(self, path="team", scheme="json"):
        return f"{scheme}://127.0.0.1:{self.server_port}/{path}"

    def titles(self, path="team"):
        return [post["title"].removeprefix("leery: ") for where, post in self.posts if where == path]


class Posting(BaseHTTPRequestHandler):
    def do_POST(self):
        post, path = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.path.strip("/")
        if path not in self.server.down:
            self.server.posts.append((path, post))
        self.send_response(503 if path in self.server.down else 200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def inbox(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Inbox() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def days():
    """days("..xx"): 400 labelled rows a day up to last midnight. On each x, the site `bad` is all wrong."""

    def make(pattern, *, bad="south", ago=0, seed=1, rows=400):
        rng, count = np.random.default_rng(seed), rows * len(pattern)
        prob, site = rng.beta(0.3, 0.3, count), rng.choice(["north", bad], count)
        spoilt = np.repeat([day == "x" for day in pattern], rows) & (site == bad)
        end = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(ago)
        time = [end - timedelta((count - at) / rows) for at in range(count)]
        label = np.where(spoilt, prob < 0.5, rng.random(count) < prob).astype(int)
        return pl.DataFrame({"id": range(count), "time": time, "site": site, "prob": prob, "label": label})

    return make
