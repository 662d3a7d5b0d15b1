"""scikit-learn's softmax solvers. Effort is iterations; the peer's own stopping rule is switched off."""

import numpy as np
from sklearn.linear_model import LogisticRegression


def softmax_solvers(X, y, C, solvers, estimator=LogisticRegression, library="scikit-learn", **options):
    """Each solver in both precisions. Converting the data is not charged to the peer."""
    copies = {name: X.astype(name, copy=False) for name in ("float32", "float64")}
    for solver in solvers:
        for precision, data in copies.items():

            def fit(effort, solver=solver, data=data):
                tol = np.finfo(float).tiny
                return estimator(C=C, solver=solver, max_iter=effort, tol=tol, random_state=0, **options).fit(data, y)

            yield f"{library} {solver}, {precision}", fit
