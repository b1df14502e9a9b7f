"""A project's notices, as `leery run` sends them. They go out from threads, so that no post waits for one."""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from leery.service.fleet import Fleet

SECONDS_BETWEEN_LOOKS = 0.5
SECONDS_TO_RETRY = 15  # which is also how soon silence is noticed
SECONDS_UNKNOWN = 900  # before that is told. A new model's state is unknown, and so is any while its labels trickle in.
_SENDERS = ThreadPoolExecutor(8, "leery-notices")  # their own, or a service that hangs would hold up the pages
_log = logging.getLogger("leery")


async def announce(fleet: Fleet, name: str) -> None:
    """Tell of one model until cancelled. What was told is kept with its state, so a restart repeats nothing."""
    (notifier, urls), model = fleet.notices[name], fleet.models.get(name)
    state, due = "", 0.0
    failures: list[str] = []
    while True:
        before, now = failures, time.monotonic()
        try:
            if state != (state := model.sidecar.current()[0].state if model else "failed"):
                due = now + SECONDS_UNKNOWN * (state == "unknown")
            if now >= due:
                due = now + SECONDS_TO_RETRY
                standing = replace(fleet.standing(name), spark=None)  # or `tell` would wait for unknown periods too
                failures = await asyncio.wrap_future(_SENDERS.submit(notifier.tell, standing, urls))
        except Exception as error:  # such as a full disk, which must not end the notices for good
            failures = [f"its notices are held up ({error})"]
        for failure in set(failures) - set(before):
            _log.warning(f"{name}: {failure}")
        await asyncio.sleep(SECONDS_BETWEEN_LOOKS)
