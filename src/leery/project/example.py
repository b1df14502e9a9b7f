"""The project of `leery demo --project`, made of the predictions that come with the package."""

import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from leery.errors import InputError
from leery.report.tables import save_table
from leery.stats.arrays import Bools
from leery.storage import replacing

_DAYS, _ROWS = 20, 6000


def lay_out(recorded: Path, folder: Path) -> Path:
    """Write the project into a folder that has no other, and give its leery.toml."""
    file, data, text = folder / "leery.toml", folder / "demo-data", (recorded / "leery.toml").read_bytes()
    if file.exists() and file.read_bytes() != text:
        raise InputError(f"{file} is not the demo's, and is left as it is; choose another folder with -o")
    with replacing(file) as draft:
        draft.write(text)
    shutil.copytree(recorded / "flights", data / "flights", copy_function=shutil.copyfile, dirs_exist_ok=True)

    def rows(name: str) -> pl.DataFrame:
        shuffled = pl.read_parquet(recorded / f"{name}.parquet").sample(fraction=1, shuffle=True, seed=0)
        return shuffled.with_columns(site=np.resize(["north", "south", "west"], len(shuffled)))

    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    times = pl.datetime_range(today - timedelta(_DAYS), today, timedelta(_DAYS) / _ROWS, closed="left", eager=True)
    digits, row = rows("reference"), np.arange(_ROWS)
    day, usual = row * _DAYS // _ROWS, digits[:_ROWS].with_columns(time=times)

    def mixed(others: str, where: Bools) -> pl.DataFrame:
        return pl.concat([usual.filter(~where), rows(others)[:_ROWS].with_columns(time=times).filter(where)])

    tables = {
        "digits": digits[_ROWS:],
        "post-codes": usual,
        "house-numbers": mixed("shifted-svhn", (day >= 13) & (row % 3 == 2)),
        "forms": mixed("shifted-fashion", row % 10 < day - 14).drop("label"),
    }
    for name, table in tables.items():
        save_table(table, data / f"{name}.parquet")
    return file
