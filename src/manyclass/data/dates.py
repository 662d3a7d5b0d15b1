"""Parsing dates to seconds since 1970, and times of day to seconds since midnight. Without a zone, a time is UTC."""

import contextlib
import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np
from dateutil import parser

DAY_FIRST, MONTH_FIRST, UNKNOWN_ORDER = "dmy", "mdy", ""
FIRST_YEAR = 1950  # of the hundred that two digits stand for, as in e-mail's RFC 5322
DAY = 86_400

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY, _YEAR = r"\d{1,2}(?:st|nd|rd|th)?", r"(?:\d{4}|\d\d)"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[ap]\.?m\.?(?![a-z]))?"
_NAME, _OFFSET = r"(?:z|utc?|(?-i:[A-Z]{1,4}T|MSK|MES?Z))", r"[+-]\d\d?(?::?\d\d)?"
_ZONE = rf"(?:(?:{_NAME} ?)?{_OFFSET}(?: {_NAME}| \([a-z ]+\))?|{_NAME}|\({_NAME}\))?(?: ?\[?[a-z]+/[\w/+-]+\]?)?"
_WEEKDAY = r"(?:[a-z]{3,9}, |(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.? )?"
_DATE = re.compile(
    rf"{_WEEKDAY}(?:(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d{{4}}[- ]{_MONTH}[- ]\d\d?"
    rf"|(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark){_YEAR}"
    rf"|{_DAY}\.?[-/ ]?{_MONTH},?[-/ ]?{_YEAR}|{_MONTH}  ?{_DAY},? {_YEAR})"
    rf"(?:(?P<gap>[t:]|,? (?:at )?){_CLOCK}\s?(?P<zone>{_ZONE}))?"
    rf"|{_MONTH}  ?\d\d? {_CLOCK} ?(?P<inner_zone>{_ZONE}) \d{{4}})",  # as Unix and Twitter write it
    re.IGNORECASE,
)
_TIME = re.compile(
    r"(?P<hour>\d{1,3})(?::(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?|(?=\s?[ap]))"
    rf"(?:\s?(?P<half>[ap])\.?m\.?)?\s?(?:{_NAME}|(?<=:\d\d:\d\d)[+-]\d\d(?::?\d\d)?)?",
    re.IGNORECASE,
)
_COUNTED = re.compile(r"[1-9][0-9]{4}(?:\.[0-9]+)?|(?:19|20)[0-9]{6}|[0-9]{12,13}")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:[\d:.]+)?")
_PLAIN_ISO_LINES = re.compile(r"(?:[1-9]\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?)?\n|\n)*+", re.ASCII)
_EXCEL_1970 = 25_569
# Hours east of UTC. Where zones share a name, the one that most data mean. Any other name counts as UTC.
_ZONES = {
    name: hours
    for hours, names in {
        -10: "HST", -9: "AKST", -8: "PST AKDT", -7: "MST PDT", -6: "CST MDT", -5: "EST CDT", -4: "AST EDT",
        -3: "ADT BRT", 1: "BST CET MEZ WAT WEST", 2: "CEST MESZ EET SAST CAT", 3: "EEST MSK EAT", 5: "PKT", 5.5: "IST",
        7: "ICT", 8: "AWST HKT SGT", 9: "JST KST", 9.5: "ACST", 10: "AEST", 10.5: "ACDT", 11: "AEDT",
        12: "NZST", 13: "NZDT",
    }.items()
    for name in names.split()
}  # fmt: skip


def looks_like_date(cell: str) -> bool:
    return _DATE.fullmatch(cell) is not None


def order_of(cells: list[str]) -> tuple[str, str | None]:
    """Whether day or month comes first, if the cells show it; and if they do not, a cell for which it matters."""
    matches = (_DATE.fullmatch(cell) for cell in cells if not cell[:4].isdigit())
    numeric = [match for match in matches if match and match["first"]]
    if any(int(match["first"]) > 12 for match in numeric):
        return DAY_FIRST, None
    if any(int(match["second"]) > 12 for match in numeric):
        return MONTH_FIRST, None
    if any(match["mark"] == "." for match in numeric):  # no country writes month.day.year
        return DAY_FIRST, None
    return UNKNOWN_ORDER, next((match[0] for match in numeric if int(match["first"]) != int(match["second"])), None)


def parse_dates(cells: list[str], order: str, first_year: int = FIRST_YEAR) -> np.ndarray:
    """Seconds since 1970, or NaN for no date in that order. Two-digit years fall in the century from `first_year`."""
    if _PLAIN_ISO_LINES.fullmatch("\n".join([*cells, ""])):
        with contextlib.suppress(ValueError):  # one is no day of the calendar
            return (np.array(cells, "datetime64[s]") - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    reader = _parser(first_year)
    return np.array([_seconds(cell, order, reader) for cell in cells], np.float64)


def parse_times(cells: list[str]) -> np.ndarray:
    """Seconds since midnight, or NaN for no time. Zones are ignored, and a time past 24:00 is a duration."""
    return np.array([_since_midnight(cell) for cell in cells], np.float64)


def _since_midnight(cell: str) -> float:
    if not (match := _TIME.fullmatch(cell)) or not (match["minute"] or match["half"]):
        return np.nan
    hour = int(match["hour"])
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] in "pP")
    return hour * 3600 + int(match["minute"] or 0) * 60 + float((match["second"] or "0").replace(",", "."))


@lru_cache
def _parser(first_year: int) -> parser.parser:
    """dateutil's parser, with two-digit years in the century from `first_year`."""

    class FixedCentury(parser.parserinfo):  # the library's own follows today's date
        def convertyear(self, year: int, century_specified: bool = False) -> int:
            return year if century_specified or year >= 100 else first_year + (year - first_year) % 100

    return parser.parser(FixedCentury())


def _counted(digits: str, reader: parser.parser) -> float:
    """Seconds since 1970 for a known date written as 20251231, as Excel's days or as JSON's milliseconds."""
    if (value := float(digits)) < 1e5:
        return round((value - _EXCEL_1970) * DAY)
    return _seconds(f"{digits[:4]}-{digits[4:6]}-{digits[6:]}", "", reader) if value < 1e8 else value / 1000


def _seconds(cell: str, order: str, reader: parser.parser) -> float:
    """Parse one date to seconds since 1970, or NaN."""
    if _COUNTED.fullmatch(cell):
        return _counted(cell, reader)
    match = _DATE.fullmatch(cell)
    if match is None or (match["first"] and int(match["second" if order == DAY_FIRST else "first"]) > 12):
        return np.nan
    if match["gap"] == ":":  # as in a web server's log
        cell = f"{cell[: match.start('gap')]} {cell[match.end('gap') :]}"
    group = "zone" if match["zone"] else "inner_zone"
    local = (cell[: match.start(group)] + cell[match.end(group) :] if match[group] else cell).strip()
    try:
        if _ISO.fullmatch(local):  # a hundred times faster
            moment = datetime.fromisoformat(local)
        else:
            moment = reader.parse(local, dayfirst=bool(match["first"]) and order == DAY_FIRST, ignoretz=True)
        return moment.replace(tzinfo=_zone(match[group] or "")).timestamp()
    except (ValueError, OverflowError, LookupError, OSError):
        return np.nan


@lru_cache
def _zone(text: str) -> tzinfo:
    """Parse a time zone. dateutil would take some names for this machine's own zone, and GMT+2 for two hours west."""
    if offset := re.search(r"([+-])(\d\d?):?(\d\d)?(?!\d)", text):
        return timezone(int(f"{offset[1]}1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    if "/" in text:
        return ZoneInfo(text.split()[-1].rpartition("[")[2].rstrip("]"))
    return timezone(timedelta(hours=_ZONES[name])) if (name := text.strip("()")) in _ZONES else UTC
