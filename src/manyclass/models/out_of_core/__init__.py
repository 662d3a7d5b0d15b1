"""Fitting to rows that lie on a disk or a cluster."""
