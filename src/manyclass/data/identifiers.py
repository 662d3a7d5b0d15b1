"""Telling counters, ids, groups and times from columns that measure something."""

import re

import numpy as np

MIN_ROWS = 20  # in fewer, all values may differ by chance

_IDS = "id|uuid|guid|key"
_NUMBERS = "no|nr|num|number|#"
_NUMBERED = "ref|reference|serial|seq|counter|ticket|order|invoice|case|record"
_GROUPS = (
    "customer|client|user|patient|account|speaker|subject|author|writer|session|household|device|member|person"
    "|participant|student|employee|merchant|vendor|supplier|seller|thread|conversation"
)
_ID_NAME = re.compile(rf"(?:^| )(?:{_IDS})$|^id |^unnamed|^(?:{_GROUPS}|{_NUMBERED}|row)id$")
# A noun counts only by itself, or before a word for an id: "days since order" and "spend per customer" measure.
_NUMBERING_NAME = re.compile(rf"(?:^| )(?:{_NUMBERS}|index|idx|row|ref)$|^(?:{_NUMBERED})(?:{_NUMBERS})?$")
_TIME_NAME = re.compile(r"(?:^| )(?:timestamp|ts|date|datetime|epoch|created|at)$")
_DATE_NAME = re.compile(
    r"(?:^|(?<!to) )(?:(?:start|end|birth|due)?date|datetime|timestamp|dob|\w*datum|fecha)$|^(?:date|fecha) "
    r"|^(?:day|due|opened|closed|created|updated|modified)$|ed (?:at|on)$"
)
_PERIOD_NAME = re.compile(r"(?:^| )(?:time|day|week|month|quarter|year|period)$")
_GROUP_NAME = re.compile(rf"^(?:{_GROUPS})$|(?:^| )(?:{_GROUPS}) ?(?:{_IDS}|{_NUMBERS}|name|code)$")


def _words(name: str) -> str:
    """The name's words in lower case, so that ticketNo. and TICKET_NO are equal."""
    return " ".join(re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def names_id(name: str) -> bool:
    """Whether a column's name says that it holds ids."""
    return bool(_ID_NAME.search(_words(name)))


def names_numbering(name: str) -> bool:
    """Whether a name such as "ticket_no" or "index" suggests an id, though a measurement could have it."""
    return bool(_NUMBERING_NAME.search(_words(name)))


def names_group(name: str) -> bool:
    """Whether a column's name, such as "patient_id", says that it groups the rows."""
    return bool(_GROUP_NAME.search(_words(name)))


def names_date(name: str) -> bool:
    return bool(_DATE_NAME.search(_words(name)))


def names_time(name: str) -> bool:
    """Whether a column's name is that of a timestamp, or of a period such as "week"."""
    return bool(_TIME_NAME.search(_words(name)) or _PERIOD_NAME.search(_words(name)))


def holds_times(name: str, values: np.ndarray) -> bool:
    """Whether a column that `names_time` says when each row came. A "day" or "time" must also order the rows."""
    steps = np.diff(values)
    return bool(_TIME_NAME.search(_words(name)) or (steps >= 0).all() or (steps <= 0).all())


def is_counter(name: str, values: np.ndarray) -> bool:
    """Whether whole numbers were counted out, in whatever order, and perhaps with gaps, repeats or fresh starts.

    Between sorted draws from any distribution, neighbouring spacings are about independent and exponential, so that
    |a - b| / (a + b) is 0.5 on average. A counter's are more regular than that, and keep their size.
    """
    if len(values) < MIN_ROWS or _TIME_NAME.search(_words(name)):  # regular times are measured as dates are
        return False
    spacings = np.diff(np.sort(values))
    sums = spacings[1:] + spacings[:-1]
    unevenness = np.divide(np.abs(np.diff(spacings)), sums, out=np.ones(len(sums)), where=sums > 0).mean()
    if unevenness < 0.5 - max(1.4 / len(sums) ** 0.5, 0.02):
        slowest, *_, fastest = sorted(np.quantile(part, 0.75) for part in np.array_split(spacings, 3))
        if fastest <= 3 * slowest:
            return True
    # The index of frames that were joined starts again. An hour or a place in a sequence does so far more often.
    return bool(np.mean(np.diff(values) == 1) > 0.98 and np.count_nonzero(spacings) > len(values) / 20)
