"""Notices through Apprise: each URL hears of each change in a model once.

A notice is written down before it is sent, and struck off after. So none is lost. After a kill between the two,
nobody can know whether it arrived, so it is sent again and says that it may be a repeat.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import msgspec

from leery.errors import InputError, expanded, keep_secret, located
from leery.report.project.sentences import notice
from leery.report.project.standing import Standing
from leery.storage import Format, codec, locked, replacing

if TYPE_CHECKING:
    from apprise import Apprise

FORMAT = Format("the record of notices")
_MOST_UNSENT = 10  # for one model and URL, so that a service that comes back is not flooded
_TROUBLES = ("failed", "unknown", "silent")
_REPEAT = "\nThis may be a repeat: leery was stopped while it sent it."
_TONES = {"hurt": "failure", "none": "success"}


@dataclass(frozen=True)
class Notice:
    title: str
    body: str
    tone: str


@dataclass
class Told:
    """What one URL knows of one model, once it has had the `unsent` notices.

    Attributes:
        labelled: whether the model has had labels from a source of them.
        waits: whether this look found its log incomplete, so that an end of harm waits for the next.
    """

    harm: Literal["none", "segment", "at_risk", "hurt"] = "none"
    troubles: list[str] = field(default_factory=list)
    unsent: list[Notice] = field(default_factory=list)
    labelled: bool = False
    waits: bool = False

    def learn(self, standing: Standing) -> None:
        """Add one notice, if anything is news. Harm does not end while what showed it may be missing."""
        before, state = self.harm, standing.state
        passing = standing.spark is not None and set(standing.spark.states[-2:]) != {"unknown"}  # one period in doubt
        lost = self.labelled and standing.labelled is False and before != "none"
        self.labelled = self.labelled if lost or state == "failed" else bool(standing.labelled)
        self.waits = standing.incomplete and before != "none" and not self.waits  # once, as some logs never are whole
        if state == "hurt" or state == "at_risk":
            self.harm = "hurt" if before == "hurt" else state  # labels lag, so a hurt model's next period is at risk
        elif state not in ("failed", "unknown") and not lost and not self.waits:
            self.harm = "segment" if standing.harmed_segment else "none"
        troubles = [mark for mark in standing.marks if mark in _TROUBLES and not (mark == "unknown" and passing)]
        troubles += ["labels"] * lost
        news = [self.harm] * (self.harm != before) + [each for each in troubles if each not in self.troubles]
        self.troubles = sorted({*troubles, *self.troubles}) if state == "failed" else troubles
        if news:
            title, body = notice(standing, news)
            self.unsent = [*self.unsent, Notice(title, body, _TONES.get(news[0], "warning"))][-_MOST_UNSENT:]


@dataclass(frozen=True)
class Notifier:
    """Keeps what was told in the file `path`, which threads and processes may share."""

    path: Path

    def tell(self, standing: Standing, urls: Sequence[str]) -> list[str]:
        """Send what is new of a model, after what failed before. Gives a message for each URL that is of no use now."""
        failures = []
        for number, url in enumerate(urls, start=1):
            try:
                with located(f"URL {number} of notify"), locked(self.path, wait=True), _unlogged():
                    self._tell(standing, url)
            except InputError as error:
                failures.append(str(error))
        return failures

    def forget(self, name: str) -> None:
        """Drop what was told under a name, so that its next trouble is news."""
        with locked(self.path, wait=True):
            record = self._load()
            if (others := {key: told for key, told in record.items() if key.rpartition(" ")[0] != name}) != record:
                self._save(others)

    def _tell(self, standing: Standing, url: str) -> None:
        record = self._load()
        key = f"{standing.name} {sha256(url.encode()).hexdigest()[:16]}"  # as spelt, so a secret can be renewed
        told = record.setdefault(key, Told())
        before = codec.dumps(told)
        told.learn(standing)
        if codec.dumps(told) != before:
            self._save(record)
        service = _service(url)  # also on a quiet night, so that a bad URL shows before it is needed
        while told.unsent:
            first = told.unsent[0]
            told.unsent[0] = replace(first, body=first.body.removesuffix(_REPEAT) + _REPEAT)
            self._save(record)
            sent = service.notify(first.body, first.title, first.tone, body_format="text")
            told.unsent[:1] = [] if sent else [first]
            self._save(record)
            if not sent:
                raise InputError("a notice could not be sent, and will be tried again; `apprise -v -b hi URL` says why")

    def _load(self) -> dict[str, Told]:
        try:
            stored = msgspec.json.decode(self.path.read_bytes(), type=dict)
            return codec.from_plain(dict[str, Told], FORMAT.upgraded(stored, stored.get("format")).get("told"))
        except FileNotFoundError:
            return {}
        except (OSError, msgspec.MsgspecError):
            raise InputError(f"{self.path} is damaged; remove it, and every present state is told again") from None

    def _save(self, record: dict[str, Told]) -> None:
        with replacing(self.path) as file:
            file.write(codec.dumps({"format": FORMAT.version, "told": record}, indent=2))


def _service(url: str) -> "Apprise":
    from apprise import Apprise

    keep_secret(url := expanded(url))
    if not (service := Apprise()).add(url) or len(service) != 1:
        raise InputError("it is not one URL that Apprise knows, such as slack://TOKEN/A/B or json://HOST/PATH")
    return service


@contextmanager
def _unlogged() -> Iterator[None]:
    """Apprise and its HTTP client log the parts of a URL, which are its secrets."""

    def drop(_: logging.LogRecord) -> bool:
        return False

    names = ("apprise", "urllib3.connectionpool", "urllib3.connection", "urllib3.poolmanager")
    for name in names:
        logging.getLogger(name).addFilter(drop)
    try:
        yield
    finally:
        for name in names:
            logging.getLogger(name).removeFilter(drop)
