"""The reason codes of a rating. Codes are stored with memories, so they never change."""

from typing import TYPE_CHECKING

from django.utils.translation import gettext_lazy as _

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

REASONS: dict[str, "StrOrPromise"] = {
    # The rules
    "allergy": _("States an allergy or intolerance"),
    "health": _("States a lasting health condition or treatment"),
    "identity": _("Says who a person is"),
    "identity_number": _("Holds an identity number"),
    "account_number": _("Holds an account number"),
    "credential": _("Holds a password or access code"),
    "safety": _("Concerns a person's safety"),
    "standing_rule": _("Sets a standing rule"),
    # The model
    "answer": _("Answers a question"),
    "biography": _("Describes a person's life"),
    "contact": _("Holds contact details"),
    "date": _("Names a date"),
    "deadline": _("Mentions a deadline or appointment"),
    "duration": _("Says how long"),
    "event": _("Tells what happened"),
    "first_person": _("Is about the user"),
    "habit": _("Describes a habit"),
    "instruction": _("Says what has to be done"),
    "life_event": _("Tells of a change in someone's life"),
    "name": _("Names a person, place or thing"),
    "number": _("Holds a number"),
    "plan": _("Tells of a plan or decision"),
    "relationship": _("Mentions family, friends or pets"),
    "relative_date": _("Says when"),
    "taste": _("States a like or dislike"),
    "wellbeing": _("Mentions health"),
    "addresses_listener": _("Mostly addresses the listener"),
    "greeting": _("Greets or thanks"),
    "momentary": _("Is about the moment"),
    "question": _("Asks rather than tells"),
    "reaction": _("Reacts to what was said"),
    "plain": _("Nothing stands out"),
}
