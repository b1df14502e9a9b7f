"""`run`: judge every model of a leery.toml, tell what is new, and write the pages."""

import logging
import os
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote

import msgspec
import polars as pl
import polars.selectors as cs

from leery.config import as_keys
from leery.errors import InputError, LeeryWarning, brief, hidden, warn
from leery.progress import progress
from leery.project.file import Model, Project, load_project, notify_in, state_of
from leery.project.nightly import night_of
from leery.project.notices import Notifier
from leery.readers.formats.stream import HALF_WRITTEN
from leery.report import save_report
from leery.report.project.sentences import count_of
from leery.report.project.standing import Standing
from leery.running.cluster import connected
from leery.storage import locked
from leery.storage.codec import to_plain
from leery.trending import Trend

_SILENT_DAYS = 2  # a daily export is up to a day old when all is well
_NOTICES = "notices.json"
_FAILURE = {"type": "object", "required": ["error"], "properties": {"error": {"type": "string"}}}


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """What a run found.

    Attributes:
        models: in the file's order, each one's trend, or its `error`.
        silent: for each model whose log has gone silent, when it last had rows.
    """

    format: Literal[1] = 1
    models: dict[str, Annotated[Any, msgspec.Meta(extra_json_schema={"oneOf": [{"$ref": "trend.json"}, _FAILURE]})]]
    silent: dict[str, datetime]


@dataclass(repr=False)
class Run:
    """What a run found, by each model's name.

    Attributes:
        trends: of the models that were judged. The others have `errors`.
        silent: for each model whose log has gone silent, when it last had rows.
        standings: all the models, as the overview shows them.
        undelivered: a message for each notice that could not be sent, and for each page that could not be written.
        crashed: whether some failure is a fault of leery's, and not of its input.
    """

    trends: dict[str, Trend] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    silent: dict[str, datetime] = field(default_factory=dict)
    standings: dict[str, Standing] = field(default_factory=dict)
    undelivered: list[str] = field(default_factory=list)
    crashed: bool = False

    def harmed(self) -> list[str]:
        """The models that are `at_risk` or `hurt`. One that is not among them may have failed, or be `unknown`."""
        return [name for name, trend in self.trends.items() if trend.harmed()]

    def to_dict(self) -> dict[str, Any]:
        """As plain JSON values, as schemas/run.json describes them."""
        models = {name: self.trends.get(name) or {"error": self.errors[name]} for name in self.standings}
        record: dict[str, Any] = to_plain(RunRecord(models=models, silent=self.silent))
        return record

    def to_frame(self) -> pl.DataFrame:
        """A row for each period of each model, with times in UTC. `value` is that of the model's own `metric`."""
        frames = (
            trend.to_frame().select(
                pl.lit(name).alias("model"),
                "period",
                cs.datetime().dt.convert_time_zone("UTC"),
                pl.lit(trend.metric).alias("metric"),
                *(pl.col(f"{trend.metric}{end}").alias(f"value{end}") for end in ("", "_low", "_high")),
                cs.exclude("period", cs.datetime()),
            )
            for name, trend in self.trends.items()
        )
        return pl.concat([pl.DataFrame(schema={"model": str}), *frames], how="diagonal_relaxed")

    def __repr__(self) -> str:
        return f"<Run of {count_of(list(self.standings.values()))}>"


def run(
    project: str | os.PathLike[str] = "leery.toml",
    *,
    output: str | os.PathLike[str] | None = None,
    ray: str | None = None,
    notify: bool = True,
) -> Run:
    """Judge every model of a leery.toml, reading only what is new since the last run.

    A model that fails is in the result's `errors`, and does not stop the others. A mistake in the file that lies
    outside its models is told and shown as such a failure is, and then raised.

    Args:
        output: a folder for index.html and a page for each model.
        ray: the address of a Ray cluster, to sum the logs on its workers.
        notify: False sends no notices, and leaves them to the next run.
    """
    folder = None if output is None else Path(output)
    if folder and (folder.is_file() or folder.suffix == ".html"):
        raise InputError(f"{folder} names a file; give a folder, for index.html and a page for each model")
    try:
        loaded = load_project(path := Path(project))
    except InputError as error:
        if path.is_file():
            _refused(path, str(error), folder, notify)
        raise
    return _run(loaded, folder, ray, notify)


def _refused(path: Path, message: str, folder: Path | None, notify: bool) -> None:
    """Nobody may be reading the terminal, and last night's page must not stand as if all were well."""
    standing = Standing.failed(path.name, message)
    for failure in Notifier(state_of(path) / _NOTICES).tell(standing, notify_in(path) if notify else ()):
        warn(failure)
    if folder:
        save_report(Run(standings={path.name: standing}), folder / "index.html")


def _run(project: Project, folder: Path | None, ray: str | None, notify: bool) -> Run:
    found, notifier = Run(), Notifier(project.state / _NOTICES)
    with suppress(InputError):  # which telling of the first model will meet too
        notifier.forget(project.path.name)
    with ExitStack() as stack, progress("Judging models", len(project.names)) as advance:
        with _apart(found, "Ray") as unreached:  # which is every model's failure, and is told as that
            if ray is not None:
                stack.enter_context(connected(ray))
        for name in project.names:
            with ExitStack() as turn:  # which lasts until it is told, or a slower run could tell of an older state
                with _apart(found, name) as failures:
                    if unreached:
                        raise InputError(*unreached)
                    turn.enter_context(locked(project.state / "run" / name, wait=True))
                    _judge(found, project, name, folder, ray, advance)
                if name not in found.standings:
                    found.errors[name] = failures.pop()
                    found.standings[name] = Standing.failed(name, found.errors[name])
                    advance(1)
                with _apart(found, name) as crashes:
                    urls = project.notify(name) if notify else ()
                    failures += notifier.tell(found.standings[name], urls)
                    if folder and name in found.errors and (page := folder / f"{name}.html").is_file():
                        save_report(Run(standings={name: found.standings[name]}), page)  # for those with a bookmark
            found.undelivered += [f"{name}: {each}" for each in failures + crashes]
    if folder:
        with _apart(found, "index.html") as failures:
            save_report(found, folder / "index.html")
        found.undelivered += failures
    return found


def _judge(
    found: Run, project: Project, name: str, folder: Path | None, ray: str | None, advance: Callable[[float], None]
) -> None:
    model = project.model(name, needs_log=True)
    night = night_of(model.reference, model.log, model.config, project.state / "run" / name, ray=ray, progress=advance)
    file = project.path.relative_to(Path.cwd()) if project.path.is_relative_to(Path.cwd()) else project.path
    trend = replace(night.trend, sample_arguments=(str(file), name))
    standing = replace(Standing.of(name, trend), incomplete=any(HALF_WRITTEN in each for each in trend.warnings))
    if model.config.labels_apart:
        labelled = any(period.labelled_rows for period in trend.periods)
        standing = replace(standing, labelled=True) if labelled else standing.without_labels()
    if night.latest and _is_silent(model, night.latest, night.usual_gap):
        found.silent[name], standing = night.latest, standing.silent_since(night.latest)
    found.trends[name], found.standings[name] = night.trend, standing
    if folder:
        files = {"reference": str(model.reference), "log": str(model.log)}
        notes = filter(None, (standing.silence, *map(as_keys, trend.warnings)))
        save_report(replace(trend, warnings=tuple(notes)), folder / f"{name}.html", model=name, files=files)
        found.standings[name] = replace(standing, link=f"{quote(name)}.html")


def _is_silent(model: Model, latest: datetime, usual_gap: timedelta | None) -> bool:
    """By default, after twice the longest wait that the log often has, so that a weekend is no silence."""
    now = datetime.now(UTC)
    if (until := model.config.until) and until.replace(tzinfo=UTC) < now:
        return False  # its latest rows were not asked for
    usual = max(2 * (usual_gap or timedelta()) / timedelta(days=1), _SILENT_DAYS)
    return (now - latest) / timedelta(days=1) > (model.silent_after_days or usual)


@contextmanager
def _apart(found: Run, name: str) -> Iterator[list[str]]:
    """Keep the message of any failure in the block, and give its warnings again under a model's name, in keys."""
    failures: list[str] = []
    with warnings.catch_warnings(record=True, action="always", category=LeeryWarning) as caught:
        try:
            yield failures
        except InputError as error:
            failures.append(as_keys(str(error)))
        except (Exception, pl.exceptions.PanicException) as error:
            logging.getLogger("leery").error(hidden(traceback.format_exc()))
            failures.append(f"leery crashed with {type(error).__name__}: {brief(error)}")
            found.crashed = True
    for message, category in dict.fromkeys((str(each.message), each.category) for each in caught):
        warnings.warn(hidden(f"{name}: {as_keys(message)}"), category, stacklevel=5)
