from typing import Any

from django.utils.translation import gettext as _

from memgov.console.frame.lists import ListPage, NoteForm


class Inbox(ListPage):
    """A list of what awaits a decision, which is made with a note."""

    action_form_class = NoteForm

    def decide(self, action: str, ids: list[Any], note: str) -> int:
        """Count those that still awaited it."""
        raise NotImplementedError

    def act(self, action: str, ids: list[Any], fields: dict[str, Any]) -> None:
        if count := self.decide(action, ids, fields["note"]):
            self.success(_("Decisions made: %(count)s.") % {"count": count})
        if stale := len(ids) - count:
            self.warn(_("No longer awaiting a decision: %(count)s.") % {"count": stale})
