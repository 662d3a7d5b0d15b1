"""Fetches and prepares the public data sets of the examples, benchmarks and slow tests. See docs/public-data.md."""
