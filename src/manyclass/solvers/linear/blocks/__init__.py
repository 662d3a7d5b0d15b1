"""Solvers for rows that lie in blocks, on a disk or a cluster."""
