from django.apps import AppConfig


class WebhooksConfig(AppConfig):
    name = "memgov.webhooks"

    def ready(self) -> None:
        from memgov.audit import trail
        from memgov.notices import telling
        from memgov.webhooks.outbox import publish_entries, publish_notice

        trail.watchers.append(publish_entries)
        telling.watchers.append(publish_notice)
