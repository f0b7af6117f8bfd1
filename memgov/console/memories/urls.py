from django.urls import path
from django.utils.translation import gettext_lazy as _

from memgov.console.frame.navigation import Entry, Section, register
from memgov.console.memories import (
    detail,
    editing,
    export,
    imports,
    listing,
    playground,
    verification,
)
from tenants.roles import Permission

register(
    Section(
        10,
        _("Remember"),
        [
            Entry(_("Memories"), "memories", icon="stack-2"),
            Entry(_("Verification"), "verification", icon="help-circle"),
            Entry(
                _("Playground"),
                "playground",
                icon="message-search",
                permission=Permission.VIEW_CONTENT,
            ),
        ],
        unfolded=True,
    )
)

urlpatterns = [
    path("memories/", listing.Memories.as_view(), name="memories"),
    path("memories/export/", export.ExportMemories.as_view(), name="memory-export"),
    path("memories/add/", editing.AddMemory.as_view(), name="memory-add"),
    path("memories/<uuid:pk>/", detail.MemoryPage.as_view(), name="memory"),
    path("memories/<uuid:pk>/edit/", editing.EditMemory.as_view(), name="memory-edit"),
    path(
        "memories/<uuid:pk>/versions/<int:version>/",
        detail.RollBackMemory.as_view(),
        name="memory-rollback",
    ),
    path("imports/", imports.Imports.as_view(), name="imports"),
    path("imports/<uuid:pk>/", imports.ImportReport.as_view(), name="import"),
    path("verification/", verification.Verification.as_view(), name="verification"),
    path("playground/", playground.Playground.as_view(), name="playground"),
]
