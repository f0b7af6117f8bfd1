"""Whether a draft may be written at all, decided before anything of it is stored."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from uuid import UUID

from django.utils.translation import gettext as _

from memgov.compliance import barring
from memgov.compliance.holds import extend_holds_to
from memgov.compliance.subjects import restricted_by_import, restricted_names
from memgov.ingest.drafts import Draft
from memgov.memories.models import Subject
from memgov.memories.visibility import check_subject, reachable_by
from tenants.actors import Actor
from tenants.errors import ConflictError, ForbiddenError, GoneError, InvalidError, ServiceError
from tenants.scope import current_keyring


class RefusedDraftsError(Exception):
    """Nothing was written. `refusals` has the cause for each draft that stood in the way."""

    def __init__(self, refusals: Mapping[int, ServiceError]) -> None:
        self.refusals = dict(refusals)


def imported_id(exported: UUID) -> UUID:
    """The id that an exported memory gets here: the same each time, yet unlike any other tenant's.

    Its leading bytes, which hold the time, stay.
    """
    return UUID(bytes=exported.bytes[:10] + current_keyring().digest("import", str(exported), 6))


def bind(actor: Actor, drafts: Sequence[Draft]) -> list[Draft]:
    """Fill in the agent and the subject of a bound key where a draft leaves them out."""
    defaults: dict[str, str] = {"agent": actor.agent} if actor.agent else {}
    if actor.subject_digest:
        subject = Subject.objects.filter(digest=actor.subject_digest, erased_at=None).first()
        defaults |= {"subject": subject.name} if subject else {}
    return [{**defaults, **draft} for draft in drafts] if defaults else list(drafts)  # type: ignore[typeddict-item]


def _check_binding(actor: Actor, draft: Draft) -> None:
    check_subject(actor, draft.get("subject"))
    if actor.subject_digest and "subject" not in draft:
        raise ForbiddenError("This key is bound to a subject: name it.")
    if actor.agent and draft["agent"] != actor.agent:
        raise ForbiddenError("This key is bound to another agent.")


def unknown_source(source: UUID) -> InvalidError:
    return InvalidError.of("derived_from", f"There is no memory {source}.")


def _people(draft: Draft) -> list[str]:
    return [*filter(None, [draft.get("subject")]), *draft.get("mentions", ())]


def _exported_ids(draft: Draft) -> list[UUID]:
    """Its own and its sources', as they were exported and as they would be here."""
    ids = [draft["id"], *draft.get("derived_from", ())] if "id" in draft else []
    return [*ids, *map(imported_id, ids)]


class _Erased:
    """What erasures have barred, of all that some drafts name."""

    def __init__(self, drafts: Sequence[Draft]) -> None:
        self._subjects = barring.erased_subjects({name for d in drafts for name in _people(d)})
        self._ids = barring.erased_memories({pk for d in drafts for pk in _exported_ids(d)})
        self._external_ids = barring.erased_external_ids(
            {draft["external_id"] for draft in drafts if "external_id" in draft}
        )

    def check(self, draft: Draft, arrived_at: datetime) -> None:
        dated = min(arrived_at, draft.get("created_at", arrived_at))
        if any(dated < self._subjects.get(name, dated) for name in _people(draft)):
            raise GoneError("This is from before the erasure of a subject that it names.")
        if draft.get("external_id") in self._external_ids:
            raise GoneError("This external_id was erased. A compliance officer can lift that.")
        if self._ids and self._ids.intersection(_exported_ids(draft)):
            raise GoneError("This memory, or one that it derives from, was erased.")


def refused_as_erased(drafts: Mapping[int, Draft], arrived_at: datetime) -> dict[int, GoneError]:
    """Return the error for each draft that an erasure bars."""
    erased, refusals = _Erased(list(drafts.values())), {}
    for place, draft in drafts.items():
        try:
            erased.check(draft, arrived_at)
        except GoneError as error:
            refusals[place] = error
    return refusals


def undated_of_erased(drafts: Mapping[int, Draft]) -> dict[int, GoneError]:
    """For an import: a file may be older than an erasure, however late it arrives."""
    undated = {at: _people(draft) for at, draft in drafts.items() if "created_at" not in draft}
    erased = barring.erased_subjects({name for names in undated.values() for name in names})
    cause = (
        "This has no date, so it may be from before the erasure of a subject that it names. "
        "If it is from after, give it its date and time (created_at)."
    )
    return {at: GoneError(cause) for at, names in undated.items() if erased.keys() & names}


def admit(actor: Actor, drafts: Sequence[Draft], arrived_at: datetime) -> None:
    """Call it under the lock. Raises RefusedDraftsError."""
    restricted = restricted_names({name for draft in drafts for name in _people(draft)})
    # An export that brings its own restriction comes back whole, and is hidden as it arrives.
    imported = {name for name in restricted if restricted_by_import(actor, name, arrived_at)}
    # An export may name sources that come later in it, or that were purged long ago.
    named = {source for d in drafts if "id" not in d for source in d.get("derived_from", ())}
    known = (
        set(reachable_by(actor).filter(pk__in=named).values_list("pk", flat=True))
        if named
        else named
    )

    erased, refusals = _Erased(drafts), {}
    for index, draft in enumerate(drafts):
        try:
            _check_binding(actor, draft)
            erased.check(draft, arrived_at)
            if (restricted - imported if "id" in draft else restricted).intersection(
                _people(draft)
            ):
                raise ConflictError(_("This subject is restricted."), code="restricted")
            if "id" not in draft and (unknown := set(draft.get("derived_from", ())) - known):
                raise unknown_source(min(unknown))
        except ServiceError as error:
            refusals[index] = error
    if refusals:
        raise RefusedDraftsError(refusals)
    extend_holds_to({name for draft in drafts for name in _people(draft)})
