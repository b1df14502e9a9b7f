"""The speed and the memory of `leery run`, on made-up logs with 20 features and a label for one row in a hundred.

    python -m benchmarks.speed.nightly models [--models N] [--rows N] [--peer-models N]
    python -m benchmarks.speed.nightly files [--rows N] [--files N]

`models` times a first run and the next night's, with their pages, beside NannyML. Each model has a file a day for 100
days. One model in five was harmed for a week, long ago, and one in ten is harmed now.
`files` times one model's first run and next night's, on a tenth of the files and on all.
The logs take 130 bytes a row. With `--data FOLDER` they are kept there, and not made again.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from benchmarks.speed import peers
from benchmarks.speed.trend import made_up

HERE = Path(__file__)
DAYS, REFERENCE_ROWS, LABEL_EVERY = 100, 50_000, 100


def job(folder: str) -> None:
    from leery.cli import main

    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
        try:
            main(["run", f"{folder}/leery.toml", "-o", f"{folder}/pages"])
        except SystemExit as stop:
            if stop.code:
                raise
    print(json.dumps(None))


def write_model(folder: Path, files: range, rows: int, files_a_day: float, harmed: range = range(0)) -> None:
    """More files of so many `rows`, and their labels. On the `harmed` days, the model is wrong about a fifth."""
    import polars as pl

    if (folder / "labels" / f"from-{files.start}.parquet").exists():
        return
    (folder / "log").mkdir(parents=True, exist_ok=True)
    (folder / "labels").mkdir(exist_ok=True)
    rows_a_year, labels = round(365 * rows * files_a_day), []
    if not files.start:
        made_up(0, REFERENCE_ROWS, rows_a_year).drop("time").write_parquet(folder / "reference.parquet")
    for number in files:
        frame = made_up(REFERENCE_ROWS + number * rows, rows, rows_a_year)
        frame.drop("label").write_parquet(folder / "log" / f"part-{number}.parquet")
        wrong = (pl.col("x_1") > 0.85) & (number // files_a_day in harmed)
        label = pl.when(wrong).then(1 - pl.col("label")).otherwise("label")
        labels.append(frame.select("id", label=label).gather_every(LABEL_EVERY))
    pl.concat(labels).write_parquet(folder / "labels" / f"from-{files.start}.parquet")


def start_over(folder: Path, files: int) -> None:
    """Take back an earlier benchmark's state, and the next night's files, which are numbered from `files` on."""
    shutil.rmtree(folder / "leery-state", ignore_errors=True)
    for path in folder.glob("*/*/*-*.parquet"):
        if int(path.stem.partition("-")[2]) >= files:
            path.unlink()


def timed(folder: Path, names: list[str], what: str) -> peers.Job:
    keys = 'reference = "{0}/reference.parquet"\nlog = "{0}/log"\nlabels = "{0}/labels"\n'
    tables = "".join(f"[models.{name}]\n{keys.format(name)}" for name in names)
    (folder / "leery.toml").write_text(f'every = "1d"\n{tables}')
    run = peers.run("leery", HERE, "job", folder)
    state = sum(path.stat().st_size for path in (folder / "leery-state").rglob("*")) / 1e6
    print(
        f"{what:32} {run.wall_seconds:7.1f} s, {run.cpu_seconds:7.1f} s of CPU, {run.peak_megabytes:5.0f} MB; "
        f"the state has {state:,.0f} MB"
    )
    return run


def models(count: int, rows: int, peer_count: int, folder: Path) -> None:
    harm = {0: range(30, 37), 5: range(30, 37), 9: range(DAYS - 7, DAYS + 1)}
    names, runs = [f"model-{at}" for at in range(count)], []
    start_over(folder, DAYS)
    for what, days in (("first run", range(DAYS)), ("next night", range(DAYS, DAYS + 1))):
        for at, name in enumerate(names):
            write_model(folder / name, days, rows // DAYS, 1, harm.get(at % 10, range(0)))
        runs.append(timed(folder, names, what))
    print(f"the next night takes {runs[1].cpu_seconds / runs[0].cpu_seconds:.3f} of the first run's CPU time")
    if peer_count:
        script = HERE.with_name("nightly_nannyml.py")
        peers.run("nannyml", script)  # which compiles its bytecode
        theirs = peers.run("nannyml", script, rows // DAYS, *(folder / name for name in names[:peer_count]))
        each = theirs.output["cpu_seconds"] / peer_count
        whole = theirs.cpu_seconds + (count - peer_count) * each
        print(f"NannyML takes {each:.1f} s of CPU a model, on {peer_count}, and {theirs.peak_megabytes:.0f} MB")
        print(f"that is {whole:.0f} s for {count}, so the first run is {whole / runs[0].cpu_seconds:.1f} × faster")


def files(rows: int, count: int, folder: Path) -> None:
    for some in (count // 10, count):
        start_over(folder / str(some), some)
        for what, numbers in (("first run", range(some)), ("next night", range(some, some + -(-some // DAYS)))):
            write_model(folder / str(some) / "model", numbers, rows // count, some / DAYS)
            timed(folder / str(some), ["model"], f"{some * (rows // count):,} rows, {what}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["models", "files"])
    parser.add_argument("--models", type=int, default=20)
    parser.add_argument("--peer-models", type=int, default=3, help="NannyML's time on these is scaled to all")
    parser.add_argument("--rows", type=int, help="of a model; by default 1M for `models` and 100M for `files`")
    parser.add_argument("--files", type=int, default=1000)
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rows = args.rows or (10**6 if args.what == "models" else 10**8)
        folder = (args.data or Path(scratch)) / f"{args.what}-{rows}"
        if args.what == "models":
            models(args.models, rows, args.peer_models, folder)
        else:
            files(rows, args.files, folder.with_name(f"{folder.name}-{args.files}"))


if __name__ == "__main__":
    job(sys.argv[2]) if sys.argv[1:2] == ["job"] else main()
