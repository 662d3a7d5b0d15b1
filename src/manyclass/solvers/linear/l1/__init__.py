"""Proximal Newton with coordinate descent, for L1 penalties."""
