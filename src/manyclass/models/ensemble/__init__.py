"""Ensembles of trees: their estimators, the rows that they learn from, and their fitted parts.

Bins have about equal weight, and wide gaps get edges too, so that rare extreme values stay apart. Past 131,072 rows an
even sample places the edges, so the order of the rows has a slight say. Of a text, the most informative n-grams are
binned too: one for every 32 rows, up to 1,024. Binned rows take two bytes a cell, or one past half a million rows, and
scores four bytes for each row and class.

Boosting's held-out rows also choose a temperature. If they are over a twentieth of all rows, the last fifth of the
trees is then grown again on all rows, and a few are added.
"""
