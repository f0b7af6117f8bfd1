from typing import Any

from django.utils.translation import gettext_lazy as _

from memgov.console.frame.views import TenantPage
from memgov.console.pages.candidate import in_brief
from memgov.insights.models import Simulation, Tuning
from memgov.retention.models import Experiment

SHOWN = 8


class Bench(TenantPage):
    template_name = "console/lab/bench.html"
    title = _("Policy lab")
    subtitle = _("Know what a policy would cost before it deletes anything.")

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        simulations = Simulation.objects.select_related("job").order_by("-created_at")[:SHOWN]
        experiments = Experiment.objects.order_by("-created_at")[:SHOWN]
        return super().get_context_data(
            simulations=[(each, in_brief(each.changes)) for each in simulations],
            tunings=Tuning.objects.select_related("job").order_by("-created_at")[:SHOWN],
            experiments=[(each, in_brief(each.changes)) for each in experiments],
            **context,
        )
