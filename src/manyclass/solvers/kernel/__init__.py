"""Solvers of kernel SVMs: `binary` by `smo`, and `joint`, each within a `working_set` of up to 1,024 points.

They stop at a relative duality gap of `tol`, with no margin off by more than `10 tol`, or at margins exact to `tol /
100`. Copies of a row are merged and points are ordered by their fingerprints, so the order of rows has no effect. Only
points that enter the working set get a kernel row, from `compute.distance.proximity`, where, unlike in BLAS, no value
depends on what was computed with it. So neither the `cache` nor the thread count can change a result, but for the
rounding of `compute.distance.heavy_rows`, whose distances are computed at once if they fit the cache.
"""
