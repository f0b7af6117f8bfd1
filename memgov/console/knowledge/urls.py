from django.urls import path
from django.utils.translation import gettext_lazy as _

from memgov.console.frame.navigation import Entry, Section, register
from memgov.console.knowledge import conflicts, entities, proposals, repair
from tenants.roles import Permission

register(
    Section(
        15,
        _("Facts"),
        [
            Entry(_("Conflicts"), "conflicts", icon="git-compare"),
            Entry(_("Entities"), "entities", icon="affiliate", permission=Permission.VIEW_CONTENT),
            Entry(_("Knowledge"), "proposals", icon="bulb"),
            Entry(_("Repair"), "repair", icon="tool"),
        ],
    )
)

urlpatterns = [
    path("conflicts/", conflicts.Conflicts.as_view(), name="conflicts"),
    path("entities/", entities.Entities.as_view(), name="entities"),
    path("entities/<uuid:pk>/", entities.EntityCard.as_view(), name="entity"),
    path("entities/<uuid:pk>/graph/", entities.Graph.as_view(), name="graph"),
    path("knowledge/", proposals.Proposals.as_view(), name="proposals"),
    path("knowledge/approved/", proposals.Approved.as_view(), name="knowledge"),
    path("repair/", repair.Flags.as_view(), name="repair"),
    path("repair/undo/", repair.Undo.as_view(), name="repair-undo"),
]
