"""Solvers of linear models. `dispatch` picks one for a `Problem`, by its values and however they are stored.

    dual.softmax           softmax on sparse rows, with `l1_ratio` up to 0.9, and on a few wide dense ones
    dual.hinge             squared hinge on the same; plain hinge
    dual.margin            Crammer-Singer and Weston-Watkins
    primal.batch           a smooth loss on dense rows
    primal.newton          small, badly scaled or unpenalised problems; regression
    l1.proximal_newton     any other L1 penalty
    augmented_lagrangian   a loss with kinks that no dual solver suits, around either of the last two
    capped                 a capped loss or penalty
    online, blocks         a stream; rows on a disk or a cluster

The first four compute in float32 and sum in float64. If one stalls, or `tol` is under 1e-5, a float64 solver goes on
from there. Each returns a `Certificate`, and the estimator warns if it misses `tol`. That of a dual solver is a duality
gap. That of `batch` and the Newton solvers is a step's forecast gain times a safety factor: only an estimate, since
their true gap is too loose to stop on until the last Newton step.
"""
