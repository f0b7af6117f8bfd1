from django.apps import AppConfig

from memgov.embedded.signals import before_serving


class ComplianceConfig(AppConfig):
    name = "memgov.compliance"

    def ready(self) -> None:
        from memgov.compliance.replay import replay_ledger

        before_serving.connect(replay_ledger)
