"""Cross-validated search for hyper-parameters."""
