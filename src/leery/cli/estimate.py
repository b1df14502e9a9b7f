"""`leery estimate`: how a model is doing on rows that have few labels, or none."""

from typing import Annotated

import typer

import leery
from leery.cli.common import Json, Seed, Sweeps, named_paths, print_json
from leery.cli.reading import Reading, with_reading
from leery.errors import InputError


@with_reading
def estimate(
    reference: Annotated[str, typer.Argument(help="In-domain predictions, with labels.")],
    target: Annotated[str, typer.Argument(help="The predictions in question. Late labels: --labels target=PATH.")],
    sweep: Sweeps = None,
    json: Json = False,
    seed: Seed = 0,
    *,
    reading: Reading,
) -> None:
    """Estimate how a model is doing, from its outputs and from any labels that there are."""
    paths = named_paths(sweep, "--sweep")
    try:
        in_domain = reading.reference(reference, beside=["target", *paths], labelled=True)
    except InputError as error:
        if reading.labels_for("target").labels == (reading.labels or []):
            raise
        raise InputError(f"{error}. A bare --labels is the reference's; the target's is --labels target=PATH") from None
    sweeps = {name: reading.sweep(name, path, like=in_domain) for name, path in paths.items()}
    pieces = reading.pieces(target, like=in_domain, name="target", live=False)
    guess = leery.estimate(in_domain, pieces, sweeps=sweeps, seed=seed)
    if json:
        print_json(guess.to_dict(), indent=2)
    else:
        from rich.console import Console

        from leery.report.estimate_text import estimate_text

        Console(highlight=False).print(estimate_text(guess))
