"""What other values of `uncovered._DRIFT` give, where labels cover only the first third of each period.

python -m benchmarks.fitting.drift runs/streams/development
"""

import sys
from pathlib import Path

import polars as pl

from benchmarks.data.streams import load_streams
from benchmarks.quality.labels import WAYS, line, scored
from leery.estimation import Estimator, uncovered

if __name__ == "__main__":
    fitted = [(stream, Estimator.fit(stream.reference, methods=False)) for stream in load_streams(Path(sys.argv[1]))]
    for title, pick in (WAYS["third"], WAYS["all_third"]):
        picked = [pick(stream, 0) for stream, _ in fitted]
        for uncovered._DRIFT in (0, 0.02, 0.04):
            found = line(pl.concat(scored(*each, periods) for each, periods in zip(fitted, picked, strict=True)))
            print(title, uncovered._DRIFT, *(f"{name}: {found[name]}" for name in ("Error", "Range holds", "Width")))
