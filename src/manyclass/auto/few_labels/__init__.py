"""Learning from few labels: the classes' names as examples, and self-training on rows without a label."""
