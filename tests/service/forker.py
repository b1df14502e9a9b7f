"""Runs `leery` in processes that are forked from this warm one, since a cold start takes seconds.

It reads a JSON request on each line, and answers with a line: {"start": ...} with the new process's id,
and {"poll": id} with its exit status, or null while it runs.
"""

import json
import os
import signal
import sys
import traceback
from unittest import mock

import numpy as np

import leery
import leery.service.api
import leery.service.server
from leery.cli import main


def warm_up():
    """Load the compiled loops. Nothing here may use Polars, whose threads would not survive a fork."""
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(1000, 4)) * 3
    monitor = leery.Monitor(leery.Predictions.from_logits(logits, logits.argmax(axis=1)))
    for scale in (0.1, 1):
        monitor.update(leery.Predictions.from_logits(logits * scale))


def run(args, env, log, constants):
    for name, value in constants.items():
        mock.patch(name, value).start()
    os.environ.pop("LEERY_TOKEN", None)
    os.environ.update(env)
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), 2)
    os.dup2(2, 1)
    status = 1
    try:
        main(args)
    except SystemExit as stop:
        status = stop.code
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def answer(request, running):
    if "poll" in request:
        pid, status = os.waitpid(request["poll"], os.WNOHANG)
        running.discard(pid)
        return os.waitstatus_to_exitcode(status) if pid else None
    if (pid := os.fork()) == 0:
        run(**request["start"])
    running.add(pid)
    return pid


if __name__ == "__main__":
    warm_up()
    running = set()
    for line in sys.stdin:
        os.write(1, json.dumps(answer(json.loads(line), running)).encode() + b"\n")
    for pid in running:
        os.kill(pid, signal.SIGKILL)
