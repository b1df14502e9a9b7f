"""`leery estimate`: how a model is doing on rows that have few labels, or none."""

from typing import Annotated

import typer

import leery
from leery.cli.common import Json, Sweeps, named_paths, print_json
from leery.cli.flags import with_config
from leery.config import HARM, ModelConfig
from leery.errors import InputError


@with_config(*HARM, "seed")
def estimate(
    reference: Annotated[str, typer.Argument(help="In-domain predictions, with labels.")],
    target: Annotated[str, typer.Argument(help="The predictions in question. Late labels: --labels target=PATH.")],
    sweep: Sweeps = None,
    json: Json = False,
    *,
    config: ModelConfig,
) -> None:
    """Estimate how a model is doing, from its outputs and from any labels that there are."""
    from rich.console import Console

    from leery.report.estimate.text import estimate_text

    try:
        guess = leery.estimate(reference, target, sweeps=named_paths(sweep, "--sweep"), config=config)
    except InputError as error:
        if "labels" not in config.sets.get("reference", {}) or not str(error).startswith(reference):
            raise
        raise InputError(f"{error}. A bare --labels is the reference's; the target's is --labels target=PATH") from None
    print_json(guess.to_dict(), indent=2) if json else Console(highlight=False).print(estimate_text(guess))
