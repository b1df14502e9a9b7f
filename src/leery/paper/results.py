"""An experiment's JSON files: its first seed's audit and findings, and the figures and findings of every seed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from leery.errors import InputError
from leery.paper.claims import NOISE_SWEEPS
from leery.paper.findings import Figures, Findings, Seed, Seeds
from leery.storage import Format, codec, replacing

Record = TypeVar("Record")

_SETTINGS = ("scale", "plan", "rows")  # what runs must share to count as repeats


@dataclass(frozen=True)
class Results:
    """The files of the experiment `name` in the folder `out`."""

    name: str
    out: Path

    def exist(self) -> bool:
        return (self.out / f"{self.name}.json").exists()

    def audit(self) -> dict[str, Any]:
        """As JSON, since an older release's has fewer fields."""
        return self._read(dict[str, Any], f"{self.name}.json")

    def findings(self) -> Findings:
        return self._read(Findings, f"{self.name}/findings.json")

    def seeds(self) -> tuple[Seed, ...]:
        """In their order; none if there is no such file."""
        file = f"{self.name}/seeds.json"
        return self._read(Seeds, file).seeds if (self.out / file).exists() else ()

    def write(self, audit: Mapping[str, Any], findings: Findings) -> None:
        self._write(findings, f"{self.name}/findings.json", indent=2)
        self._write(audit, f"{self.name}.json", indent=0)

    def add(self, seeds: Iterable[Seed]) -> None:
        """Enter these runs, in place of any with the same seeds."""
        file, runs = f"{self.name}/seeds.json", {each.seed: each for each in (*self.seeds(), *seeds)}
        first, *others = (runs[seed] for seed in sorted(runs))
        for other in others:
            if differs := [key for key in _SETTINGS if getattr(other.run, key) != getattr(first.run, key)]:
                raise InputError(
                    f"seeds {first.seed} and {other.seed} of {self.name} differ in their {differs[0]}, so they are no "
                    f"repeats of one experiment; keep them in different folders, or delete {self.out / file} to start "
                    "again"
                )
        self._write(Seeds(experiment=self.name, seeds=(first, *others)), file, indent=1)

    def _read(self, kind: type[Record], file: str) -> Record:
        path = self.out / file
        try:
            plain = codec.loads(dict[str, Any], path.read_bytes())
            return codec.from_plain(kind, Format(str(path)).upgraded(plain, plain.get("format")))
        except InputError:
            raise
        except (OSError, ValueError) as error:
            remedy = f"run `leery paper {self.name} --out {self.out}` first"
            raise InputError(f"cannot read {path} ({error}); {remedy}") from error

    def _write(self, record: object, file: str, *, indent: int) -> None:
        with replacing(self.out / file) as draft:
            draft.write(codec.dumps(record, indent=indent) + b"\n")


def as_seed(audit: Mapping[str, Any], findings: Findings) -> Seed:
    figures = {name: _figures(audit, name) for name in audit["shifted"]}
    return Seed(**vars(findings), seed=findings.run.seed, figures=figures)


def _figures(audit: Mapping[str, Any], shifted: str) -> Figures:
    reference, target = audit["reference"], audit["shifted"][shifted]
    matched = {match["sweep"]: match["sweep_accuracy"] for match in audit["matched"] if match["shifted"] == shifted}
    return Figures(
        confidence=reference["confidence"],
        accuracy=reference["accuracy"],
        shifted_confidence=target["confidence"],
        shifted_accuracy=target["accuracy"],
        noise_accuracy=next(matched[sweep] for sweep in NOISE_SWEEPS if sweep in matched),
        grey_accuracy=matched.get("grey"),
        verdict=target["verdict"],
    )
