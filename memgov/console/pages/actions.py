"""What can be done to memories, from their list or from one's page."""

from uuid import UUID

from django.utils.translation import gettext_lazy as _

from memgov.console.frame.lists import Action
from memgov.console.frame.views import TenantPage
from memgov.ingest.edit import edit_memories
from memgov.memories.trust import confirm_memory, quarantine_memories
from memgov.retention.disposal import archive_memories, discard_memories
from memgov.retention.restore import restore_memories
from tenants.roles import Permission

_EDIT = Permission.EDIT_MEMORIES
CONFIRM = Action("confirm", _("Still true"), icon="check", permission=_EDIT)
PROTECT = Action("protect", _("Protect"), icon="shield-check", permission=_EDIT)
UNPROTECT = Action("unprotect", _("Unprotect"), icon="shield-off", permission=_EDIT)
ARCHIVE = Action("archive", _("Archive"), icon="archive", permission=_EDIT)
QUARANTINE = Action("quarantine", _("Quarantine"), icon="eye-off", permission=_EDIT)
RESTORE = Action("restore", _("Restore"), icon="restore", permission=_EDIT)
DELETE = Action(
    "delete",
    _("Delete"),
    icon="trash",
    permission=_EDIT,
    confirm=_("Delete? It can be undone from the backups until they are purged."),
    destructive=True,
)

_SERVICES = {
    "archive": archive_memories,
    "quarantine": quarantine_memories,
    "restore": restore_memories,
    "delete": discard_memories,
}
_DONE = {
    "confirm": _("Memories confirmed: %(count)s."),
    "protect": _("Memories protected: %(count)s."),
    "unprotect": _("Memories no longer protected: %(count)s."),
    "archive": _("Memories archived: %(count)s."),
    "quarantine": _("Memories quarantined: %(count)s."),
    "restore": _("Memories restored: %(count)s."),
    "delete": _("Memories deleted: %(count)s. They can be restored from the backups."),
}


NAMES = frozenset(_DONE)


def carry_out(page: TenantPage, action: str, ids: list[UUID], note: str = "") -> None:
    if action in _SERVICES:
        _SERVICES[action](actor=page.actor, ids=ids, note=note)
    elif action == CONFIRM.name:
        for memory_id in ids:
            confirm_memory(actor=page.actor, memory_id=memory_id, note=note)
    else:
        edit_memories(actor=page.actor, ids=ids, changes={"protected": action == PROTECT.name})
    page.success(_DONE[action] % {"count": len(ids)})
