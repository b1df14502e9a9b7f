"""The `leery` command: one small file per verb, each of which parses, calls and prints."""

from leery.cli.app import main

__all__ = ["main"]
