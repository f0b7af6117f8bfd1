"""Find the period that a text names, in any of the languages of `date_patterns`."""

import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

import regex
from dateutil.relativedelta import relativedelta

from memgov.text import tokens
from memgov.text.date_patterns import Language, Pattern, languages, simplify

RECENT_DAYS = 14
# Only this many characters at each end of a query are read. The middle is a pasted document.
END_LENGTH = 300

_DAY = timedelta(days=1)
_LENGTHS = {
    "day": relativedelta(days=1),
    "week": relativedelta(weeks=1),
    "month": relativedelta(months=1),
    "year": relativedelta(years=1),
}
# "Two months ago" is a rough figure, so it reaches this far to each side of that day.
_MARGINS = {"day": 0, "week": 3, "month": 15, "year": 182}
# 03/04/2026 is ignored, because it is ambiguous.
_YEAR_FIRST = regex.compile(
    r"(?<![0-9])(?P<year>(?:19|20)[0-9]{2})[-/](?P<month>[0-9]{1,2})[-/](?P<day>[0-9]{1,2})(?![0-9])"
)
_ORDINARY_WORD = regex.compile(r"(?:[0-9]+ )?(?:may|march|mar)(?: [0-9]+)?")
_BEFORE_A_DATE = regex.compile(r"(?r)\b(?:on|of|from|since|until|by|before|after|for|about) $")
_ANOTHER_WORD = regex.compile(r" \w")
_LETTER = regex.compile(r"\w")


class Period(NamedTuple):
    start: datetime
    end: datetime


@dataclass(frozen=True)
class NamedPeriod:
    """The period that a query names, and what else the query says."""

    start: datetime
    end: datetime
    # Whether the query only asks what was said or what happened then.
    is_alone: bool
    # The query without words such as "yesterday", which make it resemble any past-tense text.
    rest: str


class _Found(NamedTuple):
    """A date in a text. The lowest sorts first: the most precise, then the earliest and longest."""

    rank: int
    start: int
    minus_length: int
    first: date
    after_last: date
    # None for a date that is written alike in every language.
    language: str | None
    meaning: str = ""

    @property
    def end(self) -> int:
        return self.start - self.minus_length


# A date without its year ranks one lower.
_RANKS = {"day": 0, "month": 2, "year": 4, "relative": 5, "recently": 6}


def named_period(query: str, *, today: date, zone: tzinfo) -> NamedPeriod | None:
    """Return the period that a query names, if any. A date without a year is its latest one."""
    query = unicodedata.normalize("NFC", query)
    is_long = len(query) > 2 * END_LENGTH
    text = f"{query[:END_LENGTH]}\0{query[-END_LENGTH:]}" if is_long else query
    simple = simplify(text)
    # Nothing was said in the future.
    relative = [found for found in _all_relative(simple, today) if not _is_ahead(found.meaning)]
    # As in "in March last year".
    year = next((found.first.year for found in relative if found.meaning == "1 year ago"), None)
    dates = [*_written(text, simple, today, year), *relative]
    if not dates:
        return None
    best = min(dates, key=lambda found: found[:3])
    start, end = (datetime.combine(day, time(), zone) for day in (best.first, best.after_last))
    if is_long:
        return NamedPeriod(start, end, is_alone=False, rest=query)
    exact = [found for found in relative if found.meaning != "recently"]
    return NamedPeriod(start, end, _only_asks_for_recap(simple, dates), _without(text, exact))


def depends_on_its_day(text: str) -> bool:
    """Tell whether a text names a time such as "tomorrow" or "last week"."""
    return bool(_all_relative(simplify(text[: 2 * END_LENGTH]), datetime.now(UTC).date()))


def means_other_days(text: str, one: date, other: date) -> bool:
    """Tell whether a time such as "next week" is another one when said on each of two days."""
    simple = simplify(text[: 2 * END_LENGTH])
    earlier, later = (_all_relative(simple, day) for day in sorted((one, other)))
    return any(a.after_last <= b.first for a, b in zip(earlier, later, strict=True))


def means_another_weekday(text: str, one: date, other: date) -> bool:
    """Tell whether "on Friday" is another Friday when said on each of two days."""
    simple, (earlier, later) = simplify(text[: 2 * END_LENGTH]), sorted((one, other))
    named = (each.weekdays[name] for each in languages() for name in each.weekday.findall(simple))
    return any(earlier + timedelta((day - earlier.isoweekday()) % 7) < later for day in named)


def _is_ahead(meaning: str) -> bool:
    return meaning.startswith("in ")


def _all_relative(simple: str, today: date) -> list[_Found]:
    return [found for each in languages() for found in _relative(simple, each, today)]


def _without(text: str, dates: Sequence[_Found]) -> str:
    kept, position = [], 0
    for found in sorted(dates, key=lambda found: found.start):
        if found.start >= position:
            kept.append(text[position : found.start])
        position = max(position, found.end)
    return " ".join([*kept, text[position:]])


def _only_asks_for_recap(simple: str, dates: Sequence[_Found]) -> bool:
    rest, codes = _without(simple, dates), {found.language for found in dates}
    for language in languages():
        if language.code in codes or None in codes:
            other = language.recap.sub(" ", rest)
            left = tokens.content_terms(other) if language.code == "en" else _LETTER.search(other)
            if not left:
                return True
    return False


def _written(text: str, simple: str, today: date, usual_year: int | None) -> Iterator[_Found]:
    patterns: list[tuple[Language | None, Pattern]] = [(None, _YEAR_FIRST)]
    for each in languages():
        patterns += [(each, p) for cues, p in each.written if any(map(simple.__contains__, cues))]
    for language, pattern in patterns:
        for match in pattern.finditer(simple):
            if _is_ordinary(text, match, today):
                continue
            year, month, day = map(match.groupdict().get, ("year", "month", "day"))
            names = {**language.numbers, **language.months} if language else {}
            month_number, day_number = (names.get(v) or int(v) if v else 1 for v in (month, day))
            unit = "day" if day else "month" if month else "year"
            with suppress(ValueError):  # such as 31 June
                first = date(int(year or usual_year or today.year), month_number, day_number)
                if not year and first > today:
                    first -= _LENGTHS["year"]
                place = (_RANKS[unit] + (not year), match.start(), -len(match[0]))
                code = language.code if language else None
                yield _Found(*place, first, first + _LENGTHS[unit], code)


def _is_ordinary(text: str, match: regex.Match[str], today: date) -> bool:
    """Tell whether a match is no date after all, as in "2 may be enough" or "in 2000 words"."""
    if not _ANOTHER_WORD.match(match.string, match.end()):
        return False
    if "month" not in match.re.groupindex:
        return int(match["year"]) % 100 == 0 or int(match["year"]) > today.year
    is_lower_case = _ORDINARY_WORD.fullmatch(text, match.start(), match.end())
    has_day = match.groupdict().get("day")
    return bool(is_lower_case and has_day) and not _BEFORE_A_DATE.match(
        match.string, 0, match.start()
    )


def _relative(simple: str, language: Language, today: date) -> Iterator[_Found]:
    for cue in filter(simple.__contains__, language.phrases):
        for words, pattern, meaning in language.phrases[cue]:
            if not all(word in simple for word in words):
                continue
            for match in pattern.finditer(simple, overlapped=True):
                if _is_meant(match, language):
                    first, after_last = _days(meaning, match, language, today)
                    place = (_RANKS.get(meaning, _RANKS["relative"]), match.start(), -len(match[0]))
                    yield _Found(*place, first, after_last, language.code, meaning)


def _count(match: regex.Match[str], language: Language) -> int | None:
    number = match["n"].replace("-", " ")
    return int(number) if number.isdecimal() else language.numbers.get(number)


def _is_meant(match: regex.Match[str], language: Language) -> bool:
    """Tell whether a match is the phrase, and not other words that look like it."""
    if "n" in match.re.groupindex and _count(match, language) is None:
        return False
    if language.unless and language.unless.match(match.string, match.start()):
        return False
    needed = language.needs.get(match[0])
    return not needed or bool(needed.search(match.string))


def _days(
    meaning: str, match: regex.Match[str], language: Language, today: date
) -> tuple[date, date]:
    """Return the first day that a phrase means, and the day after its last."""
    if meaning == "recently":
        return today - timedelta(RECENT_DAYS), today + _DAY
    if meaning == "last weekday":
        back = (today.isoweekday() - language.weekdays[match["weekday"]]) % 7 or 7
        return today - timedelta(back), today - timedelta(back) + _DAY
    number, unit = meaning.removeprefix("last ").removeprefix("in ").split()[:2]
    is_counted = number == "{n}"
    count = (_count(match, language) or 0) if is_counted else int(number)
    day = today + _LENGTHS[unit] * (count if _is_ahead(meaning) else -count)
    if meaning.startswith("last "):
        return day, today + _DAY
    first = {
        "day": day,
        "week": day - timedelta(day.weekday()),
        "month": day.replace(day=1),
        "year": day.replace(month=1, day=1),
    }[unit]
    margin = timedelta(_MARGINS[unit] if is_counted else 0)
    return min(first, day - margin), max(first + _LENGTHS[unit], day + margin + _DAY)
