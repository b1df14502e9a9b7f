"""Writing a result as one page, or as a folder of pictures."""

import re
from collections.abc import Iterable
from html import escape
from importlib import import_module
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from leery.errors import InputError
from leery.files import replacing

if TYPE_CHECKING:
    from leery.auditing import Audit
    from leery.monitoring import Timeline

# Each of these modules has `html(result)` and `charts(result)`.
_PAGES = {"Audit": "leery.report.audit_page", "Timeline": "leery.report.timeline_page"}


def save_report(result: "Audit | Timeline", path: str | PathLike[str]) -> None:
    """Write an audit, or a monitor's timeline, as one HTML file that works offline."""
    page = _page_for(result).html(result)
    with replacing(path) as file:
        file.write(page.encode())


def save_charts(
    result: "Audit | Timeline", folder: str | PathLike[str], *, formats: Iterable[str] = ("png", "svg")
) -> list[Path]:
    """Write each chart of the report into a folder, and return the paths."""
    import vl_convert

    formats = [formats] if isinstance(formats, str) else list(formats)
    if not set(formats) <= {"png", "svg"}:
        raise InputError(f"formats is {formats}; choose from 'png' and 'svg'")
    paths: list[Path] = []
    for number, (name, chart) in enumerate(_page_for(result).charts(result).items(), start=1):
        stem = f"{number:02}-{re.sub(r'[^a-z0-9]+', '-', name.lower())[:60].strip('-')}"
        for variant, spec in chart.specs().items():
            svg = vl_convert.vegalite_to_svg(spec | {"title": chart.title}, allowed_base_urls=[])
            for suffix in formats:
                paths.append(Path(folder) / f"{stem}{'' if variant == 'plain' else '-' + variant}.{suffix}")
                with replacing(paths[-1]) as file:
                    file.write(svg.encode() if suffix == "svg" else vl_convert.svg_to_png(svg, scale=2))
    return paths


def notebook_html(result: "Audit | Timeline") -> str:
    """The report in a frame of its own, so that its styles and scripts leave the notebook alone."""
    page = escape(_page_for(result).html(result))
    style = "width:100%;height:720px;border:0"
    return f'<iframe sandbox="allow-scripts allow-downloads" style="{style}" srcdoc="{page}"></iframe>'


def _page_for(result: object) -> ModuleType:
    name = type(result).__name__
    if name not in _PAGES:
        raise InputError(f"cannot draw a {name}; give the result of leery.audit, or a monitor's timeline")
    return import_module(_PAGES[name])
