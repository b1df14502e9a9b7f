"""Bad bodies, strangers and wrong starts: each is told why, and changes nothing."""

import gzip
import json
import socket

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

TOKEN = "correct-horse"
GOOD = [5, 1, 0, 0]
BAD_BODIES = [
    ("", 400, "not JSON"),
    ('{"logits": [[5, 1, 0, 0]]', 400, "not JSON"),
    ("logit_cat,logit_dog\n1,2", 400, "not JSON"),
    (b'{"logits": "\xff"}', 400, "not JSON"),
    ("[" * 100_000, 400, "nested over 200 deep"),
    ("null", 422, "no table"),
    ('"reference.parquet"', 422, "no table"),
    ({}, 422, "no column"),
    ({"logits": []}, 422, "no rows"),
    ({"logits": [GOOD, [1, 2, 3]]}, 422, "row 1"),
    ({"logits": [[1, 2, 3]]}, 422, "3 scores"),
    ({"logits": [GOOD, GOOD, [1, float("nan"), 0, 0]]}, 422, "row 2"),
    ({"logits": [GOOD, [1, "high", 0, 0]]}, 422, "row 1"),
    ({"logits": [GOOD, GOOD], "time": ["2026-01-01"]}, 422, "differ in length"),
    ({"logits": [GOOD], "classes": ["cat", "dog", "emu", "yak"]}, 422, "'yak'"),
    ([[0.7, 0.1, 0.1, 0.1]], 422, "look like probabilities"),
    ({"probs": [[0.9, 0.9, 0.1, 0.1]]}, 422, "sum"),
    ({"logits": [GOOD] * 100_000}, 413, "--max-body-mb"),
]


def on_disk(tmp_path):
    return {file.name: file.read_bytes() for file in (tmp_path / "state").iterdir()}


def test_a_bad_body_is_named_and_changes_nothing(serve, model, tmp_path):
    server = serve("--max-body-mb", 1)
    server.post(model.body(300, lead=0))
    before = server.status(), server.events(), on_disk(tmp_path)

    responses = [server.send(body, "key") for body, _, _ in BAD_BODIES]
    wrong = [
        (str(body)[:60], response.status_code, response.text)
        for (body, status, cause), response in zip(BAD_BODIES, responses, strict=True)
        if response.status_code != status or cause not in response.json()["detail"]
    ]
    assert wrong == []
    assert server.send(iter([b" " * 100_000] * 11)).status_code == 413  # in chunks, with no length declared
    assert server.send(gzip.compress(b"[[5,1,0,0]]"), **{"Content-Encoding": "gzip"}).status_code == 415

    assert (server.status(), server.events(), on_disk(tmp_path)) == before
    assert server.metrics()["leery_requests_total refused"] == len(BAD_BODIES) + 2
    assert server.post({"logits": [GOOD]}, "key")["rows"] == 301


def test_a_body_that_is_cut_short_is_not_counted(serve, wait_for):
    server = serve()
    with socket.create_connection(("127.0.0.1", server.http.base_url.port)) as connection:
        connection.sendall(b"POST /v1/predictions HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n[[5,1,0,0]]")
    wait_for(lambda: server.metrics()["leery_requests_total refused"] == 1)
    assert server.status()["rows"] == 0


@pytest.mark.parametrize("flags", [(), ("--skip-bad",)])
def test_any_json_is_either_counted_or_refused(flags, serve):
    words = st.sampled_from(
        ["logits", "probs", "label", "score", "predicted", "confidence", "time", "classes", "cat", "0"]
    )
    scalars = st.none() | st.booleans() | st.integers() | st.floats() | words | st.text(max_size=3)
    values = st.recursive(
        scalars | st.just(GOOD), lambda inner: st.lists(inner, max_size=4) | st.dictionaries(words, inner, max_size=3)
    )
    server, counted = serve(*flags), [0]

    @settings(max_examples=300)
    @given(values)
    def post(value):
        response = server.send(json.dumps(value))
        assert response.status_code in (200, 400, 422), server.log
        if response.status_code == 200:
            counted[0] += response.json()["accepted"] + response.json()["skipped"]

    post()
    assert server.status()["rows"] == counted[0] > 0


def test_a_token_guards_every_path_but_health(serve, model):
    server = serve(env={"LEERY_TOKEN": TOKEN})
    paths = ["/", "/v1/status", "/v1/events", "/metrics", "/alerts.yml", "/docs", "/openapi.json"]
    for offer in ("", f"Bearer {TOKEN}x", f"Bearer {TOKEN[:-1]}", "Bearer", TOKEN, "Basic !!", b"Bearer \xe9"):
        assert {server.http.get(path, headers={"Authorization": offer}).status_code for path in paths} == {401}
        refusal = server.send(model.body(1), Authorization=offer)
        assert (refusal.status_code, "Bearer" in refusal.headers["WWW-Authenticate"]) == (401, True)
    assert server.http.get("/healthz").status_code == 200
    assert server.http.get("/v1/status", auth=("anyone", TOKEN)).json()["rows"] == 0
    assert server.http.get("/v1/status", auth=(TOKEN, "wrong")).status_code == 401

    server.http.headers.update({"Authorization": f"Bearer {TOKEN}", "Host": "leery.example"})
    assert server.post(model.body(1))["rows"] == 1
    assert {server.http.get(path, params={"scripts": False}).status_code for path in paths} == {200}
    assert TOKEN not in server.log


def test_other_sites_pages_cannot_reach_a_sidecar_on_loopback(serve, model):
    server = serve()
    assert server.send(model.body(1), Origin="https://other.example").status_code == 403
    assert server.http.get("/v1/status", headers={"Host": "other.example:8000"}).status_code == 403
    assert server.send(model.body(1), Origin=server.url).json()["rows"] == 1
    for host in ("localhost:8000", "[::1]:8000"):
        assert server.http.get("/v1/status", headers={"Host": host}).status_code == 200


@pytest.fixture
def asked_to_listen(monkeypatch):
    """The addresses that the command would have listened on. It listens on none."""
    hosts = []
    monkeypatch.setattr("leery.service.server.run", lambda app, *, host, port: hosts.append(host))
    monkeypatch.delenv("LEERY_TOKEN", raising=False)
    return hosts


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.7", "leery.example"])
def test_any_address_but_loopback_needs_a_token(host, cli, reference_file, tmp_path, asked_to_listen, monkeypatch):
    command = ["serve", reference_file, "--state", tmp_path / "state", "--host", host]
    assert cli(*command).status == 2
    monkeypatch.setenv("LEERY_TOKEN", " ")
    assert "set LEERY_TOKEN" in cli(*command).err
    assert (asked_to_listen, list(tmp_path.iterdir())) == ([], [])

    monkeypatch.setenv("LEERY_TOKEN", TOKEN)
    assert (cli(*command).status, asked_to_listen) == (0, [host])


def test_the_default_address_is_loopback(cli, reference_file, tmp_path, asked_to_listen):
    assert cli("serve", reference_file, "--state", tmp_path).status == 0
    assert asked_to_listen == ["127.0.0.1"]


def test_a_port_that_is_taken_is_named(serve):
    port = serve().http.base_url.port
    second = serve(state="other", port=port)
    assert second.exit_status == 2
    assert f"port {port}" in second.log
