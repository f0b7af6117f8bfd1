from memgov.console.demo.stage import Stage
from memgov.insights.experiments import start_experiment
from memgov.insights.simulations import start_simulation
from memgov.insights.tuning import start_tuning


def try_other_policies(stage: Stage) -> None:
    """The replay and the tuning are left to the worker, which keeps the loading short."""
    stricter = {"trigger_at": 0.5, "target_at": 0.4}
    start_simulation(actor=stage.owner, changes=stricter)
    start_tuning(actor=stage.owner)


def start_an_experiment(stage: Stage) -> None:
    start_experiment(actor=stage.owner, changes={"observe_days": 14})
