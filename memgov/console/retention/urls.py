from django.urls import path
from django.utils.translation import gettext_lazy as _

from memgov.console.frame.navigation import Entry, Section, register
from memgov.console.policy import editing, history
from memgov.console.retention import backups, decided, review, sweep_report, sweeps

register(
    Section(
        20,
        _("Forget"),
        [
            Entry(_("Review"), "review", icon="checklist"),
            Entry(_("Backups"), "backups", icon="restore"),
            Entry(_("Sweeps"), "sweeps", icon="wind"),
            Entry(_("Policy"), "policy", icon="adjustments-horizontal"),
        ],
        unfolded=True,
    )
)

urlpatterns = [
    path("review/", review.Review.as_view(), name="review"),
    path("review/decided/", decided.Decided.as_view(), name="review-decided"),
    path("review/undo/", decided.Undo.as_view(), name="review-undo"),
    path("backups/", backups.Backups.as_view(), name="backups"),
    path("sweeps/", sweeps.Sweeps.as_view(), name="sweeps"),
    path("sweeps/<uuid:pk>/", sweep_report.SweepReport.as_view(), name="sweep"),
    path("policy/", editing.EditPolicy.as_view(), name="policy"),
    path("policy/history/", history.History.as_view(), name="policy-history"),
    path("policy/history/<int:version>/", history.RollBack.as_view(), name="policy-rollback"),
]
