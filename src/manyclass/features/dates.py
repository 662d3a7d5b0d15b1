"""Dates as people type them, to seconds since 1970. A time without a zone counts as UTC."""

import re
from datetime import UTC, datetime

import numpy as np
from dateutil import parser

DAY_FIRST, MONTH_FIRST, UNKNOWN_ORDER = "dmy", "mdy", ""

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY, _YEAR = r"\d{1,2}(?:st|nd|rd|th)?", r"(?:\d{4}|\d\d)"
_DATE = re.compile(
    rf"(?:[a-z]{{3,9}},\ )?(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d{{4}}[-\ ]{_MONTH}[-\ ]\d\d?"
    rf"|(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark){_YEAR}"
    rf"|{_DAY}\.?[-/\ ]?{_MONTH},?[-/\ ]?{_YEAR}|{_MONTH}\ {_DAY},?\ {_YEAR})"
    r"(?:(?:t|,?\ )\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:\ ?[ap]m)?\ ?(?:z|utc|gmt|[+-]\d\d(?::?\d\d)?)?)?",
    re.IGNORECASE,
)
_COUNTED = re.compile(r"[2-5][0-9]{4}|(?:19|20)[0-9]{6}|[0-9]{12,13}")
_EXCEL_1970 = 25_569


def looks_like_date(cell: str) -> bool:
    return _DATE.fullmatch(cell) is not None


def order_of(cells: list[str]) -> tuple[str, str | None]:
    """Whether day or month comes first, if the cells show it; and if they do not, a cell for which it matters."""
    numeric = [match for cell in cells if (match := _DATE.fullmatch(cell)) and match["first"]]
    if any(int(match["first"]) > 12 for match in numeric):
        return DAY_FIRST, None
    if any(int(match["second"]) > 12 for match in numeric):
        return MONTH_FIRST, None
    if any(match["mark"] == "." for match in numeric):  # no country writes month.day.year
        return DAY_FIRST, None
    return UNKNOWN_ORDER, next((match[0] for match in numeric if int(match["first"]) != int(match["second"])), None)


def parse_dates(cells: list[str], order: str) -> np.ndarray:
    """NaN for a cell that is no date in that order."""
    return np.array([_seconds(cell, order) for cell in cells], np.float64)


def _counted(digits: str) -> float:
    """As 20251231, or as days since 1900 (Excel) or milliseconds since 1970 (JSON). Only a known date is read so."""
    if len(digits) == 8:
        return _seconds(f"{digits[:4]}-{digits[4:6]}-{digits[6:]}", "")
    return int(digits) / 1000 if len(digits) > 8 else (int(digits) - _EXCEL_1970) * 86_400.0


def _seconds(cell: str, order: str) -> float:
    if _COUNTED.fullmatch(cell):
        return _counted(cell)
    match = _DATE.fullmatch(cell)
    if match is None or (match["first"] and int(match["second" if order == DAY_FIRST else "first"]) > 12):
        return np.nan
    try:
        if len(cell) >= 10 and cell[4] == cell[7] == "-" and cell[10:11] in ("", "T"):  # a hundred times faster
            moment = datetime.fromisoformat(cell)
        else:
            moment = parser.parse(cell, dayfirst=bool(match["first"]) and order == DAY_FIRST)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return np.nan
