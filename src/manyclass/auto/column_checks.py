"""What the columns, taken one at a time, reveal about the labels and the rows."""

from collections import Counter

import numpy as np

from manyclass.core.folds import repeat_by_chance
from manyclass.core.outcomes import Outcomes
from manyclass.data.identifiers import names_id, names_numbering
from manyclass.data.numbers import is_missing_word
from manyclass.data.table import Column, Table, twin_spellings
from manyclass.features.tabular.column_types import CONSTANT, ID, guess_type
from manyclass.utils.errors import InputError, counted, listed, quoted, warn

_SAMPLE_ROWS, _HEAD_ROWS = 5000, 100
_MIN_REPEATS = 20
_LEAK_LAMBDA = 0.98
_SEPARATORS = "|;,>/"


def check_learnable(table: Table, given: dict[str, str] | None) -> None:
    """Refuse a table whose columns are all constant, empty, counters or ids."""
    typed, useless = {column.name for name in given or {} if (column := table.find(str(name))) is not None}, []
    for column in table.columns:
        head = column.take(np.arange(min(_HEAD_ROWS, len(column))))
        if len(table) < 2 or guess_type(head, may_be_id=True) == "text":
            return
        kind = guess_type(column, may_be_id=table.has_names and column.name not in typed)
        # Words that all differ may be codes whose parts tell the class, unless they are named as ids.
        is_named = names_id(column.name) or names_numbering(column.name)
        is_id = kind == ID and (is_named or column.plain_numbers is not None)
        if not (is_id or kind == CONSTANT or (kind == "category" and all(map(is_missing_word, column.distinct[0])))):
            return
        useless.append(f"{quoted(column.name)} is {'a counter or an id' if is_id else 'empty or always the same'}")
    more = f", and so on for {len(useless) - 3:,} more" * (len(useless) > 3)
    raise InputError(
        f"There is no column to learn from: {'; '.join(useless[:3])}{more}. "
        "Add one, or give a type to one that was taken for an id."
    )


def warn_of_leaks(table: Table, types: dict[str, str], codes: np.ndarray, count_copies: bool) -> None:
    """Warn of a column that determines the label or is determined by it, since new rows seldom have such a one.

    In a table of repeated rows every fine column tells the class, so copies count only where they come by chance.
    """
    candidates = [column for column in table.columns if types[column.name] not in ("id", "constant")]
    if len(candidates) < 2:
        return
    rows = np.sort(np.random.default_rng(0).permutation(len(codes))[:_SAMPLE_ROWS])
    cells = np.array([codes[rows], *(_value_codes(column.take(rows)) for column in candidates)], np.int32)
    if not count_copies:
        cells = cells[:, list({row.tobytes(): at for at, row in enumerate(cells.T)}.values())]
    for column, values in zip(candidates, cells[1:], strict=True):
        if _predictability(cells[0], by=values) >= _LEAK_LAMBDA:
            finding = "its value alone tells the class"
        elif types[column.name] in ("category", "text") and _predictability(values, by=cells[0]) >= _LEAK_LAMBDA:
            finding = "each class has its own fixed value of it"
        else:
            continue
        warn(
            f"Column {quoted(column.name)} may give the label away: {finding}. "
            "If new rows will not have it, leave it out (--ignore)."
        )


def warn_of_twin_labels(classes: np.ndarray) -> None:
    """Warn of labels that differ only in case, spacing or the like."""
    if twins := twin_spellings(classes.tolist()):
        others = f", and {counted(len(twins) - 1, 'more such set')}" if len(twins) > 1 else ""
        warn(
            f"Some labels differ only in case, spacing or the like: {listed(twins[0])}{others}. "
            "They are kept apart; spell them alike if they are one class."
        )


def hint_at_separators(labels: Column) -> None:
    """Warn of labels that look like sets, whose parts recur in any place, or like paths, whose steps keep theirs."""
    cells = labels.distinct[0]
    for mark in _SEPARATORS:
        joined = [[part.strip() for part in cell.split(mark)] for cell in cells if mark in cell]
        if len(joined) < max(2, 0.3 * len(cells)):
            continue
        uses = Counter(part for cell in cells for part in {part.strip() for part in cell.split(mark)})
        reused = np.mean([uses[part] > 1 for parts in joined for part in parts])
        if mark == "|" or reused > 0.75:
            remedy = f"If a row can have several labels, add --label-separator '{mark}'."
        elif mark != "," and len({parts[0] for parts in joined}) <= len(joined) / 2:
            remedy = f"If they are paths in a tree, add --path-separator '{mark}'."
        else:
            continue
        example = next(cell for cell in cells if mark in cell)
        warn(f"Many labels hold {quoted(mark)}, as {quoted(example)} does, and each is taken as one class. {remedy}")
        return


def copies_are_chance(used: list[Column]) -> bool:
    """Whether these columns allow so few different rows that copies are independent."""
    return repeat_by_chance((int(_value_codes(column).max()) + 1 for column in used), len(used[0]))


def looks_trained_on(outcomes: Outcomes, accuracy: float) -> bool:
    """Whether rows have under half the mistakes that `accuracy` foretells, and far too few for chance."""
    expected, found = (len(outcomes.true) * (1 - fraction) for fraction in (accuracy, outcomes.accuracy()))
    return bool(found < expected / 2 and expected - found > 4 * expected**0.5)


def _value_codes(column: Column) -> np.ndarray:
    numbers = column.plain_numbers
    return column.distinct[1] if numbers is None else np.unique(numbers, return_inverse=True)[1]


def _predictability(values: np.ndarray, by: np.ndarray) -> float:
    """Goodman and Kruskal's lambda: the fraction of wrong guesses at `values` that knowing `by` prevents.

    The first row of each group cannot be guessed, so it does not count.
    """
    size = values.max() + 1
    pairs, counts = np.unique(by.astype(np.intp) * size + values, return_counts=True)
    commonest = np.zeros(by.max() + 1, np.intp)
    np.maximum.at(commonest, pairs // size, counts)
    repeats = len(values) - np.count_nonzero(commonest)
    blind_errors = repeats * (1 - np.bincount(values).max() / len(values))
    if repeats < len(values) / 2 or blind_errors < _MIN_REPEATS:
        return 0.0
    return float(1 - (len(values) - commonest.sum()) / blind_errors)
