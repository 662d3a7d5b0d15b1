"""The algorithms that fit models, one a file: arrays in, arrays and a certificate out."""
