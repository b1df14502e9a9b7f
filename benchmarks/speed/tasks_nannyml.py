"""NannyML's direct loss estimation on one stream, for benchmarks/quality/tasks.py: FOLDER PERIOD_ROWS."""

import json
import sys
import time

import nannyml
import pandas as pd

folder, rows = sys.argv[1], int(sys.argv[2])
started = time.process_time()
reference, log = (pd.read_parquet(f"{folder}/{part}.parquet") for part in ("reference", "log"))
features = [name for name in log if name not in ("id", "time", "prediction")]
estimator = nannyml.DLE(features, y_pred="prediction", y_true="label", metrics=["mae"], chunk_size=rows).fit(reference)
found = estimator.estimate(log.iloc[: len(log) // rows * rows]).filter(period="analysis").to_df()
print(json.dumps({"mae": found["mae", "value"].tolist(), "seconds": time.process_time() - started}))
