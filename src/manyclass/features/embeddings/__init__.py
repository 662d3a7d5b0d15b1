"""Texts and images as dense vectors."""
