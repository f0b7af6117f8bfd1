from functools import cache
from typing import Any
from zoneinfo import available_timezones

from django import forms
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _

from memgov.console.frame.forms import FormPage
from memgov.console.frame.pieces import Suggesting
from memgov.memories.policy.current import current_policy
from memgov.retention.policies import change_policy
from tenants.roles import Permission


@cache
def _zones() -> list[str]:
    return ["UTC", *sorted(zone for zone in available_timezones() if "/" in zone)]


class ZoneForm(forms.Form):
    timezone = forms.CharField(
        label=_("Time zone"),
        widget=Suggesting(_zones),
        help_text=_(
            "Such as Europe/Berlin. The console shows times in it, and the daily sweep "
            "and the deadlines of requests follow it."
        ),
    )


class General(FormPage):
    template_name = "console/administration/general.html"
    title = _("General")
    permission = Permission.MANAGE_ACCESS
    form_class = ZoneForm

    def form_options(self) -> dict[str, Any]:
        return {"initial": {"timezone": current_policy().timezone}}

    def save(self, form: ZoneForm) -> HttpResponse:
        change_policy(actor=self.actor, changes=form.cleaned_data)
        self.success(_("The time zone was saved."))
        return self.redirect("settings")
