"""The shell of every page: templates that escape all text, with the chart scripts inlined."""

from base64 import b64encode
from functools import cache
from typing import Any

import jinja2

import leery
from leery.report import numbers, style
from leery.report.about import About, unrooted
from leery.report.scripts import chart_scripts


def render(template: str, *, about: About | None = None, **context: Any) -> str:
    """Fill a template that extends base.html. A result's own templates go by their folder, as in audit/page.html."""
    return _templates().get_template(template).render(about=about or About(), **context)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader("leery.report", folder) for folder in ("templates", ".")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.globals.update(chart_scripts=chart_scripts, version=leery.__version__, in_the_dark=style.IN_THE_DARK)
    templates.filters.update(
        percent=numbers.percent,
        percent_range=numbers.percent_range,
        decimal=numbers.decimal,
        decimal_range=numbers.decimal_range,
        measured=numbers.measured,
        measure_title=numbers.measure_title,
        title_of=numbers.title_of,
        unrooted=unrooted,
        thousands="{:,}".format,
        base64=lambda data: b64encode(data).decode(),
    )
    return templates
