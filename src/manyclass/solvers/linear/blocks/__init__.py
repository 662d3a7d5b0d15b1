"""Solvers for rows that lie in blocks. Sparse ones try dual ascent first: `dual` on a disk, and `ring` on a cluster.
`products` serves L-BFGS on either."""
