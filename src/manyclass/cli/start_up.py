"""Importing the numerical libraries, which done plainly takes as long as training on ten thousand short texts."""

import functools
import gc
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from manyclass.utils.memory import pausing_collection

# scikit-learn imports these as it starts, but few commands ever use them.
_SELDOM_USED = ("pandas", "scipy.stats")


class _StandIn(ModuleType):
    """Becomes the real module when anything is asked of it."""

    def __getattr__(self, name: str) -> Any:
        self.withdraw()
        return getattr(import_module(self.__name__), name)

    def withdraw(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]


def with_libraries(verb: Callable[..., None]) -> Callable[..., None]:
    """They are imported once the arguments have been read, so that `--help` need not wait."""

    @functools.wraps(verb)
    def command(**given: Any) -> None:
        if "sklearn" not in sys.modules:
            _import_libraries()
        verb(**given)

    return command


def _import_libraries() -> None:
    stand_ins = [_StandIn(name) for name in _SELDOM_USED if name not in sys.modules and find_spec(name)]
    with pausing_collection():
        sys.modules.update({module.__name__: module for module in stand_ins})
        try:
            import_module("sklearn.base")
        finally:
            for module in stand_ins:
                module.withdraw()
        import_module("manyclass.cli.kinds")
        gc.freeze()  # or every later collection, and the exit, would visit all of their objects
