"""Word and character n-grams with TF-IDF."""
