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

from leery.errors import InputError
from leery.paper.findings import Stage
from leery.storage import codec, replacing

Model = Callable[[Any], NDArray[np.float32]]


@dataclass(frozen=True)
class Workspace:
    """Where a run keeps its work, the device that it computes on, and its seed."""

    folder: Path
    device: torch.device
    seed: int

    def claim(self, settings: dict[str, Any]) -> None:
        """Refuse another run's checkpoints, which would load without complaint."""
        path = self.folder / "settings.json"
        if not path.exists():
            with replacing(path) as file:
                file.write(codec.dumps(settings))
        elif codec.loads(dict[str, Any], path.read_bytes()) != codec.to_plain(settings):
            raise InputError(
                f"{self.folder} holds checkpoints of a run with another scale, seed or data; "
                "delete that folder, or choose another --out"
            )

    def stages(self) -> dict[str, Stage]:
        path = self.folder / "stages.json"
        return codec.loads(dict[str, Stage], path.read_bytes()) if path.exists() else {}

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        """Add the time that the block takes to the stage's totals."""
        wall, cpu = time.perf_counter(), time.process_time()
        yield
        stages = self.stages()
        so_far = stages.get(stage, Stage())
        stages[stage] = Stage(
            hardware=tuple(sorted({*so_far.hardware, self._hardware()})),
            seconds=round(so_far.seconds + time.perf_counter() - wall, 3),
            cpu_seconds=round(so_far.cpu_seconds + time.process_time() - cpu, 3),
        )
        with replacing(self.folder / "stages.json") as file:
            file.write(codec.dumps(stages))

    def remembering(self, model: Model, stage: str) -> Model:
        """The same model, but with each batch's logits kept on disk.

        Seeded work asks for the same batches again after a kill, so labelling, `predict` and
        `sweep` all resume without knowing it.
        """

        def remembered(batch: Any) -> NDArray[np.float32]:
            content = batch.tobytes() if isinstance(batch, np.ndarray) else json.dumps(batch).encode()
            path = self.folder / stage / f"{hashlib.sha256(content).hexdigest()[:24]}.npy"
            if not path.exists():
                with self.timing(stage), replacing(path) as file:
                    np.save(file, model(batch))
            logits: NDArray[np.float32] = np.load(path)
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
