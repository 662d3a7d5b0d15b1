"""Solvers for rows that lie in blocks, on a disk or a cluster. Sparse ones on disk try `dual` before `products`."""
