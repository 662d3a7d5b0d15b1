"""The flags for decisions, which `predict` and `evaluate` share."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from manyclass.utils.errors import InputError, quoted

if TYPE_CHECKING:
    from manyclass.decision.options import DecisionOptions


def _share(text: str) -> float:
    try:
        share = float(text.strip().removesuffix("%").replace(",", ".")) / (100 if text.strip().endswith("%") else 1)
    except ValueError:
        share = math.nan
    if not 0 < share < 1:
        reason = " No number of rows can vouch for 1." if share == 1 else ""
        raise typer.BadParameter(f"{quoted(text)} is not above 0 and below 1, as 0.95 or 5% are.{reason}")
    return round(share, 12)


def _share_option(help: str, metavar: str = "P") -> Any:
    return typer.Option(parser=_share, metavar=metavar, help=help)


MinPrecision = Annotated[float | None, _share_option("Accept as many rows as can be, with this share of them right.")]
Confidence = Annotated[float | None, _share_option("How sure that promise is. Default: 0.95.")]
SetCoverage = Annotated[float | None, _share_option("Give sets of classes that hold the true one this often.")]
SetKind = Annotated[str | None, typer.Option(metavar="NAME", help="smallest (the default), adaptive or per_class.")]
Costs = Annotated[str | None, typer.Option(metavar="FILE", help="Costs: true classes down, predicted ones across.")]
ReviewCost = Annotated[float | None, typer.Option(metavar="COST", help="Of a review. Without --costs, a mistake is 1.")]
OutOfScope = Annotated[float | None, _share_option("Flag rows unlike any class, at this rate of false alarms.", "RATE")]
Priors = Annotated[str | None, typer.Option(metavar="FILE|estimate", help="The classes' shares among these rows.")]


@dataclass(frozen=True)
class DecisionFlags:
    min_precision: float | None = None
    confidence: float | None = None
    set_coverage: float | None = None
    set_kind: str | None = None
    costs: str | None = None
    review_cost: float | None = None
    out_of_scope: float | None = None
    priors: str | None = None

    def __post_init__(self) -> None:
        if self.confidence is not None and self.min_precision is None:
            raise InputError("--confidence says how sure --min-precision is. Give that too.")
        if self.set_kind is not None and self.set_coverage is None:
            raise InputError("--set-kind goes with --set-coverage. Give that too.")
        if self.review_cost is not None and not math.isfinite(self.review_cost):
            raise InputError(f"--review-cost got {self.review_cost}. Give a finite number.")

    @property
    def files(self) -> list[str]:
        return [name for name in (self.costs, self.priors) if name]

    @property
    def given(self) -> dict[str, bool]:
        return {name: value is not None for name, value in vars(self).items()}

    def wishes(self, classes: list[str]) -> "DecisionOptions":
        from manyclass.decision.options import ESTIMATE, DecisionOptions, review_costs
        from manyclass.io.class_tables import read_costs, read_priors

        costs, review = (None, None) if self.costs is None else read_costs(self.costs, classes)
        priors: Any = self.priors
        if priors is not None:
            priors = ESTIMATE if priors.lower() == ESTIMATE else read_priors(priors, classes)
        return DecisionOptions(
            self.min_precision,
            self.confidence or DecisionOptions.confidence,
            self.set_coverage,
            (self.set_kind or DecisionOptions.set_kind).lower().replace("-", "_"),
            costs,
            review if self.review_cost is None else review_costs(self.review_cost, classes),
            self.out_of_scope,
            priors,
        )
