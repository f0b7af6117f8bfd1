"""Registers the personal data in backups, the review queue, sweep plans and regrets."""

from memgov.core.personal_data import SubjectStore, declare_impersonal, register, register_rows
from memgov.retention.models import (
    Backup,
    Experiment,
    Outlook,
    PlannedChange,
    QueueItem,
    Regret,
    Sweep,
    UpcomingChange,
)

register_rows("backups", Backup)
register_rows("queue_items", QueueItem)
register_rows("sweep_plans", PlannedChange)
register_rows("regrets", Regret)
register(
    SubjectStore(
        "regrets",
        Regret,
        lambda person: Regret.objects.filter(recall__subject__in=person.ids),
        lambda regrets: regrets.update(recall=None),
        order=-10,
    )
)
declare_impersonal(Experiment, Outlook, Sweep, UpcomingChange)
