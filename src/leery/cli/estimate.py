"""`leery estimate`: accuracy on rows that have no labels."""

from typing import Annotated

import typer

import leery
from leery.cli.common import Json, Seed, Sweeps, named_paths, print_json
from leery.cli.reading import Reading, with_reading


@with_reading
def estimate(
    reference: Annotated[str, typer.Argument(help="In-domain predictions, with labels.")],
    target: Annotated[str, typer.Argument(help="The predictions in question. Labels are shown, and never used.")],
    sweep: Sweeps = None,
    json: Json = False,
    seed: Seed = 0,
    *,
    reading: Reading,
) -> None:
    """Estimate accuracy without labels, with a range that widens under shift."""
    paths = named_paths(sweep, "--sweep")
    home = reading.reference(reference, beside=["target", *paths])
    rows = reading.shifted("target", target, like=home)
    sweeps = {name: reading.sweep(name, path, like=home) for name, path in paths.items()}
    guess = leery.estimate(home, rows, sweeps=sweeps, seed=seed)
    if json:
        print_json(guess.to_dict(), indent=2)
    else:
        from rich.console import Console

        from leery.report.estimate_text import estimate_text

        Console(highlight=False).print(estimate_text(guess))
