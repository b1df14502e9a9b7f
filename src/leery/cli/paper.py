"""`leery paper`: reproduce the study."""

from pathlib import Path
from typing import Annotated

import typer

from leery.cli.common import Seed, tell
from leery.errors import InputError, require
from leery.paper.scale import Scale


def paper(
    experiments: Annotated[
        list[str] | None,
        typer.Argument(metavar="[EXPERIMENT]...", help="Such as resnet-mnist or bert-news. By default all six."),
    ] = None,
    scale: Annotated[
        Scale, typer.Option(help="smoke: seconds each. cpu: an hour or two each on two cores. full: for a GPU.")
    ] = Scale.CPU,
    data_dir: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Read the data sets from here instead of the Hugging Face Hub."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For results and checkpoints. By default runs/SCALE.")
    ] = None,
    recorded: Annotated[
        bool, typer.Option("--recorded", help="Train nothing: audit the predictions already under --out again.")
    ] = False,
    demo_data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also save resnet-mnist's predictions here for `leery demo`.")
    ] = None,
    seed: Seed = 0,
    seeds: Annotated[
        int,
        typer.Option(metavar="N", min=1, help="Run N seeds from --seed on, and count how many bear out each claim."),
    ] = 1,
    add_runs: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", exists=True, help="Also count the finished runs of other seeds anywhere under DIR."
        ),
    ] = None,
    page: Annotated[
        Path | None,
        typer.Option(metavar="FILE", exists=True, help="Also renew the marked tables in this Markdown page."),
    ] = None,
) -> None:
    """Reproduce the study's experiments and check its claims. After a kill, run it again to carry on."""
    require("torch", "transformers", "huggingface_hub", "sklearn", extra="paper", purpose="`leery paper`")
    from leery.paper import runner, summary

    if recorded and seeds > 1:
        raise InputError("--recorded trains nothing, so leave --seeds out; --add-runs counts runs that have finished")
    out = out or Path("runs", scale)
    for name in runner.choose(experiments or []):
        tell(f"== {name}")
        if recorded:
            runner.audit_again(name, out)
        else:
            runner.run(name, out, scale=scale, data_dir=data_dir, seeds=range(seed, seed + seeds))
        if add_runs:
            runner.add_runs(name, out, add_runs)
    if demo_data:
        runner.save_demo_data(out, demo_data)
    if page:
        summary.fill_in(page, summary.tables(out))
    typer.echo(summary.write(out))
