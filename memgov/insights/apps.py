from django.apps import AppConfig


class InsightsConfig(AppConfig):
    name = "memgov.insights"

    def ready(self) -> None:
        from memgov.insights.experiments import running_trial
        from memgov.retention.sweep.trials import register_source

        register_source(running_trial)
