"""The chart of a subject's interests, for the subject's page."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from uuid import UUID

from django import forms
from django.http import QueryDict
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import gettext as _

from memgov.console.frame.components import Chart, Series
from memgov.knowledge.profiles.profile import Interest, Profile, local_day

WEEKS = 12
TONES = ("blue", "orange", "green", "purple", "yellow")


class _ChoiceForm(forms.Form):
    # A place in the profile, since a label is personal data and a URL may be logged.
    interest = forms.IntegerField(min_value=0)
    week = forms.DateField(required=False)


@dataclass(frozen=True)
class Choice:
    """An interest whose memories the page lists, perhaps only those of one week."""

    interest: Interest
    week: date | None

    @classmethod
    def of(cls, profile: Profile, query: QueryDict) -> "Choice | None":
        form = _ChoiceForm(query)
        if not form.is_valid() or form.cleaned_data["interest"] >= len(profile.interests):
            return None
        return cls(profile.interests[form.cleaned_data["interest"]], form.cleaned_data["week"])

    @property
    def memories(self) -> Sequence[UUID]:
        if not self.week:
            return self.interest.memories
        since = self.interest.days - self.week.toordinal()
        return [pk for pk, day in zip(self.interest.memories, since, strict=True) if 0 <= day < 7]


def interests_chart(profile: Profile, link: Callable[..., str]) -> Chart:
    """Count the memories of the strongest interests in each of the last weeks."""
    today = local_day(timezone.now()).toordinal()
    weeks = [date.fromordinal(today + 1 - 7 * back) for back in range(WEEKS, 0, -1)]
    series = [
        Series(
            interest.label,
            [len(Choice(interest, week).memories) for week in weeks],
            tone,
            links=[link(interest=place, week=week) for week in weeks],
        )
        for place, (interest, tone) in enumerate(zip(profile.interests, TONES, strict=False))
    ]
    labels = [date_format(week, "MONTH_DAY_FORMAT") for week in weeks]
    return Chart("stack", _("Memories of each interest, by week"), labels, series)
