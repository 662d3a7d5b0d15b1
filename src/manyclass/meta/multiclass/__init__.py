"""Reductions to binary problems: one-vs-all, one-vs-one and output codes."""
