"""The model file: schemas of saved state, and the archive that holds it. NumPy only."""
