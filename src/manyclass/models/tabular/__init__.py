"""What classifiers of raw tables share."""
