"""The job that benchmarks/speed/nightly.py gives NannyML: nightly_nannyml.py PERIOD_ROWS MODEL_FOLDER...

For each model it runs CBPE and univariate drift, with their default methods. It takes no labels of the log, and draws
nothing. Prints the CPU seconds spent after the imports.
"""

import json
import sys
import time
import warnings
from pathlib import Path

import nannyml
import pandas as pd

METRICS = ["accuracy", "precision", "recall", "f1", "roc_auc"]


def judge(folder: Path, period_rows: int) -> None:
    reference, log = pd.read_parquet(folder / "reference.parquet"), pd.read_parquet(folder / "log").sort_values("id")
    features = [name for name in log.columns if name not in ("id", "prob", "time")]
    for frame in (reference, log):
        frame["predicted"] = (frame["prob"] >= 0.5).astype(int)
    model = {"y_pred_proba": "prob", "y_pred": "predicted", "y_true": "label", "problem_type": "classification_binary"}
    nannyml.CBPE(metrics=METRICS, chunk_size=period_rows, **model).fit(reference).estimate(log)
    nannyml.UnivariateDriftCalculator(column_names=features, chunk_size=period_rows).fit(reference).calculate(log)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    started = time.process_time()
    for name in sys.argv[2:]:
        judge(Path(name), int(sys.argv[1]))
    print(json.dumps({"cpu_seconds": time.process_time() - started}))
