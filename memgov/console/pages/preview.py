from typing import Any

from django.http import HttpResponse
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _

from memgov.console.frame.charts import spread_chart
from memgov.console.frame.views import TenantPage
from memgov.console.pages.policy import differences
from memgov.console.pages.sweep_report import held_back
from memgov.memories.policy.current import current_policy
from memgov.memories.policy.models import Policy
from memgov.retention.sweep.runner import preview


def preview_page(page: TenantPage, candidate: Policy, **context: Any) -> HttpResponse:
    """What changes, and a sweep's plan now beside the one that the candidate would make."""
    current = current_policy()
    now, then = preview(current), preview(candidate)
    counted = {
        "demoted": _("Demoted"),
        "queued": _("Queued"),
        "deleted": _("Deleted"),
        "archived": _("Archived"),
        "purged": _("Purged"),
    }
    effects = [(label, now.counts[name], then.counts[name]) for name, label in counted.items()]
    limit, limit_before = candidate.max_age_days, current.max_age_days
    shown = {
        **page.frame(),
        "title": _("Preview the change"),
        "differences": differences(current, candidate),
        "effects": [*effects, (_("Usage after"), now.usage_after, then.usage_after)],
        "held_back": held_back(then.shortfall_reasons),
        "spread": spread_chart(then.value_spread, candidate),
        "new_age_limit": limit if limit != limit_before else None,
    }
    return TemplateResponse(page.request, "console/policy/preview.html", shown | context)
