"""What a model is expected to score on new rows."""

from dataclasses import dataclass

from manyclass.format.schema import Schema, Serializable, Value

ERRORS = ("log_loss", "mean_absolute_error")  # the metrics of which less is better
_NAMES = {
    "accuracy": "an accuracy",
    "balanced_accuracy": "a balanced accuracy",
    "macro_f1": "a macro-F1",
    "micro_f1": "a micro-F1",
    "log_loss": "a log-loss",
    "mean_absolute_error": "a mean absolute error",
    "weighted_kappa": "a weighted kappa",
}


@dataclass(eq=False, repr=False)
class Estimate(Serializable):
    """The `value` of a `metric` that is expected on some kind of `rows`, and its 95% interval from `low` to `high`.

    It `differs` if it is beyond noise from the estimate for rows like the held-out ones.
    """

    schema = Schema(
        "estimate",
        1,
        {"rows": Value(str), "metric": Value(str), "differs": Value(bool)}
        | dict.fromkeys(("value", "low", "high"), Value(float)),
    )

    rows: str
    metric: str
    value: float
    low: float
    high: float
    differs: bool = False

    def __str__(self) -> str:
        form = ".1%" if self.metric.endswith("accuracy") else ".3f"
        return f"{self.value:{form}} ({self.low:{form}} to {self.high:{form}}) on {self.rows}"

    def __repr__(self) -> str:
        return f"<{self.metric} {self}>"

    def is_consistent(self) -> bool:
        return self.metric in _NAMES


def expectation(estimates: list[Estimate]) -> str:
    """One sentence with the first estimate, and any that differ from it."""
    first, *others = estimates
    buts = ", and ".join(str(own) for own in others if own.differs)
    return f"Expect {_NAMES[first.metric]} of about {first}{', but ' * bool(buts)}{buts}."
