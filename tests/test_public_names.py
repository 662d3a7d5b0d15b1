import re
from pathlib import Path

import pytest

from tools import promises, surface

PROMISED = ["Model(C=1.0, kind=None, *, sizes=(2, 5), tol=0.1)", "Model[classes_, coef_]"]


def test_nothing_promised_has_gone_or_changed():
    assert promises.broken(promises.recorded(), promises.current()) == []


def test_nothing_is_public_without_being_recorded():
    assert promises.current() == promises.recorded(), "if it is meant to be public, run `python -m tools.promises`"


@pytest.mark.parametrize(
    "changed",
    [
        "Other(C=1.0, kind=None, *, sizes=(2, 5), tol=0.1)",
        "Model(C=2.0, kind=None, *, sizes=(2, 5), tol=0.1)",
        "Model(kind=None, C=1.0, *, sizes=(2, 5), tol=0.1)",
        "Model(C=1.0, *, kind=None, sizes=(2, 5), tol=0.1)",
        "Model(C=1.0, kind=None, *, sizes=(2, 6), tol=0.1)",
        "Model(C=1.0, kind=None, *, sizes=(2, 5))",
        "Model(C=1.0, kind=None, *, sizes=(2, 5), tol=0.1, needed)",
    ],
)
def test_a_change_that_would_break_a_call_is_caught(changed):
    assert promises.broken(PROMISED, [changed, PROMISED[1]])


def test_a_lost_attribute_is_caught():
    assert promises.broken(PROMISED, [PROMISED[0], "Model[classes_]"]) == ["Model[] has lost or changed coef_"]


def test_growth_breaks_no_promise():
    grown = ["Model(C=1.0, kind=None, more=0, *, new=1, sizes=(2, 5), tol=0.1)", "Model[C_, classes_, coef_]", "New()"]
    assert promises.broken(PROMISED, grown) == []


@pytest.mark.parametrize("module", surface.MODULES.values(), ids=lambda module: module.__name__)
def test_a_module_shows_only_its_exports_and_its_own_files(module):
    shown = {name for name in (*dir(module), *vars(module)) if name[0] != "_"} - set(module.__all__)
    assert shown <= {path.stem for path in Path(module.__file__).parent.iterdir()}


def test_the_manual_names_every_flag():
    manual = (Path(__file__).parents[1] / "docs" / "command-line.md").read_text(encoding="utf-8")
    options = [option for command in promises.verbs().values() for option in command.params]
    flags = {flag for option in options for flag in option.opts + option.secondary_opts if flag[0] == "-"}
    assert flags - set(re.findall(r"(?<![\w-])--?[a-z-]+", manual)) == set()


@pytest.mark.parametrize("name", ["Estimator", "import_module", "PUBLIC", "runtime.predictor.Predictor"])
def test_the_package_hands_out_nothing_but_its_exports(name):
    assert not hasattr(surface.MODULES[""], name)
