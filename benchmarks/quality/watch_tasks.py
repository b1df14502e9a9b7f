"""The monitor on regressors and multi-label models: its states beside the truth, and its false alarms.

    python -m benchmarks.quality.watch_tasks FOLDER [--each] [--false-alarms]

FOLDER has streams named reg-* and multi-*. By its true metric, a period is hurt if it is past the default limit, and
fine if it has fallen by under 0.4 of the margin. Red time is the share of its rows that came while an episode was open.
"""

import argparse
import copy
import warnings
from pathlib import Path

import numpy as np

import leery
from benchmarks.data.streams import Stream
from benchmarks.quality.watch import BUDGET, publish
from benchmarks.quality.watch_harm import LABELS, red_time
from leery import LeeryWarning, Monitor, Predictions

SPLITS, QUIET_ROWS = 4, 25_000


def load(folder: Path) -> Stream:
    task = "regression" if folder.name.startswith("reg-") else "multilabel"
    reference = leery.read(folder / "reference.parquet", task=task, features=True, columns={"embedding": None})
    options = {"labels": folder / "labels.parquet", "features": True, "columns": {"embedding": None}}
    return Stream(folder.name, reference, leery.read(folder / "log.parquet", like=reference, **options), None)


def worse(rows: Predictions) -> float:
    """The mean absolute error, or micro-F1 with its sign turned."""
    ours, theirs = rows.predicted_values, rows.label_values
    return (
        abs(ours - theirs).mean() if rows.kind == "values" else -2 * (ours & theirs).sum() / (ours.sum() + theirs.sum())
    )


def margins_lost(stream: Stream) -> np.ndarray:
    usual = worse(stream.reference)
    return (np.array([worse(rows) for rows in stream.periods]) - usual) / (usual / 4 if usual > 0 else 0.05)


def red_times(stream: Stream) -> list[np.ndarray]:
    """With no labels, with a few after each period, and with all."""
    fresh, rng, late = Monitor(stream.reference), np.random.default_rng(0), []
    monitor = copy.deepcopy(fresh)
    for rows in stream.periods:
        picked = rows[rng.choice(len(rows), LABELS, replace=False)]
        late += monitor.update(rows.without_labels()) + monitor.add_labels(picked.ids, picked.labels)
    none, every = (copy.deepcopy(fresh).update(rows) for rows in (stream.log.without_labels(), stream.log))
    return [red_time(stream, events) for events in (none, late, every)]


def shares(lost: np.ndarray, reds: list[np.ndarray]) -> list[str]:
    kinds = lost > 1, lost < 0.4
    cells = [", ".join(f"{red[kind].mean():.0%}" if kind.any() else "none" for kind in kinds) for red in reds]
    return [", ".join(str(kind.sum()) for kind in kinds), *cells]


def false_alarms(stream: Stream) -> np.ndarray:
    """Of change, and of harm with every label, as multiples of the budget. Each half of the reference is random."""
    rng, starts, rows = np.random.default_rng(0), np.zeros(2), stream.reference.with_columns(ids=None, time=None)
    for _ in range(SPLITS):
        ours, others = np.array_split(rng.permutation(len(rows)), 2)
        monitor = Monitor(rows[ours], false_alarm_every=BUDGET)
        monitor.update(rows[rng.choice(others, QUIET_ROWS)])
        starts += [
            episodes[-1].number if episodes else 0 for episodes in (monitor.timeline.changes, monitor.timeline.harms)
        ]
    return starts * BUDGET / (SPLITS * QUIET_ROWS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--each", action="store_true", help="a row for each stream too")
    parser.add_argument("--false-alarms", action="store_true", help="instead, the starts on shuffled references")
    args = parser.parse_args()
    warnings.simplefilter("ignore", LeeryWarning)

    table = []
    for title, pattern in (("Regressors", "reg-*"), ("Multi-label models", "multi-*")):
        streams = [load(folder) for folder in sorted(args.folder.glob(pattern))]
        names, pooled = [stream.name for stream in streams] * args.each, f"{title} ({len(streams)})"
        if args.false_alarms:
            rates = np.array([false_alarms(stream) for stream in streams])
            table += [[name, *(f"{rate:.2f}" for rate in each)] for name, each in zip(names, rates, strict=False)]
            table.append([pooled, *(f"{each.mean():.2f} ({each.max():.2f})" for each in rates.T)])
        else:
            lost, reds = [margins_lost(stream) for stream in streams], [red_times(stream) for stream in streams]
            table += [[name, *shares(*each)] for name, *each in zip(names, lost, reds, strict=False)]
            table.append([pooled, *shares(np.concatenate(lost), list(np.hstack(reds)))])
    header = ["Red in hurt time, in fine time", "Periods", "No labels", f"{LABELS} a period", "All"]
    publish(["False alarms: mean (worst)", "Change", "Harm"] if args.false_alarms else header, table)


if __name__ == "__main__":
    main()
