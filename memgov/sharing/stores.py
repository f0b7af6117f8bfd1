from memgov.memories.registry import SubjectStore, register
from memgov.sharing.consents import consents_of
from memgov.sharing.models import Consent

register(
    SubjectStore(
        "consents",
        Consent,
        lambda person: Consent.unfiltered.filter(content_object__in=person.ids),
        export=consents_of,
    )
)
