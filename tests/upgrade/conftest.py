"""These tests use memgov only as its users do: through commands and HTTP."""

import json
import shutil
from pathlib import Path

import httpx
import pytest

from tests.instances import Instance

RELEASE = Path(__file__).parent / "release_1"


class Upgraded:
    """An instance that was restored from a released format's backup."""

    def __init__(self, instance, stored, restored):
        self.instance, self.stored, self.restored = instance, stored, restored
        self.files = RELEASE

    def request(self, route, body=None, key="acme"):
        return httpx.request(
            "GET" if body is None else "POST",
            f"{self.instance.url}/api/v1/{route}",
            json=body,
            headers={"Authorization": f"Bearer {self.stored['api_keys'].get(key, key)}"},
            timeout=60,
        )

    def call(self, route, body=None, key="acme"):
        response = self.request(route, body, key)
        assert response.is_success, response.text
        return response.json()

    def found(self, query, key="acme", **options):
        results = self.call("search", {"query": query, **options}, key)["results"]
        return [memory["content"] for memory in results]

    def exported(self, key="acme"):
        lines = self.request("tenant/export", key=key).raise_for_status().text.splitlines()
        return {memory["content"]: memory for memory in map(json.loads, lines)}


@pytest.fixture(scope="package")
def upgraded():
    stored = json.loads((RELEASE / "instance.json").read_text())
    with Instance(environment={"MEMGOV_MASTER_KEY": stored["master_key"]}) as instance:
        instance.stop()
        shutil.copytree(RELEASE / "files", instance.home / "files", dirs_exist_ok=True)
        restored = instance.run_json("restore", RELEASE / "backup.tar")
        yield Upgraded(instance.start(), stored, restored)
