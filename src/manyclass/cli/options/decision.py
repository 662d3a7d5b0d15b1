"""The flags for decisions, which `predict` and `evaluate` share."""

import math
from functools import partial
from typing import Annotated

import typer

from manyclass.utils.errors import quoted
from manyclass.workflows.options import DecisionFlags


def _fraction(text: str) -> float:
    try:
        fraction = float(text.strip().removesuffix("%").replace(",", ".")) / (100 if text.strip().endswith("%") else 1)
    except ValueError:
        fraction = math.nan
    if not 0 < fraction < 1:
        reason = " No number of rows can vouch for 1." if fraction == 1 else ""
        raise typer.BadParameter(f"{quoted(text)} is not above 0 and below 1, as 0.95 or 5% are.{reason}")
    return round(fraction, 12)


fraction_option = partial(typer.Option, parser=_fraction, metavar="P")


def _decisions(
    min_precision: Annotated[
        float | None, fraction_option(help="Accept as many rows as possible at this precision; the rest go to review.")
    ] = None,
    confidence: Annotated[
        float | None, fraction_option(help="The confidence level of --min-precision. Default: 0.95.")
    ] = None,
    set_coverage: Annotated[
        float | None, fraction_option(help="Give conformal sets, which hold the true class this often.")
    ] = None,
    set_kind: Annotated[
        str | None, typer.Option(metavar="NAME", help="The sets: smallest (the default), adaptive or per_class.")
    ] = None,
    costs: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Minimise cost, by a matrix with true classes down and predicted ones across."
        ),
    ] = None,
    review_cost: Annotated[
        float | None, typer.Option(metavar="COST", help="The cost of a review. Without --costs, a mistake costs 1.")
    ] = None,
    out_of_scope: Annotated[
        float | None, fraction_option(metavar="RATE", help="Flag rows unlike any class, at this false-positive rate.")
    ] = None,
    priors: Annotated[
        str | None, typer.Option(metavar="FILE|estimate", help="Adjust the probabilities to new class frequencies.")
    ] = None,
) -> DecisionFlags:
    return DecisionFlags(min_precision, confidence, set_coverage, set_kind, costs, review_cost, out_of_scope, priors)


Decisions = Annotated[DecisionFlags, _decisions]
