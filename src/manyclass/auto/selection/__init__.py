"""Choosing among the model families.

Samples start at 900 rows, and linear families alone need none. On a table, boosting always reaches all rows. The
network joins on all rows, unless a sample is already solved or over 500 columns outnumber the rows. Beside a text, the
forest, the kernel and the tree go on only while they clearly lead.

The trials of TF-IDF on counts, of other n-grams and of the elastic net are left out if the user names an estimator or a
parameter, or the rows are out of core. There is no blend for label sets or sequences, out of core, once time runs out,
or with under 100 held-out rows.
"""
