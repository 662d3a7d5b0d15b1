"""Weka's ARFF. The parser is ours: SciPy's takes no sparse rows or strings, and liac-arff no dates or row weights."""
