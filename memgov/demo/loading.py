from typing import Any

from django.db import transaction

from memgov.accounts.keys import create_key
from memgov.accounts.members import ensure_user, set_role
from memgov.accounts.tenancy import create_tenant
from memgov.ingest.writing import write_memories
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.roles import Role, Scope

EMAIL = "demo@example.com"


@transaction.atomic
def load_demo() -> dict[str, Any]:
    if Tenant.objects.filter(slug="demo-travel").exists():
        return {"email": EMAIL, "password": None, "api_key": None}
    actor = Actor.system(create_tenant(slug="demo-travel", name="Example Travel"), "demo")
    user, password = ensure_user(EMAIL)
    set_role(actor=actor, user=user, role=Role.OWNER)
    write_memories(actor=actor, drafts=[{"content": "Prefers aisle seats", "subject": "ada"}])
    _, secret = create_key(actor=actor, name="Demo key", scopes=Scope.values)
    return {"email": EMAIL, "password": password, "api_key": secret}
