"""Answers questions out of the tenant's privacy budget."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from memgov.audit.trail import record
from memgov.core.errors import ConflictError
from memgov.insights.statistics.counts import count_people, fixed_groups
from memgov.insights.statistics.models import Answer, Spending
from memgov.insights.statistics.noise import release
from memgov.memories.policy.models import current_policy
from tenants.actors import Actor
from tenants.scope import locked, tenant_scope

PERIOD = timedelta(days=30)
MIN_EPSILON, DEFAULT_EPSILON, MAX_EPSILON = 0.01, 1.0, 100.0
DEFAULT_MAX_GROUPS, MAX_GROUPS = 3, 100


def budget_left() -> float:
    spent = Spending.objects.filter(at__gt=timezone.now() - PERIOD).values_list(
        "epsilon", flat=True
    )
    # In decimals, so that ten answers at 0.1 cost exactly 1.
    left = Decimal(str(current_policy().privacy_budget)) - sum(Decimal(str(e)) for e in spent)
    return max(0.0, float(left))


def todays_answers() -> QuerySet[Answer]:
    return Answer.objects.filter(day=timezone.localdate(timezone=UTC))


def _check_budget(epsilon: float) -> None:
    if epsilon > (left := budget_left()):
        message = _(
            "This needs an epsilon of %(epsilon)g, and %(left)g of the privacy budget is left."
            " What was spent returns after 30 days."
        )
        raise ConflictError(message % {"epsilon": epsilon, "left": left}, code="budget_spent")


def ask(*, actor: Actor, group_by: str, epsilon: float, max_groups: int | None = None) -> Answer:
    """Count subjects by group and spend `epsilon`, unless the question was answered today."""
    with tenant_scope(actor.tenant):
        if not current_policy().privacy_budget:
            raise ConflictError(_("The policy turns statistics off."), code="budget_spent")
        if fixed := fixed_groups(group_by):
            max_groups = min(max_groups or len(fixed), len(fixed))
        max_groups = max_groups or DEFAULT_MAX_GROUPS
        question = {"group_by": group_by, "epsilon": epsilon, "max_groups": max_groups}
        if answer := todays_answers().filter(**question).first():
            return answer
        _check_budget(epsilon)
        noisy = release(count_people(group_by, max_groups), epsilon, max_groups, fixed)
        with locked(actor.tenant):
            # Others may have asked or spent meanwhile. These counts are then never seen.
            if answer := todays_answers().filter(**question).first():
                return answer
            _check_budget(epsilon)
            spending = Spending.objects.create(epsilon=epsilon)
            record(actor, "statistics.answered", spending=str(spending.pk), question=question)
            return Answer.objects.create(
                day=timezone.localdate(timezone=UTC),
                results=[{"group": group, "subjects": n} for group, n in noisy.counts.items()],
                margin=noisy.margin,
                threshold=noisy.threshold,
                **question,
            )


def restore_spending(*, actor: Actor, spending_id: UUID, epsilon: float, at: datetime) -> None:
    """Spend again what a restore of the database gave back."""
    with locked(actor.tenant):
        if Spending.objects.get_or_create(pk=spending_id, defaults={"epsilon": epsilon, "at": at})[
            1
        ]:
            record(actor, "statistics.spent_again", spending=str(spending_id), epsilon=epsilon)
