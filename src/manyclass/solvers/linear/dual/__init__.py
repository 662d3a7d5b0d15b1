"""Dual coordinate ascent, for sparse rows."""
