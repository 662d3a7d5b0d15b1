"""Fast, calibrated classification with many classes."""

import importlib as _importlib

import manyclass.catalog as catalog

# Each name is imported on first use, so that a program pays only for what it needs. `__init__.pyi` lists them too.
_PATHS = {
    path.rpartition(".")[2]: path
    for path in (
        *catalog.PUBLIC.values(),
        "auto.auditing.audit",
        "auto.drifting.drift",
        "report.report.Report",
        "runtime.persistence.load",
        "auto.suggesting.suggest",
        "runtime.persistence.save",
        "runtime.predictor.Predictor",
    )
}
__all__ = sorted([*_PATHS, "metrics", "plots"])


def __getattr__(name: str) -> object:
    if name in ("metrics", "plots"):
        return _importlib.import_module(f"manyclass.{name}")
    if name == "__version__":
        return _importlib.import_module("importlib.metadata").version("manyclass")
    if name in _PATHS:
        return catalog.imported(_PATHS[name])
    raise AttributeError(f"module 'manyclass' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
