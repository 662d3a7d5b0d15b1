"""Errors, threads, memory, progress and safe files: what every layer needs."""
