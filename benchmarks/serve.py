"""The sidecar's throughput, memory and disk use, with 8 clients on loopback. Every request has a key.

    python benchmarks/serve.py [--seconds 20] [--state-in DIR]

Each acknowledgement waits for the disk, so put the state on the kind of disk that you will use.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from leery import Predictions

CLIENTS = 8
CLASSES = 10
rng = np.random.default_rng(0)


def made_up(rows: int) -> tuple[np.ndarray, np.ndarray]:
    labels = rng.integers(CLASSES, size=rows)
    return (3 * (rng.normal(size=(rows, CLASSES)) + 3 * np.eye(CLASSES)[labels])).astype(np.float32), labels


def scrape(port: int) -> dict[str, float]:
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("GET", "/metrics")
        families = text_string_to_metric_families(connection.getresponse().read().decode())
        return {sample.name: sample.value for family in families for sample in family.samples}


def post_until(deadline: float, port: int, bodies: list[bytes]) -> list[float]:
    """How long each request took."""
    waits = []
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        while (started := time.perf_counter()) < deadline:
            headers = {"Idempotency-Key": str(uuid.uuid4())}
            connection.request("POST", "/v1/predictions", bodies[len(waits) % len(bodies)], headers)
            response = connection.getresponse()
            answer = response.read()
            assert response.status == 200, answer
            waits.append(time.perf_counter() - started)
    return waits


def measure(port: int, state: Path, batch_rows: int, seconds: float) -> str:
    """A line of the table. Memory is read a quarter of the way in, and at the end."""
    count = min(2000, 20_000 // batch_rows)
    bodies = [
        [json.dumps({"logits": made_up(batch_rows)[0].tolist()}).encode() for _ in range(count)] for _ in range(CLIENTS)
    ]
    before, started = scrape(port), time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as clients:
        running = [clients.submit(post_until, started + seconds, port, own) for own in bodies]
        time.sleep(seconds / 4)
        early = scrape(port)
        waits = np.concatenate([client.result() for client in running])
    elapsed, after = time.perf_counter() - started, scrape(port)
    assert after["leery_rows_total"] - before["leery_rows_total"] == len(waits) * batch_rows

    memory = " → ".join(f"{at['process_resident_memory_bytes'] / 1e6:.0f}" for at in (early, after))
    cpu = (after["process_cpu_seconds_total"] - before["process_cpu_seconds_total"]) / len(waits)
    disk = sum(file.stat().st_size for file in state.iterdir()) / 1e6
    rate = len(waits) / elapsed
    return (
        f"| {batch_rows:,} × {CLASSES} | {rate:,.0f} | {rate * batch_rows:,.0f} | {cpu * 1000:.2f} ms "
        f"| {np.quantile(waits, 0.99) * 1000:.0f} ms | {memory} MB | {disk:.0f} MB |"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--state-in", type=Path, default=Path())
    args = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=args.state_in) as folder:
        reference, state = Path(folder) / "reference.parquet", Path(folder) / "state"
        Predictions.from_logits(*made_up(10_000)).save(reference)
        command = [sys.executable, "-m", "leery", "serve", reference, "--state", state, "--port", "0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as sidecar:
            try:
                port = int(next(line for line in sidecar.stderr if "serving on" in line).rpartition(":")[2])
                print("| Batch | Requests/s | Rows/s | CPU per request | 99th percentile | Memory | Disk |")
                print("|---|--:|--:|--:|--:|--:|--:|")
                for batch_rows in (1000, 1):
                    print(measure(port, state, batch_rows, args.seconds), flush=True)
            finally:
                sidecar.terminate()
