import time
from contextlib import suppress

import httpx
import psutil

from memgov.home import read_record


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return result


def error_line(instance, *arguments):
    """Run a command that must fail, and return its one line of error."""
    result = instance.run(*arguments, check=False)
    assert result.returncode == 1, result.stdout + result.stderr
    [line] = result.stderr.splitlines()
    return line


def child(instance, name):
    return psutil.Process(int(read_record(instance.home / "processes.json")[name].split()[0]))


def descendants(instance):
    return psutil.Process(instance.process.pid).children(recursive=True)


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def new_key(instance, slug="acme"):
    return instance.run_json("create_tenant", slug)["api_key"]


def call(instance, key, route, body=None):
    response = httpx.request(
        "GET" if body is None else "POST",
        f"{instance.url}/api/v1/{route}",
        json=body,
        headers={"Authorization": f"Bearer {key}"},
        timeout=60,
    )
    assert response.is_success, response.text
    return response.json()


def contents(instance, key):
    return [memory["content"] for memory in call(instance, key, "memories")["results"]]


def sweep_through_the_worker(instance, key):
    sweep = call(instance, key, "sweeps", {"dry_run": True})
    eventually(lambda: call(instance, key, f"sweeps/{sweep['id']}")["state"] == "done")
