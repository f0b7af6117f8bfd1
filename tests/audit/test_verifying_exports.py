import json

import jwt
import pytest
from django.test import Client

from memgov.audit import export
from memgov.audit.chain import event_hash
from memgov.audit.signing import public_keys, sign
from memgov.audit.trail import record
from memgov.audit.verify import VerificationError, verify_jws
from tests.audit.support import exported, fill, rewrite


@pytest.fixture
def lines(acme, monkeypatch):
    """Events 1 to 10, and the statement."""
    monkeypatch.setattr(export, "CHUNK", 4)
    fill(acme, 9)
    return exported(acme)


def edited(line, *, rehash=False):
    event = json.loads(line) | {"actor": "user:0"}
    return json.dumps(event | {"hash": event_hash(event)} if rehash else event)


def test_an_untouched_export_verifies(lines, verify):
    assert verify(lines).startswith("Verified: 10 events (1 to 10) of acme")


def test_each_kind_of_fault_is_reported_with_its_line(lines, verify):
    twice = lines[4].replace("{", '{"actor":"user:0",', 1)
    faults = {
        "Line 5: Event 5 was edited": [*lines[:4], edited(lines[4]), *lines[5:]],
        "Line 6: Event 5 or 6 was edited": [*lines[:4], edited(lines[4], rehash=True), *lines[5:]],
        "event 10 or one before it": [*lines[:9], edited(lines[9], rehash=True), lines[10]],
        "Line 5: Event 5 was removed": lines[:4] + lines[5:],
        "Line 1: Event 1 was removed": lines[1:],
        "Line 5: Event 5 was reordered: it is on line 6": [
            *lines[:4],
            lines[5],
            lines[4],
            *lines[6:],
        ],
        "Line 6: Event 5 is repeated": lines[:5] + lines[4:],
        "Line 8: Events 8 to 10 were cut off": lines[:7] + lines[10:],
        "Line 7: the export is cut off after event 7": lines[:7],
        "Line 8: the export is cut off after event 7": [*lines[:7], lines[7][:40]],
        "Line 5: This is not an event": [*lines[:4], twice, *lines[5:]],
        "Line 12: lines follow the signed statement": [*lines, lines[0]],
        "Line 11: the statement was edited": [*lines[:10], lines[10].replace('"acme"', '"x"')],
        "The file is empty": [],
    }
    for expected, damaged in faults.items():
        output = verify(damaged)
        assert output.startswith("Not verified."), expected
        assert expected in output


def test_only_a_checkpoint_shows_a_chain_that_was_rewritten_before_the_export(
    acme, verify, tamperer
):
    fill(acme, 9)
    checkpoint = acme.get("/audit/checkpoint")
    assert "confirms that events up to 9" in verify(exported(acme), checkpoint)
    rewrite(acme, tamperer, 5)
    lines = exported(acme)
    assert verify(lines).startswith("Verified")
    assert "rewritten at or before event 9" in verify(lines, checkpoint)


def test_a_checkpoint_that_cannot_be_compared_does_not_pass(acme, outsider, lines, verify):
    assert "another tenant's" in verify(lines, outsider.get("/audit/checkpoint"))
    fill(acme, 12)
    checkpoint = acme.get("/audit/checkpoint")
    assert "newer than the export" in verify(lines, checkpoint)
    assert "only with an unfiltered" in verify(exported(acme, action="test"), checkpoint)
    assert "it is no checkpoint" in verify(lines, json.loads(lines[-1]))


@pytest.mark.parametrize(
    ("gone", "message"), [(1, "Line 1: Event 1 was"), (5, "Line 5: Event 5 was")]
)
def test_an_event_removed_from_the_database_shows_in_the_export(
    acme, verify, tamperer, gone, message
):
    fill(acme, 9)
    tamperer.execute("DELETE FROM audit_event WHERE sequence = %s", [gone])
    assert f"{message.partition(': ')[2]} removed" in verify(exported(acme))


def test_a_filtered_export_verifies_its_own_lines_and_states_its_limits(acme, verify, monkeypatch):
    fill(acme, 9)
    lines = exported(acme, action="test.odd")
    assert [json.loads(line)["sequence"] for line in lines[:-1]] == [3, 5, 7, 9]
    assert "does not prove that the trail holds no other" in verify(lines)
    assert "Line 2: Event 5 was removed" in verify(lines[:1] + lines[2:])
    assert verify(exported(acme, action="nothing")).startswith("Verified: 0 events")
    monkeypatch.setattr(export, "MAX_RUNS", 2)
    lines = exported(acme, action="test.odd")
    assert verify(lines).startswith("Verified: 4 events")
    assert "4 events were signed, not 3" in verify(lines[1:])


def test_values_that_jsonb_normalises_still_verify(acme, verify):
    record(acme.actor, "test", numbers=[-0.0, 1e16, 1.5e300, 1e-7, 1.0, -0.05], text="é😀e+")
    assert verify(exported(acme)).startswith("Verified")


def test_an_ordinary_jwt_library_verifies_a_statement_and_rejects_an_altered_one(clean_database):
    token, other = sign({"n": 1}, kind="receipt"), sign({"n": 2}, kind="receipt")
    published = Client().get("/.well-known/jwks.json").json()
    assert set(published["keys"][0]) == {"kty", "crv", "x", "kid", "alg", "use"}
    key = jwt.PyJWKSet.from_dict(published)[jwt.get_unverified_header(token)["kid"]]
    assert jwt.decode(token, key, ["EdDSA"]) == {"n": 1}
    altered = f"{other.rpartition('.')[0]}.{token.rpartition('.')[2]}"
    with pytest.raises(jwt.InvalidSignatureError):
        jwt.decode(altered, key, ["EdDSA"])
    unsigned = jwt.encode({}, None, "none", {"kid": key.key_id})
    for bad, keys in [
        (altered, public_keys()),
        (unsigned, public_keys()),
        (token, []),
        ("é", published),
    ]:
        with pytest.raises(VerificationError):
            verify_jws(bad, keys, kind="receipt")
