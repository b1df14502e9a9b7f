"""The scripts that draw the charts, which every page carries so that it works offline."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

import vl_convert
from markupsafe import Markup

from leery.errors import InputError
from leery.storage import replacing


@cache
def chart_scripts() -> Markup:
    """Vega, Vega-Lite and vega-embed as one script.

    Bundling them takes longer than most audits, so the result is kept in the user's cache folder.
    """
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    kept = folder / "leery" / f"vega-{vl_convert.__version__}.js"  # type: ignore[attr-defined, unused-ignore]
    with suppress(OSError):
        return Markup(kept.read_text(encoding="utf-8"))
    bundle = vl_convert.javascript_bundle()  # type: ignore[call-arg, unused-ignore]
    with suppress(InputError), replacing(kept) as file:
        file.write(bundle.encode())
    return Markup(bundle)
