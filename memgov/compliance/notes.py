"""Masking an erased person's names in what people typed about somebody else."""

from django.db.models import Model, Q, QuerySet

from memgov.audit.models import Event, Note
from memgov.compliance.hold_flags import holds_in_force
from memgov.compliance.models import Erasure, ExportRelease, Hold
from memgov.compliance.names import NameFinder
from memgov.memories.models import Memory, Subject

TYPED = ("reference", "extension_reason", "refusal_reason")


def _held_notes() -> QuerySet[Note]:
    if not holds_in_force().exists():
        return Note.objects.none()
    held = Q(subject_digest__in=Subject.objects.filter(held=True).values("digest"))
    held |= Q(memory__in=Memory.objects.filter(held=True).values("pk"))
    return Note.objects.filter(pk__in=Event.objects.filter(held, note__isnull=False).values("note"))


def count_held_notes(erasure: Erasure) -> int:
    """Count the notes that have one of the names, and that a hold keeps as they are."""
    if not erasure.names:
        return 0
    texts = _held_notes().values_list("text", flat=True)
    return sum(map(NameFinder(erasure.names).occurs_in, texts))


def mask_row(row: Model, fields: tuple[str, ...], finder: NameFinder) -> bool:
    """Mask the names in these fields and save them. Say whether there were any."""
    named = [field for field in fields if finder.occurs_in(getattr(row, field))]
    for field in named:
        setattr(row, field, finder.masked(getattr(row, field)))
    row.save(update_fields=named)
    return bool(named)


def mask_other_notes(erasure: Erasure) -> int:
    """Mask the names in notes, holds' reasons, edited exports and other people's requests.

    Returns how many were changed.
    """
    finder = NameFinder(erasure.names)
    requests = Erasure.objects.exclude(subject_digest__in=erasure.digests)
    typed = Q(*((f"{field}__isnull", False) for field in TYPED), _connector=Q.OR)
    places = (
        (Note.objects.exclude(pk__in=_held_notes()), ("text",)),
        (Hold.objects.all(), ("reason",)),
        (ExportRelease.objects.all(), ("text",)),
        (requests.filter(typed), TYPED),
    )
    return sum(mask_row(row, fields, finder) for rows, fields in places for row in rows.iterator())
