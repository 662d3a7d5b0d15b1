"""Records the public names, arguments, defaults and flags, and refuses to drop or change one that is recorded.

A line is `name(arguments)` for something that is called, or `name[members]` for a module or an object. A verb's flags
are its keyword arguments.
"""

import inspect
import re
import sys
from pathlib import Path
from typing import Any

import typer.main

from manyclass.cli.main import app
from tools import surface

RECORD = Path(__file__).parents[1] / "tests" / "public_names.txt"

_NOT_PROMISED = {"device"}  # the base classes' stand-in, where an estimator has no such parameter


def current() -> list[str]:
    lines = [f"{module.__name__}[{', '.join(sorted(module.__all__))}]" for module in surface.MODULES.values()]
    for name, value in (surface.exports() | surface.results()).items():
        if surface.is_made_by_users(value):
            lines.append(_call(name, surface.arguments(value)))
        if inspect.isclass(value):
            if members := sorted(set(surface.attributes(value)) - _NOT_PROMISED):
                lines.append(f"{name}[{', '.join(members)}]")
            lines += [_call(f"{name}.{key}", surface.arguments(run)) for key, run in surface.methods(value).items()]
    lines.append(_call("manyclass", _verb_arguments(typer.main.get_command(app))))
    return lines + [_call(f"manyclass {verb}", _verb_arguments(command)) for verb, command in verbs().items()]


def recorded() -> list[str]:
    return RECORD.read_text(encoding="utf-8").splitlines()


def verbs() -> dict[str, Any]:
    return typer.main.get_command(app).commands


def broken(old: list[str], new: list[str]) -> list[str]:
    """What a program that was written against `old` could no longer rely on."""
    before, now = dict(map(_parsed, old)), dict(map(_parsed, new))
    faults = []
    for name, parts in before.items():
        if name not in now:
            faults.append(f"{name} is gone")
            continue
        faults += [f"{name} has lost or changed {part}" for part in sorted(parts - now[name])]
        if name.endswith("()"):
            faults += [f"{name} now needs {part}" for part in sorted(now[name] - parts) if "=" not in part]
    return faults


def _parsed(line: str) -> tuple[str, set[str]]:
    """An argument that may be given by position carries its number."""
    name, opening, inside, closing = re.fullmatch(r"([^(\[]+)(.)(.*)(.)", line).groups()
    parts = re.findall(r'(?:\([^)]*\)|"[^"]*"|[^,\s])+', inside)
    n_placed = 0 if opening == "[" else [*parts, "*"].index("*")
    placed = {f"argument {at + 1}, {part}" for at, part in enumerate(parts[:n_placed])}
    return name + opening + closing, placed | set(parts[n_placed:]) - {"*"}


def _call(name: str, arguments: list[str]) -> str:
    return f"{name}({', '.join(arguments)})"


def _verb_arguments(command: Any) -> list[str]:
    """`...` marks what may be repeated."""
    placed, flags = [], []
    for parameter in command.params:
        default = "" if parameter.required else f"={parameter.default!r}".replace("'", '"')
        if parameter.param_type_name == "argument":
            placed.append(parameter.metavar.strip("[].") + "..." * (parameter.nargs == -1) + default)
        else:
            flags += [flag + "..." * parameter.multiple + default for flag in parameter.opts + parameter.secondary_opts]
    return [*placed, "*", *sorted(flags)]


if __name__ == "__main__":
    if faults := broken(recorded(), current()):
        sys.exit("\n".join(["These were promised, so nothing was recorded:", *faults]))
    RECORD.write_text("\n".join(current()) + "\n", encoding="utf-8")
