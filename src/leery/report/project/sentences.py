"""A project in words: the count of its models, and the text of a notice."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

from leery.errors import hidden
from leery.estimation import HARMED
from leery.report.about import unrooted
from leery.report.project.standing import Standing
from leery.report.terminal import plain
from leery.report.trend.wording import counted, listed

MARKS = {
    "hurt": "hurt",
    "at_risk": "at risk",
    "failed": "not judged",
    "segment": "hurt in a segment",
    "silent": "silent",
    "unknown": "unknown",
    "changed": "changed",
    "steady": "steady",
}
"""The words for each of a standing's `marks`."""

_NEWS = {
    "hurt": "is hurt",
    "at_risk": "is at risk",
    "segment": "is hurt in a segment",
    "none": "no longer shows harm",
    "failed": "cannot be judged",
    "unknown": "has too little to be judged by",
    "silent": "has a log that has gone silent",
    "labels": "has lost its labels",
}
_LONGEST = 400  # letters of one line, so that a notice fits the 2,000 that Discord takes
_LOOKALIKES = dict(zip("*`~[]\\|<_", "∗'∼［］∖∣＜ˍ", strict=True))
_MARKUP = re.compile(r"[*`~\[\]\\|]|<(?=\S)|(?<![^\W_])_|_(?![^\W_])")  # but not in "age < 3" or is_fraud
_OPENING = re.compile(r"[@#&](?=\S)|[!:/](?=[^\s\d])|(?<=\w)\.(?=[^\W\d]{2})(?!(parquet|csv|jsonl?|toml)\b(?!-))")


def count_of(standings: Sequence[Standing]) -> str:
    """Such as "3 models: 1 hurt and 2 steady."."""
    counts = Counter(each.marks[0] for each in standings)
    parts = [f"{counts[mark]:,} {words}" for mark, words in MARKS.items() if counts[mark]]
    return f"{counted(len(standings), 'model')}: {listed(parts, len(parts))}."


def notice(standing: Standing, news: Sequence[str]) -> tuple[str, str]:
    """A title, and a body that says what, since when, where and what to do. Some services show only the body."""
    title = f"{standing.name} {', and '.join(_NEWS[each] for each in news)}"
    since = f"{datetime.now(UTC):%Y-%m-%d %H:%M %Z}" if standing.state == "failed" else standing.since
    lines = {
        "What": unrooted(standing.headline),
        "Since": since,
        "Where": standing.where or ("in all rows" if standing.state in HARMED else ""),
        "Log": standing.silence,
    }
    if list(news) == ["silent"]:
        lines = {"What": standing.silence, "Until then": lines["What"]}
    lines["What to do"] = standing.advice.replace("`", "")
    said = [f"{topic}: {inert(hidden(words))}" for topic, words in lines.items() if words]
    return f"leery: {title}", "\n".join([f"{title}.", *said, unrooted(standing.command)]).strip()


def inert(words: str) -> str:
    """One line that reads the same, and in which no chat or mail program finds a mention, a link or markup.

    Escaping would not do: each service has its own, and a webhook may pass the text on to any of them. So the marks of
    Markdown give way to lookalikes, and a space of no width follows whatever could open a mention, a tag or an address.

    >>> inert("<!channel> [see](https://a.com) of *my_column*").replace("\\u200b", "·")
    '＜!·channel> ［see］(https:·/·/·a.·com) of ∗my_column∗'
    """
    line = plain(words[:_LONGEST] + "…" * bool(words[_LONGEST:])).plain
    line = _MARKUP.sub(lambda mark: _LOOKALIKES[mark[0]], line)
    return _OPENING.sub("\\g<0>\u200b", line)
