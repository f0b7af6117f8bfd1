import re
from pathlib import Path

import yaml

from memgov.operations.local import processes, servers

ROOT = Path(__file__).parents[2]
COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())
SOURCE = "".join(
    (ROOT / "memgov" / name).read_text() for name in ("settings.py", "operations/gunicorn.py")
)
READ = set(re.findall(r'(?:get|_listed|_number|_seconds|_choice|_url)\(\s*"(MEMGOV_\w+)"', SOURCE))


def test_every_setting_is_documented_and_reaches_the_containers():
    documented = set(re.findall(r"MEMGOV_\w+", (ROOT / "docs/running.md").read_text()))
    assert READ - documented == set()
    assert READ - COMPOSE["services"]["worker"]["environment"].keys() == set()


def test_compose_runs_every_process_that_memgov_up_does():
    for child in processes.background(ROOT, {}):
        assert COMPOSE["services"][child.name]["command"] == ["memgov", "serve", child.name]


def test_composes_postgresql_has_the_privacy_settings_of_the_embedded_one():
    for name in ("wal_recycle", "log_min_messages", "log_min_error_statement"):
        assert f"--{name}={servers.SETTINGS[name]}" in COMPOSE["services"]["postgres"]["command"]


def test_compose_keeps_the_models_in_a_volume_where_the_image_looks_for_them():
    [cache] = re.findall(r"MEMGOV_CACHE=(\S+)", (ROOT / "Dockerfile").read_text())
    assert "models" in COMPOSE["volumes"]
    for name in ("web", *(child.name for child in processes.background(ROOT, {}))):
        assert f"models:{cache}/models" in COMPOSE["services"][name]["volumes"]
