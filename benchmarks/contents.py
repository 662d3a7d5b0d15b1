"""The races, each a file in `races`. They run in the order of their names."""

import ast
from pathlib import Path

_FOLDER = Path(__file__).parent / "races"


def races() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("[!_]*.py"))


def title_and_method(race: str) -> tuple[str, str]:
    """The first line of its docstring, and the rest. They are read without importing it, or its peers."""
    docstring = ast.get_docstring(ast.parse((_FOLDER / f"{race}.py").read_text(encoding="utf-8")))
    title, _, method = (docstring or race).partition("\n")
    return title.removesuffix("."), method.strip()
