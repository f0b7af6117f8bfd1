"""Converts the text of a spreadsheet's cell, such as a date, to a field's value."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, tzinfo
from typing import Any
from unicodedata import normalize

from dateutil import parser, tz
from django.utils import dateformat
from django.utils.text import get_text_list
from django.utils.translation import gettext

from memgov.core.errors import InvalidError
from memgov.core.inputs import parse_json
from memgov.ingest.imports.records import quoted

# The possible orders of day, month and year. One order applies to the whole file.

ORDERS = ("dmy", "mdy", "ymd")
MAX_DATE_LENGTH = 60

_NUMERIC = re.compile(r"(\d{1,2})([./-]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?!\d)")
_HAN = re.compile(r"(\d{4}) ?[年.] ?(\d{1,2}) ?[月.] ?(\d{1,2}) ?日?")
_UNIX = re.compile(r"(\d{9,10}(\.\d+)?)|(\d{12,13})")
# dateutil reads GMT+2 as POSIX does: two hours behind.
_ZONE_BEFORE_OFFSET = re.compile(r"(GMT|UTC) ?(?=[+-]\d)", re.IGNORECASE)
_UNAMBIGUOUS_ORDER = re.compile(
    r"^\d{4}\D|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE
)
_DEFAULTS = [datetime(2000, 1, 1), datetime(2004, 3, 3)]  # noqa: DTZ001

TIMES = ("created_at", "expires_at")
# Stands for a formula that was saved without its result, also in a report of refused rows.
UNCALCULATED = "#UNCALCULATED!"

_MISSING_VALUES = {"null", "none", "nan", "nat", "n/a", "na", "-", "–", "—", "\\n"}
_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!"}
_FLAGS = dict.fromkeys(["true", "yes", "y", "1", "x", "wahr", "ja", "vrai", "oui", "是"], True)
_FLAGS |= dict.fromkeys(["false", "no", "n", "0", "falsch", "nein", "faux", "non", "否"], False)
_LIST_SEPARATOR = re.compile(r"[,;|\n，；、]")

# In these fields "None" may be real text or a name. Dropping a subject would show the memory to
# every user.
_VERBATIM = ("content", "subject")


def _interpretations(text: str) -> dict[str, date]:
    """Return the day that a date such as 03/04/2026 means in each order that fits it."""
    by_order = {}
    if match := _NUMERIC.match(text):
        for order in ORDERS[:2] if len(match[4]) == 4 else ORDERS:
            part = dict(zip(order, map(int, match.group(1, 3, 4)), strict=True))
            # As spreadsheets read a year of two digits.
            century = 0 if part["y"] > 99 else 2000 if part["y"] < 50 else 1900
            with suppress(ValueError):
                by_order[order] = date(century + part["y"], part["m"], part["d"])
    return by_order


def _format_day(day: date) -> str:
    # Translators: a date in the format of Django's `date` filter.
    return dateformat.format(day, gettext("j F Y"))


def _on_line(text: str, line: int) -> str:
    return gettext("%(text)s on line %(line)s") % {"text": quoted(text), "line": line}


def detect_date_order(dates: Iterable[tuple[int, str]], chosen: str) -> str:
    """Return the one order that fits every date, or raise InvalidError.

    `dates` holds (line, text) pairs. It is always consumed to the end.
    """
    orders, decided_by, all_dotted = set(ORDERS), "", True
    examples: dict[frozenset[str], tuple[int, str]] = {}
    for line, text in dates:
        if chosen or not (by_order := _interpretations(text)):
            continue
        all_dotted &= "." in text[:3]
        if not orders & by_order.keys():
            raise InvalidError.of(
                "date_order",
                gettext(
                    "%(one)s and %(other)s put day and month in different orders. Write them "
                    "alike, as 2026-04-03."
                )
                % {"one": decided_by, "other": _on_line(text, line)},
            )
        if orders - by_order.keys():
            orders, decided_by = orders & by_order.keys(), _on_line(text, line)
        for one in by_order:
            for other in (other for other in by_order if by_order[other] != by_order[one]):
                examples.setdefault(frozenset((one, other)), (line, text))
    # Locales that write 03.04.2026 put the day first.
    if not chosen and all_dotted and "dmy" in orders:
        return "dmy"
    if ambiguous := [example for pair, example in examples.items() if pair <= orders]:
        line, text = min(ambiguous)
        days = [
            f"{o} ({_format_day(day)})" for o, day in _interpretations(text).items() if o in orders
        ]
        raise InvalidError.of(
            "date_order",
            gettext("The date %(text)s on line %(line)s is ambiguous. Choose %(orders)s.")
            % {"text": quoted(text), "line": line, "orders": get_text_list(days)},
        )
    return chosen or min(orders)


def _zone(name: str | None, offset: int | None) -> tzinfo | None:
    if name and offset is None:
        raise InvalidError(
            gettext("%(name)s may be several time zones: write its offset.")
            % {"name": quoted(name)}
        )
    return None if offset is None else tz.tzoffset(None, offset)


def _parse(text: str, order: str) -> datetime:
    if unix := _UNIX.fullmatch(text):
        return datetime.fromtimestamp(float(text) / (1000 if unix[3] else 1), UTC)
    if numeric := _NUMERIC.match(text):
        text = f"{_interpretations(text)[order]}{text[numeric.end() :]}"
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    text = _ZONE_BEFORE_OFFSET.sub("", _HAN.sub(r"\1-\2-\3 ", text))
    # Without a month's name or the year first, dateutil would guess the order.
    if len(text) > MAX_DATE_LENGTH or not _UNAMBIGUOUS_ORDER.search(text):
        raise ValueError
    # It also fills in what is missing, which shows as a difference between two defaults.
    (at,) = {parser.parse(text, default=default, tzinfos=_zone) for default in _DEFAULTS}
    return at


def read_time(text: str, order: str) -> str:
    """Parse a cell's date and time, and return it in ISO 8601."""
    try:
        return _parse(text, order).isoformat()
    except (ValueError, KeyError, ArithmeticError):
        if re.fullmatch(r"\d{5}([.,]\d+)?", text):
            raise InvalidError(
                gettext("This is a day's serial number. Format it as a date.")
            ) from None
        if _NUMERIC.match(text):
            raise InvalidError(
                gettext("This is no date in the order %(order)s. Write it as 2026-04-03 09:30.")
                % {"order": order}
            ) from None
        raise InvalidError(gettext("This is no date. Write it as 2026-04-03 09:30.")) from None


def _share(text: str) -> Any:
    """Parse a share such as 0,5 or 50%. Other text is left for the draft's validation to reject."""
    # It is at most 1, so a comma never separates thousands.
    number = normalize("NFKC", text).replace(",", ".")
    try:
        return float(number[:-1]) / 100 if number.endswith("%") else float(number)
    except ValueError:
        return text


def _flag(text: str) -> Any:
    return _FLAGS.get(text.casefold(), text)


def _list(text: str) -> Any:
    if text.startswith("["):
        return parse_json(text)
    return [item for item in map(str.strip, _LIST_SEPARATOR.split(text)) if item]


READERS: dict[str, Callable[[str], Any]] = {
    "content": str,
    "subject": str,
    "agent": str,
    "conversation": str,
    "task": str,
    "speaker": str,
    "event": str,
    "tags": _list,
    "importance": _share,
    "confidence": _share,
    "protected": _flag,
    "ttl_class": str,
    "created_at": str,
    "expires_at": str,
    "external_id": str,
    "entity": str,
    "attribute": str,
    "mentions": _list,
    "derived_from": _list,
    "relations": parse_json,
    "metadata": parse_json,
    "usage": parse_json,
}


def is_missing(name: str, text: str) -> bool:
    return not text or (name not in _VERBATIM and text.casefold() in _MISSING_VALUES)


def is_error(text: str) -> bool:
    """Return whether the text is the error value of a failed formula, such as #N/A."""
    return text in _ERRORS
