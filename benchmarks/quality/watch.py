"""False alarms, delays and ends of the monitor, as Markdown.

    python -m benchmarks.quality.watch [DATA]

Nothing here depends on the machine's speed; speed/watch.py has that.
"""

import argparse
import copy
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.stats import gmean

from benchmarks.data.models import Model, load_models, many_classes, rare_positive
from benchmarks.quality.watch_peers import Alarms, tuned_peers
from leery import LeeryWarning, Monitor, Predictions

BUDGET = 10_000
BEFORE, DURING, AFTER = 300, 2000, 1000
TRIALS = 15
REPEATS = 10

Table = tuple[list[str], list[list[str]]]


@dataclass(frozen=True)
class Traffic:
    """A way of counting false alarms: over `references` references, each with a stream of `rows`."""

    title: str
    budget: int
    references: int
    rows: int
    reference_rows: int = 1000
    repeats: int = 1


TRAFFIC = [
    Traffic("100", 100, 3, 5_000),
    Traffic("10,000", BUDGET, 30, 60_000),
    Traffic("100,000", 100_000, 30, 400_000),
    Traffic("1,000,000", 1_000_000, 15, 1_000_000),
    Traffic("10,000, in bursts", BUDGET, 8, 250_000, reference_rows=20_000, repeats=REPEATS),
]


@dataclass(frozen=True)
class Case:
    """Medians over the trials of one shift. A trial with no alarm counts as `DURING` rows."""

    name: str
    delays: dict[str, float]
    end: float
    episodes: float
    delay_in_bursts: float


def draw(pool: int, rows: int, repeats: int, rng: np.random.Generator) -> np.ndarray:
    """Positions in a pool, each repeated a geometric number of times."""
    if repeats == 1:
        return rng.integers(pool, size=rows)
    bursts = 2 * rows // repeats + 100
    return rng.integers(pool, size=bursts).repeat(rng.geometric(1 / repeats, bursts))[:rows]


def false_alarms(in_domain: Predictions, traffic: Traffic, rng: np.random.Generator) -> float:
    """As a multiple of the budget. Each reference comes from a random half of the rows, its stream from the other."""
    starts = 0
    for _ in range(traffic.references):
        ours, others = np.array_split(rng.permutation(len(in_domain)), 2)
        if traffic.repeats > 1:
            ours = ours[draw(len(ours), traffic.reference_rows, traffic.repeats, rng)]
        tracker = Monitor(
            in_domain[ours[: traffic.reference_rows]], false_alarm_every=traffic.budget, alarm_on="change"
        )._tracker
        # Each row is measured once, rather than once per draw: with 1,000 classes that is most of the time.
        readings = tracker.calibration.read(in_domain[others], others)
        events = tracker.track(readings.take(draw(len(others), traffic.rows, traffic.repeats, rng)))
        starts += sum(event.kind == "start" for event in events)
    return starts * traffic.budget / (traffic.references * traffic.rows)


def shifts(model: Model, accuracy: float) -> Iterator[tuple[str, Predictions]]:
    """The shifted sets and sweep levels that cost 0.05 of accuracy or more."""
    levels = {f"{name} {level}": sweep.at(level) for name, sweep in model.sweeps.items() for level in (0.3, 0.6, 1)}
    for name, rows in (model.shifted | levels).items():
        if rows.correct[rows.labelled].mean() <= accuracy - 0.05:
            yield name, rows.without_labels()


def trials(live: Predictions, shifted: Predictions, count: int, repeats: int, rng) -> Iterator[Predictions]:
    for _ in range(count):
        parts = ((live, BEFORE), (shifted, DURING), (live, AFTER))
        yield Predictions.concat([rows[draw(len(rows), size, repeats, rng)] for rows, size in parts])


def watched(fresh: Monitor, stream: Predictions) -> tuple[int, int, int]:
    """Rows until the alarm, rows from the return until the end, and episodes. An early alarm earns nothing."""
    events = copy.deepcopy(fresh).update(stream)
    starts = [event.row for event in events if event.kind == "start" and BEFORE <= event.row < BEFORE + DURING]
    ends = [event.row - BEFORE - DURING + 1 for event in events if event.kind == "end"]
    return delay(starts), next((end for end in ends if end > 0), AFTER), len(starts)


def delay(alarms: Iterator[int] | list[int]) -> int:
    return min(DURING, next((row - BEFORE + 1 for row in alarms if row >= BEFORE), DURING))


def cases(model: Model, rng: np.random.Generator) -> Iterator[Case]:
    in_domain = model.in_domain[rng.permutation(len(model.in_domain))]
    reference, live = (
        in_domain[: len(in_domain) // 2].without_labels(),
        in_domain[len(in_domain) // 2 :].without_labels(),
    )
    monitor = Monitor(reference, false_alarm_every=BUDGET, alarm_on="change")
    in_bursts = Monitor(
        reference[draw(len(reference), 20_000, REPEATS, rng)], false_alarm_every=BUDGET, alarm_on="change"
    )
    peers: dict[str, Alarms] = tuned_peers(live.confidence, BUDGET, rng)

    for name, shifted in shifts(model, in_domain.correct[in_domain.labelled].mean()):
        streams = list(trials(live, shifted, TRIALS, 1, rng))
        ours, end, episodes = np.median([watched(monitor, stream) for stream in streams], axis=0)
        delays = {peer: np.median([delay(run(s.confidence)) for s in streams]) for peer, run in peers.items()}
        bursty = np.median([watched(in_bursts, stream)[0] for stream in trials(live, shifted, 5, REPEATS, rng)])
        yield Case(f"{model.name}: {name}", {"leery": ours, **delays}, end, episodes, bursty)


def publish(header: list[str], rows: list[list[str]]) -> None:
    print("".join(f"| {' | '.join(cells)} |\n" for cells in (header, ["---"] * len(header), *rows)), flush=True)


def false_alarm_table(groups: dict[str, list[Model]], rng: np.random.Generator) -> Table:
    """Multiples of the budget: the mean over models, and in brackets the worst."""
    rows = []
    for title, models in groups.items():
        rates = [
            [false_alarms(model.in_domain.without_labels(), traffic, rng) for model in models] for traffic in TRAFFIC
        ]
        rows.append([f"{title} ({len(models)})", *(f"{np.mean(each):.2f} ({max(each):.2f})" for each in rates)])
    return ["One false alarm per", *(traffic.title for traffic in TRAFFIC)], rows


def delay_table(groups: dict[str, list[Model]], rng: np.random.Generator) -> Table:
    """Geometric means over cases."""
    found = {title: [case for model in models for case in cases(model, rng)] for title, models in groups.items()}
    columns = [summarise(group) for group in found.values()]
    for case in (case for group in found.values() for case in group if case.delays["leery"] == DURING):
        print(f"Missed: {case.name}")
    return ["Delay in rows", *found], [[measure, *(column[measure] for column in columns)] for measure in columns[0]]


def summarise(group: list[Case]) -> dict[str, str]:
    delays = {name: np.array([case.delays[name] for case in group]) for name in group[0].delays}
    ours, bursty = delays.pop("leery"), np.array([case.delay_in_bursts for case in group])
    return {
        "Cases": str(len(group)),
        "leery": f"{gmean(ours):.1f}; {np.sum(ours == DURING)} missed",
        **{
            name: f"{gmean(theirs):.1f} ({gmean(theirs) / gmean(ours):.1f} ×); {np.sum(theirs == DURING)} missed"
            for name, theirs in delays.items()
        },
        "leery, in bursts": f"{gmean(bursty):.0f}; {np.sum(bursty == DURING)} missed",
        "From the return to the `end`": f"median {np.median([case.end for case in group]):.0f}, "
        f"worst {max(case.end for case in group):.0f}",
        "Episodes per shift": f"worst {max(case.episodes for case in group):.0f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path(__file__).parents[3] / "shared")
    args = parser.parse_args()
    warnings.simplefilter("ignore", LeeryWarning)  # some budgets here are meant to be large for their reference

    models = load_models(args.data)
    seen = [model for model in models if (args.data / "predictions" / model.name).is_dir()]
    real = {"Development models": seen, "The experiments' models": models[len(seen) :]}
    real = {title: group for title, group in real.items() if group}
    unshifted = [Model(model.name, model.in_domain, {}, {}) for model in seen]
    derived = {
        "Rare positive": [rare_positive(model) for model in unshifted],
        "100 classes": [many_classes(model, digits=2) for model in unshifted],
        "1,000 classes": [many_classes(model, digits=3) for model in unshifted],
    }
    publish(*delay_table(real, np.random.default_rng(0)))
    publish(*false_alarm_table(real | derived, np.random.default_rng(0)))


if __name__ == "__main__":
    main()
