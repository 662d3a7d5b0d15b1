"""One race a file. Its `run()` yields `Row`s; its docstring is its title and method on the page."""
