"""Telling a table's rows from its title, header, units, notes and totals, whatever its format.

- There is no header if the first row has numbers above numbers, or cells that recur below.
- Up to three rows below the header are skipped if they have words above numbers, as units do, or only dashes.
- Up to three last rows are totals if they hold the columns' sums, means or counts (checked up to 500,000 cells), or if
  a new word such as "Total" stands alone or beside a number far above the others.
- A note is words alone in a first column of numbers or dates. After the last row it is also a line like "Source: ...",
  a lone sentence in a column of names, or lone cells below an empty row.
"""
