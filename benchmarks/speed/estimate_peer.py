"""The jobs that benchmarks/quality/estimate.py and speed/estimate.py run in a process of their own.

    estimate_peer.py nannyml|leery FILE...
    estimate_peer.py command REFERENCE TARGET

Each FILE is an .npz of a reference (`probs`, `labels`) and of targets end to end (`targets`, `sizes`).
Prints, for each file, the estimate and range for each target, and the seconds spent on them.
"""

import json
import subprocess
import sys
import time
import warnings

import numpy as np


def with_nannyml():
    import nannyml
    import pandas as pd
    from nannyml.chunk import Chunk, Chunker

    class Given(Chunker):
        """One chunk per target."""

        def _split(self, data):
            return [Chunk(str(key), rows, 0, len(rows) - 1) for key, rows in data.groupby("part")]

    def answer(probs, labels, targets, sizes):
        names = [f"p{i}" for i in range(probs.shape[1])]

        def frame(values, part):
            return pd.DataFrame(values, columns=names).assign(predicted=values.argmax(axis=1), part=part)

        cbpe = nannyml.CBPE(
            metrics=["accuracy"],
            y_pred="predicted",
            y_pred_proba="p1" if len(names) == 2 else dict(enumerate(names)),
            y_true="label",
            problem_type="classification_binary" if len(names) == 2 else "classification_multiclass",
            chunker=Given(),
        ).fit(frame(probs, 0).assign(label=labels))
        result = cbpe.estimate(frame(targets, np.repeat(np.arange(len(sizes)), sizes)))
        table = result.filter(period="analysis").to_df()["accuracy"]
        return table[["lower_confidence_boundary", "value", "upper_confidence_boundary"]].to_numpy().tolist()

    return answer


def with_leery():
    import scipy.optimize  # noqa: F401 (leery imports these on first use, and imports are timed apart)

    import leery.stats.kernels  # noqa: F401
    from leery import Predictions, estimate

    def answer(probs, labels, targets, sizes):
        reference = Predictions.from_probs(probs, labels)
        guesses = [estimate(reference, Predictions.from_probs(rows)) for rows in np.split(targets, sizes.cumsum()[:-1])]
        return [[guess.low, guess.accuracy, guess.high] for guess in guesses]

    return answer


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1] == "command":
        subprocess.run([sys.executable, "-m", "leery", "estimate", *sys.argv[2:]], check=True, capture_output=True)
        sys.exit(print("null"))
    answer = {"nannyml": with_nannyml, "leery": with_leery}[sys.argv[1]]()
    results = []
    for path in sys.argv[2:]:
        arrays = dict(np.load(path))
        started = time.perf_counter()
        results.append({"spans": answer(**arrays), "seconds": time.perf_counter() - started})
    print(json.dumps(results))
