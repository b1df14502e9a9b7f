"""The metrics and the alert rules, judged by Prometheus's own programs."""

import json
import re
import shlex
import shutil
import socket
import subprocess
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest

SIGNALS = ("confidence", "spread", "classes", "embeddings", "labels")
SERVICE, MANUAL = (Path(__file__).parents[2] / path for path in ("src/leery/service", "docs/serve.md"))
ALERTMANAGER = shutil.which("alertmanager") or shutil.which("prometheus-alertmanager")
needs_alertmanager = pytest.mark.skipif(not (ALERTMANAGER and shutil.which("amtool")), reason="no Alertmanager on PATH")
needs_prometheus = pytest.mark.skipif(
    not (shutil.which("promtool") and shutil.which("prometheus")), reason="no prometheus and promtool on PATH"
)


def run(*command, text=""):
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def promtool(*args, text=""):
    return run("promtool", *args, text=text)


def test_metrics_say_what_the_status_does_and_survive_a_crash(serve, model, reference):
    server, body = serve("--alarm-on", "change"), model.body(300, lead=0)
    at_first = server.metrics()
    assert (at_first["leery_alarming"], at_first["leery_last_row_timestamp_seconds"]) == (0, 0)
    assert "leery_performance_ratio accuracy" not in at_first

    for sent in (body, body, body, "{"):
        server.send(sent, "key")
    metrics, status = server.metrics(), server.status()
    requests = [metrics[f"leery_requests_total {outcome}"] for outcome in ("accepted", "repeated", "refused", "failed")]
    assert requests == [1, 2, 1, 0]

    expected = {
        "leery_rows_total": 300,
        "leery_skipped_rows_total": 0,
        "leery_episodes_total": 1,
        "leery_alarming": 1,
        "leery_confidence_ratio": status["confidence"],
        "leery_performance_ratio accuracy": status["metrics"]["accuracy"]["value"],
        "leery_performance_low_ratio accuracy": status["metrics"]["accuracy"]["low"],
        "leery_performance_high_ratio accuracy": status["metrics"]["accuracy"]["high"],
        "leery_reference_confidence_ratio": reference.confidence.mean(),
        "leery_reference_performance_ratio accuracy": reference.correct.mean(),
    } | {f"leery_episode_signal {name}": int(name == status["episode"]["signal"]) for name in SIGNALS}
    server.kill()
    for found in (metrics, serve().metrics()):
        assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("mode", ["change", "harm"])
def test_the_state_and_the_labelled_metrics_are_there_in_either_mode(mode, serve, model, reference):
    server, (predictions, labels) = serve("--alarm-on", mode), model.labelled(600, wrong=0.5)

    def state():
        return [name.split()[1] for name, value in server.metrics().items() if name.startswith("leery_state") and value]

    server.post(predictions)
    assert (state(), "leery_labelled_performance_ratio accuracy" in server.metrics()) == (["steady"], False)
    server.post(labels, to="labels")
    metrics, measured = server.metrics(), server.status()["measured"]
    assert (state(), metrics["leery_alarming"]) == (["hurt"], mode == "harm")
    assert (metrics["leery_labelled_rows_total"], metrics["leery_label_requests_total accepted"]) == (600, 1)
    for name in ("accuracy", "recall"):
        found = [metrics[f"leery_labelled_performance{part}_ratio {name}"] for part in ("", "_low", "_high")]
        assert found == [measured[name][part] for part in ("value", "low", "high")]
    assert metrics["leery_performance_ratio accuracy"] < 0.6
    assert metrics["leery_reference_performance_ratio accuracy"] == pytest.approx(reference.correct.mean())


def test_an_episode_that_eases_says_so(serve, model):
    server = serve()
    server.post({"logits": model.stuck(1500).tolist()})
    assert server.metrics()["leery_episode_course easing"] == 0
    mixed = np.where(model.rng.random((3000, 1)) < 0.3, model.stuck(3000), model.draw(3000)[0])
    server.post({"logits": mixed.tolist()})
    assert (server.metrics()["leery_alarming"], server.metrics()["leery_episode_course easing"]) == (1, 1)


@needs_prometheus
def test_promtool_accepts_the_metrics_and_the_rules(serve, model, tmp_path):
    server = serve()
    promtool("check", "metrics", text=server.http.get("/metrics").text)
    server.post(model.body(300, lead=0))
    metrics, rules = server.http.get("/metrics").text, server.http.get("/alerts.yml").text
    promtool("check", "metrics", text=metrics)

    (tmp_path / "rules.yml").write_text(rules)
    assert "10 rules found" in promtool("check", "rules", "--lint-fatal", tmp_path / "rules.yml")
    assert set(re.findall(r"leery_\w+", rules)) <= set(re.findall(r"^leery_\w+", metrics, re.MULTILINE))


@needs_prometheus
def test_each_rule_fires_when_it_should():
    assert "SUCCESS" in promtool("test", "rules", Path(__file__).with_name("alert_cases.yml"))


class Slack(BaseHTTPRequestHandler):
    """Stands in for Slack's incoming webhooks, with a path for each channel."""

    def do_POST(self):
        (attachment,) = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["attachments"]
        self.server.messages.append((self.path, attachment))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"ok")


@pytest.fixture
def slack():
    with HTTPServer(("127.0.0.1", 0), Slack) as receiver:
        receiver.messages = []
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        yield receiver
        receiver.shutdown()


@pytest.fixture
def start(tmp_path):
    """start(command) runs it in tmp_path until the test ends."""
    with ExitStack() as running:

        def launch(command):
            process = running.enter_context(
                subprocess.Popen([*shlex.split(command), "--log.level=error"], cwd=tmp_path)
            )
            running.callback(process.kill)

        yield launch


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return f"127.0.0.1:{free.getsockname()[1]}"


def from_the_manual(pattern, replacements):
    (text,) = re.findall(pattern, MANUAL.read_text().replace("\\\n", ""), re.MULTILINE | re.DOTALL)
    return re.sub("|".join(map(re.escape, replacements)), lambda found: replacements[found[0]], text)


@needs_alertmanager
def test_amtool_sends_harm_to_the_pager_and_the_rest_to_warnings():
    configuration = SERVICE / "alertmanager.yml"
    assert "SUCCESS" in run("amtool", "check-config", configuration)
    rules = re.findall(r"alert: (\w+).*?severity: (\w+)", (SERVICE / "alerts.yml").read_text(), re.DOTALL)
    route = "amtool", "config", "routes", "test", f"--config.file={configuration}"
    receivers = {name: run(*route, f"alertname={name}", f"severity={severity}").strip() for name, severity in rules}
    assert {name for name in receivers if receivers[name] == "pages"} == {"LeeryAtRisk", "LeeryHurt"}
    assert (len(receivers), set(receivers.values())) == (10, {"pages", "warnings"})


@needs_prometheus
@needs_alertmanager
def test_the_manual_leads_from_a_post_to_a_slack_message(serve, model, slack, start, tmp_path, wait_for):
    """With real programs and the manual's own commands. Only the addresses and the waiting times differ."""
    server = serve(env={"LEERY_TOKEN": "secret"})
    server.http.headers["Authorization"] = "Bearer secret"
    alertmanager = free_address()
    here = {
        "127.0.0.1:8000": server.url.removeprefix("http://"),
        "127.0.0.1:9090": free_address(),
        "127.0.0.1:9093": alertmanager,
        "15s": "500ms",
        "job_name: leery": "job_name: leery\n    authorization: {credentials: secret}",
    }
    (tmp_path / "leery-alerts.yml").write_text(server.http.get("/alerts.yml").text)
    (tmp_path / "prometheus.yml").write_text(from_the_manual(r"cat > prometheus.yml <<'END'\n(.*?)^END", here))
    hurried = server.http.get("/alertmanager.yml").text.replace(
        "group_wait: 1m", "group_wait: 0s\n  group_interval: 1s"
    )
    (tmp_path / "alertmanager.yml").write_text(hurried)
    for channel in ("pages", "warnings"):
        (tmp_path / f"slack-{channel}.url").write_text(f"http://127.0.0.1:{slack.server_port}/{channel}\n")
    start(ALERTMANAGER + from_the_manual(r"^alertmanager( --[^\n]*)", here))
    start(from_the_manual(r"^prometheus --[^\n]*", here))

    def message(channel, title):
        found = wait_for(lambda: [sent for path, sent in slack.messages if (path, sent["title"]) == (channel, title)])
        return found[0]

    server.post({"logits": (3 * model.draw(1000)[0]).tolist()})
    assert "no sign of harm" in message("/warnings", "LeeryChanged is firing")["text"]
    assert [path for path, _ in slack.messages] == ["/warnings"]

    predictions, labels = model.labelled(1500)
    predictions["logits"] = model.stuck(1500).tolist()
    server.post(predictions)
    page = message("/pages", "LeeryAtRisk is firing")
    assert ("Label some recent rows" in page["text"], page["title_link"]) == (True, f"{server.url}/")
    server.post(labels, to="labels")
    message("/pages", "LeeryHurt is firing")
    assert "LeeryHurt" in run("amtool", "alert", "query", f"--alertmanager.url=http://{alertmanager}")

    for route, body in zip(("predictions", "labels"), model.labelled(5000), strict=True):
        server.post(body, to=route)
    message("/pages", "LeeryHurt is resolved")
