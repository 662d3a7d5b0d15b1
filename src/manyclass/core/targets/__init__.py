"""One class for each kind of label: its checks, codes, weights and folds."""
