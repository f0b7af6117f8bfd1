"""Showing content is a permission of its own, and whatever is shown through here is audited."""

from uuid import UUID

from django.utils.html import format_html
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from memgov.audit.trail import record
from memgov.memories.models import Memory, Subject
from tenants.actors import Actor

VIEWED = "content.viewed"


class Disclosure:
    """What one response shows of memories, subjects' names and typed text."""

    def __init__(self, *, allowed: bool, markup: bool = True) -> None:
        self.allowed, self.markup = allowed, markup
        self._memories: dict[UUID, None] = {}
        self._subjects: dict[str, None] = {}
        self._disclosed = False

    def _instead(self, text: str) -> str:
        return format_html('<span class="withheld">{}</span>', text) if self.markup else text

    def text(self, text: str) -> str:
        """Anything else that may be personal, such as a note, a tag or a reference."""
        if not text:
            return ""
        if not self.allowed:
            return self._instead(_("Hidden"))
        self._disclosed = True
        return text

    def content(self, memory: Memory, length: int | None = None) -> str:
        if not self.allowed:
            return self._instead(_("Memory %(id)s") % {"id": memory.pk.hex[-8:]})
        self._memories[memory.pk] = None
        text = memory.content
        return self.text(Truncator(text[: 2 * length]).chars(length) if length else text)

    def subject(self, subject: Subject | None) -> str:
        if subject is None:
            return self._instead(_("No subject")) if self.markup else ""
        if not self.allowed:
            return self._instead(_("Subject %(id)s") % {"id": subject.digest[:8]})
        self._subjects[subject.digest] = None
        return self.text(subject.name)

    def audit(self, actor: Actor, page: str) -> None:
        """One event for the response. It is filed under its memory or subject if it has but one."""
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
