"""The encoders of dates and of times of day."""

import numpy as np

from manyclass.data.dates import DAY, FIRST_YEAR, UNKNOWN_ORDER, order_of, parse_dates, parse_times
from manyclass.data.table import Column
from manyclass.features.tabular.encoders import SCALED_FIELDS, Scaled, refuse_unread
from manyclass.format.schema import Schema, Value, adding

CYCLES = {"month": np.arange(1, 13), "weekday": np.arange(1, 8), "hour": np.arange(24)}
_NAMES = {
    "month": "January February March April May June July August September October November December",
    "weekday": "Monday Tuesday Wednesday Thursday Friday Saturday Sunday",
}


def _months(seconds: np.ndarray) -> np.ndarray:
    """The month of each moment, from 0 for January."""
    return seconds.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64) % 12


class Cyclic(Scaled):
    """A number of seconds, and flags for its place in some cycles of the calendar."""

    @property
    def units(self) -> tuple[str, ...]:
        raise NotImplementedError

    def format_value(self, seconds: float) -> str:
        raise NotImplementedError

    def cycles(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """Each moment's place in each cycle, or NaN."""
        seconds = np.nan_to_num(values).astype(np.int64)
        places = {
            "month": _months(seconds) + 1,
            "weekday": (seconds // DAY + 3) % 7 + 1,  # 1970 began on a Thursday
            "hour": seconds % DAY // 3600,
        }
        return {unit: np.where(np.isnan(values), np.nan, places[unit]) for unit in self.units}

    def place_name(self, unit: str, value: np.ndarray) -> str:
        """One moment's place in a cycle, as a reader would say it."""
        if np.isnan(place := self.cycles(value)[unit][0]):
            return "unknown"
        return _NAMES[unit].split()[int(place) - 1] if unit in _NAMES else f"{place:.0f}"

    def _features(self, values: np.ndarray) -> np.ndarray:
        flags = [places[:, None] == CYCLES[unit] for unit, places in self.cycles(values).items()]
        return np.hstack([super()._features(values), *flags])

    def feature_names(self) -> list[str]:
        return super().feature_names() + [f"{self.name} {unit}={n}" for unit in self.units for n in CYCLES[unit]]


class Date(Cyclic):
    """The moment itself, and flags for its month, weekday and, if training had times, hour."""

    type_name = "date"
    schema = Schema(
        "date-column",
        2,
        SCALED_FIELDS | {"order": Value(str), "has_times": Value(bool), "first_year": Value(int)},
        {1: adding(first_year=1976)},  # which took two digits for a year within fifty of 2026
    )

    def __init__(self, name: str, order: str = UNKNOWN_ORDER) -> None:
        super().__init__(name)
        self.order, self.first_year = order, FIRST_YEAR

    @property
    def units(self) -> tuple[str, ...]:
        return ("month", "weekday", "hour")[: 2 + self.has_times]

    def format_value(self, seconds: float) -> str:
        return str(np.datetime64(int(seconds), "s").astype("datetime64[s]" if self.has_times else "datetime64[D]"))

    def values(self, column: Column, learn: bool) -> np.ndarray:
        if column.kind == "M":
            seconds = column.cells.astype("datetime64[s]")
            values = np.where(np.isnat(seconds), np.nan, seconds.astype(np.float64))
        else:
            values = np.floor(self._parsed(column, learn))
        if learn:
            self.has_times = bool((values % DAY > 0).any())
        return values

    def _parsed(self, column: Column, learn: bool) -> np.ndarray:
        """Each row's seconds since 1970. Raises `InputError` if the order of day and month cannot be told."""
        cells, places = column.distinct
        shown, doubtful = column.once(order_of)
        known = shown or column.locale.date_order
        order = (self.order or known) if learn else (known or self.order)
        if shown != self.order:  # the file differs from training, which a later batch or column may not show
            column.locale.date_order = column.locale.date_order or shown
        if doubtful and not order:
            remedy = "Give the column the type date-dmy or date-mdy, or write" if learn else "Write"
            raise column.error(
                np.argmax(places == cells.index(doubtful)),
                f"which is ambiguous: day or month may come first. {remedy} its dates as 2025-12-31. "
                "For a file, --date-order dmy or mdy settles it.",
            )
        if learn:
            self.order = order
        values = column.once(parse_dates, order, self.first_year)
        refuse_unread(column, values, "which is not a date like the others. Write it as 2025-12-31, or leave it empty.")
        return values[places]


class Time(Cyclic):
    """The seconds since midnight, and flags for the hour."""

    type_name = "time"
    schema = Schema("time-column", 1, SCALED_FIELDS)
    units = ("hour",)

    def format_value(self, seconds: float) -> str:
        minutes, rest = divmod(int(seconds), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{rest:02}"

    def values(self, column: Column, learn: bool) -> np.ndarray:
        values = np.floor(column.once(parse_times))
        refuse_unread(column, values, "which is not a time of day. Write it as 23:59 or 23:59:59, or leave it empty.")
        return values[column.distinct[1]]


class Calendar(Date):
    """A date's weekday and hour, and its month if training spans a year; but not the moment, since later rows differ.

    Its value is the first moment of 2001 that is alike in those.
    """

    type_name = "calendar"
    schema = Schema("calendar-column", 1, Date.schema.fields | {"has_months": Value(bool)})
    has_months = True

    @property
    def units(self) -> tuple[str, ...]:
        return super().units[not self.has_months :]

    def format_value(self, seconds: float) -> str:
        return " ".join(f"{unit} {self.place_name(unit, np.array([seconds]))}" for unit in self.units)

    def values(self, column: Column, learn: bool) -> np.ndarray:
        values = super().values(column, learn)
        if learn:
            self.has_months = bool(np.fmax.reduce(values) - np.fmin.reduce(values) > 365 * DAY)
        months = _months(np.nan_to_num(values).astype(np.int64))
        starts = (np.datetime64("2001-01") + months * self.has_months).astype("datetime64[s]").astype(np.int64)
        return starts + (values - starts) % (7 * DAY)
