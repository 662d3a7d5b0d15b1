"""Putting off the imports that a library makes for features which a command never uses."""

import contextlib
import sys
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType


class _StandIn(ModuleType):
    """Takes a module's place, and imports it once an attribute is wanted."""

    def __getattr__(self, attribute: str) -> object:
        _withdraw(self)
        return getattr(import_module(self.__name__), attribute)


def _withdraw(stand_in: _StandIn) -> None:
    package, _, own = stand_in.__name__.rpartition(".")
    if sys.modules.get(stand_in.__name__) is stand_in:
        del sys.modules[stand_in.__name__]
        if package:
            delattr(sys.modules[package], own)


@contextlib.contextmanager
def deferring(*names: str) -> Iterator[None]:
    """Within this block, `import name` gives a stand-in. Afterwards, only those who took one still see it.

    `importlib.util.LazyLoader` would not do, since a second `import` statement makes it load the module.
    """
    stand_ins = [_StandIn(name) for name in names if name not in sys.modules and find_spec(name)]
    for stand_in in stand_ins:
        package, _, own = stand_in.__name__.rpartition(".")
        sys.modules[stand_in.__name__] = stand_in
        if package:
            setattr(sys.modules[package], own, stand_in)
    try:
        yield
    finally:
        for stand_in in stand_ins:
            _withdraw(stand_in)
