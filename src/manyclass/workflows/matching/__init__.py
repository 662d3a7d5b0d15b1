"""A file's columns as those that a model was trained on, whatever the format of either."""
