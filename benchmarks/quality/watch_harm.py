"""How well the monitor tells harm from change, as Markdown.

    python -m benchmarks.quality.watch_harm [DATA] [--streams FOLDER | --made-up]

Red time is the share of the hurt periods' rows, or the fine ones', that came while an episode was open.
Nothing here depends on the machine's speed; speed/watch.py has that.
"""

import argparse
import copy
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.data.models import Model, load_models
from benchmarks.data.streams import FINE, HURT, Stream, load_streams
from benchmarks.quality.watch import BEFORE, BUDGET, DURING, Table, delay, draw, publish
from leery import Event, LeeryWarning, Monitor, Predictions

LABELS, DRAWS = 50, 3
CENSUS_INCIDENT = 133_625
LARGE_LOSS, WITHIN = 0.2, 200


def by_period(stream: Stream, values: np.ndarray) -> np.ndarray:
    return values[: len(stream.periods) * stream.period_rows].reshape(-1, stream.period_rows).mean(axis=1)


def red_time(stream: Stream, events: list[Event]) -> np.ndarray:
    """By period, the share of the rows that came while an episode was open."""
    turns = np.zeros(len(stream.log) + 1)
    for event in events:
        turns[event.row + 1] += {"start": 1, "end": -1}.get(event.kind, 0)
    return by_period(stream, np.cumsum(turns))


Watcher = Callable[[Stream], np.ndarray]
"""From a stream to its red time by period."""


def on_change(stream: Stream) -> np.ndarray:
    return red_time(stream, Monitor(stream.reference, alarm_on="change").update(stream.log.without_labels()))


def falling_confidence(stream: Stream) -> np.ndarray:
    """The simplest rule: mean confidence over the last 1,000 rows is 0.02 below the reference's."""
    sums = np.cumsum(np.r_[0, stream.log.confidence - stream.reference.confidence.mean()])
    return by_period(stream, sums[:-1] - np.r_[np.zeros(1000), sums][: len(sums) - 1] < -0.02 * 1000)


def without_labels(stream: Stream, margin: float | None = HURT) -> np.ndarray:
    return red_time(stream, Monitor(stream.reference, margin=margin).update(stream.log.without_labels()))


def with_late_labels(stream: Stream, margin: float | None = HURT) -> np.ndarray:
    fresh, reds = Monitor(stream.reference, margin=margin), []
    for seed in range(DRAWS):
        monitor, rng, events = copy.deepcopy(fresh), np.random.default_rng(seed), []
        for rows in stream.periods:
            picked = rows[rng.choice(len(rows), LABELS, replace=False)]
            events += monitor.update(rows.without_labels()) + monitor.add_labels(picked.ids, picked.labels)
        reds.append(red_time(stream, events))
    return np.mean(reds, axis=0)


def with_all_labels(stream: Stream) -> np.ndarray:
    return red_time(stream, Monitor(stream.reference, margin=HURT).update(stream.log))


WATCHERS: dict[str, Watcher] = {
    "Any change": on_change,
    "A fall of 0.02 in mean confidence": falling_confidence,
    "Accuracy alone, no labels": without_labels,
    f"Accuracy alone, {LABELS} labels after each period": with_late_labels,
    "Accuracy alone, every row with its label": with_all_labels,
    "The default rule, no labels": partial(without_labels, margin=None),
    f"The default rule, {LABELS} labels": partial(with_late_labels, margin=None),
}


def shares(red: np.ndarray, falls: np.ndarray) -> str:
    return ", ".join(f"{red[among].mean():.0%}" if among.any() else "none" for among in (falls > HURT, falls < FINE))


def stream_table(streams: list[Stream], *, each: bool) -> Table:
    falls, rows = [stream.fall for stream in streams], []
    for title, watcher in WATCHERS.items():
        reds = [watcher(stream) for stream in streams]
        own = map(shares, reds, falls) if each else []
        rows.append([title, *own, shares(np.concatenate(reds), np.concatenate(falls))])
    names = [f"`{stream.name}`" for stream in streams] if each else []
    first = "Red in hurt time, in fine time" if each else "On other streams"
    return [first, *names, "Pooled" if each else f"Pooled over {len(streams)}"], rows


def census_delay(stream: Stream) -> str:
    events = Monitor(stream.reference, alarm_on="harm", metric="f1").update(stream.log.without_labels())
    starts = [event.row - CENSUS_INCIDENT for event in events if event.kind == "start"]
    found = next((f"a `start` after {row:,} rows" for row in starts if row >= 0), "no `start`")
    return f"{found}; {len(starts)} in the whole log"


def never_flagging(stream: Stream) -> str:
    """What the default rule makes of a model that is altered never to flag, and of the same model unchanged."""
    log = stream.log
    dead = Predictions.from_probs(np.minimum(log.probs[:, 1], 0.49), log.label_index)
    found = []
    for rows in (dead, dead.without_labels(), log, log.without_labels()):
        events = Monitor(stream.reference).update(rows)
        firsts = {event.state: event.row for event in reversed(events) if event.kind != "end"}
        found.append(
            " and ".join(f"`{state}` after {row:,} rows" for state, row in sorted(firsts.items())) or "no episode"
        )
    return "{} with labels, {} without. Unchanged: {} with labels, {} without".format(*found)


def large_losses(model: Model, rng: np.random.Generator) -> Iterator[tuple[str, float]]:
    """The median delay over three trials, for each shifted set and sweep level that loses much."""
    order = rng.permutation(len(model.in_domain))
    reference, live = (
        model.in_domain[order[: len(order) // 2]],
        model.in_domain[order[len(order) // 2 :]].without_labels(),
    )
    fresh = Monitor(reference, alarm_on="harm")
    levels = {f"{name} {level}": sweep.at(level) for name, sweep in model.sweeps.items() for level in (0.3, 0.6, 1)}
    for name, rows in (model.shifted | levels).items():
        if rows.correct[rows.labelled].mean() < reference.correct.mean() - LARGE_LOSS:
            parts, delays = ((live, BEFORE), (rows.without_labels(), DURING)), []
            for _ in range(3):
                stream = Predictions.concat([part[draw(len(part), size, 1, rng)] for part, size in parts])
                delays.append(delay([e.row for e in copy.deepcopy(fresh).update(stream) if e.kind == "start"]))
            yield f"{model.name}: {name}", float(np.median(delays))


def incident_table(streams: list[Stream], models: list[Model]) -> Table:
    rng = np.random.default_rng(0)
    delays = dict(case for model in models for case in large_losses(model, rng))
    for name in (name for name, rows in delays.items() if rows > WITHIN):
        print(f"Late: {name}, {delays[name]:.0f} rows")
    rows = np.array(list(delays.values()))
    found = f"{np.sum(rows <= WITHIN)} of {len(rows)} within {WITHIN} rows, {np.sum(rows == DURING)} missed"
    found += f"; median {np.median(rows):.0f} rows"
    return ["Incident", "Found"], [
        *(
            ['The fall of F1 in `census`, with `metric="f1"` and no labels', census_delay(stream)]
            for stream in streams
            if stream.name == "census"
        ),
        *(
            ["`bird-strikes`, altered never to flag", never_flagging(stream)]
            for stream in streams
            if stream.name == "bird-strikes"
        ),
        [f"Laboratory shifts that lose over {LARGE_LOSS}, with no labels", found],
    ]


def made_up(rows: int, rng: np.random.Generator, *, fall: float = 0.0, embeddings: bool = False) -> Predictions:
    """A ten-class model of about 90% accuracy, of which `fall` is lost to other right answers."""
    truth = rng.integers(10, size=rows)
    logits = 3 * (rng.standard_normal((rows, 10), np.float32) + 3 * np.eye(10, dtype=np.float32)[truth])
    right = logits.argmax(axis=1) == truth
    labels = np.where(right & (rng.random(rows) < fall / right.mean()), (truth + 1) % 10, truth)
    vectors = np.hstack([logits, rng.standard_normal((rows, 22), np.float32)]) if embeddings else None
    return Predictions.from_logits(logits, labels, ids=np.arange(rows), embeddings=vectors)


def starts_with_labels(fresh: Monitor, rows: Predictions, every: int) -> list[int]:
    """The rows at which episodes start, when one row in `every` has its label."""
    some = rows.without_labels().with_labels(rows.ids[::every], rows.labels[::every])
    return [event.row for event in copy.deepcopy(fresh).update(some) if event.kind == "start"]


def label_table() -> Table:
    rng, rows = np.random.default_rng(0), []
    monitors = [Monitor(made_up(10_000, rng), alarm_on="harm", false_alarm_every=BUDGET) for _ in range(8)]
    for title, every in (("Every row", 1), ("One in 20", 20)):
        false, delays = [], []
        for fall in (0, 0.03, 0.05):
            starts = [starts_with_labels(monitor, made_up(100_000, rng, fall=fall), every) for monitor in monitors]
            false.append(f"{sum(map(len, starts)) * BUDGET / (100_000 * len(monitors)):.2f}")
        for fall in (0.1, 0.3):
            starts = [starts_with_labels(monitor, made_up(20_000, rng, fall=fall), every) for monitor in monitors]
            delays.append(f"{np.median([min(each, default=20_000) for each in starts]) / every:.0f}")
        rows.append([title, *false, *delays])
    header = [
        "Labelled",
        "False alarms: no fall",
        "a fall of 0.03",
        "of 0.05",
        "Labels to `hurt`: a fall of 0.1",
        "of 0.3",
    ]
    return header, rows


def embedding_table() -> Table:
    rng, starts, delays = np.random.default_rng(0), 0, []
    for _ in range(12):
        monitor = Monitor(made_up(2000, rng, embeddings=True).without_labels(), false_alarm_every=BUDGET)
        odd = made_up(DURING, rng, embeddings=True)
        odd = odd.with_columns(embeddings=odd.embeddings * np.repeat(np.float32([1, 1.25]), [10, 22]))
        delays.append(min((event.row + 1 for event in copy.deepcopy(monitor).update(odd)), default=DURING))
        starts += sum(event.kind == "start" for event in monitor.update(made_up(25_000, rng, embeddings=True)))
    return ["With embeddings", "False alarms", "Delay in rows"], [
        ["32 dimensions, a reference of 2,000", f"{starts * BUDGET / 300_000:.2f}", f"{np.median(delays):.0f}"]
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, default=Path(__file__).parents[3] / "shared")
    parser.add_argument("--streams", type=Path, help="score only these other streams, such as make_streams.py writes")
    parser.add_argument("--made-up", action="store_true", help="instead, the budget with labels and with embeddings")
    args = parser.parse_args()
    warnings.simplefilter("ignore", LeeryWarning)

    if args.streams:
        publish(*stream_table(load_streams(args.streams), each=False))
        return
    if args.made_up:
        publish(*label_table())
        publish(*embedding_table())
        return
    streams = load_streams(args.data / "streams")
    publish(*stream_table(streams, each=True))
    publish(*incident_table(streams, load_models(args.data)))


if __name__ == "__main__":
    main()
