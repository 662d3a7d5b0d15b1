"""Distances and kernel values between rows."""
