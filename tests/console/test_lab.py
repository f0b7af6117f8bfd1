from memgov.console.pages.lab import ExperimentForm, SimulationForm
from memgov.memories.policy.models import policy_of
from tests.console.support import Member
from tests.customer import run_jobs
from tests.insights.support import popular_but_unimportant


def filled(form, customer, **changes):
    policy = policy_of(customer.tenant)
    values = {name: getattr(policy, name) for name in form.names} | changes
    return {name: "" if value is None else value for name, value in values.items()}


def test_an_admin_replays_a_policy_reads_its_cost_and_adopts_it(clock, acme, admin):
    popular_but_unimportant(acme)
    weights = {"alpha": 0.2, "beta": 0.3, "gamma": 0.5}
    started = admin.post("simulate", **filled(SimulationForm, acme, **weights))
    study = started.context["study"].pk
    assert "data-live" in started.text
    run_jobs()

    assert "frees 33% and would have lost 0 of the 30 memories" in admin.text("simulation", study)
    assert "Frees 33%, loses 0 of 30" in admin.text("lab")
    assert "Adopt" not in Member(acme, "auditor").text("simulation", study)
    admin.post("simulation", study)
    assert acme.get("/policy")["weights"] == weights
    assert "Adopt these settings" not in admin.text("simulation", study)

    worse = filled(SimulationForm, acme, alpha=1, beta=0, gamma=0)
    study = admin.post("simulate", **worse).context["study"].pk
    run_jobs()
    assert "loses more than the policy in force" in admin.text("simulation", study)


def test_an_invalid_candidate_stays_in_the_form(acme, admin):
    refused = admin.post("simulate", **filled(SimulationForm, acme, alpha=0.9))

    assert "The weights must sum to 1" in refused.text
    assert acme.all("/simulations") == []


def test_a_proposal_is_adopted_with_one_click(clock, acme, admin):
    popular_but_unimportant(acme)
    study = admin.post("tune").context["study"].pk
    run_jobs()

    assert "Better settings found" in admin.text("tuning", study)
    assert "Adopted" in admin.post("tuning", study).text
    assert acme.get("/policy")["version"] == 2


def test_a_new_tenant_sees_that_its_history_is_too_short(acme, admin):
    study = admin.post("tune").context["study"].pk
    run_jobs()

    assert "So far there are 0 over 0" in admin.text("tuning", study)


def test_an_experiment_is_started_and_stopped(acme, admin):
    started = admin.post(
        "experiment-start", **filled(ExperimentForm, acme, grace_days=2, share=0.3)
    )
    experiment = started.context["experiment"]

    assert (experiment.changes, experiment.share) == ({"grace_days": 2}, 0.3)
    assert "Stopped" in admin.post("experiment", experiment.pk, action="stop").text
    assert acme.get("/policy")["grace_days"] == 7


def test_health_shows_a_missed_target_and_that_feedback_is_lacking(acme, admin):
    acme.search("kettle")
    page = admin.text("health")

    assert "Below its target of 85%" in page
    assert "Your agents send no feedback" in page
