"""The targets on which estimates are judged: up to 1,000 distinct rows each, none of them in the reference."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from benchmarks.data.models import Model, many_classes, rare_positive
from leery import Predictions

ROWS = 1000
LEVELS = (0.3, 0.6, 1.0)
IN_DOMAIN_SHARE = 0.7
DRAWS = 2
FAMILIES = ("as trained", "2% positives", "100 classes", "1,000 classes")


@dataclass(frozen=True)
class Case:
    kind: str
    name: str
    target: Predictions


def families(model: Model) -> Iterator[tuple[str, Model]]:
    """A model, and if it has ten classes, those derived from it. One at a time, for they are large."""
    yield FAMILIES[0], model
    if len(model.in_domain.classes) == 10:
        yield FAMILIES[1], rare_positive(model)
        yield FAMILIES[2], many_classes(model, digits=2)
        yield FAMILIES[3], many_classes(model, digits=3)


def with_few_levels(model: Model) -> Model:
    """Without the sweep levels that no case uses."""
    sweeps = {name: type(sweep)(LEVELS, map(sweep.at, LEVELS)) for name, sweep in model.sweeps.items()}
    return Model(model.name, model.in_domain, model.shifted, sweeps)


def split(model: Model, *, seed: int = 0) -> tuple[Predictions, list[Case]]:
    """Half of the in-domain rows as the reference, and the cases."""
    rng = np.random.default_rng(seed)

    def draw(rows: Predictions, count: int = ROWS) -> Predictions:
        return rows[rng.permutation(len(rows))[:count]]

    in_domain = draw(model.in_domain, len(model.in_domain))
    reference, spare = in_domain[: len(in_domain) // 2], in_domain[len(in_domain) // 2 :]
    cases = []
    for name, rows in model.shifted.items():
        unshifted = draw(spare, round(ROWS * IN_DOMAIN_SHARE))
        mixed = Predictions.concat([unshifted, draw(rows, round(len(unshifted) * (1 / IN_DOMAIN_SHARE - 1)))])
        cases += [Case("shifted set", name, draw(rows)), Case("70/30 mixture", name, mixed)]
    for name, sweep in model.sweeps.items():
        cases += [Case("sweep level", f"{name} {level:g}", draw(sweep.at(level))) for level in LEVELS]
    for number in range(DRAWS):
        cases.append(Case("class mix", str(number), draw(skewed(spare, rng))))
        cases.append(Case("unshifted", str(number), draw(spare)))
    return reference, cases


def skewed(rows: Predictions, rng: np.random.Generator) -> Predictions:
    """Each class thinned by its own random factor, so that a few dominate."""
    classes = len(rows.classes)
    if classes == 2 and rows.label_index.mean() < 0.05:  # thinning rare positives would change nothing
        kept = np.array([rng.uniform(0.05, 0.3), 1.0])
    else:
        kept = rng.dirichlet(np.full(classes, 0.5))
        kept /= np.quantile(kept, 0.95)
    return rows[rng.random(len(rows)) < kept[rows.label_index]]
