import math
from functools import cache
from zoneinfo import available_timezones

import regex
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from memgov.text.patterns import compile_pattern

MAX_PATTERNS = 20
MAX_PATTERN_LENGTH = 200


@cache
def timezone_names() -> frozenset[str]:
    return frozenset(available_timezones() - {"localtime", "Factory"})


def validate_finite(value: float) -> None:
    if not math.isfinite(value):
        raise ValidationError(_("Give a finite number."))


def validate_timezone(name: str) -> None:
    if name not in timezone_names():
        raise ValidationError(_("Give the name of a time zone, such as Europe/Berlin."))


def validate_patterns(patterns: object) -> None:
    if not isinstance(patterns, list) or len(patterns) > MAX_PATTERNS:
        raise ValidationError(_("Give a list of at most %d patterns.") % MAX_PATTERNS)
    for number, pattern in enumerate(patterns, 1):
        if not isinstance(pattern, str) or not 0 < len(pattern) <= MAX_PATTERN_LENGTH:
            raise ValidationError(
                _("Pattern %(number)d must be a text of 1 to %(most)d characters.")
                % {"number": number, "most": MAX_PATTERN_LENGTH}
            )
        try:
            compile_pattern(pattern)
        except regex.error as error:
            raise ValidationError(
                _("Pattern %(number)d is no regular expression: %(cause)s.")
                % {"number": number, "cause": error}
            ) from None
