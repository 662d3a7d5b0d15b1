"""Setting new rows, without labels, beside those that a model's promises rest on."""
