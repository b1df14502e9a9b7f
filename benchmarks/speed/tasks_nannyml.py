"""NannyML's direct loss estimation on some streams, for benchmarks/quality/tasks.py: FOLDER..."""

import json
import sys
import time

import nannyml
import pandas as pd

pd.options.future.infer_string = False  # NannyML cannot take the strings of pandas 3
answers = []
for folder in sys.argv[1:]:
    started = time.process_time()
    reference, log = (pd.read_parquet(f"{folder}/{part}.parquet") for part in ("reference", "log"))
    features, rows = [name for name in log if name not in ("id", "time", "prediction")], max(250, len(log) // 40)
    dle = nannyml.DLE(features, y_pred="prediction", y_true="label", metrics=["mae"], chunk_size=rows).fit(reference)
    found = dle.estimate(log.iloc[: len(log) // rows * rows]).filter(period="analysis").to_df()
    answers.append({"mae": found["mae", "value"].tolist(), "seconds": time.process_time() - started})
print(json.dumps(answers))
