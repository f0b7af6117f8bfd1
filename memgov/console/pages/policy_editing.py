from typing import Any

from django import forms
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _

from memgov.console.frame.forms import FormPage
from memgov.console.pages.policy import PRESET_TEXTS, TYPED, PolicyForm
from memgov.console.pages.preview import preview_page
from memgov.memories.policy.current import current_policy
from memgov.memories.policy.presets import PRESETS
from memgov.memories.policy.validators import timezone_names
from memgov.retention.policies import candidate_policy, change_policy, settings_of
from tenants.roles import Permission


class EditPolicy(FormPage):
    """The form leads to a preview, which sends the same fields back to be saved or edited."""

    template_name = "console/policy/edit.html"
    title = _("Policy")
    change_permission = Permission.MANAGE_POLICY
    form_class = PolicyForm

    def form_options(self) -> dict[str, Any]:
        policy, preset = current_policy(), PRESETS.get(self.request.GET.get("preset", ""), {})
        return {"initial": {**settings_of(policy), **preset, "based_on": policy.version}}

    def show(self, form: forms.BaseForm, **context: Any) -> HttpResponse:
        if not self.disclosure.allowed:
            del form.fields[TYPED]
        in_form = form.initial.items()
        presets = [
            (name, *PRESET_TEXTS.get(name, (name, "")), fields.items() <= in_form)
            for name, fields in PRESETS.items()
        ]
        zones = sorted(timezone_names())
        return super().show(form, policy=current_policy(), presets=presets, zones=zones)

    def save(self, form: PolicyForm) -> HttpResponse:
        step = self.request.POST.get("step")
        if step == "edit":
            return self.show(form)
        if step != "save":
            return preview_page(self, candidate_policy(form.settings()), form=form)
        based_on = form.cleaned_data["based_on"]
        policy = change_policy(actor=self.actor, changes=form.settings(), based_on=based_on)
        self.success(_("Version %(version)s is in force.") % {"version": policy.version})
        return self.redirect("policy")
