from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.test.utils import override_settings
from django.utils import timezone

from memgov.accounts.members import ensure_user
from memgov.accounts.operators import set_operator
from memgov.console.demo import knowledge, lab, load, requests
from memgov.console.demo.content import SUPPORT, TRAVEL, Script
from memgov.console.demo.founding import found, set_stage
from memgov.console.demo.history import play_months
from memgov.console.demo.stage import Stage, at
from memgov.core.errors import ConflictError
from memgov.home import DEMO_SIGN_IN, read_record, write_record
from tenants.models import Tenant, User

EMAIL = "demo@example.com"

# Played in each tenant once its months are committed, in this order and outside any transaction.
EPISODES: list[Callable[[Stage], None]] = [
    load.correct_and_doubt,
    load.import_a_file,
    load.share_out_the_queue,
    load.invite_a_colleague,
    load.add_a_webhook,
    requests.look_after_subjects,
    requests.answer_requests,
    knowledge.build_knowledge,
    load.try_a_sweep,
    lab.try_other_policies,
]


def _with_a_past(script: Script, user: User) -> Stage:
    with at(timezone.now() - timedelta(script.days + 1)):
        stage = set_stage(script, found(script), user)
    play_months(stage)
    return stage


# The demo's addresses are made up, so nothing is mailed to them.
@override_settings(EMAIL_HOST="")
def load_demo() -> dict[str, Any]:
    """The sign-in and a key. Only their hashes are in the database, so the home keeps them."""
    kept = settings.MEMGOV_HOME / DEMO_SIGN_IN
    if Tenant.objects.filter(slug=TRAVEL.slug).exists():
        return {"email": EMAIL, "password": None, "api_key": None, **read_record(kept)}
    # One transaction, so that a scheduler that is running never meets a tenant in its past.
    with transaction.atomic():
        user, password = ensure_user(EMAIL)
        if password is None:
            raise ConflictError(f"{EMAIL} has an account, which the demo would make an operator's.")
        set_operator(user=user, operator=True)
        stages = [_with_a_past(script, user) for script in (TRAVEL, SUPPORT)]
    sign_in = {"email": EMAIL, "password": password, "api_key": stages[0].api_key}
    write_record(kept, sign_in)
    for stage in stages:
        for episode in EPISODES:
            episode(stage)
    return sign_in
