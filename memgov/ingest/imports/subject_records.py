"""What an export says of a subject apart from memories: aliases, a restriction and consents."""

from typing import Any

from rest_framework import serializers

from memgov.audit.models import Event
from memgov.compliance.identity import aliases_of
from memgov.compliance.subjects import ensure_subject, set_aliases, set_restriction
from memgov.compliance.tombstones import erased_subjects
from memgov.core.errors import GoneError
from memgov.core.inputs import Items, Name, Time, refusal
from memgov.memories.sharing.consents import MAX_CONSENTS, give_consent
from tenants.actors import Actor
from tenants.scope import locked

MAX_ALIASES = 100
NOTE = "Imported."


class _Consent(serializers.Serializer[Any]):
    from_agent = Name()
    to_agent = Name()


class _Record(serializers.Serializer[Any]):
    """Not strict: the rest of it, such as facts and recalls, is derived or is history."""

    name = Name()
    created_at = Time()
    aliases = Items(child=Name(), max_length=MAX_ALIASES, default=list)
    restricted = serializers.BooleanField(default=False)
    consents = Items(child=_Consent(), max_length=MAX_CONSENTS, default=list)


class _Line(serializers.Serializer[Any]):
    subject_record = _Record()


def restore_subject(*, actor: Actor, exported: Any) -> None:
    """An old export lifts no restriction, and gives no consent for one who has revoked any."""
    try:
        said = _Line().run_validation({"subject_record": exported})["subject_record"]
    except serializers.ValidationError as error:
        raise refusal(error) from None
    name = said["name"]
    with locked(actor.tenant):
        erased = erased_subjects([name, *said["aliases"]])
        barred = {each for each, at in erased.items() if said["created_at"] < at}
        if name in barred:
            raise GoneError("This is from before the erasure of a subject that it names.")
        aliases = [alias for alias in said["aliases"] if alias not in barred]
        if not (aliases or said["restricted"] or said["consents"]):
            return
        subject = ensure_subject(actor=actor, name=name)
        set_aliases(actor=actor, name=name, aliases=[*aliases_of(subject), *aliases])
        if said["restricted"] and not subject.restricted:
            set_restriction(actor=actor, name=name, restricted=True, note=NOTE, imported=True)
        revoked = Event.objects.filter(subject_digest=subject.digest, action="consent.revoked")
        for consent in () if revoked.exists() else said["consents"]:
            give_consent(actor=actor, subject=subject, note=NOTE, **consent)
