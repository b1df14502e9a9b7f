"""Ray looks for outside and cloud addresses when it starts, so its tests run where there are none."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

# A network of loopback alone, and processes that all end with the first.
SEALED = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
WITH_LOOPBACK = ["sh", "-c", 'ip link set lo up && "$@"', "sh"]


def test_on_a_cluster_of_two_nodes():
    pytest.importorskip("ray")
    if not shutil.which("unshare") or subprocess.run([*SEALED, *WITH_LOOPBACK, "true"], capture_output=True).returncode:
        pytest.skip("cannot make a network namespace that holds only loopback (needs unshare and ip)")
    scenarios = Path(__file__).with_name("ray_scenarios.py")
    with tempfile.TemporaryDirectory() as home:  # short, since Ray keeps its sockets there
        run = subprocess.run(
            [*SEALED, *WITH_LOOPBACK, sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", scenarios],
            env=os.environ | {"HOME": home, "RAY_TMPDIR": home, "RAY_USAGE_STATS_ENABLED": "0"},
            capture_output=True,
            text=True,
            timeout=600,
        )
    assert run.returncode == 0, run.stdout + run.stderr
