"""The label tree, for thousands of classes."""
