"""Solvers of linear-chain models."""
