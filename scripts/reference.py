"""Writes the manual's reference for Python and for the command, from docstrings and help texts: `make reference`."""

import inspect
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

import leery
from leery.cli.app import app
from leery.config import READING

FOLDER = Path(__file__).parents[1] / "docs" / "reference"
COMMAND = typer.main.get_command(app)
MADE = "<!-- Made by `make reference`, from the code. -->"

MEMBERS = {
    "Predictions": "from_logits from_probs from_scores from_top from_values from_tags concat kind classes threshold "
    "positive logits probs confidence log_odds predicted low high labels labelled correct ids time features embeddings "
    "chance with_labels distinct relabelled as_foreign without_labels aligned_to save",
    "Sweep": "at save",
    "Audit": "fails failures objections",
    "Trend": "state harmed to_frame",
    "Run": "trends errors silent harmed to_frame",
    "Monitor": "update add_labels rebaseline state reason performance labelled alarming episode timeline rows skipped "
    "signals alarm_on save load snapshot restore",
    "Repair": "update apply active threshold effect labels signals like save load",
    "Comparison": "sample to_frame",
    "Guard": "check threshold temperature classes signals features like save load",
    "Decisions": "to_frame",
}
"""The public members of each class. The fields of a result are in its JSON Schema."""

PYTHON = f"""# Python reference

{MADE}

Each name here is `leery.NAME`, and later releases keep it working. `help()` on it says more. A reference, a log or a
target may be `Predictions`, a data frame or a [source](inputs.md). Keywords mean what
[the flags](commands.md#shared-options) do, and `**reading` stands for those that read predictions. A result's
attributes are the fields of its [JSON](../../src/leery/schemas), which `to_dict()` gives. The `leery` logger says, at
INFO, what a source was taken for.
"""

COMMANDS = f"""# Command reference

{MADE}

Results go to standard output, and all else to standard error. `--json` is strict JSON, with
[schemas](../../src/leery/schemas). The exit status is 0 when done, 1 for a crash, 2 for bad input, 3 when a gate
fails, and 4 when a gate has too little to judge by.
"""


def first_paragraph(text: str | None) -> str:
    return " ".join(inspect.cleandoc(text or "").split("\n\n")[0].split())


def call_of(function: Any) -> str:
    """Its parameters without their types, and with the options of reading as one."""
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    reads = set(READING) <= {each.name for each in parameters}
    own = [each.replace(annotation=each.empty) for each in parameters if not (reads and each.name in READING)]
    reading = [inspect.Parameter("reading", inspect.Parameter.VAR_KEYWORD)] if reads else []
    return re.sub(r"=None\b", "", str(inspect.Signature(own + reading)))


def members(owner: type) -> Iterator[str]:
    attributes = []
    for name in MEMBERS.get(owner.__name__, "").split():
        if inspect.isfunction(member := getattr(owner, name, None)) or inspect.ismethod(member):
            yield f"  - `{name}{call_of(member)}` {first_paragraph(member.__doc__)}".rstrip()
        else:
            attributes.append(f"`{name}`")
    if attributes:
        yield f"  - It has {', '.join(attributes)}."


def python() -> str:
    lines = [PYTHON]
    for name in " ".join(leery._PACKAGES.values()).split():
        found = getattr(leery, name)
        made_by_users = name in ("Monitor", "Guard", "Repair", "Sweep") or "perturbations" in found.__module__
        call = call_of(found) if made_by_users or not inspect.isclass(found) else ""
        lines += [f"- **`{name}{call}`** {first_paragraph(found.__doc__)}", *members(found)]
    return "\n".join(lines) + "\n"


def flag_of(option: Any) -> str:
    usage, _ = option.get_help_record(typer.Context(COMMAND))
    default = "" if option.default in (None, False, "", (), []) else f" Default: {option.default}."
    return f"`{usage}` {option.help}{default}"


def commands() -> str:
    """A flag that several commands share is described once."""
    flags = {name: [each for each in one.params if each.opts[0][0] == "-"] for name, one in COMMAND.commands.items()}
    takers = Counter(flag_of(each) for own in flags.values() for each in own)
    lines, shared = [COMMANDS], {"Shared options": {}, "Reading predictions": {}}
    for name, command in COMMAND.commands.items():
        arguments = [each for each in command.params if each not in flags[name]]
        usage = "".join(f" {each.name.upper()}" if each.required else f" [{each.name.upper()}]" for each in arguments)
        lines += [f"## leery {name}{usage}\n", f"{first_paragraph(command.help)}\n"]
        also = []
        for each in flags[name]:
            if takers[flag := flag_of(each)] == 1:
                lines.append(f"- {flag}")
            elif each.name in READING:
                shared["Reading predictions"][flag] = None
            else:
                shared["Shared options"][flag] = None
                also.append(f"`{each.opts[0]}`")
        lines.append(f"- Shared: {', '.join(also)}.\n" if also else "")
    for title, described in shared.items():
        lines += [f"## {title}\n", *(f"- {flag}" for flag in described), ""]
    return "\n".join(lines)


PAGES = {"api.md": python, "commands.md": commands}

if __name__ == "__main__":
    for page, text_of in PAGES.items():
        (FOLDER / page).write_text(text_of(), encoding="utf-8")
