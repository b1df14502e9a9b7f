"""The two sides of each race in races.py. This file also runs in the peers' environments, so jobs import late.

    python race_jobs.py JOB ROWSxCLASSES FOLDER

A job returns its CPU seconds and its answer. Calls on arrays take the best of a few runs after a
warm-up; commands and imports count all that they do in a new process.
"""

import contextlib
import io
import json
import resource
import subprocess
import sys
import time
from pathlib import Path

READS_FILES = ("audit", "watch")
_BLOCK_VALUES = 1_000_000


def confidence(rows, classes, folder):
    import leery

    logits, _ = _model(rows, classes)
    return _best_of(9, lambda: leery.Predictions.from_logits(logits).confidence.mean())


def scipy_confidence(rows, classes, folder):
    from scipy.special import softmax

    logits, _ = _model(rows, classes)
    return _best_of(9, lambda: softmax(logits, axis=1).max(axis=1).mean())


def temperature(rows, classes, folder):
    from leery.stats.temperature import fit_temperature

    logits, labels = _model(rows, classes)
    return _best_of(3, lambda: fit_temperature(logits, labels).temperature)


def sklearn_temperature(rows, classes, folder):
    from sklearn.calibration import _TemperatureScaling  # what CalibratedClassifierCV(method="temperature") fits

    logits, labels = _model(rows, classes)
    logits = logits.astype(float)  # on float32 its answer has only three digits
    return _best_of(1, lambda: 1 / _TemperatureScaling().fit(logits, labels).beta_)


def auroc(rows, classes, folder):
    import numpy as np

    from leery.stats import separation

    scores, in_domain = _scores(rows)
    return _best_of(3, lambda: separation.auroc(np.sort(scores[in_domain]), np.sort(scores[~in_domain])))


def sklearn_auroc(rows, classes, folder):
    from sklearn.metrics import roc_auc_score

    scores, in_domain = _scores(rows)
    return _best_of(1, lambda: roc_auc_score(in_domain, scores))


def audit(rows, classes, folder):
    """The two tools measure different things. They must agree that the second file has shifted."""
    files = folder / "reference.parquet", "--shifted", folder / "shifted.parquet"
    seconds, printed = _command("-m", "leery", "audit", *files, "--json", "-o", folder / "leery.html")
    return seconds, json.loads(printed)["verdict"] != "harmless"


def evidently_drift(rows, classes, folder):
    import pandas as pd
    from evidently import Report
    from evidently.presets import DataDriftPreset

    reference, shifted = (
        pd.read_parquet(folder / f"{name}.parquet").drop(columns="label") for name in ("reference", "shifted")
    )
    result = Report([DataDriftPreset()]).run(reference_data=reference, current_data=shifted)
    result.save_html(str(folder / "evidently.html"))
    return time.process_time(), result.dict()["metrics"][0]["value"]["share"] > 0.5


def watch(rows, classes, folder):
    """The answer is the number of rows that were read."""
    import leery

    state = folder / "state"
    seconds, _ = _command(
        "-m", "leery", "watch", folder / "small.parquet", folder / "reference.parquet", "--state", state
    )
    return seconds, leery.Monitor.load(state).rows


def polars_read(rows, classes, folder):
    seconds, printed = _command(
        "-c", "import sys, polars; print(len(polars.read_parquet(sys.argv[1])))", folder / "reference.parquet"
    )
    return seconds, int(printed)


def show_help(rows, classes, folder):
    return _command("-m", "leery", "--help")[0], None


def import_leery(rows, classes, folder):
    return _command("-c", "import leery")[0], None


def import_nannyml(rows, classes, folder):
    return _command("-c", "import nannyml")[0], None


def write_files(rows, classes, folder):
    import polars as pl

    for name, count, size, seed in (
        ("reference", rows, 4, 0),
        ("shifted", min(rows, 10**6), 2, 1),
        ("small", 10_000, 4, 2),
    ):
        logits, labels = _model(count, classes, size=size, seed=seed)
        table = pl.from_numpy(logits, schema=[f"logit_{i}" for i in range(classes)]).with_columns(label=labels)
        table.write_parquet(folder / f"{name}.parquet")
    return 0, None


def _model(rows, classes, *, size=4, seed=0):
    """Logits that are calibrated at a temperature of 1.5, made in blocks so as not to raise the peak."""
    import numpy as np

    rng = np.random.default_rng(seed)
    logits, labels = np.empty((rows, classes), np.float32), np.empty(rows, np.int64)
    step = max(1, _BLOCK_VALUES // classes)
    for start in range(0, rows, step):
        block = logits[start : start + step]
        block[:] = size * rng.standard_normal(block.shape, np.float32)
        labels[start : start + step] = (block / 1.5 + rng.gumbel(size=block.shape)).argmax(axis=1)
    return logits, labels


def _scores(rows):
    import numpy as np

    rng = np.random.default_rng(0)
    in_domain = rng.random(rows) < 0.5
    return rng.standard_normal(rows) + in_domain, in_domain


def _best_of(runs, job):
    times = []
    for _ in range(runs + (runs > 1)):
        started = time.process_time()
        answer = float(job())
        times.append(time.process_time() - started)
    return min(times), answer


def _command(*args):
    """The best of a few runs of Python. The first also compiles bytecode and loops."""
    times = []
    for _ in range(4):
        if "--state" in args:
            args[args.index("--state") + 1].unlink(missing_ok=True)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        done = subprocess.run([sys.executable, *args], capture_output=True, text=True, check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return min(times), done.stdout


if __name__ == "__main__":
    name, size, folder = sys.argv[1:]
    with contextlib.redirect_stdout(io.StringIO()):
        seconds, answer = globals()[name](*map(int, size.split("x")), Path(folder))
    print(json.dumps({"seconds": seconds, "answer": answer}))
