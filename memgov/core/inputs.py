"""Parses outside input strictly, with the same fields and filters at every entry point."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time
from functools import cached_property
from typing import Any

from django import forms
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django_filters import Filter
from rest_framework import serializers

from memgov.core.errors import InvalidError, ServiceError, TooLargeError
from tenants.names import canonical_name

TOO_LARGE = "too_large"
NAME_LENGTH = 200
MAX_ITEM_ERRORS = 20
EARLIEST, LATEST = datetime(1900, 1, 1, tzinfo=UTC), datetime(3000, 1, 1, tzinfo=UTC)

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def _reject_constant(name: str) -> None:
    raise ValueError(f"{name} is not a number that JSON allows")


def parse_json(text: str | bytes) -> Any:
    try:
        return json.loads(text, parse_constant=_reject_constant)
    except json.JSONDecodeError as error:
        cause = f"{error.msg} at character {error.pos + 1}"
    except UnicodeDecodeError:
        cause = "it is not UTF-8"
    except RecursionError:
        cause = "it is nested too deeply"
    except ValueError as error:
        cause = str(error).partition(";")[0]
    raise InvalidError(f"This is not valid JSON: {cause}.", code="invalid_json")


def is_storable(text: str) -> bool:
    """Return whether PostgreSQL can store the text: it has no NUL and no lone surrogate."""
    return not _UNSTORABLE.search(text)


def check_storable(text: str) -> None:
    if not is_storable(text):
        raise serializers.ValidationError("Text must be valid UTF-8, without NUL characters.")


def flat_errors(detail: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each of a serializer's error messages with its path, such as `memories.3.content`."""
    if not isinstance(detail, Mapping | list):
        yield path or "body", detail
        return
    for key, inner in detail.items() if isinstance(detail, Mapping) else enumerate(detail):
        is_message = not isinstance(inner, Mapping | list)
        named = key != "non_field_errors" and not (is_message and isinstance(detail, list))
        label = str(key).encode(errors="replace").decode()[:NAME_LENGTH]
        yield from flat_errors(inner, f"{path}.{label}".lstrip(".") if named else path)


def to_service_error(error: serializers.ValidationError) -> ServiceError:
    found = list(flat_errors(error.detail))[:100]
    errors: dict[str, list[str]] = {}
    for path, message in found:
        errors.setdefault(path, []).append(str(message).encode(errors="replace").decode())
    too_large = any(getattr(message, "code", "") == TOO_LARGE for _, message in found)
    summary = " ".join(
        f"{path}: {' '.join(messages)}" for path, messages in list(errors.items())[:3]
    )
    return (TooLargeError if too_large else InvalidError)(summary, errors=errors)


class StrictSerializer(serializers.Serializer[Any]):
    """A serializer that rejects unknown fields, so that a misspelt one is never ignored."""

    @cached_property
    def _field_names(self) -> set[str]:
        return {str(field.field_name) for field in self._writable_fields}

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping) and (
            unknown := [n for n in data if n not in self._field_names]
        ):
            raise serializers.ValidationError({name: ["Unknown field."] for name in unknown[:20]})
        return super().to_internal_value(data)


class Text(serializers.CharField):
    """A string that is kept exactly as it was sent."""

    def __init__(self, *, max_length: int, **options: Any) -> None:
        super().__init__(max_length=max_length, trim_whitespace=False, **options)
        # Checked below instead: DRF's own checks loop over each character in Python.
        self.validators = []

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):
            self.fail("invalid")
        if self.max_length and len(data) > self.max_length:
            raise serializers.ValidationError(
                f"At most {self.max_length:,} characters.",
                code=TOO_LARGE if self.max_length > NAME_LENGTH else "max_length",
            )
        if not self.allow_blank and data.isspace():
            self.fail("blank")
        check_storable(data)
        return data


class Name(Text):
    """An identifier from another system. An integer is accepted and converted to a string."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"max_length": NAME_LENGTH, **options})

    def to_internal_value(self, data: Any) -> str:
        return super().to_internal_value(str(data) if type(data) is int else data)


class CanonicalName(Name):
    """The name of a subject, agent, conversation or task, in the form in which it is stored."""

    def to_internal_value(self, data: Any) -> str:
        return super().to_internal_value(canonical_name(data) if isinstance(data, str) else data)


class Share(serializers.FloatField):
    """A number from 0 to 1."""

    def __init__(self, **options: Any) -> None:
        super().__init__(min_value=0, max_value=1, **options)

    def to_internal_value(self, data: Any) -> float:
        if isinstance(data, bool) or not math.isfinite(number := super().to_internal_value(data)):
            self.fail("invalid")
        # PostgreSQL fails on a product that underflows.
        return round(number, 9)


class Time(serializers.DateTimeField):
    """A time that is returned in UTC.

    Input without an offset is read in the active time zone, which is the tenant's.
    """

    default_error_messages = {
        "invalid": "Give an ISO 8601 time, such as 2026-03-01T09:30:00Z.",
        "make_aware": "A clock change makes this time ambiguous in {timezone}: add its offset.",
    }

    def to_internal_value(self, value: Any) -> datetime:
        at = super().to_internal_value(value)
        if not EARLIEST <= at <= LATEST:
            raise serializers.ValidationError("Give a time between the years 1900 and 3000.")
        return at.astimezone(UTC)

    def enforce_timezone(self, value: datetime) -> datetime:
        if value.tzinfo is None:
            value = value.replace(tzinfo=timezone.get_current_timezone())
            if value.utcoffset() != value.replace(fold=1).utcoffset():
                self.fail("make_aware", timezone=value.tzinfo)
        return value

    def to_representation(self, value: datetime) -> str:
        return value.astimezone(UTC).isoformat().replace("+00:00", "Z")


class TimeOrDay(Time):
    """A time, or a date, which means the end of that day in the active time zone."""

    default_error_messages = {
        "invalid": "Give an ISO 8601 date or time, such as 2026-03-01 or 2026-03-01T09:30:00Z."
    }

    def to_internal_value(self, value: Any) -> datetime:
        with suppress(TypeError, ValueError):
            # If a clock change repeats the day's last hour, the day ends with the second one.
            last = time.max.replace(fold=1)
            value = datetime.combine(
                date.fromisoformat(value), last, timezone.get_current_timezone()
            )
        return super().to_internal_value(value)


class Id(serializers.UUIDField):
    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, str):
            self.fail("invalid")
        return super().to_internal_value(data)


class Choice(serializers.ChoiceField):
    """A case-insensitive choice."""

    def to_internal_value(self, data: Any) -> Any:
        name = data.strip().lower() if isinstance(data, str) else None
        if name not in self.choices:
            raise serializers.ValidationError(f"Choose one of {', '.join(self.choices)}.")
        return name


class Items(serializers.ListField):
    """A list whose length is checked before its items are."""

    def __init__(self, *, max_length: int, **options: Any) -> None:
        super().__init__(max_length=max_length, **options)

    def to_internal_value(self, data: Any) -> list[Any]:
        if isinstance(data, list) and len(data) > (self.max_length or 0):
            raise serializers.ValidationError(f"At most {self.max_length:,} items.", code=TOO_LARGE)
        return super().to_internal_value(data)

    def run_child_validation(self, data: Any) -> list[Any]:
        """Validate the items, and stop after MAX_ITEM_ERRORS.

        Describing half a million errors would take many seconds.
        """
        items, errors = [], {}
        for index, item in enumerate(data):
            try:
                items.append(self.child.run_validation(item))
            except serializers.ValidationError as error:
                errors[index] = error.detail
                if len(errors) == MAX_ITEM_ERRORS:
                    break
        if errors:
            raise serializers.ValidationError(errors)  # type: ignore[arg-type]
        return items


# These filter fields reject an invalid value. django-filter's own would ignore it.


class FlagField(forms.TypedChoiceField):
    def __init__(self, **options: Any) -> None:
        choices = [("", _("Any")), ("true", _("Yes")), ("false", _("No"))]
        super().__init__(choices=choices, coerce="true".__eq__, empty_value=None, **options)

    def to_python(self, value: Any) -> str:
        text = str("" if value is None else value).lower()
        return {"1": "true", "0": "false"}.get(text, text)


class TimeField(forms.DateTimeField):
    def to_python(self, value: Any) -> datetime | None:
        if value in self.empty_values:
            return None
        try:
            return Time().to_internal_value(value)
        except serializers.ValidationError as error:
            raise forms.ValidationError(list(map(str, error.detail))) from None


class FlagFilter(Filter):
    field_class = FlagField


class TimeFilter(Filter):
    field_class = TimeField
