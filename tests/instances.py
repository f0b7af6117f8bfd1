"""Whole instances for tests, and running other programs against them."""

import subprocess
import tempfile
from pathlib import Path

from memgov.embedded.scratch import Instance
from tests.embedded.support import eventually

__all__ = ["Instance", "eventually", "mem0_python", "run_example"]

ROOT = Path(__file__).parent.parent


def mem0_python():
    """The interpreter that has mem0's client, whose pins keep it out of memgov's environment."""
    python = ROOT / ".venv/mem0/bin/python"
    assert python.exists(), "Run `make test-slow`, which installs mem0's client."
    return python


def run_example(instance, python, script, *arguments, **environment):
    """Run a script against the instance, with telemetry off, and return what it printed."""
    quiet = {"MEM0_TELEMETRY": "false", "LANGSMITH_TRACING_V2": "false"}
    with tempfile.TemporaryDirectory() as folder:
        given = {"MEMGOV_URL": instance.url, "MEM0_DIR": folder}
        done = subprocess.run(
            [python, script, *arguments],
            env=instance.environment | given | quiet | environment,
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stderr
    return done.stdout
