from django.urls import path
from django.utils.translation import gettext_lazy as _

from memgov.console.frame.navigation import Entry, Section, register
from memgov.console.operator import health, plans, tenants

register(
    Section(
        50,
        _("Operator"),
        [
            Entry(_("Tenants"), "operator-tenants", icon="building", permission=None),
            Entry(_("Plans"), "operator-plans", icon="stack-2", permission=None),
            Entry(_("Health"), "operator-health", icon="heartbeat", permission=None),
            Entry(_("Jobs"), "operator-jobs", icon="checklist", permission=None),
        ],
    )
)

urlpatterns = [
    path("tenants/", tenants.Tenants.as_view(), name="operator-tenants"),
    path("tenants/new/", tenants.NewTenant.as_view(), name="operator-tenant-new"),
    path("tenants/<int:pk>/", tenants.TenantDetail.as_view(), name="operator-tenant"),
    path("tenants/<int:pk>/invite/", tenants.InviteOwner.as_view(), name="operator-invite"),
    path("tenants/<int:pk>/suspend/", tenants.Suspend.as_view(), name="operator-suspend"),
    path(
        "tenants/<int:pk>/resume/", tenants.Suspend.as_view(suspended=False), name="operator-resume"
    ),
    path("tenants/<int:pk>/close/", tenants.Close.as_view(), name="operator-close"),
    path("plans/", plans.Plans.as_view(), name="operator-plans"),
    path("plans/new/", plans.EditPlan.as_view(), name="operator-plan-new"),
    path("plans/<int:pk>/", plans.EditPlan.as_view(), name="operator-plan"),
    path("health/", health.Health.as_view(), name="operator-health"),
    path("jobs/", health.Jobs.as_view(), name="operator-jobs"),
]
