"""Reviewing what a subject's access export withholds."""

import json
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

from memgov.compliance.access_requests import access_request, release_item
from memgov.compliance.export import export_documents
from memgov.console.pages.compliance_base import AboutSubject
from memgov.core.errors import InvalidError
from memgov.ingest.drafts import MAX_CONTENT
from memgov.memories.visibility import unconcealed, with_names
from tenants.roles import Permission

# Each shows a whole record. The next ones move up as these are decided.
SHOWN = 50


class ReleaseForm(forms.Form):
    item = forms.UUIDField()
    version = forms.IntegerField(required=False)
    content = forms.CharField(required=False, max_length=MAX_CONTENT)
    whole = forms.BooleanField(required=False)


class ReviewExport(AboutSubject):
    template_name = "console/compliance/withheld.html"
    title = _("Review the export")
    permission = Permission.MANAGE_COMPLIANCE

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        items = access_request(actor=self.actor, name=self.subject.name).to_review
        shown = sorted(items, key=lambda item: item.release is not None)[:SHOWN]
        memories = with_names(unconcealed()).filter(pk__in=[item.id for item in shown])
        records = {
            document["id"]: json.dumps(document, indent=2, ensure_ascii=False)
            for document in export_documents(self.actor, list(memories))
        }
        return super().get_context_data(
            items=[(item, records.get(str(item.id))) for item in shown],
            withheld=sum(item.release is None for item in items),
            **context,
        )

    def post(self, request: HttpRequest) -> HttpResponse:
        form = ReleaseForm(request.POST)
        sent = form.cleaned_data if form.is_valid() else {}
        if not (sent.get("whole") or sent.get("content")):
            raise InvalidError(str(_("Give the text to export, or release the original.")))
        release_item(
            actor=self.actor,
            name=self.subject.name,
            item_id=sent["item"],
            content="" if sent["whole"] else sent["content"],
            version=sent["version"],
        )
        self.success(_("It is now in the export."))
        return self.redirect("subject-review", self.subject.pk)
