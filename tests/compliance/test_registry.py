from django.apps import apps

from memgov.core.personal_data import impersonal_models, personal_models
from memgov.memories.models import Memory, Subject

# The libraries' tables are about members, and so is the console's cache of sign-in attempts.
OWN_MODELS = {
    model
    for model in apps.get_models()
    if model.__module__.startswith(("memgov.", "tenants.")) and not model._meta.proxy
}


def test_every_model_is_a_store_or_declared_free_of_personal_data():
    unaccounted = OWN_MODELS - personal_models() - impersonal_models()
    assert sorted(model._meta.label for model in unaccounted) == []


def test_no_impersonal_model_points_at_a_memory_or_a_subject():
    assert not personal_models() & impersonal_models()
    for model in impersonal_models():
        assert not {f.related_model for f in model._meta.fields} & {Memory, Subject}, model
