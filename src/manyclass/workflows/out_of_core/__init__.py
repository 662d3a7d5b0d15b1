"""Training files that do not fit in memory: on disk in shuffled parts, or on a cluster."""
