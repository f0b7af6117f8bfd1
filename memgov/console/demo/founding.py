"""A demo tenant's first day: its plan, members and keys."""

from django.contrib.auth.hashers import make_password

from memgov.accounts.keys import create_key
from memgov.accounts.members import set_role
from memgov.accounts.tenants import create_tenant
from memgov.console.demo.content import Script
from memgov.console.demo.stage import Stage
from memgov.ingest.write import write_memories
from memgov.retention.policies import change_policy
from tenants.actors import Actor
from tenants.models import Plan, Tenant, User
from tenants.roles import Role, Scope


def _colleague(tenant: Tenant, name: str, role: Role) -> Actor:
    """Nobody can sign in as them."""
    unusable = {"password": make_password(None)}
    user, _ = User.objects.get_or_create(email=f"{name}@example.com", defaults=unusable)
    set_role(actor=Actor.system(tenant, "demo"), user=user, role=role)
    return Actor.of_user(tenant, user)


def found(script: Script) -> Tenant:
    plan, _ = Plan.objects.get_or_create(name=script.plan, defaults={"max_memories": script.quota})
    return create_tenant(slug=script.slug, name=script.name, plan=plan, operator="system:demo")


def set_stage(script: Script, tenant: Tenant, user: User) -> Stage:
    set_role(actor=Actor.system(tenant, "demo"), user=user, role=Role.OWNER)
    owner = Actor.of_user(tenant, user)
    reviewer = _colleague(tenant, "demo.reviewer", Role.REVIEWER)
    officer = _colleague(tenant, "demo.officer", Role.OFFICER)
    _colleague(tenant, "demo.auditor", Role.AUDITOR)
    change_policy(actor=owner, changes=script.policies[0])
    _, secret = create_key(actor=owner, name="Demo key", scopes=Scope.values)
    key, _ = create_key(actor=owner, name="Production", scopes=[Scope.READ, Scope.WRITE])
    write_memories(
        actor=owner,
        drafts=[
            {"content": text, "ttl_class": "general", "importance": 0.8, "tags": ["handbook"]}
            for text in script.shared
        ],
    )
    return Stage(script, tenant, owner, reviewer, officer, Actor.of_key(key), secret)
