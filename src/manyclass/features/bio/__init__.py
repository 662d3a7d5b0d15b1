"""K-mer features of protein and DNA sequences."""
