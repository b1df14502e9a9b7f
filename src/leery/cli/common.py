"""What the commands share: exit statuses, a few options, and the two output streams."""

import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from leery.errors import InputError, hidden
from leery.locations import Location
from leery.options import LABEL_FILES, Reading
from leery.progress import error_console

CRASHED = 1
BAD_INPUT = 2
GATE_FAILED = 3
CANNOT_TELL = 4  # a gate had too little to judge by

Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write an HTML report here.")]
Seed = Annotated[int, typer.Option(min=0, help="Seed for every random choice.")]
Sweeps = Annotated[
    list[str] | None,
    typer.Option("--sweep", metavar="NAME=PATH", help="Predictions along a sweep. Repeatable."),
]


def tell(message: str) -> None:
    """Say something on standard error."""
    error_console().print(hidden(message), soft_wrap=True)


def print_json(record: object, *, indent: int | None = None) -> None:
    """Strict JSON on standard output, flushed."""
    from leery.storage.codec import to_plain

    typer.echo(json.dumps(to_plain(record), indent=indent))


def named_paths(pairs: list[str] | None, option: str) -> dict[str, str]:
    """Parse NAME=PATH arguments. A bare path is named after its file.

    >>> named_paths(["svhn=a.csv", "logs/may.csv"], "--shifted")
    {'svhn': 'a.csv', 'may': 'logs/may.csv'}
    """
    named: dict[str, str] = {}
    for pair in pairs or []:
        name, equals, path = pair.partition("=")
        if not equals or "?" in name or "://" in name:
            name, path = Path(hidden(pair).partition("?")[0]).stem, pair
        if not name or not path:
            raise InputError(f"{option} {pair!r} lacks a name or a path; write NAME=PATH")
        if name in named:
            raise InputError(f"{option} has the name {name!r} twice; give each its own, as NAME=PATH")
        named[name] = path
    return named


def inputs_of(config: Reading, **sets: str) -> dict[str, str]:
    """Every path that a command reads, by the part that it plays: these sets, and their files of labels."""
    files = dict(sets)
    for name in sets:
        given = [config.keywords(name)[option] or [] for option in LABEL_FILES]
        paths = [path for each in given for path in (each if isinstance(each, list) else [each])]
        part = "labels" if name == "log" else f"{name} labels"
        files |= {part if number == 1 else f"{part} {number}": str(path) for number, path in enumerate(paths, 1)}
    return files


def checked_inputs(
    config: Reading, page: Path | None, table: Path | None = None, *more: Path | None, **sets: str
) -> dict[str, str]:
    """What `inputs_of` gives, once it is sure that the outputs can be written and will overwrite none of those."""
    from leery.report import check_report_path
    from leery.report.tables import check_table_path

    check_report_path(page)
    if table:
        check_table_path(table)
    files = inputs_of(config, **sets)
    protect(files.values(), page, table, *more)
    return files


def write_page(result: Any, path: Path | None, files: dict[str, str]) -> None:
    from leery.report import save_report

    if path:
        save_report(result, path, files=files)
        tell(f"Wrote {path}")


def write_table(frame: Callable[[], Any], path: Path | None) -> None:
    from leery.report.tables import save_table

    if path:
        save_table(frame(), path)
        tell(f"Wrote {path}")


def protect(inputs: Iterable[str | Path], *outputs: Path | None) -> None:
    """Refuse to write over one of the command's own inputs, or to write two things to one file."""
    paths = (location.path for location in map(Location.of, inputs) if location)
    read = [path for path in paths if path and os.path.isfile(path)]  # noqa: PTH113 (pathlib raises on a long name)
    written = [path for path in outputs if path]
    for number, output in enumerate(written):
        if output.is_file() and any(map(output.samefile, read)):
            raise InputError(f"writing {output} would overwrite an input; choose another path")
        if any(output.resolve() == other.resolve() for other in written[:number]):
            raise InputError(f"two outputs are both {output}; give each its own file")
