import pytest
from guardian.shortcuts import get_perms

from memgov.accounts.keys import find_key
from memgov.audit.models import Note
from memgov.core.errors import ForbiddenError, InvalidError
from memgov.memories.lookups import find_subject
from memgov.memories.sharing.consents import all_consents, consents_of, set_consents
from memgov.memories.sharing.models import Consent
from tenants.actors import Actor
from tests.customer import run_jobs


def share(customer, subject, *pairs):
    actor = Actor.of_key(find_key(customer.secret))
    consents = [{"from_agent": writer, "to_agent": reader} for writer, reader in pairs]
    with customer.scope():
        set_consents(actor=actor, subject=find_subject(subject), consents=consents)


@pytest.fixture
def seat(acme):
    acme.remember("Prefers window seats", subject="bob", agent="travel")
    acme.remember("Needs wide seats after surgery", subject="ann", agent="health")
    return acme.remember("Prefers aisle seats", subject="ann", agent="travel")


def test_consent_opens_one_agents_memories_of_one_subject_until_it_is_revoked(acme, seat):
    hotel, other = acme.with_key(agent="hotel"), acme.with_key(agent="other")

    def seen(key):
        listed = [memory["id"] for memory in key.all("/memories")]
        assert key.found("seats", subject="ann") + key.found("seats", subject="bob") == listed
        return listed

    assert seen(hotel) == []
    share(acme, "ann", ("travel", "hotel"))
    assert (seen(hotel), seen(other)) == ([seat["id"]], [])
    share(acme, "ann")
    assert seen(hotel) == []
    hotel.read(seat, 404)
    actions = [event["action"] for event in acme.all("/audit", subject="ann", action="consent")]
    assert actions == ["consent.given", "consent.revoked"]


def test_what_is_shared_cannot_be_changed_or_passed_on(acme, seat):
    share(acme, "ann", ("travel", "hotel"), ("hotel", "taxi"))
    hotel = acme.with_key(agent="hotel")
    hotel.patch(f"/memories/{seat['id']}", 403, content="Prefers no seat")
    hotel.act(seat, "discard", 403)
    acme.with_key(agent="taxi").read(seat, 404)


def test_a_consent_is_a_guardian_grant_and_giving_it_again_changes_nothing(acme, outsider, seat):
    share(acme, "ann", ("travel", "hotel"))
    share(acme, "ann", ("travel", "hotel"))
    assert len(acme.events(action="consent.given")) == 1
    with acme.scope():
        [grant], ann = all_consents(), find_subject("ann")
        assert get_perms(grant.group, ann) == ["view_subject"]
        assert get_perms(grant.group, find_subject("bob")) == []
        assert [consent["to_agent"] for consent in consents_of(ann)] == ["hotel"]
    with outsider.scope():
        assert not all_consents()


def test_neither_an_agent_nor_another_subject_can_give_consent(acme, seat):
    for key in (acme.with_key(agent="hotel"), acme.with_key(subject="bob")):
        with pytest.raises(ForbiddenError):
            share(key, "ann", ("travel", "hotel"))


def test_a_list_with_one_bad_consent_changes_nothing(acme, seat):
    share(acme, "ann", ("travel", "hotel"))
    with pytest.raises(InvalidError):
        share(acme, "ann", ("travel", "taxi"), ("taxi", "taxi"))
    assert acme.with_key(agent="hotel").read(seat)["id"] == seat["id"]
    acme.with_key(agent="taxi").read(seat, 404)


def test_consents_are_set_over_http_and_exported_and_erased_with_their_subject(acme, seat):
    consent = {"from_agent": "travel", "to_agent": "hotel", "note": "Ticked in settings"}
    given = acme.patch("/subjects/ann", consents=[consent])["consents"]
    assert acme.patch("/subjects/ann", consents=given)["consents"] == given
    export = b"".join(acme.request("GET", "/subjects/ann/export").streaming_content)
    assert b'"to_agent": "hotel"' in export
    acme.post("/erasures", subject="ann", regime="gdpr")
    run_jobs()
    with acme.scope():
        assert not Consent.unfiltered.exists()
        assert not Note.objects.exists()
    returned = acme.remember("Prefers trains", subject="ann", agent="travel")
    acme.with_key(agent="hotel").read(returned, 404)
