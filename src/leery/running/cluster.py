"""Doing tasks on a Ray cluster: any function's, or a model's, which each worker loads once."""

import logging
import os
import socket
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any, TypeVar

from leery.errors import InputError, require, warn
from leery.models import Answer, Model, Setup
from leery.running.work import Task, Workers

_SPARE_LIVES = 3  # deaths in a row that are put up with, beyond one for each worker
_CONNECT_SECONDS = 10

Numbered = tuple[int, Task]
Shared = TypeVar("Shared")
Result = TypeVar("Result")


@contextmanager
def ray_workers(model: Model, setup: Setup, address: str) -> Iterator[Workers]:
    """One worker for each GPU of the cluster, or if it has none, for each CPU."""
    with connected(address) as ray:
        resources = ray.cluster_resources()
        gpus = 0 if setup.device == "cpu" else int(resources.get("GPU", 0))
        size = gpus or int(resources.get("CPU", 0))
        if size == 0:
            raise InputError(f"the Ray cluster at {address} has no CPUs; add a node to it")
        try:
            load = ray.put(model.reload or (lambda: model))
        except TypeError as error:
            raise InputError(
                "the model cannot be pickled, so Ray cannot copy it; give it as module:function"
            ) from error
        worker = ray.remote(num_cpus=0 if gpus else 1, num_gpus=1 if gpus else 0)(_Worker)
        pool = _Pool(ray, worker, (load, setup), size)
        logging.getLogger("leery").info(f"running on Ray, with {size} {'GPU' if gpus else 'CPU'} workers")
        try:
            yield pool.map
        finally:
            pool.close()


def on_ray(address: str, shared: Shared, tasks: Iterable[Callable[[Shared], Result]]) -> Iterator[Result]:
    """What each task makes of something `shared`, in order. Ray gives a dead worker's task to another."""
    with connected(address) as ray:
        call, kept = ray.remote(max_retries=_SPARE_LIVES)(lambda task, given: task(given)), ray.put(shared)
        started = (call.remote(task, kept) for task in tasks)
        running = deque(islice(started, 2 * int(ray.cluster_resources().get("CPU", 0)) + 1))  # few results wait
        while running:
            running.extend(islice(started, 1))
            try:
                yield ray.get(running.popleft())
            except ray.exceptions.RayTaskError as error:
                raise error.cause from error  # what a local run would have raised


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Ray, with no usage statistics and no dashboard. A connection that the caller made is used and left open."""
    require("ray", extra="ray", purpose="running on Ray")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray

    if ray.is_initialized():
        yield ray
        return
    own = {"include_dashboard": False} if address == "local" else {}
    options: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR, **own}
    try:
        _knock(address)
        ray.init(address, **options)
    except ray.exceptions.AuthenticationError as error:
        raise InputError(
            f"cannot join the Ray cluster at {address!r} without its token; copy ~/.ray/auth_token from the head "
            "node, or if the cluster was started with RAY_AUTH_MODE=disabled, set that here too"
        ) from error
    except (OSError, ValueError, OverflowError, ray.exceptions.RayError) as error:
        raise InputError(
            f"cannot join a Ray cluster at {address!r} ({error}); give the head node's HOST:PORT, or 'local'"
        ) from error
    try:
        yield ray
    finally:
        ray.shutdown()


def _knock(address: str) -> None:
    """Fail at once if nothing listens there, where Ray would keep trying for minutes."""
    if address not in ("local", "auto"):
        host, _, port = address.removeprefix("ray://").rpartition(":")
        socket.create_connection((host.strip("[]"), int(port)), timeout=_CONNECT_SECONDS).close()


class _Worker:
    def load(self, load: Callable[[], Model], setup: Setup) -> None:
        self._held = ExitStack()  # never closed: the model lasts as long as the process
        self._forward = self._held.enter_context(load().running(setup))

    def answer(self, task: Task) -> Answer:
        return task.answer(self._forward)


class _Pool:
    """Hands tasks to whichever workers are ready, and a dead worker's task to another.

    Ray's own retries would wait for that worker to come back, which on a lost node it never does.
    """

    def __init__(self, ray: Any, worker: Any, load: tuple[Any, ...], size: int) -> None:
        self._ray, self._worker, self._load = ray, worker, load
        self._idle: list[Any] = []
        self._busy: dict[Any, tuple[Any, Numbered | None]] = {}  # no task: it is loading the model
        self._lives = self._full_lives = size + _SPARE_LIVES
        for _ in range(size):
            self._hire()

    def map(self, tasks: Iterable[Task]) -> Iterator[Answer]:
        new, orphans = enumerate(tasks), deque[Numbered]()
        done: dict[int, Answer] = {}
        given = yielded = 0
        while True:
            while self._idle and (numbered := orphans.popleft() if orphans else next(new, None)):
                worker = self._idle.pop()
                self._busy[worker.answer.remote(numbered[1])] = worker, numbered
                given = max(given, numbered[0] + 1)
            if yielded in done:
                yield done.pop(yielded)
                yielded += 1
            elif yielded == given and self._idle:
                return
            else:
                self._collect(done, orphans)

    def close(self) -> None:
        for worker in self._idle + [worker for worker, _ in self._busy.values()]:
            self._ray.kill(worker)

    def _hire(self) -> None:
        worker = self._worker.remote()
        self._busy[worker.load.remote(*self._load)] = worker, None

    def _collect(self, done: dict[int, Answer], orphans: deque[Numbered]) -> None:
        """Wait for one worker to finish, or to die."""
        errors = self._ray.exceptions
        (finished,), _ = self._ray.wait(list(self._busy))
        worker, numbered = self._busy.pop(finished)
        try:
            answer = self._ray.get(finished)
        except errors.RayTaskError as error:
            raise error.cause from error  # what a local run would have raised
        except (errors.RayActorError, errors.OutOfMemoryError, errors.ObjectLostError) as error:
            orphans.extend([numbered] if numbered else [])
            self._replace(worker, error)
            return
        self._idle.append(worker)
        if numbered:
            done[numbered[0]], self._lives = answer, self._full_lives

    def _replace(self, worker: Any, error: Exception) -> None:
        self._ray.kill(worker)
        self._lives -= 1
        if self._lives == 0:
            raise RuntimeError("Ray's workers keep dying; if they run out of memory, lower the batch size") from error
        warn("a Ray worker died; its work goes to another")
        self._hire()
