"""Find the day, month or year that a query names."""

from contextlib import suppress
from datetime import date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

import regex
from dateutil.relativedelta import relativedelta

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {name[:3]: number for number, name in enumerate(_MONTH_NAMES.split(), 1)}
_MONTH = rf"(?P<month>{'|'.join([*_MONTH_NAMES.split(), 'sept', *_MONTHS])})\b\.?"
_DAY = r"(?P<day>[0-3]?[0-9])(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)[0-9]{2})(?![0-9])"

# The most precise pattern comes first. 03/04/2026 is ignored, because it is ambiguous.
_WRITTEN = [
    regex.compile(pattern)
    for pattern in (
        rf"(?<![0-9]){_YEAR}[-/](?P<month>[0-9]{{1,2}})[-/](?P<day>[0-9]{{1,2}})(?![0-9])",
        rf"(?:{_YEAR}[年년] ?)?(?P<month>[0-9]{{1,2}})[月월](?: ?(?P<day>[0-9]{{1,2}})[日号일])?",
        rf"\b{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?",
        rf"\b{_MONTH} {_DAY}(?:,? ?{_YEAR})?",
        rf"\b{_MONTH},? (?:of )?{_YEAR}",
        rf"\b(?:in|during|of|last|early|late|mid)[ -]{_MONTH}",
        rf"\b(?:in|during|of) {_YEAR}|{_YEAR}[年년]",
    )
]
# A quick check that spares most queries the patterns above.
_MAY_BE_WRITTEN = regex.compile("|".join(["[0-9]", *_MONTHS]))
_RELATIVE = {
    regex.compile(pattern, regex.IGNORECASE): span
    for pattern, span in {
        r"\btoday\b|今天|今日|오늘": ("days", 0),
        r"\byesterday\b|\blast night\b|昨天|昨日|어제": ("days", 1),
        r"\bthis week\b|本周|这周|今週|이번 ?주": ("weeks", 0),
        r"\blast week\b(?! of)|上周|先週|지난 ?주": ("weeks", 1),
        r"\bthis month\b|本月|这个月|今月|이번 ?달": ("months", 0),
        r"\blast month\b(?! of)|上个月|先月|지난 ?달": ("months", 1),
        r"\blast year\b(?! of)|去年|昨年|작년": ("years", 1),
    }.items()
}
_AGO = regex.compile(r"\b([0-9]{1,3}) (day|week|month)s? ago\b", regex.IGNORECASE)
_ANY_RELATIVE = regex.compile("|".join(p.pattern for p in (*_RELATIVE, _AGO)), regex.IGNORECASE)
_LENGTHS = {
    "days": relativedelta(days=1),
    "weeks": relativedelta(weeks=1),
    "months": relativedelta(months=1),
    "years": relativedelta(years=1),
}


class Period(NamedTuple):
    start: datetime
    end: datetime


def named_period(folded: str, *, today: date, zone: tzinfo) -> Period | None:
    """Return the period that a query names, if any. Pass the query through `tokens.fold` first.

    A date without a year means its latest occurrence.
    """
    found = _written(folded, today) or _relative(folded, today)
    if found is None:
        return None
    first, unit = found
    start = datetime.combine(first, time(), zone)
    return Period(start, start + _LENGTHS[unit])


def without_relative_dates(text: str) -> str:
    """Remove words such as "yesterday", which make a query resemble any text in the past tense."""
    return _ANY_RELATIVE.sub(" ", text)


def without_dates(folded: str) -> str:
    """Remove every date from a folded text."""
    for pattern in _WRITTEN:
        folded = pattern.sub(" ", folded)
    return without_relative_dates(folded)


def _written(folded: str, today: date) -> tuple[date, str] | None:
    for pattern in _WRITTEN if _MAY_BE_WRITTEN.search(folded) else ():
        if match := pattern.search(folded):
            year, month, day = map(match.groupdict().get, ("year", "month", "day"))
            number = _MONTHS.get(month[:3]) or int(month) if month else 1
            with suppress(ValueError):  # such as 31 June
                first = date(int(year or today.year), number, int(day or 1))
                if not year and first > today:
                    first -= _LENGTHS["years"]
                return first, "days" if day else "months" if month else "years"
    return None


def _relative(folded: str, today: date) -> tuple[date, str] | None:
    if not _ANY_RELATIVE.search(folded):
        return None
    spans = [span for pattern, span in _RELATIVE.items() if pattern.search(folded)]
    spans += [(f"{unit}s", int(count)) for count, unit in _AGO.findall(folded)]
    unit, back = spans[0]
    current = {
        "days": today,
        "weeks": today - timedelta(today.weekday()),
        "months": today.replace(day=1),
        "years": today.replace(month=1, day=1),
    }
    return current[unit] - _LENGTHS[unit] * back, unit
