import signal

import psutil
import pytest

from tests.faults.gates import Point, closed
from tests.faults.support import Writer, drafts, frozen
from tests.operations.local.support import child, eventually

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["shutdown", "crash"])
def test_a_restart_of_postgresql_gives_a_503_and_then_everything_resumes(
    site, in_background, ending
):
    swept, writing = site.new_tenant().crowd(), site.new_tenant()
    writing.remember(drafts(10, "earlier"))

    with Writer(site.new_tenant()).throughout() as writer:
        with (
            closed(Point.BACKING_UP, swept) as in_sweep,
            closed(Point.WRITING, writing) as in_batch,
            site.without_restarts(),
        ):
            swept.post("sweeps")
            batch = in_background(
                writing.send, "POST", "memories/batch", json={"memories": drafts(50)}
            )
            in_sweep.wait_until_reached()
            in_batch.wait_until_reached()
            assert swept.count("retention_backup") == 1000
            # Only now has the worker surely started its pool.
            survivors = site.process_tree("web") + site.process_tree("worker")

            # The gates' own sessions go last, or the work could slip through as they end.
            first, second = (
                psutil.Process(gate.connection.info.backend_pid) for gate in (in_sweep, in_batch)
            )
            with frozen(first), frozen(second):
                child(site.instance, "postgres").send_signal(ending)
                refused = batch.result()
            assert (refused.status_code, refused.json()["code"]) == (503, "unavailable")
            assert refused.headers["Retry-After"]
            eventually(lambda: site.health() == "down" and writer.error_statuses)
        site.wait_until_healthy()

    assert writing.count("memories_memory") == 10
    writing.check_invariants()
    site.skip_stall_timeout()
    swept.check_swept_once()
    assert site.process_tree("web") + site.process_tree("worker") == survivors
