"""A table's columns as features, with an encoder for each type."""
