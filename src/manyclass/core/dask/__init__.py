"""Dask's clusters, arrays and frames."""
