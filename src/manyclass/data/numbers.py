"""Parsing numbers and booleans as people type them."""

import re
import unicodedata
from collections.abc import Collection, Iterable

import numpy as np

MISSING_WORDS = frozenset(
    ["", "-", "--", "–", "—", "?", ".", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "none", "missing", "\\n"]
) | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
# Among numbers these are missing too, but as categories they may mean something.
_MISSING_NUMBER_WORDS = frozenset(
    ["unknown", "nil", "undefined", "blank", "(blank)", "(null)", "<null>", "not available", "no data", "---", ".."]
) | {"n.a", "n/d", "n.d.", "nd", "k.a.", "#na", "#nv"}
TRUTH = dict.fromkeys(["true", "t", "yes", "y"], 1.0) | dict.fromkeys(["false", "f", "no", "n"], 0.0)

_CURRENCY = r"(?:usd|eur|gbp|jpy|cny|chf|cad|aud|inr|brl|sek|nok|dkk|pln|kr\.?|zł|kč|(?:r|us|a|c)\$)"
_DECORATION = re.compile(rf"^{_CURRENCY}(?=\s|(?<=\$))|(?<=[\d\s]){_CURRENCY}$|[$€£¥₹₩₽₺₪฿\s]|(?<=\d)['’](?=\d{{3}})")
_WITH_POINT = re.compile(
    r"[+-]?(?:(?:\d+|[1-9]\d{0,2}(?:,\d\d)*(?:,\d{3})+)(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|[+-]?inf(?:inity)?"
)
_POINTED_THOUSANDS = re.compile(r"[+-]?(?:\d{0,3}|[1-9]\d{0,2}(\.\d{3})+)")
_WITH_UNIT = re.compile(r"([-+−]?[.,]?\d(?:[\d.,]|\s\d{3})*+)\s?((?:[^\W\d_]|[°‰/·])[^\d\s_-]{0,11}+(?:(?<=m)[23])?)")
_SAMPLE = 200
_LONGEST = 400  # no float is written longer
_SWAP = str.maketrans(",.", ".,")


def is_missing_word(cell: str) -> bool:
    return cell.casefold() in MISSING_WORDS


def is_missing_number(cell: str) -> bool:
    """Whether a cell among numbers stands for a missing one."""
    return is_missing_word(cell) or cell.casefold() in _MISSING_NUMBER_WORDS


def has_pointed_thousands(cells: Iterable[str]) -> bool:
    """Whether points separate thousands, as in 985, 2.670, 41: decimals would not always have three digits or none."""
    plain = pointed = 0
    for cell in cells:
        if not (match := _POINTED_THOUSANDS.fullmatch(cell)):
            return False
        plain, pointed = plain + (len(cell) > 1 and not match[1]), pointed + bool(match[1])
    return min(plain, pointed) >= 3


def decimal_signs(cells: list[str]) -> set[str]:
    """The decimal signs that a column of numbers proves, with "?" for a cell such as 1,234. Empty if it has words."""
    found = set()
    for cell in cells:
        text = _bare(cell)[0]
        with_point, with_comma = _value(text), _value(text.translate(_SWAP))
        if with_point != with_point and with_comma != with_comma:
            if not is_missing_number(cell):
                return set()
        elif with_point != with_comma:
            found.add("," if with_point != with_point else "." if with_comma != with_comma else "?")
    return found


def units_of(cells: Collection[str]) -> set[str]:
    """The units after these numbers, such as "mm". There are none unless nine in ten filled cells have one."""
    units = [_split_unit(cell)[1] for cell in cells if not is_missing_number(cell)]
    return set(units) - {""} if units.count("") <= len(units) / 10 else set()


def unit_of(cells: list[str]) -> str:
    """The one unit that a sample of these numbers has throughout, or nothing. A currency counts as none."""
    sample = cells[:: 1 + len(cells) // _SAMPLE]
    if len(units := units_of(sample)) != 1 or not parse_numbers(sample, False)[1].any():
        return ""
    return units.pop()


def _split_unit(cell: str) -> tuple[str, str]:
    """Split a cell into its number and its normalised unit: "Years" is "year", but "ms" is not "m"."""
    if len(cell) > _LONGEST or not (match := _WITH_UNIT.fullmatch(cell)):
        return cell, ""
    unit = unicodedata.normalize("NFKC", match[2]).casefold().rstrip(".")
    return match[1], unit.removesuffix("s") if len(unit) > 2 and unit.isalpha() else unit


def parse_numbers(
    cells: list[str], decimal_comma: bool, is_sure: bool = False, unit: str = ""
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Each cell's value, NaN if missing; which cells are no number; and whether the decimal sign was a comma.

    A cell such as 1,234 can be read both ways. It follows the cells that cannot, or failing those `decimal_comma`,
    which the look of the whole column may overrule unless it `is_sure`. Any cell may end in the `unit`.
    """
    if unit:
        cells = [number if own == unit else cell for cell in cells for number, own in [_split_unit(cell)]]
    bare = [_bare(cell) for cell in cells]
    with_point = np.array([_value(text) for text, _ in bare])
    with_comma = np.array([_value(text.translate(_SWAP)) for text, _ in bare])
    comma_only, point_only = np.isnan(with_point) & ~np.isnan(with_comma), np.isnan(with_comma) & ~np.isnan(with_point)
    if comma_only.any() or point_only.any():
        decimal_comma = bool(comma_only.sum() > point_only.sum())
    elif not is_sure and has_pointed_thousands(cells):
        decimal_comma = True
    values = np.where(comma_only | (decimal_comma & ~point_only), with_comma, with_point)
    unreadable = np.isnan(values) & ~np.array([is_missing_number(cell) for cell in cells], bool)
    return values * [factor for _, factor in bare], unreadable, decimal_comma


def _bare(cell: str) -> tuple[str, float]:
    """Strip a cell to its digits and signs. Also return the factor for a percentage, brackets or a trailing minus."""
    if len(cell) > _LONGEST:
        return "", 1.0
    text, factor = _DECORATION.sub("", unicodedata.normalize("NFKC", cell).lower()).replace("−", "-"), 1.0
    if text.startswith("(") and text.endswith(")"):
        text, factor = text[1:-1], -1.0
    elif text.endswith("-") and text[-2:-1].isdigit() and text[0] not in "+-":
        text, factor = text[:-1], -1.0
    return (text[:-1], factor / 100) if text.endswith("%") else (text, factor)


def _value(text: str) -> float:
    return float(text.replace(",", "")) if _WITH_POINT.fullmatch(text) else np.nan
