import json

from tests.console.support import Member


def test_an_owner_closes_after_typing_the_name_and_can_still_export_and_cancel(acme):
    memory, owner = acme.remember("kept"), Member(acme, "owner")
    assert "does not match" in owner.post("tenant-close", days=30, confirmation="other").text
    assert "will be destroyed" in owner.post("tenant-close", days=30, confirmation="acme").text
    acme.read(memory, 403)
    assert json.loads(owner.get("tenant-export").getvalue())["content"] == "kept"
    owner.post("tenant-close", cancel="")
    acme.read(memory)


def test_a_hold_keeps_the_tenant_from_closing(acme):
    owner = Member(acme, "owner")
    owner.post("hold-new", subject="ada", reason="Dispute")
    assert "Release it first" in owner.post("tenant-close", days=30, confirmation="acme").text
    assert acme.tenant.status == "active"
