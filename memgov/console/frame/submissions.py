"""Recognises a form that was submitted before, or that was opened before somebody else saved."""

import json
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from typing import Any, NamedTuple

from django import forms
from django.core.cache import cache
from django.http import HttpRequest, QueryDict
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

# Hidden fields: the hashes of the values that a form was opened with, and leave to repeat it.
SHOWN, AGAIN = "shown", "again"
_CSRF = "csrfmiddlewaretoken"
# A reload sends the page's CSRF token again, however long the tab was open. Going back fetches a
# new token, so then only the values are the same.
SAME_PAGE_KEPT = timedelta(days=14)
SAME_VALUES_KEPT = timedelta(hours=1)


def _hash(value: object) -> str:
    return salted_hmac("console.form", json.dumps(value), algorithm="sha256").hexdigest()[:24]


def is_repeat(request: HttpRequest, *, by_values: bool = True) -> bool:
    """Note a submission, and return whether this user has made it before.

    The note is part of the request's transaction. So a failed submission leaves none, and the
    second of two simultaneous ones waits for the first.
    """
    values = sorted(item for item in request.POST.lists() if item[0] != _CSRF)
    submission = [request.user.pk, request.path, values]
    notes = {_hash(submission): SAME_VALUES_KEPT} if by_values else {}
    if token := request.POST.get(_CSRF):
        notes[_hash([submission, token])] = SAME_PAGE_KEPT
    added = [cache.add(f"form:{key}", True, kept.total_seconds()) for key, kept in notes.items()]
    return not all(added)


def sent_as(field: forms.BoundField) -> list[str]:
    """Return a field's value as a browser sends it."""
    value = field.data if field.form.is_bound else field.value()
    if isinstance(field.field.widget, forms.CheckboxInput):
        return ["on"] if value else []
    if isinstance(value, list | tuple):
        return sorted(map(str, value))
    return ["" if value is None else str(value).replace("\r\n", "\n")]


def _hash_of(field: forms.BoundField) -> str:
    # Browsers drop the line breaks of a one-line field, and the first of a text area.
    is_line = not isinstance(field.field.widget, forms.Textarea)
    return _hash([(v.replace("\n", "") if is_line else v).lstrip("\n") for v in sent_as(field)])


def snapshot(form: forms.BaseForm) -> str:
    """Return the value for `SHOWN`. It holds no text, since not everybody may read each field."""
    return json.dumps({field.name: _hash_of(field) for field in form})


def as_text(field: forms.BoundField) -> str:
    values = sent_as(field)
    if isinstance(field.field.widget, forms.CheckboxInput):
        return _("Yes") if values else _("No")
    choices: Iterable[Any] = getattr(field.field, "choices", ())
    labels = {str(value): str(label) for value, label in choices}
    return ", ".join(labels.get(value, value) for value in values)


class Change(NamedTuple):
    """A field that somebody else has changed since the form was opened."""

    label: str
    theirs: str
    # Set if the user has changed it too.
    mine: str | None


class Merge(NamedTuple):
    # The submitted data, with the stored value in each field that the user left alone.
    data: QueryDict
    edited: list[str]
    changes: list[Change]


def merge(submitted: forms.BaseForm, stored: forms.BaseForm, data: QueryDict) -> Merge:
    """Merge a submitted form with the unbound form of what is stored now."""
    shown: dict[str, str] = {}
    with suppress(ValueError, TypeError):
        shown = dict(json.loads(data.get(SHOWN, "")))
    merged = Merge(data.copy(), [], [])
    for theirs in stored:
        mine, now = submitted[theirs.name], _hash_of(theirs)
        before = shown.get(theirs.name, now)
        is_edited = _hash_of(mine) not in (before, now)
        if is_edited:
            merged.edited.append(theirs.name)
        if before != now and _hash_of(mine) != now:
            if not is_edited:
                merged.data.setlist(theirs.html_name, sent_as(theirs))
            if not theirs.is_hidden:
                typed = as_text(mine) if is_edited else None
                merged.changes.append(Change(str(theirs.label), as_text(theirs), typed))
    merged.data[SHOWN] = snapshot(stored)
    return merged
