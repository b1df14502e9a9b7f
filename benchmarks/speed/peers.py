"""Run a job under a peer library, in an environment of its own, and measure what it cost.

Environments are built on first use, under $LEERY_PEERS or the system's temporary folder.
A job is a script that prints JSON on its last line.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

REQUIREMENTS = {
    "nannyml": ["nannyml==0.13.1", "statsmodels"],
    "evidently": ["evidently==0.7.23", "pandas<3"],
    "sliceline": ["sliceline==0.3.0", "numba"],
}
NO_USAGE_REPORTS = {"NML_DISABLE_USAGE_LOGGING": "1", "DO_NOT_TRACK": "1"}
HOME = Path(os.environ.get("LEERY_PEERS", Path(tempfile.gettempdir()) / f"leery-peers-{os.getuid()}"))
WITH_BYTECODE = {"PYTHONPYCACHEPREFIX": str(HOME / "bytecode"), "PYTHONDONTWRITEBYTECODE": ""}  # as after installing

# A child's peak memory starts at its parent's, so a small process stands between us and the job.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
"""


@dataclass(frozen=True)
class Job:
    """What a job printed, and what its whole process cost, imports included."""

    output: Any
    cpu_seconds: float
    wall_seconds: float
    peak_megabytes: float


def python_of(peer: str) -> Path:
    """The interpreter that has `peer` installed; for "leery", this one."""
    if peer == "leery":
        return Path(sys.executable)
    folder, wanted = HOME / peer, REQUIREMENTS[peer]
    python, receipt = folder / "bin" / "python", folder / "installed.txt"
    if not receipt.exists() or receipt.read_text().split() != wanted:
        print(f"installing {peer} in {folder}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-compile", *wanted], check=True)
        receipt.write_text("\n".join(wanted))
    return python


def run(peer: str, script: Path, *args: object) -> Job:
    """Run `script` with `args` under `peer`'s interpreter. The first run of any module also compiles its bytecode."""
    command = [sys.executable, "-c", _MEASURE, python_of(peer), script, *map(str, args)]
    paths = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]  # so that a job can import `benchmarks`
    started = time.perf_counter()
    environment = os.environ | NO_USAGE_REPORTS | WITH_BYTECODE | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True)
    wall_seconds = time.perf_counter() - started
    *_, output, usage = done.stdout.splitlines()
    cpu_seconds, peak_megabytes = map(float, usage.split())
    return Job(json.loads(output), cpu_seconds, wall_seconds, peak_megabytes)
