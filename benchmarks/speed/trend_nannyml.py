"""The job that benchmarks/speed/trend.py gives NannyML: trend_nannyml.py STREAM_FOLDER PERIOD_ROWS.

It computes what `leery trend` does, with its default methods: CBPE, realised performance and univariate drift.
It draws nothing.
"""

import json
import sys
import warnings
from pathlib import Path

import nannyml
import pandas as pd

METRICS = ["accuracy", "precision", "recall", "f1", "roc_auc"]


def main(folder: Path, period_rows: int) -> None:
    reference = pd.read_parquet(folder / "reference.parquet")
    log = pd.read_parquet(folder / "log.parquet").merge(pd.read_parquet(folder / "labels.parquet"), on="id")
    features = [name for name in log.columns if name not in ("id", "prob", "label", "time")]
    for frame in (reference, log):
        frame["predicted"] = (frame["prob"] >= 0.5).astype(int)
    model = {"y_pred_proba": "prob", "y_pred": "predicted", "y_true": "label", "problem_type": "classification_binary"}
    nannyml.CBPE(metrics=METRICS, chunk_size=period_rows, **model).fit(reference).estimate(log.drop(columns="label"))
    nannyml.PerformanceCalculator(metrics=METRICS, chunk_size=period_rows, **model).fit(reference).calculate(log)
    nannyml.UnivariateDriftCalculator(column_names=features, chunk_size=period_rows).fit(reference).calculate(log)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(Path(sys.argv[1]), int(sys.argv[2]))
    print(json.dumps(None))
