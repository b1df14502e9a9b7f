"""`leery demo`."""

import logging
from importlib.resources import as_file, files
from pathlib import Path

from leery.cli.audit import show
from leery.cli.common import Json, Output, tell


def demo(output: Output = Path("leery-demo.html"), as_json: Json = False) -> None:
    """Audit a ResNet-18 trained on MNIST, from its recorded predictions."""
    from leery.auditing import audit
    from leery.readers import read, read_sweep

    tell("Auditing a ResNet-18 that was trained on MNIST, from its recorded predictions.")
    logging.getLogger("leery").setLevel(logging.WARNING)  # how our own files were read is of no interest
    with as_file(files("leery")) as package:
        folder = package / "demo_data"

        def recorded(prefix: str) -> dict[str, Path]:
            return {path.stem.removeprefix(prefix): path for path in sorted(folder.glob(f"{prefix}*.parquet"))}

        result = audit(
            read(folder / "reference.parquet"),
            shifted={name: read(path) for name, path in recorded("shifted-").items()},
            sweeps={name: read_sweep(path) for name, path in recorded("sweep-").items()},
        )
    show(result, output=output, as_json=as_json)
