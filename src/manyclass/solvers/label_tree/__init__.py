"""The shape of a label tree, and the fits of its nodes."""
