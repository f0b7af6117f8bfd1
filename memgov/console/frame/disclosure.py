"""Shows memory content and people's names.

Content needs a permission, and showing it is audited.
"""

from functools import cached_property
from uuid import UUID

from django.utils.html import format_html
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from memgov.audit.models import Event
from memgov.audit.trail import record
from memgov.memories.models import Memory, Subject
from memgov.retention.models import Rule
from tenants.actors import Actor
from tenants.models import Tenant, User
from tenants.scope import tenant_scope

VIEWED = "content.viewed"


class People:
    """Turns actor ids such as `user:7` into display names."""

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
        """Names of this tenant's former members only, since an id can come from a query string."""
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


class Disclosure:
    """Checks and records the personal data that one response shows.

    That is memory content, subjects' names and typed text.
    """

    def __init__(self, *, allowed: bool, markup: bool = True) -> None:
        self.allowed, self.markup = allowed, markup
        self._memories: dict[UUID, None] = {}
        self._subjects: dict[str, None] = {}
        self._disclosed = False

    def _placeholder(self, text: str) -> str:
        return format_html('<span class="withheld">{}</span>', text) if self.markup else text

    def text(self, text: str) -> str:
        """Return other text that may be personal, such as a note or a tag, or a placeholder."""
        if not text:
            return ""
        if not self.allowed:
            return self._placeholder(_("Hidden"))
        self._disclosed = True
        return text

    def quote(self, memory: Memory, text: str) -> str:
        """Return a text that was made from this memory, or a placeholder."""
        if not self.allowed:
            return self._placeholder(_("Memory %(id)s") % {"id": memory.pk.hex[-8:]})
        self._memories[memory.pk] = None
        return self.text(text)

    def content(self, memory: Memory, length: int | None = None) -> str:
        text = memory.content if self.allowed else ""
        return self.quote(memory, Truncator(text[: 2 * length]).chars(length) if length else text)

    def subject(self, subject: Subject | None) -> str:
        if subject is None:
            return self._placeholder(_("No subject")) if self.markup else ""
        if not self.allowed:
            return self._placeholder(_("Subject %(id)s") % {"id": subject.digest[:8]})
        self._subjects[subject.digest] = None
        return self.text(subject.name)

    def audit(self, actor: Actor, page: str) -> None:
        """Record one audit event for the response.

        It is linked to the memory or subject if there is only one.
        """
        if not self._disclosed:
            return
        memories, subjects = list(self._memories), list(self._subjects)
        record(
            actor,
            VIEWED,
            memory=memories[0] if len(memories) == 1 else None,
            subject_digest=subjects[0] if len(subjects) == 1 else None,
            page=page,
            memories=[str(memory_id) for memory_id in memories],
            subjects=subjects,
        )
