"""One pass over a batch, for `partial_fit`."""
