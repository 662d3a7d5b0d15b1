"""A verb's table of results, on its way to a file or the terminal."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from manyclass.cli.output import console
from manyclass.utils.errors import InputError, listed


def check_kept(kept: Iterable[str], own: Iterable[str]) -> None:
    if clashes := set(kept) & set(own):
        raise InputError(f"--keep {listed(clashes)} clashes with a column of the output. Rename it in the data.")


def write_table(batches: Iterable[tuple[list[Any], Any]], output: Path | None, raw_cells: bool) -> None:
    """Each batch has the columns to keep, which come first, and a Polars frame of results."""
    import polars as pl

    from manyclass.io.writers import is_typed, write_tables
    from manyclass.workflows.predictions import kept_series

    def joined(kept: list[Any], results: pl.DataFrame) -> pl.DataFrame:
        check_kept((column.name for column in kept), results.columns)
        whole = pl.DataFrame([*(kept_series(column, is_typed(output), raw_cells) for column in kept), *results])
        if output is None and sys.stdout.isatty():
            shown = whole.with_columns(pl.col(pl.String).map_elements(console.printable, pl.String))
            return shown.rename(console.printable)
        return whole

    write_tables((joined(*batch) for batch in batches), output)
