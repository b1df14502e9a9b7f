"""`leery serve leery.toml`: several models in one process."""

import json
import shutil
import subprocess
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from playwright.sync_api import expect

from leery import Monitor, Predictions
from leery.report.timeline.standing import standing_of

QUICKLY = {f"leery.service.announcing.{name}": 0.05 for name in ("SECONDS_BETWEEN_LOOKS", "SECONDS_TO_RETRY")}
MODELS = """
    labels = "nowhere.csv"  # the log's, which a sidecar does not read
    [models.pets]
    [models."my zoo"]
    margin = 0.1
    [models.broken]
    reference = "missing.parquet"
"""


@pytest.fixture
def project(reference_file, tmp_path):
    def write(text=MODELS):
        (path := tmp_path / "leery.toml").write_text(f"reference = '{reference_file}'\n{text}")
        return path

    return write


def hurt(server, model, name):
    for route, body in zip(("predictions", "labels"), model.labelled(600, wrong=0.5), strict=True):
        server.post(body, route, to=f"models/{name}/{route}")


def test_each_model_has_its_own_routes_keys_and_state(serve, project, model, check_schema):
    server = serve(reference=project())
    hurt(server, model, "my zoo")
    assert server.post(model.body(300), "predictions", to="models/pets/predictions")["rows"] == 300
    server.kill()

    server = serve(reference=project())
    listed = server.get("/v1/models")
    check_schema(listed, "serve-models")
    assert (listed["models"], list(listed["failures"])) == ({"pets": "steady", "my zoo": "hurt"}, ["broken"])
    assert [server.get(f"/v1/models/{name}/status")["rows"] for name in ("pets", "my zoo")] == [300, 600]
    assert [bool(server.get(f"/v1/models/{name}/events")["events"]) for name in ("pets", "my zoo")] == [False, True]
    assert len(server.post(model.body(2), to="models/pets/repair")["predicted"]) == 2
    for path, status, cause in [
        ("models/broken/", 503, "missing.parquet"),
        ("models/pet/", 404, "'pets'"),
        ("", 404, "NAME"),
    ]:
        refusal = server.send(model.body(1), to=f"{path}predictions")
        assert (refusal.status_code, cause in refusal.json()["detail"]) == (status, True)
    assert server.get("/openapi.json")["paths"]["/v1/models/{model}/labels"]["parameters"][0]["name"] == "model"

    metrics = server.metrics()
    assert [metrics[f"leery_loaded {name}"] for name in ("pets", "my zoo", "broken")] == [1, 1, 0]
    assert (metrics["leery_state my zoo hurt"], metrics["leery_state pets hurt"]) == (1, 0)
    if shutil.which("promtool"):
        subprocess.run(["promtool", "check", "metrics"], input=server.http.get("/metrics").content, check=True)


def test_a_token_guards_every_models_routes(serve, project, model):
    server = serve(reference=project(), env={"LEERY_TOKEN": "secret"})
    paths = ["/", "/v1/models", *(f"/v1/models/pets/{path}" for path in ("", "pulse", "status", "events", "repair"))]
    assert {server.http.get(path).status_code for path in [*paths, "/v1/models/broken/", "/v1/models/healthz"]} == {401}
    assert server.send(model.body(1), to="models/pets/predictions").status_code == 401
    server.http.headers["Authorization"] = "Bearer secret"
    assert server.send(model.body(1), to="models/pets/predictions", Origin="https://other.example").status_code == 403
    assert {server.http.get(path, params={"scripts": False}).status_code for path in paths} == {200}
    assert [server.metrics()[f"leery_requests_total {name} denied"] for name in ("pets", "my zoo")] == [2, 0]


def test_a_project_of_one_keeps_a_lone_models_routes_and_database(serve, project, model):
    lone = serve()
    lone.post(model.body(100))
    assert "leery.toml" in lone.send(model.body(1), to="models/pets/predictions").json()["detail"]
    lone.stop()
    server = serve(reference=project("[models.pets]"))
    assert server.post(model.body(100))["rows"] == server.get("/v1/models/pets/status")["rows"] == 200
    server.stop()
    assert "move its files" in serve(reference=project()).log


def test_a_start_that_cannot_work_is_refused(cli, project, reference_file):
    for arguments, cause in [
        ([project("[models.pets]\nmargn = 0.1")], "'margin'"),
        ([project("[models.pets]\nmargn = 0.1"), "--margin", 0.1], "write them in"),
        ([reference_file], "--state"),
    ]:
        result = cli("serve", *arguments)
        assert (result.status, cause in " ".join(result.err.split())) == (2, True), result.err


class Chat(BaseHTTPRequestHandler):
    def do_POST(self):
        title = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["title"]
        self.server.tries.append(title)
        self.server.answering.wait(60)
        self.server.titles += [title] * (status := self.server.status == 200)
        self.send_response(200 if status else 500)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def chat():
    with ThreadingHTTPServer(("127.0.0.1", 0), Chat) as server:
        server.tries, server.titles, server.status, server.answering = [], [], 500, threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def test_notices_hold_up_no_post_are_retried_and_go_once(serve, project, model, chat, wait_for):
    path = project(f'notify = "json://127.0.0.1:{chat.server_port}/hook"\n{MODELS}')
    server = serve(reference=path, constants=QUICKLY)
    wait_for(lambda: chat.tries)
    hurt(server, model, "pets")  # while the chat hangs
    chat.answering.set()
    wait_for(lambda: "pets: URL 1" in server.log)
    chat.status = 200
    wait_for(lambda: len(chat.titles) == 2)
    assert sorted(chat.titles) == ["leery: broken cannot be judged", "leery: pets is hurt"]
    server.stop()

    server = serve(reference=path, constants=QUICKLY)
    hurt(server, model, "my zoo")
    wait_for(lambda: len(chat.titles) == 3)
    for route, body in zip(("predictions", "labels"), model.labelled(5000), strict=True):
        server.post(body, to=f"models/pets/{route}")
    wait_for(lambda: len(chat.titles) == 4)
    assert chat.titles[2:] == ["leery: my zoo is hurt", "leery: pets no longer shows harm"]


def test_the_home_page_leads_to_each_live_page_and_back(serve, project, model, browse):
    server = serve(reference=project())
    hurt(server, model, "my zoo")
    with browse(server.url) as page:
        expect(page.locator(".model h2")).to_have_text(["my zoo", "broken", "pets"])
        page.get_by_role("link", name="my zoo").click()
        expect(page.locator("#pulse")).to_contain_text("The last row came", timeout=120_000)
        expect(page).to_have_title("my zoo: hurt")
        page.get_by_role("link", name="All models").click()
        expect(page.locator("h1")).to_contain_text("3 models")


def test_a_standing_follows_the_labels_and_knows_a_streams_pauses(reference, model):
    monitor, days = Monitor(reference), np.datetime64("2026-01-01") + np.arange(600) // 100
    predictions, labels = model.labelled(600, wrong=0.5)
    monitor.update(Predictions.from_logits(**predictions, classes=model.classes, time=days))
    monitor.add_labels(**labels)
    one, three = (standing_of("pets", monitor.timeline, silence=timedelta(n).total_seconds()) for n in (1, 3))
    assert (one.silence, three.silence) == ("", "No row has come for 3 days.")
    assert not standing_of("pets", monitor.timeline, silence=timedelta(3).total_seconds(), silent_after_days=4).silence
    assert (one.state, one.since[:7], one.spark.values[-1] < one.spark.floor) == ("hurt", "2026-01", True)


def test_a_standings_words_and_chart_end_on_the_present(reference, model):
    monitor, said = Monitor(reference), []
    for rows, wrong in [(600, 0.5), *[(20, 0)] * 50]:
        predictions, labels = model.labelled(rows, wrong=wrong)
        monitor.update(Predictions.from_logits(**predictions, classes=model.classes))
        monitor.add_labels(**labels)
        now = standing_of("pets", monitor.timeline, silence=0)
        assert now.spark.states[-1] == now.state
        if now.state == "hurt":
            said.append("does not yet show a recovery" in now.headline)
            assert said[-1] == (now.spark.values[-1] > now.spark.floor)
    assert (said[0], said[-1], now.state) == (False, True, "steady")
