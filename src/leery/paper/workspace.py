"""A run's folder of checkpoints, which lets it carry on after a kill."""

import hashlib
import json
import platform
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

Model = Callable[[Any], NDArray[np.float32]]


@dataclass(frozen=True)
class Workspace:
    """Where a run keeps its work, the device that it computes on, and its seed."""

    folder: Path
    device: torch.device
    seed: int

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """A path to write to, which takes the given name only once it is whole."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f"partial-{path.name}")
        yield partial
        partial.replace(path)

    def stages(self) -> dict[str, Any]:
        """Each stage's hardware, wall time and CPU time, summed over every sitting."""
        path = self.folder / "stages.json"
        return json.loads(path.read_text()) if path.exists() else {}

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        """Add the time that the block takes to the stage's totals."""
        wall, cpu = time.perf_counter(), time.process_time()
        yield
        stages = self.stages()
        totals = stages.setdefault(stage, {"hardware": [], "seconds": 0.0, "cpu_seconds": 0.0})
        totals["hardware"] = sorted({*totals["hardware"], self._hardware()})
        totals["seconds"] = round(totals["seconds"] + time.perf_counter() - wall, 3)
        totals["cpu_seconds"] = round(totals["cpu_seconds"] + time.process_time() - cpu, 3)
        with self.writing("stages.json") as path:
            path.write_text(json.dumps(stages))

    def remembering(self, model: Model, stage: str) -> Model:
        """The same model, but with each batch's logits kept on disk.

        Seeded work asks for the same batches again after a kill, so labelling, `predict` and
        `sweep` all resume without knowing it.
        """

        def remembered(batch: Any) -> NDArray[np.float32]:
            content = batch.tobytes() if isinstance(batch, np.ndarray) else json.dumps(batch).encode()
            name = f"{stage}/{hashlib.sha256(content).hexdigest()[:24]}.npy"
            if not (self.folder / name).exists():
                with self.timing(stage), self.writing(name) as path:
                    np.save(path, model(batch))
            logits: NDArray[np.float32] = np.load(self.folder / name)
            return logits

        return remembered

    def _hardware(self) -> str:
        if self.device.type == "cuda":
            return torch.cuda.get_device_name(self.device)
        threads = torch.get_num_threads()
        return f"{_processor()}, {threads} thread{'s' if threads > 1 else ''}"


def _processor() -> str:
    description = Path("/proc/cpuinfo")
    named = description.exists() and re.search(r"model name\s*: (.+)", description.read_text())
    return named[1] if named else platform.machine()
