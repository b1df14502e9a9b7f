"""Running an experiment from its data to its files: predictions, audit JSON, report and figures."""

from pathlib import Path
from typing import Any

import torch

import leery
from leery.errors import InputError
from leery.paper import results
from leery.paper.claims import OF_EVERY_MODEL, Evidence
from leery.paper.data import Source
from leery.paper.experiments import EXPERIMENTS
from leery.paper.recording import Recording, record
from leery.paper.scale import Scale
from leery.paper.watching import time_to_alarm
from leery.paper.workspace import Workspace


def choose(names: list[str]) -> list[str]:
    """The named experiments, or all six if none is named."""
    for name in names:
        if name not in EXPERIMENTS:
            raise InputError(f"there is no experiment {name!r}; choose from {', '.join(EXPERIMENTS)}")
    return names or list(EXPERIMENTS)


def run(name: str, out: Path, *, scale: Scale, data_dir: Path | None, seed: int) -> None:
    """Train and audit one experiment, on a GPU if there is one. Run again, it carries on where it stopped."""
    experiment = EXPERIMENTS[name]
    plan = experiment.plans[scale]
    data = experiment.load(Source(data_dir, seed), plan.rows)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    recording, provenance = record(experiment, plan, data, Workspace(out / "work" / name, device, seed))
    recording.save(out / name)
    _audit(name, out, {"experiment": name, "scale": scale, **provenance})


def audit_again(name: str, out: Path) -> None:
    """Redo everything that follows from an experiment's recorded predictions."""
    _audit(name, out, results.read_findings(name, out)["run"])


def save_demo_data(out: Path, folder: Path) -> None:
    """Copy the recorded predictions of `resnet-mnist`, under the names that `leery demo` reads."""
    Recording.load(out / "resnet-mnist").save(folder, reference_name="reference")


def _audit(name: str, out: Path, provenance: dict[str, Any]) -> None:
    recording = Recording.load(out / name)
    audit = leery.audit(recording.reference, shifted=recording.shifted, sweeps=recording.sweeps)
    leery.save_report(audit, out / f"{name}.html")
    leery.save_charts(audit, out / "figures" / name)

    evidence = Evidence(audit.to_dict(), recording.reference, recording.shifted)
    findings = {
        "run": provenance,
        "watch": time_to_alarm(recording.reference, recording.shifted, seed=provenance["seed"]),
        "claims": [claim.check(evidence) for claim in OF_EVERY_MODEL + EXPERIMENTS[name].claims],
    }
    results.write(name, out, audit=evidence.audit, findings=findings)
