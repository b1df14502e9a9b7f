"""Writing a result as one page, or as a folder of pictures."""

import mimetypes
import re
from collections.abc import Iterable
from html import escape
from importlib import import_module
from os import PathLike
from pathlib import Path
from types import ModuleType

from leery.errors import InputError
from leery.report.about import About, Files
from leery.storage import replacing

_FOLDERS = {
    "Audit": "audit",
    "Comparison": "compare",
    "Explanation": "explain",
    "Replay": "repair",
    "Run": "project",
    "Timeline": "timeline",
    "Trend": "trend",
}
_UNREGISTERED_FORMATS = (".docx", ".ipynb", ".jsonl", ".md", ".parquet", ".pptx", ".webp", ".xlsx", ".yaml", ".yml")


def check_report_path(path: str | PathLike[str] | None) -> None:
    """Refuse a name that promises another format than HTML. Commands call this before their long work.

    A name that promises nothing, such as /dev/stdout or a temporary file's, is fine.
    """
    if path is None:
        return
    suffix = Path(path).suffix.lower()
    kind, compression = mimetypes.MimeTypes().guess_type(f"report{suffix}")
    if kind not in (None, "text/html") or compression or suffix in _UNREGISTERED_FORMATS:
        remedy = ", and print that page from a browser for a PDF" if suffix == ".pdf" else ""
        raise InputError(
            f"cannot write {path}: a report is an HTML page, not a {suffix} file; end its name in .html{remedy}"
        )


def save_report(
    result: object, path: str | PathLike[str], *, model: str | None = None, files: Files | None = None
) -> None:
    """Write an audit, a trend or a monitor's timeline as one HTML file that works offline.

    Args:
        model: the name under which the top of the page shows the model.
        files: the inputs to list there, such as {"reference": "validation.parquet"}.
    """
    check_report_path(path)
    page = _folder_for(result).html(result, About(model=model, files=files or {}))
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def save_charts(result: object, folder: str | PathLike[str], *, formats: Iterable[str] = ("png", "svg")) -> list[Path]:
    """Write each chart of the report into a folder, and return the paths."""
    import vl_convert

    formats = [formats] if isinstance(formats, str) else list(formats)
    if not set(formats) <= {"png", "svg"}:
        raise InputError(f"formats is {formats}; choose from 'png' and 'svg'")
    paths: list[Path] = []
    for number, (name, chart) in enumerate(_folder_for(result).charts(result).items(), start=1):
        stem = f"{number:02}-{re.sub(r'[^a-z0-9]+', '-', name.lower())[:60].strip('-')}"
        for variant, spec in chart.specs().items():
            svg = vl_convert.vegalite_to_svg(spec | {"title": chart.title}, allowed_base_urls=[])
            for suffix in formats:
                paths.append(Path(folder) / f"{stem}{'' if variant == 'plain' else '-' + variant}.{suffix}")
                with replacing(paths[-1]) as file:
                    file.write(svg.encode() if suffix == "svg" else vl_convert.svg_to_png(svg, scale=2))
    return paths


def notebook_html(result: object) -> str:
    """The report in a frame of its own, so that its styles and scripts leave the notebook alone."""
    page = escape(_folder_for(result).html(result, About()))
    style = "width:100%;height:720px;border:0"
    return f'<iframe sandbox="allow-scripts allow-downloads" style="{style}" srcdoc="{page}"></iframe>'


def _folder_for(result: object) -> ModuleType:
    name = type(result).__name__
    if name not in _FOLDERS:
        raise InputError(f"there is no page for this {name}; give one of {', '.join(_FOLDERS)}")
    return import_module(f"leery.report.{_FOLDERS[name]}.page")
