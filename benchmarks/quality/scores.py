"""Cost, average precision, log loss, the Brier score and ECE on time-ordered streams, with few labels and with none.

    python -m benchmarks.quality.scores [FOLDER]... [--draws 2] [--labels 50] [--each]

An error on the rarest class costs 10, and any other 1. The truth and "the labels alone" are scikit-learn's.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score

from benchmarks.data.streams import Stream, load_streams
from benchmarks.quality.labels import at_random
from leery import Predictions
from leery.estimation import Estimator, HarmRule, judge
from leery.stats.calibration import reliability

NAMES = ("cost", "average_precision", "log_loss", "brier", "ece")


def plain(rows: Predictions, costs: np.ndarray) -> dict[str, float]:
    """A label that is no class has a probability of 0, and costs the most."""
    truth, probs, binary = rows.label_index[:, None] == np.arange(len(costs)), rows.probs, len(costs) == 2
    foreign = rows.label_index < 0
    ranked = [k for k in ([rows.task.positive] if binary else range(len(costs))) if 0 < truth[:, k].sum() < len(rows)]
    return {
        "cost": np.vstack([costs, *[costs.max(axis=0)] * 2])[rows.label_index, rows.predicted_index].mean(),
        "average_precision": average_precision_score(truth[:, ranked], probs[:, ranked]) if ranked else np.nan,
        "log_loss": -np.log(np.maximum((truth * probs).sum(axis=1), np.finfo(probs.dtype).eps)).mean(),
        "brier": (((truth - probs) ** 2).sum(axis=1) + foreign).mean() / (1 + binary),
        "ece": reliability(rows.confidence, rows.correct).ece,
    }


def scored(stream: Stream, draws: int, labels: int) -> pl.DataFrame:
    size = len(stream.reference.classes)
    costs = 1 - np.eye(size)
    costs[np.bincount(stream.reference.label_index, minlength=size).argmin()] *= 10
    estimator = Estimator.fit(stream.reference, methods=False, costs=costs)
    truth, lines = [plain(period, costs) for period in stream.periods], []
    for seed in range(draws):
        periods = at_random(stream, seed, labels=labels)
        found = estimator.assess([estimator.count(period) for period in periods])
        alone = [plain(period[period.labelled], costs) for period in periods]
        for name in NAMES:
            limits = HarmRule(name).limits(estimator)
            for each, true, own, judged in zip(found, truth, alone, judge(found, limits), strict=True):
                (low, value, high), free = each.metrics[name].span or [np.nan] * 3, each.from_outputs[name].span
                lines.append(
                    {
                        "stream": stream.name,
                        "metric": name,
                        "error": abs(value - true[name]),
                        "alone": abs(own[name] - true[name]),
                        "holds": float(low <= true[name] <= high),
                        "above": float(value > true[name]),
                        "free": abs(free.value - true[name]) if free else None,
                        "free_holds": float(free.low <= true[name] <= free.high) if free else None,
                        "repeated": abs(limits[0].usual - true[name]),
                        "fall": limits[0].fall(true[name]) / limits[0].margin,
                        "hurt": float(judged.state == "hurt"),
                        "red": float(judged.harmed),
                    }
                )
    return pl.DataFrame(lines, infer_schema_length=None).fill_nan(None).drop_nulls(["fall", "alone"])


def summary(table: pl.DataFrame, *by: str) -> pl.DataFrame:
    """A period is hurt if the truth is past the default limit, and fine if it has lost under 0.4 of the margin."""
    hurt, fine = pl.col("fall") > 1, pl.col("fall") < 0.4

    def ratio(error: str, baseline: str) -> pl.Expr:
        return (pl.mean(error) / pl.mean(baseline)).over("stream", "metric").log()

    table = table.with_columns(with_labels=ratio("error", "alone"), without=ratio("free", "repeated"))
    once = pl.col("stream").is_first_distinct()
    columns = {
        "÷ labels alone": pl.col("with_labels").filter(once).mean().exp(),
        "holds": pl.mean("holds"),
        "too high": pl.mean("above"),
        "no labels ÷ reference": pl.col("without").filter(once).mean().exp(),
        "holds without": pl.mean("free_holds"),
        "red if hurt": pl.col("red").filter(hurt).mean(),
        "red if fine": pl.col("red").filter(fine).mean(),
        "`hurt` if fine": pl.col("hurt").filter(fine).mean(),
    }
    return table.group_by(*by, maintain_order=True).agg(**columns)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="*", default=[Path("../shared/streams")])
    parser.add_argument("--draws", type=int, default=2, help="of the labels")
    parser.add_argument("--labels", type=int, default=50, help="in each period")
    parser.add_argument("--each", action="store_true", help="add a line for each stream")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=3, tbl_formatting="MARKDOWN"):
        for root in args.folders:
            table = pl.concat(
                [scored(each, args.draws, args.labels) for each in load_streams(root)], how="vertical_relaxed"
            )
            print(root, summary(table, "metric"), *[summary(table, "metric", "stream").sort("metric")] * args.each)
