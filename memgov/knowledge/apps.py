from django.apps import AppConfig


class KnowledgeConfig(AppConfig):
    name = "memgov.knowledge"

    def ready(self) -> None:
        from memgov.knowledge.detection import check_restored
        from memgov.retention.restoring import came_back

        came_back.connect(check_restored)
