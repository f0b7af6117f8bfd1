"""What a chart shows. `charts.js` draws it."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.utils.translation import gettext as _

from memgov.memories.policy.models import Policy


@dataclass(frozen=True)
class Series:
    label: str
    values: Sequence[float | None]
    tone: str = "blue"
    dashed: bool = False


@dataclass(frozen=True)
class Threshold:
    label: str
    # On a line chart a height; on a bar chart a share of its width.
    at: float
    tone: str


@dataclass(frozen=True)
class Chart:
    kind: str
    # For those who cannot see it.
    description: str
    labels: Sequence[str]
    series: Sequence[Series]
    thresholds: Sequence[Threshold] = ()
    top: float | None = None


def value_thresholds(policy: Policy) -> list[Threshold]:
    named = [
        (_("Archived below %(value).2f"), policy.archive_below, "purple"),
        (_("No review below %(value).2f"), policy.auto_approve_below, "orange"),
        (_("Always kept from %(value).2f"), policy.keep_above, "green"),
    ]
    return [Threshold(label % {"value": at}, at, tone) for label, at, tone in named if at]


def spread_chart(counts: Sequence[int], policy: Policy) -> Chart:
    return Chart(
        "bar",
        _("How many memories have each value, from 0 to 1"),
        [f"{n / len(counts):.2f}–{(n + 1) / len(counts):.2f}" for n in range(len(counts))],
        [Series(_("Memories"), counts)],
        value_thresholds(policy),
    )
