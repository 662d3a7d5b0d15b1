"""Classes that form a tree."""
