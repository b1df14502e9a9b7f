"""`leery init`: a first leery.toml."""

from pathlib import Path
from typing import Annotated

import typer

from leery.cli.common import tell
from leery.cli.flags import with_config
from leery.config import HARM, PERIODS, ModelConfig
from leery.errors import InputError


@with_config(*PERIODS, "by", "ignore", *HARM, labels_of="log")
def init(
    reference: Annotated[str | None, typer.Argument(help="In-domain predictions, with labels.")] = None,
    log: Annotated[str | None, typer.Argument(help="Later predictions.")] = None,
    *,
    config: ModelConfig,
) -> None:
    """Write a leery.toml here, for `leery run`. It takes the flags of `trend`, and keeps them as keys.

    The reference and the log are judged once, to see that the file will run. Without them it is one to fill in.
    """
    from leery.project.starting import first_text

    path = Path("leery.toml")
    if path.exists():
        raise InputError(f"{path} is there already, and is left as it is; add a [models.NAME] to it, or move it")
    if reference is not None and log is None:
        raise InputError("give a log after the reference, or neither")
    text = first_text(path, None if reference is None or log is None else (reference, log), config)
    try:
        with path.open("xb") as file:
            file.write(text.encode(errors="replace"))
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    typer.echo(text)
    tell(f"Wrote {path}. {'Next' if log else 'Put in your paths, and then'}: leery run -o pages")
