"""Slow, stalled and large bodies cost little, and keep no other request waiting."""

import json
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from leery.service.posting import _is_quick

UPLOADS = "leery.service.uploads"
NEVER_TIMING_OUT = {f"{UPLOADS}.SECONDS_TO_STALL": 3600, f"{UPLOADS}.SECONDS_TO_ARRIVE": 3600}
needs_proc = pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="needs Linux's /proc")


@pytest.fixture
def stall():
    """stall(server, sent, declared) begins an upload that never ends, and returns its socket."""
    with ExitStack() as sockets:

        def begin(server, sent, declared):
            upload = sockets.enter_context(socket.create_connection(("127.0.0.1", server.http.base_url.port), 120))
            head = f"POST /v1/predictions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {declared}\r\n\r\n"
            upload.sendall(head.encode() + b" " * sent)
            return upload

        yield begin


def answer_on(upload):
    return upload.makefile().read()


def children_of(pid):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, parent = stat.read_text().rpartition(")")[2].split()[:2]
            if int(parent) == pid and state != "Z":
                found.append(int(stat.parent.name))
    return found


def is_running(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


@needs_proc
def test_fifty_stalled_uploads_hold_little_memory_and_do_not_hold_up_a_stop(serve, model, stall, tmp_path):
    server = serve(constants=NEVER_TIMING_OUT)
    server.post(model.body(1))
    before = server.metrics()["process_resident_memory_bytes"]
    uploads = [stall(server, 4_000_000, 15_000_000) for _ in range(50)]
    assert server.post(model.body(1))["rows"] == 2
    assert server.metrics()["process_resident_memory_bytes"] - before < 50e6  # of the 200 MB that were sent

    server.stop()
    assert all("the sidecar is stopping" in answer_on(upload) for upload in uploads)
    assert "timeout graceful shutdown" not in server.log
    assert [file.name for file in (tmp_path / "state").iterdir()] == ["leery.sqlite"]


def test_a_stalled_body_and_a_dripping_one_are_timed_out(serve, stall):
    stalled = serve(constants={f"{UPLOADS}.SECONDS_TO_STALL": 0.2})
    assert answer_on(stall(stalled, 10, 100)).startswith("HTTP/1.1 408")
    assert (stalled.status()["rows"], stalled.metrics()["leery_requests_total refused"]) == (0, 1)
    stalled.stop()

    dripping = serve(constants=NEVER_TIMING_OUT | {f"{UPLOADS}.SECONDS_TO_ARRIVE": 0.2})
    assert "the body took over 0.2 seconds" in answer_on(stall(dripping, 10, 100))


def test_stalled_headers_are_timed_out_and_a_slow_body_is_not(serve, stall):
    server = serve(constants=NEVER_TIMING_OUT | {"leery.service.server.SECONDS_FOR_HEADERS": 0.5})
    slow, start = stall(server, 1, 12), b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"
    for sent in (b"", start):
        with socket.create_connection(("127.0.0.1", server.http.base_url.port), 60) as connection:
            connection.sendall(sent)
            assert answer_on(connection) == ""

    slow.sendall(b"[[5,1,0,0]]")
    assert slow.recv(12) == b"HTTP/1.1 200"
    slow.sendall(start)  # a second request, whose first byte ends Uvicorn's own timer
    assert "HTTP/1.1" not in answer_on(slow)


def test_headers_that_never_end_are_refused(serve):
    with socket.create_connection(("127.0.0.1", serve().http.base_url.port), 60) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nCookie: " + b"x" * 65_536)
        assert "the headers are over 65,536 bytes" in answer_on(connection)


def test_a_client_that_reads_only_after_sending_gets_its_refusal(serve):
    """As the manual's does. The body is more than the sockets hold."""
    server, token = serve("--max-body-mb", 1, env={"LEERY_TOKEN": "secret"}), {"Authorization": "Bearer secret"}
    for status, route, headers in [
        (413, "predictions", token),
        (401, "labels", {}),
        (415, "predictions", token | {"Content-Encoding": "gzip"}),
        (404, "check", token),
    ]:
        with pytest.raises(HTTPError) as refusal:
            build_opener(ProxyHandler({})).open(Request(f"{server.url}/v1/{route}", b" " * 20_000_000, headers))
        with refusal.value as answer:
            assert (answer.code, list(json.load(answer))) == (status, ["detail"])
    server.http.headers.update(token)
    assert server.metrics()["leery_label_requests_total denied"] == 1


def test_large_bodies_wait_their_turn_and_small_ones_pass_them(serve, model, stall):
    server = serve(constants=NEVER_TIMING_OUT | {f"{UPLOADS}.MOST_LARGE": 1})
    blocking = stall(server, 8_000_000, 9_000_000)  # more than the sockets hold, so the sidecar has begun on it
    with ThreadPoolExecutor(1) as client:
        waiting = client.submit(server.post, model.body(4000))
        assert [server.post(model.body(1))["rows"] for _ in range(20)] == list(range(1, 21))
        assert not waiting.done()
        blocking.close()
        assert waiting.result()["rows"] == 4020


def test_a_post_beyond_those_that_may_wait_is_refused_at_once(serve, model, stall, wait_for):
    server = serve(constants=NEVER_TIMING_OUT | {f"{UPLOADS}.MOST_WAITING": 2})
    uploads = [stall(server, 1, 100) for _ in range(2)]
    wait_for(lambda: "posts are waiting" in server.send(model.body(1)).text)
    uploads[0].close()
    wait_for(lambda: server.send(model.body(1)).status_code == 200)


def test_a_body_of_very_many_columns_holds_up_no_other_post():
    records = [{"id": n, "time": f"2026-01-31T09:{n % 60:02}:00Z", "label": "cat"} for n in range(2000)]
    ragged = [record | {f"note {record['id']}": 1} for record in records]
    bodies = json.dumps(records), json.dumps(ragged), "id,label\n" + "7,cat\n" * 2000, "column," * 2000
    assert [_is_quick(body.encode()) for body in bodies] == [True, False, True, False]


@needs_proc
def test_large_bodies_are_parsed_in_another_process_with_the_same_results(serve, model, wait_for):
    server, padding = serve(), " " * 1_000_000
    body = json.dumps(model.body(300, lead=0) | {"time": ["teatime"] * 300})
    assert server.post(body + padding) == serve(state="inline").post(body)
    assert server.log.count("teatime") == 1
    assert server.send("{" + padding).status_code == 400
    assert "row 1" in server.send('{"logits": [[5, 1, 0, 0], [1]]}' + padding).json()["detail"]
    predictions, labels = model.labelled(10)
    server.post(predictions)
    assert server.post(json.dumps(labels) + padding, to="labels")["matched"] == 10

    (worker,) = children_of(server.pid)
    os.kill(worker, signal.SIGSTOP)  # stands for a body that takes long to parse
    with ThreadPoolExecutor(1) as client:
        slow = client.submit(server.send, body + padding, "slow")
        assert [server.post(model.body(1))["rows"] for _ in range(20)] == list(range(311, 331))
        wait_for(lambda: "pipe_write" in "".join(map(Path.read_text, Path(f"/proc/{server.pid}/task").glob("*/wchan"))))
        os.kill(worker, signal.SIGKILL)
        assert slow.result().status_code == 503
    assert server.post(body + padding, "slow")["rows"] == 630

    (worker,) = children_of(server.pid)
    server.kill()
    wait_for(lambda: not is_running(worker))
