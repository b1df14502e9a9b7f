"""The shell of every page: templates that escape all text, with the chart scripts inlined."""

from base64 import b64encode
from functools import cache
from typing import Any

import jinja2

import leery
from leery.report import numbers
from leery.report.scripts import chart_scripts


def render(template: str, **context: Any) -> str:
    """Fill a template, which extends base.html."""
    return _templates().get_template(template).render(**context)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("leery.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.globals.update(chart_scripts=chart_scripts, version=leery.__version__)
    templates.filters.update(
        percent=numbers.percent,
        percent_range=numbers.percent_range,
        decimal=numbers.decimal,
        decimal_range=numbers.decimal_range,
        title_of=numbers.title_of,
        thousands="{:,}".format,
        base64=lambda data: b64encode(data).decode(),
    )
    return templates
