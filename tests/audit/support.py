from memgov.audit.chain import event_hash
from memgov.audit.trail import Entry, record_all


def exported(customer, **filters):
    response = customer.request("GET", "/audit/export", query=filters)
    assert response.status_code == 200, response.content
    return b"".join(response.streaming_content).decode().splitlines()


def fill(customer, through):
    """Append events until the chain ends at this sequence."""
    numbers = range(customer.tenant.audit_sequence + 1, through + 1)
    record_all(customer.actor, [Entry(f"test.{'odd' if n % 2 else 'even'}") for n in numbers])


def rewrite(customer, tamperer, sequence):
    """Change an event and hash the chain anew, as someone who holds the database could."""
    head, tenant = None, customer.tenant.pk
    for event in customer.events(sequence__gte=sequence):
        document = event.document()
        document |= {"previous": head} if head else {"actor": "user:0"}
        head = event_hash(document)
        tamperer.execute(
            "UPDATE audit_event SET actor = %s, previous = %s, hash = %s"
            " WHERE tenant_id = %s AND sequence = %s",
            [document["actor"], document["previous"], head, tenant, event.sequence],
        )
    tamperer.execute("UPDATE tenants_tenant SET audit_head = %s WHERE id = %s", [head, tenant])
