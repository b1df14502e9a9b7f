"""The sums of a log, from those of its parts. A part is read only if something that its sums depend on is new.

That is its stamp, the labels that are for its rows, which of its rows an earlier part has too, the periods, and where
it begins in the log, if that matters. Sums are added up in a tree, so that a change costs one branch.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from operator import methodcaller
from typing import Any, NamedTuple, cast

import numpy as np

from leery.errors import warn
from leery.explaining.excerpts import Excerpt, Kept
from leery.labels.keys import NO_TIME
from leery.periods import Periods
from leery.periods.cuts import ByRows, Cut, cut_by
from leery.periods.logs import Survey
from leery.periods.tallies import Start, zone_of
from leery.project.matching import Lines, repeats_in
from leery.project.parts import NONE, Drawn, Entangled, Job, Outline, Prints, Summed, Task
from leery.project.store import Made, Store, digest
from leery.readers import Part
from leery.readers.joins import ById
from leery.running.cluster import on_ray
from leery.stats.arrays import Ints
from leery.storage.codec import Record

_BRANCHES = 8  # of the tree, on average
_BLOCK = 1 << 21  # rows that are looked for at a time among the earlier parts'
_SPARE = 0.8  # a part draws its share of the excerpt as if the log were so much shorter
_LOOKING, _COUNTING = 0.2, 0.8  # their shares of the work


class _Step(NamedTuple):
    """The names of some records, and a function that gives the call on a `Job` which makes them all."""

    names: tuple[str, ...]
    call: Callable[[], Callable[[Job], tuple[Any, ...]]]


@dataclass
class _Entry:
    """What is known of one part. `inputs` is a digest of its rows and of their `labels` that lie apart."""

    part: Part
    indexing: _Step
    outline: Outline
    inputs: str = ""
    labels: int = 0
    repeats: Ints = field(default_factory=lambda: NONE)
    start: Start = field(default_factory=Start)
    counting: _Step = field(init=False)

    @property
    def rows(self) -> int:
        return self.outline.rows - len(self.repeats)


class Summing:
    """One run's work. `join` has all the labels that lie apart, and `read` is how many rows had to be counted."""

    def __init__(
        self, job: Job, join: ById | None, store: Store, ray: str | None, progress: Callable[[float], None]
    ) -> None:
        self.job, self.store, self.read = job, store, 0
        self._join, self._ray, self._progress = join, ray, progress
        self._lines = None if join is None else Lines(join)

    def total(self, parts: Sequence[Part]) -> Periods:
        """The log's periods. The job's `counted` then holds their sums."""
        entries = self._indexed(parts)
        self._find_repeats(entries)
        for entry in entries:
            self._note_labels(entry)
        self._cut = self._cut_for(entries)
        self._place(entries)
        self.read = sum(entry.rows for entry in entries if not self.store.has(entry.counting.names[0]))
        self._do([entry.counting for entry in entries], _COUNTING)
        numbering, summed = self.job.merged(self._tree(entries), self._cut)
        if numbering.repeated_rows < sum(entry.outline.twice + len(entry.repeats) for entry in entries):
            raise Entangled("some of its rows are alike by chance")
        if any(segments.others for segments in summed.sums.segments):
            raise Entangled("a column of `by` has too many values")
        if skipped := sum(entry.outline.skipped for entry in entries):
            warn(f"the log: skipped {skipped:,} malformed rows")
        if self._join:
            numbering.joined = self._join.recall(summed.met)
        numbering.report()
        self.job.counted.excerpt = _StoredExcerpt(self, entries, summed)
        return numbering

    def record(self, kind: type[Record], step: _Step, at: int = 0) -> Record:
        return self.store.get(kind, step.names[at], lambda: _made(step.call(), self.job)[at])

    def drawn_anew(self, entry: _Entry, among: Sequence[float]) -> Drawn:
        made = _made(self._counting(entry, among).call(), self.job)[1]
        self.store.put(entry.counting.names[1], made)
        return cast(Drawn, made.record)

    def _do(self, steps: Sequence[_Step], share: float) -> None:
        """Make the records that are not there yet."""
        new = [step for step in steps if not all(map(self.store.has, step.names))]
        tasks = (partial(_made, step.call()) for step in new)
        results = on_ray(self._ray, self.job, tasks) if self._ray and new else (task(self.job) for task in tasks)
        for step, records in zip(new, results, strict=True):
            for name, made in zip(step.names, records, strict=True):
                self.store.put(name, made)
            self._progress(share / len(new))
        self._progress(0 if new else share)

    def _indexed(self, parts: Sequence[Part]) -> list[_Entry]:
        steps, no_labels = [], self._lines.join_of(NONE) if self._lines else None
        for part in parts:
            own = part.name.rpartition("/")[2], part.stamp  # the same when its folder has been moved
            names = tuple(self.store.name(what, own) for what in ("outline", "keys", "prints"))
            steps.append(_Step(names, partial(methodcaller, "index", Task(part, no_labels, NONE))))
        self._do(steps, _LOOKING)
        entries = [_Entry(part, step, self.record(Outline, step)) for part, step in zip(parts, steps, strict=True)]
        for entry in entries:
            if entry.outline.cut_short and not entry.part.is_fresh:
                entry.indexing.call()(self.job)  # which now refuses it
        return [entry for entry in entries if not entry.outline.cut_short]

    def _find_repeats(self, entries: Sequence[_Entry]) -> None:
        """Only parts whose ids and whose times overlap can share a row."""
        ends = np.array([(entry.outline.keys, entry.outline.times) for entry in entries])
        numbers = np.array([int(entry.indexing.names[0][:16], 16) for entry in entries], np.uint64)

        def rivals(at: int) -> Ints:
            return np.flatnonzero(((ends[:at, :, 0] <= ends[at, :, 1]) & (ends[:at, :, 1] >= ends[at, :, 0])).all(1))

        def prints(at: int) -> Prints:
            return self.record(Prints, entries[at].indexing, 2)

        def find(block: list[int]) -> dict[int, Made[Ints]]:
            earlier = sorted({rival for at in block for rival in rivals(at).tolist()})
            found = repeats_in({at: prints(at) for at in block}, ((at, prints(at)) for at in earlier))
            return {at: Made(repeats, []) for at, repeats in found.items()}

        shared = ((at, earlier) for at in range(len(entries)) if len(earlier := rivals(at)))
        names = {at: self.store.name("repeats", numbers[at], numbers[earlier]) for at, earlier in shared}
        new = [at for at, name in names.items() if not self.store.has(name)]
        blocks = np.cumsum([entries[at].outline.rows for at in new]) // _BLOCK
        for block in np.unique(blocks):
            for at, made in find(np.compress(blocks == block, new).tolist()).items():
                self.store.put(names[at], made)
        for at, name in names.items():
            entries[at].repeats = self.store.get(Ints, name, lambda at=at: find([at])[at])  # type: ignore[misc]

    def _note_labels(self, entry: _Entry) -> None:
        """Its keys are looked at only if some label between their least and their greatest has changed."""
        stamp = 0
        if lines := self._lines:
            name = self.store.name("labels", entry.indexing.names, lines.stamp_between(*entry.outline.keys))
            found = self.store.get(tuple[int, int], name, lambda: Made(lines.stamp_of(self._lines_for(entry)), []))
            stamp, entry.labels = found
        entry.inputs = digest(entry.indexing.names, stamp, entry.repeats)

    def _lines_for(self, entry: _Entry) -> Ints:
        assert self._lines is not None
        return self._lines.among(self.record(Ints, entry.indexing, 1))

    def _task(self, entry: _Entry) -> Task:
        return Task(entry.part, self._lines.join_of(self._lines_for(entry)) if self._lines else None, entry.repeats)

    def _cut_for(self, entries: Sequence[_Entry]) -> Cut:
        def surveying(entry: _Entry) -> _Step:
            return _Step((self.store.name("survey", entry.inputs),), lambda: methodcaller("survey", self._task(entry)))

        def survey() -> Survey:
            self._do(steps := list(map(surveying, entries)), 0)
            return sum((self.record(Survey, step) for step in steps), Survey())

        config = self.job.counted.config
        cut = cut_by(config.every, zone_of(config), survey)
        timed = any(entry.outline.times[1] != NO_TIME for entry in entries)
        if isinstance(cut, ByRows) and timed and survey().is_shuffled:
            raise Entangled("its periods go by rows, and those are not in order of time")
        return cut

    def _place(self, entries: Sequence[_Entry]) -> None:
        rows = sum(entry.rows for entry in entries)
        labels = sum(min(entry.rows, entry.labels + entry.outline.labelled) for entry in entries)
        start = Start()
        for entry in entries:
            entry.start, dated = start, start.dated and entry.outline.dated
            entry.counting = self._counting(entry, (_SPARE * (rows - labels), _SPARE * labels))
            start = Start(start.rows + entry.rows, start.read + entry.rows + entry.outline.skipped, dated)

    def _counting(self, entry: _Entry, among: Sequence[float]) -> _Step:
        """Where it makes no difference, a part is counted as if it came first, so those before it may come and go."""
        start = entry.start
        if not (entry.outline.placed or isinstance(self._cut, ByRows)):
            start = Start(dated=start.dated and entry.outline.dated)
        names = tuple(self.store.name(what, entry.inputs, self._cut, start) for what in ("sums", "excerpt"))
        return _Step(names, lambda: methodcaller("count", self._task(entry), self._cut, start, among))

    def _tree(self, entries: Sequence[_Entry]) -> list[Summed]:
        """The top branches. One ends where a name happens to say so, and so stays the same when others come and go."""
        level = [(entry.counting.names[0], partial(self.record, Summed, entry.counting)) for entry in entries]
        while len(level) > _BRANCHES:
            branches: list[list[tuple[str, Any]]] = [[]]
            for node in level:
                if len(branches[-1]) > 1 and int(branches[-1][-1][0], 16) % _BRANCHES == 0:
                    branches.append([])
                branches[-1].append(node)
            level = [self._branch(*zip(*each, strict=True)) for each in branches]
        return [sums() for _, sums in level]

    def _branch(self, names: Sequence[str], sums: Sequence[Callable[[], Summed]]) -> tuple[str, "partial[Summed]"]:
        name, merge = self.store.name("branch", names), lambda: self.job.merged([each() for each in sums], self._cut)[1]
        return name, partial(self.store.get, Summed, name, lambda: Made.by(merge))


def _made(call: Callable[[Job], tuple[Any, ...]], job: Job) -> list[Made[Any]]:
    """Any warnings go with the first record."""
    made = Made.by(lambda: call(job))
    return [Made(record, [] if at else made.warnings) for at, record in enumerate(made.record)]


class _StoredExcerpt(Excerpt):
    """Its rows stay in the store until something has to be found out from them."""

    def __init__(self, summing: Summing, entries: Sequence[_Entry], summed: Summed) -> None:
        super().__init__()
        self.offered, self._summing = summed.sums.offered, summing
        number = {key: at for at, (key, _) in enumerate(summed.walked.periods)}
        numbers = (np.array([number[key] for key in keys], np.int64) for keys in summed.periods)
        self._entries = list(zip(entries, numbers, strict=True))

    def finding(self, kind: type[Record], periods: Sequence[int], given: object, find: Callable[[], Record]) -> Record:
        embedded = self._summing.job.counted.embedded  # examples of unfamiliar rows have their places
        parts = [(entry.counting.names, embedded and entry.start) for entry, _ in self._within(periods)]
        name = self._summing.store.name(str(kind), parts, self.chance, given)
        return self._summing.store.get(kind, name, lambda: Made.by(find))

    def _pieces_of(self, periods: Sequence[int]) -> Iterator[Kept]:
        for entry, numbers in self._within(periods):
            drawn = self._summing.record(Drawn, entry.counting, 1)
            if (drawn.chance < self.chance).any():  # the log has shrunk since
                drawn = self._summing.drawn_anew(entry, (_SPARE * self.offered.most / self.chance).tolist())
            kept = drawn.kept()
            yield replace(kept, period=numbers[kept.period], place=kept.place + entry.start.read)

    def _within(self, periods: Sequence[int]) -> list[tuple[_Entry, Ints]]:
        wanted = set(periods)
        return [(entry, numbers) for entry, numbers in self._entries if wanted.intersection(numbers.tolist())]
