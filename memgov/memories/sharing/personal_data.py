from memgov.core.personal_data import SubjectStore, register
from memgov.memories.sharing.consents import consents_of
from memgov.memories.sharing.models import Consent

register(
    SubjectStore(
        "consents",
        Consent,
        lambda person: Consent.unfiltered.filter(content_object__in=person.ids),
        export=consents_of,
    )
)
