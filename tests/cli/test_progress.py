import sys

from rich.status import Status

from manyclass.cli import console
from manyclass.utils import progress


def test_a_terminal_counts_the_kernels_as_they_compile(monkeypatch):
    shown = []
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(Status, "update", lambda self, text: shown.append(text.plain))
    with console.showing_progress():
        for activity in (progress.COMPILING, "Trying logistic", progress.COMPILING):
            progress.report(activity)
    assert shown == [f"{progress.COMPILING}: kernel 1", "Trying logistic", f"{progress.COMPILING}: kernel 2"]


def test_a_log_says_once_that_it_compiles_and_forecasts_nothing_for_that(capsys):
    with console.showing_progress():
        progress.expect(60)
        progress.report(progress.COMPILING)
        progress.report(progress.COMPILING)
    assert capsys.readouterr().err == f"{progress.COMPILING}...\n"
