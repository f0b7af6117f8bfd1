from django.urls import path
from django.utils.translation import gettext_lazy as _

from memgov.console.frame.navigation import Entry, Section, register
from memgov.console.lab import bench, experiments, health, simulations, tunings

register(
    Section(
        25,
        _("Measure"),
        [
            Entry(_("Policy lab"), "lab", icon="flask"),
            Entry(_("Memory health"), "health", icon="activity"),
        ],
    )
)

urlpatterns = [
    path("lab/", bench.Bench.as_view(), name="lab"),
    path("lab/simulate/", simulations.Simulate.as_view(), name="simulate"),
    path("lab/simulations/<uuid:pk>/", simulations.Report.as_view(), name="simulation"),
    path("lab/tune/", tunings.Tune.as_view(), name="tune"),
    path("lab/tunings/<uuid:pk>/", tunings.Report.as_view(), name="tuning"),
    path("lab/experiment/", experiments.Start.as_view(), name="experiment-start"),
    path("lab/experiments/<uuid:pk>/", experiments.Report.as_view(), name="experiment"),
    path("health/", health.Health.as_view(), name="health"),
]
