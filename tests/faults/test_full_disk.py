import os
import shutil
import subprocess
from contextlib import contextmanager, suppress
from itertools import count

import psycopg
import pytest

from tests.faults.gates import Point, closed
from tests.faults.support import Site, Writer, drafts
from tests.instances import Instance, make_home
from tests.operations.local.support import eventually

pytestmark = pytest.mark.slow

SIZE = "500m"


def as_root(*command):
    sudo = ["sudo", "-n"] if os.geteuid() else []
    if sudo and not shutil.which("sudo"):
        return subprocess.CompletedProcess(command, 127, "", "There is no sudo.")
    return subprocess.run([*sudo, *command], capture_output=True, text=True)


@pytest.fixture
def site():
    """Its home, with the database, the files and the logs, is a small file system of its own."""
    home = make_home()
    options = f"size={SIZE},mode=711,uid={os.geteuid()},gid={os.getegid()}"
    if (mount := as_root("mount", "-t", "tmpfs", "-o", options, "tmpfs", home)).returncode:
        home.rmdir()
        pytest.fail(
            "This test mounts a tmpfs: run it as root, or with sudo that needs no password. "
            + mount.stderr,
            pytrace=False,
        )
    try:
        with Instance(home=home) as instance:
            yield Site(instance)
    finally:
        as_root("umount", "--lazy", home).check_returncode()
        home.rmdir()


@contextmanager
def full(home):
    """Shrink the file system to the space in use."""

    def resize(size):
        return as_root("mount", "-o", f"remount,size={size}", home)

    # It refuses a size below what is in use, which may have grown since it was read.
    eventually(lambda: resize(shutil.disk_usage(home).used).returncode == 0)
    try:
        yield
    finally:
        resize(SIZE).check_returncode()


def transaction_status(site, transaction):
    """Return the transaction's status, or None while PostgreSQL is down for lack of WAL space."""
    with suppress(psycopg.OperationalError):
        return site.sql("SELECT pg_xact_status(%s::xid8)", transaction)[0][0]
    return None


def test_a_full_disk_rejects_writes_loses_none_and_recovers_once_there_is_space(site):
    swept, writing, erased = site.new_tenant().crowd(), site.new_tenant(), site.new_tenant()
    erased.remember(drafts(5, subject="leaver"))

    with Writer(site.new_tenant()).throughout(), closed(Point.BACKING_UP, swept) as gate:
        swept.post("sweeps")
        step = gate.wait_until_reached()
        with full(site.instance.home):
            for batches in count():
                memories = drafts(500, str(batches))
                refused = writing.send("POST", "memories/batch", json={"memories": memories})
                if not refused.is_success:
                    break
            assert (refused.status_code, refused.json()["code"]) == (503, "unavailable")
            assert erased.send("POST", "erasures", json={"subject": "leaver"}).status_code == 503

            gate.connection.close()
            eventually(lambda: transaction_status(site, step) != "in progress")
            site.kill("erasure-worker")
            eventually(lambda: "The erasure-worker process ended" in site.instance.output)
        site.wait_until_healthy()

    assert transaction_status(site, step) == "aborted"
    assert writing.count("memories_memory") == 500 * batches
    writing.check_invariants()
    site.skip_stall_timeout()
    swept.check_swept_once()
    assert erased.get("usage")["memories"] == 5
    erased.post("erasures", subject="leaver")
    erased.check_invariants()
    assert erased.count("memories_memory") == 0
