"""Writes docs/cli.md from the commands' own help: python tools/cli_reference.py"""

from collections import Counter
from pathlib import Path

import typer

from aslant.cli import app

PAGE = Path(__file__).parents[1] / "docs/cli.md"
INTRODUCTION = """\
# Command line

`aslant COMMAND --help` prints the same, and `tools/cli_reference.py` writes this page from it.
Results go to standard output; notes, errors and progress go to standard error. The exit status is
0, or 1 for bad input, 2 for a mistyped command, and 130 after Ctrl-C.
"""
GUIDES = {
    "detect": "detecting",
    "view": "viewing",
    "train": "training",
    "export": "deploying",
    **dict.fromkeys(("evaluate", "inspect", "convert"), "labels"),
    **dict.fromkeys(("recipes", "anchors", "compare"), "methods"),
}
SHARED_FROM = 3  # commands; an option that so many take is described once


def table(rows):
    lines = [f"| `{name}` | {meaning} |" for name, meaning in rows]
    return "\n".join(["| Argument | Meaning |", "|---|---|", *lines, ""]) if lines else ""


def is_argument(parameter):
    return parameter.param_type_name == "argument"


def row_of(parameter):
    """Not typer's own lines, whose look changes with its releases."""
    if is_argument(parameter):
        name = parameter.metavar + "..." * (parameter.nargs != 1)
        return name if parameter.required else f"[{name}]", parameter.help
    flags = ", ".join(sorted([*parameter.opts, *parameter.secondary_opts], key=len))
    value = "" if parameter.is_flag else parameter.metavar or parameter.name.upper()
    stated = parameter.is_flag or not parameter.show_default or parameter.default is None
    default = "" if stated else f" [default: {parameter.default}]"
    return f"{flags} {value}".strip(), parameter.help + default + " Required." * parameter.required


def page():
    commands = typer.main.get_command(app).commands
    uses = Counter(row_of(each) for command in commands.values() for each in command.params)
    shared = [row for row, count in uses.items() if count >= SHARED_FROM]
    parts = [INTRODUCTION]
    for name, command in commands.items():
        arguments = [row_of(each)[0] for each in command.params if is_argument(each)]
        usage, rows = " ".join([name, *arguments]), list(map(row_of, command.params))
        guide = f" See [the guide]({GUIDES[name]}.md)." if name in GUIDES else ""
        parts += [f"## {name}\n", f"`aslant {usage}`: {command.help}{guide}\n"]
        parts.append(table(row for row in rows if row not in shared))
        if others := [f"`{row[0].split()[0]}`" for row in rows if row in shared]:
            parts.append(f"[Shared](#shared-arguments): {', '.join(others)}.\n")
    return "\n".join(filter(None, [*parts, "## Shared arguments\n", table(shared)]))


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
