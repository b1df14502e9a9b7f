"""The sidecar's throughput, memory and disk use, with 8 clients on loopback. Every request has a key.

Then what slow and large bodies cost: fifty stalled uploads, a 15 MB body of empty records, and a stop.

    python -m benchmarks.speed.serve [--seconds 10] [--state-in DIR]
    python -m benchmarks.speed.serve --models 50 [--rows 10000]

With `--models`, a project of one model and a project of so many take turns. Each model is sent `--rows` rows with ids.

Each acknowledgement waits for the disk, so put the state on the kind of disk that you will use.
"""

import argparse
import json
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from itertools import product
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


def post_until(deadline: float, port: int, bodies: list[bytes], prefixes: Sequence[str] = ("/v1",)) -> list[float]:
    """How long each request took."""
    waits = []
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        while (started := time.perf_counter()) < deadline:
            key = str(uuid.uuid4())
            with_new_ids = bodies[len(waits) % len(bodies)].replace(b"KEY", key.encode())
            path = f"{prefixes[len(waits) % len(prefixes)]}/predictions"
            connection.request("POST", path, with_new_ids, {"Idempotency-Key": key})
            response = connection.getresponse()
            answer = response.read()
            assert response.status == 200, answer
            waits.append(time.perf_counter() - started)
    return waits


def body(rows: int, with_ids: bool) -> bytes:
    ids = {"ids": [f"KEY-{row}" for row in range(rows)]} if with_ids else {}
    return json.dumps({"logits": made_up(rows)[0].tolist(), **ids}).encode()


def measure(port: int, state: Path, batch_rows: int, with_ids: bool, seconds: float) -> str:
    """A line of the table. Memory is read a quarter of the way in, and at the end."""
    count = min(2000, 20_000 // batch_rows)
    bodies = [[body(batch_rows, with_ids) for _ in range(count)] for _ in range(CLIENTS)]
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
        f"| {batch_rows:,} × {CLASSES}{', with ids' * with_ids} | {rate:,.0f} | {rate * batch_rows:,.0f} "
        f"| {cpu * 1000:.2f} ms | {np.quantile(waits, 0.99) * 1000:.0f} ms | {memory} MB | {disk:.0f} MB |"
    )


def beside_empty_records(port: int) -> str:
    def post_them() -> None:
        with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
            connection.request("POST", "/v1/predictions", b"[" + b"{}," * 5_000_000 + b"{}]")
            assert connection.getresponse().status == 422

    waits, healthy = [], [body(1, with_ids=False)]
    with ThreadPoolExecutor(1) as client:
        refused = client.submit(post_them)
        while not refused.done():
            waits += post_until(time.perf_counter() + 0.05, port, healthy)
        refused.result()
    return f"Longest wait of a post beside 15 MB of empty records: {max(waits):.2f} s (target: under 0.2 s)"


def with_stalled_uploads(port: int, sidecar: subprocess.Popen) -> str:
    """This stops the sidecar."""
    before = scrape(port)["process_resident_memory_bytes"]
    with ExitStack() as uploads:
        for _ in range(50):
            upload = uploads.enter_context(socket.create_connection(("127.0.0.1", port)))
            upload.sendall(b"POST /v1/predictions HTTP/1.1\r\nHost: localhost\r\nContent-Length: 16000000\r\n\r\n")
            upload.sendall(b" " * 15_000_000)
        held, started = scrape(port)["process_resident_memory_bytes"] - before, time.perf_counter()
        sidecar.terminate()
        sidecar.wait()
        return (
            f"Memory that fifty stalled uploads of 15 MB hold: {held / 1e6:.0f} MB (target: under 100 MB)\n"
            f"Time to stop with them open: {time.perf_counter() - started:.1f} s (target: under 3 s)"
        )


@contextmanager
def serving(source: Path, state: Path) -> Iterator[tuple[int, subprocess.Popen]]:
    command = [sys.executable, "-m", "leery", "serve", source, "--state", state, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as sidecar:
        try:
            yield int(next(line for line in sidecar.stderr if "serving on" in line).rpartition(":")[2]), sidecar
        finally:
            sidecar.terminate()


def alone(reference: Path, seconds: float) -> None:
    with serving(reference, state := reference.with_name("state")) as (port, sidecar):
        print("| Batch | Requests/s | Rows/s | CPU per request | 99th percentile | Memory | Disk |")
        print("|---|--:|--:|--:|--:|--:|--:|")
        for with_ids, batch_rows in product((False, True), (1000, 1)):
            print(measure(port, state, batch_rows, with_ids, seconds), flush=True)
        print(f"\n{beside_empty_records(port)}\n{with_stalled_uploads(port, sidecar)}")


def beside_one(reference: Path, models: int, rows: int, seconds: float) -> None:
    """One client posts single rows to each model in turn, so no two posts share a wait for the disk."""
    ports, prefixes, waits = {}, {}, {1: [], models: []}
    batches, singles = [body(1000, True) for _ in range(rows // 1000)], [body(1, True) for _ in range(2000)]
    with ExitStack() as running:
        for count in waits:
            project = reference.with_name(f"{count}.toml")
            project.write_text(f"reference = '{reference}'\n" + "".join(f"[models.m{n}]\n" for n in range(count)))
            ports[count], _ = running.enter_context(serving(project, project.with_suffix("")))
            prefixes[count] = [f"/v1/models/m{n}" for n in range(count)]
            with closing(HTTPConnection("127.0.0.1", ports[count], timeout=60)) as connection:
                for batch, prefix in product(batches, prefixes[count]):
                    connection.request(
                        "POST", f"{prefix}/predictions", batch.replace(b"KEY", uuid.uuid4().hex.encode())
                    )
                    assert b'"accepted":1000' in connection.getresponse().read()
        before = {count: scrape(port)["process_cpu_seconds_total"] for count, port in ports.items()}
        for _, count in product(range(10), waits):
            waits[count] += post_until(time.perf_counter() + seconds / 10, ports[count], singles, prefixes[count])
        print("| Models | Memory | Median wait for a post of one row | CPU per post |\n|--:|--:|--:|--:|")
        for count, port in ports.items():
            after = scrape(port)
            memory = after["process_resident_memory_bytes"] / 1e6
            cpu = (after["process_cpu_seconds_total"] - before[count]) / len(waits[count])
            print(f"| {count} | {memory:.0f} MB | {np.median(waits[count]) * 1000:.2f} ms | {cpu * 1000:.2f} ms |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--state-in", type=Path, default=Path())
    parser.add_argument("--models", type=int)
    parser.add_argument("--rows", type=int, default=10_000)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=args.state_in) as folder:
        reference = Path(folder, "reference.parquet").absolute()
        Predictions.from_logits(*made_up(10_000)).save(reference)
        if args.models:
            beside_one(reference, args.models, args.rows, args.seconds)
        else:
            alone(reference, args.seconds)
