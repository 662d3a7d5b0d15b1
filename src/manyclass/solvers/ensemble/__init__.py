"""Ensembles of histogram trees, each of which serves all classes: gradient boosting and random forests.

The two differ only in their leaves, and in a row's sketch: eight numbers that stand for its gradient and mass.

    compute.binning     values to bytes; a fitted model keeps only the columns and edges that its splits use
    sampling            a tree's rows, with their bins side by side, so that a node reads one cache line a row
    objective, forest   sketches, of drawn rows only, and leaves
    histogram           a node's sums: one vector addition for any number of classes
    splitting           its best split, sixteen thresholds at once
    grower              the tree; a few columns a node cost about what subtracting a sibling's histograms would
    compute.trees       applying trees, in training too

Boosting's rounds are in `boosting`, and its work on a block of rows in `scored_rows`. Those rows lie `in_memory`, or
`in_parts` on a disk or a cluster. A sample that is too large for one process stays in its parts: `summed_histograms`
adds up their histograms for the grower's search, and `summed_growth` asks for those of many nodes at once.

Every split is one range of bytes, so categories are never parted into arbitrary sets. `target_statistics` serves where
they are many.
"""
