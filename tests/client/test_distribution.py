"""memgov-client, installed alone outside the checkout, and both packages at their floors."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path
from zipfile import ZipFile

import pytest

from memgov.client import Client
from memgov.console.demo.files import FOLDER
from tests.instances import ROOT, Instance, eventually, run_example
from tests.media.samples import card, pdf
from tests.operations.local.test_packaging import git_url

pytestmark = pytest.mark.slow

CLIENT = ROOT / "clients/python"


def uv(*arguments):
    done = subprocess.run(
        [sys.executable, "-m", "uv", *arguments], capture_output=True, text=True, cwd="/"
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def environment(folder: Path, *install):
    uv("venv", "--python", sys.executable, folder)
    uv("pip", "install", "--python", folder, *install)
    return folder / "bin/python"


def installed(python):
    listed = json.loads(uv("pip", "list", "--python", python, "--format", "json"))
    return {each["name"]: each["version"] for each in listed}


@pytest.fixture(scope="module")
def oldest(tmp_path_factory):
    """A `memgov up` with the lowest version of each library that pyproject.toml allows."""
    lowest = ["--resolution", "lowest-direct", "--requirements", ROOT / "pyproject.toml"]
    folder = tmp_path_factory.mktemp("floors") / "venv"
    python = environment(folder, *lowest, "--extra", "s3", "--extra", "media", ROOT)
    with Instance(command=[python, "-P", "-m", "memgov"], environment={"PYTHONPATH": ""}) as up:
        up.python, up.key = python, up.run_json("create_tenant", "acme")["api_key"]
        yield up


def run(oldest, python, example):
    return run_example(oldest, python, f"examples/{example}", MEMGOV_API_KEY=oldest.key)


def test_the_server_does_its_main_job_at_its_floors(oldest, tmp_path):
    assert installed(oldest.python)["django"].startswith("5.2")
    assert run(oldest, oldest.python, "python_client.py").endswith("Erasure: erased\n")
    assert run(oldest, oldest.python, "mcp_client.py").startswith("Recalled: I speak Portuguese")
    (notes := tmp_path / "MEMORY.md").write_text("- Keeps bees\n")
    assert oldest.run_json("import_memories", "acme", notes, "--subject", "ann")["created"] == 1
    # These are loaded late, or only named in the settings.
    oldest.run(
        "shell",
        "--command",
        "import memgov.search.embedding.remote, memgov.ingest.imports.xlsx\n"
        "import memgov.core.s3_storage\n"
        "from allauth import app_settings; assert app_settings.TRUSTED_PROXY_COUNT == 0",
    )


def test_files_are_read_at_the_floors(oldest):
    note = (FOLDER / "voice-note.ogg").read_bytes()
    with Client(oldest.url, oldest.key) as client:
        for data, word in ((pdf(card("Rent is 900 euros")), "rent"), (note, "plumber")):
            sent = client.add_file(data, subject="bo")["id"]
            eventually(lambda: client.get_file(sent)["state"] == "done", seconds=300)  # noqa: B023
            assert client.search_files(word, subject="bo")[0]["id"] == sent


def test_the_clients_wheel_has_only_the_client_and_works_at_its_floors(oldest, tmp_path):
    uv("build", CLIENT, "--out-dir", tmp_path)
    [wheel] = tmp_path.glob("*.whl")
    with ZipFile(wheel) as built:
        packed = {name for name in built.namelist() if ".dist-info/" not in name}
    assert packed == {str(p.relative_to(ROOT)) for p in (ROOT / "memgov/client").glob("*.*")}

    project = tomllib.loads((CLIENT / "pyproject.toml").read_text())["project"]
    assert project["version"] == installed(oldest.python)["memgov"]
    floors = [*project["dependencies"], *project["optional-dependencies"]["langgraph"]]
    python = environment(tmp_path / "venv", "--resolution", "lowest-direct", wheel, *floors)
    assert run(oldest, python, "langgraph_store.py").startswith("Recalled: Drinks green tea")


def test_from_git_the_client_needs_only_httpx_and_resolves_beside_transformers(oldest, tmp_path):
    wanted = f"memgov-client @ {git_url(tmp_path)}#subdirectory=clients/python"
    python = environment(tmp_path / "venv", wanted)
    assert not {"django", "mcp", "tokenizers", "numpy"} & installed(python).keys()
    uv("pip", "install", "--python", python, "--dry-run", wanted, "transformers")

    bridge = subprocess.run(
        [python.with_name("memgov-mcp"), "--url", oldest.url],
        env={"MEMGOV_API_KEY": oldest.key},
        input='{"jsonrpc": "2.0", "id": 7, "method": "tools/list"}\n',
        capture_output=True,
        text=True,
    )
    assert "remember" in [tool["name"] for tool in json.loads(bridge.stdout)["result"]["tools"]]
