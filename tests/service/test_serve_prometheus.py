"""The metrics and the alert rules, judged by Prometheus's own programs."""

import json
import re
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from leery.monitoring import SIGNALS

needs_prometheus = pytest.mark.skipif(
    not (shutil.which("promtool") and shutil.which("prometheus")), reason="no prometheus and promtool on PATH"
)


def promtool(*args, text=""):
    run = subprocess.run(["promtool", *args], input=text, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


def test_metrics_say_what_the_status_does_and_survive_a_crash(serve, model, reference):
    server, body = serve(), model.body(300, lead=0)
    at_first = server.metrics()
    assert (at_first["leery_alarming"], at_first["leery_last_row_timestamp_seconds"]) == (0, 0)
    assert "leery_estimated_accuracy_ratio" not in at_first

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
        "leery_estimated_accuracy_ratio": status["estimate"]["accuracy"],
        "leery_estimated_accuracy_low_ratio": status["estimate"]["low"],
        "leery_estimated_accuracy_high_ratio": status["estimate"]["high"],
        "leery_reference_confidence_ratio": reference.confidence.mean(),
        "leery_reference_accuracy_ratio": reference.correct.mean(),
    } | {f"leery_episode_signal {name}": int(name == status["episode"]["signal"]) for name in SIGNALS}
    server.kill()
    for found in (metrics, serve().metrics()):
        assert {name: found[name] for name in expected} == pytest.approx(expected)


@needs_prometheus
def test_promtool_accepts_the_metrics_and_the_rules(serve, model, tmp_path):
    server = serve()
    promtool("check", "metrics", text=server.http.get("/metrics").text)
    server.post(model.body(300, lead=0))
    metrics, rules = server.http.get("/metrics").text, server.http.get("/alerts.yml").text
    promtool("check", "metrics", text=metrics)

    (tmp_path / "rules.yml").write_text(rules)
    assert "4 rules found" in promtool("check", "rules", "--lint-fatal", tmp_path / "rules.yml")
    assert set(re.findall(r"leery_\w+", rules)) <= set(re.findall(r"^leery_\w+", metrics, re.MULTILINE))


@needs_prometheus
def test_each_rule_fires_when_it_should():
    assert "SUCCESS" in promtool("test", "rules", Path(__file__).with_name("alert_cases.yml"))


@needs_prometheus
def test_a_real_prometheus_scrapes_fires_and_resolves(serve, model, tmp_path, wait_for):
    server = serve(env={"LEERY_TOKEN": "secret"})
    server.http.headers["Authorization"] = "Bearer secret"
    (tmp_path / "rules.yml").write_text(server.http.get("/alerts.yml").text)
    job = {
        "job_name": "leery",
        "authorization": {"credentials": "secret"},
        "static_configs": [{"targets": [server.url.removeprefix("http://")]}],
    }
    pace = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    (tmp_path / "prometheus.yml").write_text(
        json.dumps({"global": pace, "rule_files": ["rules.yml"], "scrape_configs": [job]})
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]

    with (
        subprocess.Popen(["prometheus", "--log.level=error", *flags], cwd=tmp_path) as prometheus,
        httpx.Client(base_url=f"http://{address}/api/v1", trust_env=False, timeout=60) as api,
    ):

        def values(query):
            assert prometheus.poll() is None
            with suppress(httpx.HTTPError):  # while it starts
                found = api.get("/query", params={"query": query}).raise_for_status().json()
                return [float(series["value"][1]) for series in found["data"]["result"]]

        def firing():
            alerts = api.get("/alerts").json()["data"]["alerts"]
            return [alert["labels"]["alertname"] for alert in alerts if alert["state"] == "firing"]

        try:
            server.post(model.body(300))
            wait_for(lambda: values("leery_rows_total") == [300], pause=0.3)
            assert (values("leery_alarming"), firing()) == ([0], [])
            server.post(model.body(300, lead=0))
            assert wait_for(firing, pause=0.3) == ["LeeryEpisodeOpen"]
            server.post(model.body(900))
            wait_for(lambda: not firing(), pause=0.3)
        finally:
            prometheus.kill()
