"""Writes docs/python.md from the signatures and docstrings of everything public."""

import inspect
import re
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tools import surface

PAGE = Path(__file__).parents[1] / "docs" / "python.md"

_OPENING = """\
# Python reference

<!-- Written by `make reference`. Change the docstrings, not this page. -->

Names are those under `import manyclass`, and the examples leave out the prefix. Every estimator also has scikit-learn's
`get_params` and `set_params`, and bad input raises `ValueError`.

`X` holds the rows, `y` their labels and `sample_weight` their weights; [Tables](tables.md) says what they may be. Rows
with one value of `groups` [share a fold](models.md#cross-validation). `classes` names the columns of probabilities or
scores, which are otherwise the sorted labels. A plot draws on the Matplotlib axes `ax`, or new ones, and returns them.\
"""
STUB = Path(__file__).parents[1] / "src" / "manyclass" / "__init__.pyi"
_TOPICS = {  # by the folder that defines a name
    "auto": "The whole job",
    "models": "Models",
    "meta": "Around any classifier",
    "features": "Features",
    "runtime": "Saving and loading",
    "report": "The report",
    "metrics": "Measures",
    "plots": "Plots",
}
_HEADINGS = {"Parameters": "parameter", "Attributes": "attribute"}
_ENTRY = re.compile(r"^(\w+(?:, \w+)*) : ", re.MULTILINE)
_WIDTH = 100
_RESULTS = [kind for kind in (surface.exports() | surface.results()).values() if not surface.is_made_by_users(kind)]


def page() -> str:
    topics: dict[str, dict[str, Any]] = {topic: {} for topic in _TOPICS.values()}
    for name, value in surface.exports().items():
        if surface.is_made_by_users(value):
            topics[_TOPICS[value.__module__.split(".")[1]]][name] = value
    topics["Results"] = {_heading(kind): kind for kind in sorted(_RESULTS, key=_heading)}
    contents = [(topic, ", ".join(map(_link, named))) for topic, named in topics.items()]
    blocks, told = [_OPENING, _table("topic", "names", contents)], {}
    for topic, named in topics.items():
        blocks.append(f"## {topic}")
        for name, value in named.items():
            blocks += _section(name, value, told)
    return "\n\n".join(blocks) + "\n"


def prose(docstring: str) -> list[str]:
    """A docstring as blocks of Markdown."""
    blocks = []
    for paragraph in filter(None, docstring.split("\n\n")):
        heading, body = re.fullmatch(r"(?:(\w+)\n-{4,}\n)?(.*)", paragraph, re.DOTALL).groups()
        if body.startswith(">>>"):
            blocks.append(_fenced("pycon", re.sub(r" *# doctest:.*", "", body)))
        elif body.startswith("    "):
            blocks.append(_fenced("text", textwrap.dedent(body)))
        elif _ENTRY.match(body):
            _, *parts = _ENTRY.split(body)
            rows = zip((_codes(names.split(", ")) for names in parts[::2]), map(_line, parts[1::2]), strict=True)
            blocks.append(_table(_HEADINGS.get(heading, "attribute"), "meaning", rows))
        else:
            blocks.append(_escaped(body))
    return blocks


def _section(name: str, value: Any, told: dict[Any, str]) -> list[str]:
    docstring = _docstring(value)
    blocks = [f"### {name}", *([_call(name, value)] if surface.is_made_by_users(value) else []), *prose(docstring)]
    if not inspect.isclass(value):
        return blocks + _returns(value)
    if value in _RESULTS:
        blocks += [] if _ENTRY.search(docstring) else [f"Attributes: {_codes(surface.attributes(value))}."]
        blocks += _returns(value)
    return blocks + _methods(name, value, told)


def _methods(owner: str, kind: type, told: dict[Any, str]) -> list[str]:
    """A method of several paragraphs gets a section under the first class that has it, which `told` remembers."""
    rows, bare, sections = [], [], []
    for name, method in surface.methods(kind).items():
        call = f"`{name}({', '.join(surface.arguments(method))})`"
        member = inspect.getattr_static(kind, name)
        docstring = _docstring(member if isinstance(member, property) else method) if surface.is_ours(method) else ""
        if "\n\n" in docstring:
            if method in told:
                rows.append((f"`{name}`", f"See {_link(told[method])}."))
            else:
                told[method] = f"{owner}.{name}"
                sections += [f"#### {told[method]}", _call(name, method), *prose(docstring), *_returns(method)]
        elif docstring:
            rows.append((call, " ".join([_line(docstring), *_returns(method)])))
        else:
            bare.append(call)
    rows += [(", ".join(bare), "As in scikit-learn.")] if bare else []
    return [_table("method", "meaning", rows), *sections] if rows else sections


def _heading(result: type) -> str:
    """Anchors ignore case, so a bare `Audit` would lead to `audit`."""
    return f"{result.__name__} object"


def _returns(function: Any) -> list[str]:
    links = [_link(_heading(kind)) for kind in surface.classes_given(function) if kind in _RESULTS]
    return [f"See {', '.join(links)}."] if links else []


def _docstring(value: Any) -> str:
    """Its own. A dataclass without one is given its signature, which says nothing."""
    text = inspect.cleandoc(value.__doc__ or "")
    return "" if inspect.isclass(value) and text.startswith(f"{value.__name__}(") else text


def _call(name: str, function: Any) -> str:
    whole = [argument.replace(" ", "\0") for argument in surface.arguments(function)]  # so that none is broken
    call = textwrap.fill(f"{name}({', '.join(whole)})", _WIDTH, subsequent_indent="    ", break_on_hyphens=False)
    return _fenced("text", call.replace("\0", " "))


def _table(left: str, right: str, rows: Iterable[tuple[str, str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows]
    return "\n".join([f"| {left} | {right} |", "|---|---|", *lines])


def _escaped(text: str) -> str:
    """Outside code, these signs would be taken for markup."""
    return re.sub(r"(`[^`]*`)|[*<]", lambda found: found[1] or "\\" + found[0], text)


def _line(text: str) -> str:
    return _escaped(" ".join(text.split()))


def _fenced(language: str, text: str) -> str:
    return f"```{language}\n{text}\n```"


def _codes(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _link(name: str) -> str:
    return f"[`{name.split()[0]}`](#{name.lower().replace('.', '').replace(' ', '-')})"


def stub() -> str:
    """`__init__.pyi`, from which type checkers and editors learn the names that the package imports lazily."""
    homes = sorted((value.__module__, name) for name, value in surface.exports().items() if "." not in name)
    lines = [
        f"from {module} import {name} as {name}"
        for module, name in [("manyclass", "metrics"), ("manyclass", "plots"), *homes]
    ]
    return "\n".join(["# Written by `make reference`.", *lines, "", "__version__: str", ""])


if __name__ == "__main__":
    STUB.write_text(stub(), encoding="utf-8")
    PAGE.write_text(page(), encoding="utf-8")
