"""Names for the ids that services record, such as `user:7`."""

from functools import cached_property

from django.utils.translation import gettext as _

from memgov.retention.models import Rule
from tenants.models import Tenant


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

    def name(self, actor_id: str) -> str:
        if actor_id in self._names:
            return self._names[actor_id]
        kind, _colon, rest = actor_id.partition(":")
        if kind == "user":
            return _("User %(number)s") % {"number": rest}
        if kind == "operator":
            return _("Operator %(number)s") % {"number": rest}
        return f"memgov ({rest})" if kind == "system" else actor_id
