"""Names for the ids that services record, such as `user:7`."""

from functools import cached_property

from django.utils.translation import gettext as _

from memgov.audit.models import Event
from memgov.retention.models import Rule
from tenants.models import Tenant, User
from tenants.scope import tenant_scope


class People:
    def __init__(self, tenant: Tenant) -> None:
        self._tenant = tenant

    @cached_property
    def _names(self) -> dict[str, str]:
        members = self._tenant.memberships.values_list("user_id", "user__email")
        keys = self._tenant.api_keys.values_list("pk", "name")
        return {
            **{f"user:{pk}": email for pk, email in members},
            **{f"key:{pk}": _("Key “%(name)s”") % {"name": name} for pk, name in keys},
            **{rule.approver: _("Rule: %(rule)s") % {"rule": rule.label} for rule in Rule},
        }

    @cached_property
    def _former_members(self) -> dict[str, str]:
        """Only this tenant's, since an id can come from a query string."""
        with tenant_scope(self._tenant):
            removals = Event.objects.filter(action="member.removed")
            ids = list(removals.values_list("data__user", flat=True))
        users = User.objects.filter(pk__in=ids).values_list("pk", "email")
        return {f"user:{pk}": email for pk, email in users}

    def name(self, actor_id: str) -> str:
        if actor_id in self._names:
            return self._names[actor_id]
        kind, _colon, rest = actor_id.partition(":")
        if kind == "user":
            return self._former_members.get(actor_id) or _("User %(number)s") % {"number": rest}
        if kind == "operator":
            return _("Operator %(number)s") % {"number": rest}
        return f"memgov ({rest})" if kind == "system" else actor_id
