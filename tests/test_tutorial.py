"""Runs the commands of docs/tutorial.md, and compares their output with the page."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = Path(__file__).parent.parent / "docs/tutorial.md"
# A shell block, and the output that the page shows right under it.
STEP = re.compile(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.S | re.M)
SEPARATOR = "=== end of step ==="


def matches(shown, printed):
    """Compare exactly, except that `...` stands for any text."""
    return re.fullmatch(".*".join(map(re.escape, shown.split("..."))), printed, re.S)


@pytest.mark.slow
def test_each_step_prints_what_the_page_shows(instance, tmp_path):
    steps = STEP.findall(PAGE.read_text())
    assert "verify_receipt" in steps[-1][0]
    script = "".join(f"{commands}echo '{SEPARATOR}'\n" for commands, _ in steps)
    # The instance stands in for `make up`, and these for the page's two lines of set-up.
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    terminal = {"PATH": path, "MEMGOV_URL": instance.url, "TMPDIR": str(tmp_path)}

    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        env=instance.environment | terminal,
        capture_output=True,
        text=True,
        timeout=600,
    )

    assert done.returncode == 0, done.stdout + done.stderr
    outputs = done.stdout.split(f"{SEPARATOR}\n")[:-1]
    for (commands, shown), printed in zip(steps, outputs, strict=True):
        assert matches(shown, printed), f"{commands}\nprinted:\n{printed}\nnot:\n{shown}"
