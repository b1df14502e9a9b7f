"""Each job beside its peer, in one run: do the answers agree, and what did each cost?

    python -m benchmarks.speed.races [JOB]...

Every side runs in a process of its own, on seeded synthetic logits. Times are CPU seconds, summed
over threads. Peers are installed on first use, which takes a few minutes.
"""

import argparse
import math
import platform
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.speed import peers, race_jobs

SCRIPT = Path(race_jobs.__file__)


@dataclass(frozen=True)
class Race:
    """`ours` and `theirs` name functions of race_jobs.py; `environment` is where `theirs` runs."""

    title: str
    ours: str
    peer: str
    theirs: str
    size: str
    environment: str = "leery"


RACES = {
    "confidence": Race("Confidence, 1M × 10", "confidence", "SciPy softmax", "scipy_confidence", "1000000x10"),
    "confidence-wide": Race("Confidence, 50k × 1,000", "confidence", "SciPy softmax", "scipy_confidence", "50000x1000"),
    "temperature": Race("Temperature, 50k × 1,000", "temperature", "scikit-learn", "sklearn_temperature", "50000x1000"),
    "auroc": Race("AUROC, 10M rows", "auroc", "scikit-learn", "sklearn_auroc", "10000000x1"),
    "audit": Race("Audit and report, 2 × 1M × 10", "audit", "Evidently", "evidently_drift", "1000000x10", "evidently"),
    "watch": Race("`leery watch`, 10M × 10 Parquet", "watch", "Polars reading it", "polars_read", "10000000x10"),
    "help": Race("`leery --help`", "show_help", "importing NannyML", "import_nannyml", "0x0", "nannyml"),
    "import": Race("`import leery`", "import_leery", "importing NannyML", "import_nannyml", "0x0", "nannyml"),
}


def run(race: Race, folder: Path) -> str:
    ours = peers.run("leery", SCRIPT, race.ours, race.size, folder)
    theirs = peers.run(race.environment, SCRIPT, race.theirs, race.size, folder)
    answers = ours.output["answer"], theirs.output["answer"]
    if answers != (None, None) and not math.isclose(*answers, rel_tol=1e-4):
        raise SystemExit(f"{race.title}: leery answers {answers[0]}, and {race.peer} {answers[1]}")
    seconds = ours.output["seconds"], theirs.output["seconds"]
    return (
        f"| {race.title} | {seconds[0]:.3g} s | {ours.peak_megabytes:,.0f} MB | {race.peer} | {seconds[1]:.3g} s "
        f"| {theirs.peak_megabytes:,.0f} MB | {seconds[1] / seconds[0]:,.2f} × |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of {', '.join(RACES)}; by default all")
    chosen = [RACES[name] for name in parser.parse_args().jobs or RACES]
    print(f"Python {platform.python_version()} on {platform.machine()}\n")
    print("| Job | leery | Peak | Peer | Its time | Its peak | leery's speed |\n|---|--:|--:|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for race in chosen:
            if race.ours in race_jobs.READS_FILES:
                peers.run("leery", SCRIPT, "write_files", race.size, folder)
            print(run(race, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
