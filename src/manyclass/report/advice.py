"""How to act on a page's findings: the steps for each, and their code where the page was made from Python."""

from collections.abc import Hashable
from typing import NamedTuple, Protocol

from manyclass.report.automation import Level

N_TO_LABEL = 200


class Step(NamedTuple):
    """A sentence on what to do, and the code for it.

    Code that is the content of a `file` has that file's name. The `legend` has a sentence on each placeholder.
    """

    text: str
    code: str
    file: str = ""
    legend: tuple[str, ...] = ()


class MapForm(NamedTuple):
    """How a label map is written: the `head`, for each merge one class's key and another's value, and the `tail`."""

    head: str
    keys: list[str]
    values: list[str]
    tail: str

    def text(self, source: int, target: int) -> str:
        return self.head + self.keys[source] + self.values[target] + self.tail


class Advice(Protocol):
    """The steps for each kind of finding. See `PythonAdvice`, and `ShellAdvice` for the command line."""

    def accept(self, level: Level) -> Step:
        """Accept new rows at this level's precision."""

    def calibrate(self) -> list[Step]:
        """Refit the probabilities and thresholds."""

    def check_labels(self) -> list[Step]:
        """Find the wrong labels, and train without them."""

    def add_rows(self) -> list[Step]:
        """Label more rows, and train with them."""

    def add_classes(self) -> list[Step]:
        """Train with the page's rows, some of whose labels the model lacks."""

    def map_form(self, labels: list[Hashable]) -> MapForm:
        """The parts of any label map among these classes."""

    def merge(self, label_map: str) -> list[Step]:
        """Train with the label map that has this text, which is the code of the first step."""


class PythonAdvice:
    """Steps in Python. A model that `is_ours` has `decide` and `calibrate`; of any other, we know the output."""

    def __init__(self, is_ours: bool, are_held_out: bool) -> None:
        self._is_ours, self._are_held_out = is_ours, are_held_out

    def accept(self, level: Level) -> Step:
        if self._is_ours:
            return Step("To decide on new rows:", f"decisions = model.decide(X_new, min_precision={level.precision})")
        return Step("Given new rows' probabilities:", f"accepted = new_probabilities.max(axis=1) >= {level.threshold}")

    def calibrate(self) -> list[Step]:
        rows = "X_fresh, y_fresh" if self._are_held_out else "X, y"
        if self._is_ours:
            return [Step("Refit its probabilities on labelled rows that it has not seen:", f"model.calibrate({rows})")]
        code = 'calibrated = mc.Calibrated("precomputed", classes=classes).fit(probabilities, y)'
        return [Step("Fit a map from its probabilities to calibrated ones:", code)]

    def check_labels(self) -> list[Step]:
        if self._are_held_out:
            return [Step("List the disputed labels, correct them, and fit again:", "found = mc.audit(X, y)")]
        scores = "model.predict_proba(X), model.classes_" if self._is_ours else "probabilities, classes"
        return [Step("List the disputed labels, and correct them:", f"found = mc.metrics.audit(y, {scores})")]

    def add_rows(self) -> list[Step]:
        chosen = f"mc.suggest(model, X_new, {N_TO_LABEL}).rows"
        least_sure = f"new_probabilities.max(axis=1).argsort()[:{N_TO_LABEL}]"
        code = f"to_label = {chosen if self._is_ours else least_sure}"
        return [Step("Label the new rows that would teach it most, and fit again with them:", code)]

    def add_classes(self) -> list[Step]:
        return [Step("Fit again, with such rows among the training rows:", "model.fit(X_train, y_train)")]

    def map_form(self, labels: list[Hashable]) -> MapForm:
        return MapForm("merged = {\n", [f"    {own!r}: " for own in labels], [f"{own!r},\n" for own in labels], "}")

    def merge(self, label_map: str) -> list[Step]:
        X, y = ("X", "y") if self._are_held_out else ("X_train", "y_train")
        labels = f"{y}, label_map=merged" if self._is_ours else f"[merged.get(label, label) for label in {y}]"
        return [Step("To merge, map the labels:", label_map), Step("Fit again:", f"model.fit({X}, {labels})")]
