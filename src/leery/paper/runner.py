"""Running an experiment from its data to its files: predictions, audit JSON, report and figures."""

import logging
from pathlib import Path

import torch

import leery
from leery.auditing import Audit
from leery.errors import InputError
from leery.paper.beyond import caught_by_guard, time_to_alarm
from leery.paper.claims import OF_EVERY_MODEL, Evidence
from leery.paper.data import Source
from leery.paper.experiments import EXPERIMENTS
from leery.paper.findings import Findings, Run
from leery.paper.recording import Recording, record
from leery.paper.results import Results, as_seed
from leery.paper.scale import Scale
from leery.paper.workspace import Workspace

_log = logging.getLogger("leery")


def choose(names: list[str]) -> list[str]:
    """The named experiments, or all six if none is named."""
    for name in names:
        if name not in EXPERIMENTS:
            raise InputError(f"there is no experiment {name!r}; choose from {', '.join(EXPERIMENTS)}")
    return names or list(EXPERIMENTS)


def run(name: str, out: Path, *, scale: Scale, data_dir: Path | None, seeds: range) -> None:
    """Train and audit one experiment once for each seed, on a GPU if there is one.

    The first seed's predictions and report go in `out`, and the others' among its checkpoints.
    Run again, it carries on where it stopped.
    """
    for seed in seeds:
        folder = out if seed == seeds[0] else out / "work" / f"seed-{seed}"
        if len(seeds) > 1:
            _log.info("seed %d", seed)
        audit, findings = _judged(folder, _record(name, folder, scale, data_dir, seed))
        _keep(audit, findings, folder, out)


def audit_again(name: str, out: Path) -> None:
    """Redo everything that follows from an experiment's recorded predictions."""
    audit, findings = _judged(out, Results(name, out).findings().run)
    _keep(audit, findings, out, out)


def add_runs(name: str, out: Path, folder: Path) -> None:
    """Count the finished runs anywhere under `folder` among the seeds of the one in `out`."""
    own = Results(name, out).findings().run.seed
    found = []
    for place in sorted(path.parents[1] for path in folder.glob(f"**/{name}/findings.json")):
        other = Results(name, place).findings().run
        if other.seed == own:
            _log.info("%s is left out, since %s has its own run of seed %d", place, out, own)
        else:
            audit, findings = _judged(place, other)
            found.append(as_seed(audit.to_dict(), findings))
    _log.info("%s: %d more runs under %s", name, len(found), folder)
    Results(name, out).add(found)


def save_demo_data(out: Path, folder: Path) -> None:
    """Copy the recorded predictions of `resnet-mnist`, under the names that `leery demo` reads."""
    Recording.load(out / "resnet-mnist").save(folder, reference_name="reference")


def _record(name: str, folder: Path, scale: Scale, data_dir: Path | None, seed: int) -> Run:
    """Train, save the predictions, and say how they were made."""
    experiment = EXPERIMENTS[name]
    plan = experiment.plans[scale]
    data = experiment.load(Source(data_dir, seed), plan.rows)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    recording, provenance = record(experiment, plan, data, Workspace(folder / "work" / name, device, seed))
    recording.save(folder / name)
    return Run(experiment=name, scale=scale, **provenance)


def _judged(folder: Path, run: Run) -> tuple[Audit, Findings]:
    """The audit of a run's recorded predictions, and its findings."""
    recording = Recording.load(folder / run.experiment)
    audit = leery.audit(recording.reference, shifted=recording.shifted, sweeps=recording.sweeps)
    evidence = Evidence(audit.to_dict(), recording.reference, recording.shifted)
    return audit, Findings(
        run=run,
        watch=time_to_alarm(recording.reference, recording.shifted, seed=run.seed),
        guarding=caught_by_guard(audit),
        claims=tuple(claim.check(evidence) for claim in OF_EVERY_MODEL + EXPERIMENTS[run.experiment].claims),
    )


def _keep(audit: Audit, findings: Findings, folder: Path, out: Path) -> None:
    """Write a run's files in its `folder`, and count it among the seeds in `out`, whose own run gets a report."""
    name, plain = findings.run.experiment, audit.to_dict()
    Results(name, folder).write(plain, findings)
    if folder == out:
        leery.save_report(audit, out / f"{name}.html", model=name)
        for path in leery.save_charts(audit, out / "figures" / name):
            path.replace(path.with_name(path.name.partition("-")[2]))  # unnumbered, so that links to it last
    Results(name, out).add([as_seed(plain, findings)])
