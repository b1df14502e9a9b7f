"""How well are regressors and multi-label models estimated, on streams whose labels are all known?

    python -m benchmarks.quality.tasks [FOLDER ...] [--dle] [--each] [--metrics]

Each folder holds streams: ../shared/streams by default, or those of `benchmarks.data.make_streams --tasks`. They are
scored as its README says, by mean absolute error or micro-F1. `--dle` adds NannyML's direct loss estimation, in an
environment of its own, and times both from the files to each period's figure. `--metrics` goes through the others too.
A period is hurt if the metric is past its default margin, and fine within 40% of that.
"""

import argparse
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from sklearn import metrics as scikit

from benchmarks.data.streams import geometric_mean, is_of_a_classifier
from benchmarks.speed import peers
from leery import Predictions
from leery.estimation import Estimator, HarmRule, judge

LABELS, DRAWS = 50, 4
JOB = Path(peers.__file__).with_name("tasks_nannyml.py")
BY_SCIKIT_LEARN = {
    "mae": scikit.mean_absolute_error,
    "rmse": scikit.root_mean_squared_error,
    "bias": lambda actual, predicted: np.mean(predicted - actual),
    "r2": scikit.r2_score,
    "micro_f1": lambda *both: scikit.f1_score(*both, average="micro", zero_division=0),
    "macro_f1": lambda *both: scikit.f1_score(*both, average="macro", zero_division=0),
    "hamming": scikit.hamming_loss,
}


@dataclass(frozen=True)
class Stream:
    """The `periods` have every label."""

    folder: Path
    reference: Predictions
    periods: list[Predictions]

    @classmethod
    def load(cls, folder: Path) -> "Stream":
        def predictions(table: pl.DataFrame) -> Predictions:
            if "prediction" in table:
                features = table.drop("id", "time", "prediction", "label", strict=False)
                return Predictions.from_values(table["prediction"], table["label"], ids=table["id"], features=features)
            probs = table.select("^prob_.*$").rename(lambda name: name.removeprefix("prob_"))
            return Predictions.from_tags(probs, table["label"], ids=table["id"])

        reference, log, labels = (pl.read_parquet(folder / f"{at}.parquet") for at in ("reference", "log", "labels"))
        log, rows = predictions(log.join(labels, on="id", maintain_order="left")), max(250, len(log) // 40)
        return cls(folder, predictions(reference), [log[at : at + rows] for at in range(0, len(log) - rows + 1, rows)])


def measured(metric: str, sets: list[Predictions]) -> np.ndarray:
    return np.array([BY_SCIKIT_LEARN[metric](rows.label_values, rows.predicted_values) for rows in sets])


def with_some_labels(period: Predictions, rng: np.random.Generator) -> Predictions:
    picks = rng.choice(len(period), LABELS, replace=False)
    return period.without_labels().with_labels(period.ids[picks], period[picks].labels)


def scores(stream: Stream, all_metrics: bool) -> list[dict]:
    estimator, rng = Estimator.fit(stream.reference), np.random.default_rng(0)
    draws = [[with_some_labels(period, rng) for period in stream.periods] for _ in range(DRAWS)]
    counts = [[estimator.count(rows) for rows in periods] for periods in (stream.periods, *draws)]
    exact, *few = map(estimator.assess, counts)
    names, found = [name for name in estimator.reference.metrics if name in BY_SCIKIT_LEARN], []
    for name in names if all_metrics else names[:1]:
        truth, usual = measured(name, stream.periods), measured(name, [stream.reference])

        def against_truth(figures, truth=truth):
            low, value, high = np.array([each.span or (np.nan,) * 3 for each in figures]).T
            return np.nanmean(abs(value - truth)), np.mean((low <= truth) & (truth <= high))

        free, holds = against_truth([each.from_outputs[name] for each in exact])
        error, held = np.mean([against_truth([each.metrics[name] for each in draw]) for draw in few], axis=0)
        alone = np.mean([abs(measured(name, [rows[rows.labelled] for rows in draw]) - truth) for draw in draws])
        (limit,) = HarmRule(metric=name).limits(estimator)
        fall = np.array([limit.fall(each) for each in truth]) / limit.margin
        bare = estimator.assess([estimator.count(rows.without_labels()) for rows in stream.periods])
        red = [np.array([[each.harmed for each in judge(draw, [limit])] for draw in some]) for some in ([bare], few)]
        found.append(
            {
                "stream": stream.folder.name,
                "metric": name,
                "all labels: difference": max(abs([each.metrics[name].value for each in exact] - truth)),
                "none: error ÷ repeating": free / np.mean(abs(usual - truth)),
                "none: holds": holds,
                "50: error ÷ labels alone": error / alone,
                "50: holds": held,
                "false changes of units": sum(len(estimator.units(each)) for each in counts),
            }
            | {
                f"{labels}: red, of {kind}": states[:, among].ravel().tolist()
                for labels, states in zip(("none", LABELS), red, strict=True)
                for kind, among in (("hurt", fall > 1), ("fine", fall < 0.4))
            }
        )
    return found


def beside_dle(folder: Path, theirs: dict) -> dict:
    """CPU time is that of reading, fitting and estimating, without imports."""
    started = time.process_time()
    stream = Stream.load(folder)
    estimator = Estimator.fit(stream.reference)
    found = estimator.assess([estimator.count(period.without_labels()) for period in stream.periods])
    seconds, truth = time.process_time() - started, measured("mae", stream.periods)
    ours, dle = (np.mean(abs(each - truth)) for each in ([each.metrics["mae"].value for each in found], theirs["mae"]))
    return {"stream": folder.name, "error ÷ DLE's": ours / dle, "DLE's time ÷ ours": theirs["seconds"] / seconds}


def pooled(column: pl.Series) -> float:
    if "red" in column.name:
        return np.mean([red for periods in column.to_list() for red in periods] or np.nan)
    if "÷" in column.name:
        return geometric_mean(column.to_list())
    return column.mean() if "holds" in column.name else column.sum() if "units" in column.name else column.max()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="*", default=[Path("../shared/streams")])
    for flag in ("--dle", "--each", "--metrics"):
        parser.add_argument(flag, action="store_true")
    args = parser.parse_args()
    pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=180, tbl_hide_column_data_types=True, tbl_formatting="NOTHING")
    pl.Config(tbl_hide_dataframe_shape=True, float_precision=3)
    for root in args.folders:
        folders = [path.parent for path in sorted(root.glob("*/reference.parquet")) if not is_of_a_classifier(path)]
        table = pl.DataFrame([row for folder in folders for row in scores(Stream.load(folder), args.metrics)])
        print(f"\n{root}", *[table.drop(pl.selectors.contains("red"))] * args.each, sep="\n")
        parts = table.partition_by("metric", as_dict=True)
        if args.dle:
            regressors = [root / name for name in parts["mae",]["stream"]]
            theirs = peers.run("nannyml", JOB, *regressors).output
            parts["beside DLE",] = pl.DataFrame(list(map(beside_dle, regressors, theirs)))
            print(parts["beside DLE",])
        for (name,), part in parts.items():
            figures = (f"{each.name} {pooled(each):.3g}" for each in part.drop(pl.selectors.string()))
            print(f"{name}, {len(part)} streams:", "; ".join(figures))
