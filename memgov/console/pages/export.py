from typing import Any

from django.http import HttpRequest, StreamingHttpResponse
from django.utils import timezone
from django.utils.http import content_disposition_header

from memgov.compliance.export import MEDIA_TYPE, export_memories
from memgov.console.pages.memories import Memories
from tenants.roles import Permission


class ExportMemories(Memories):
    """What the list's filters match, whole, as JSON Lines that import again."""

    http_method_names = ["get"]
    permission = Permission.MANAGE_COMPLIANCE

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        self.require(Permission.VIEW_CONTENT)
        lines = export_memories(actor=self.actor, memories=self.filtered()[0])
        name = f"{self.tenant.slug}-memories-{timezone.localdate()}.jsonl"
        headers = {"Content-Disposition": str(content_disposition_header(True, name))}
        return StreamingHttpResponse(lines, content_type=MEDIA_TYPE, headers=headers)
