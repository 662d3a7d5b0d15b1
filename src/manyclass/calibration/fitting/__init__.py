"""The fits that need a solver or SciPy. Prediction imports nothing from here."""
