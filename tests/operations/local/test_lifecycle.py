import base64
import os
import signal
import socket
import stat

import httpx
import psutil
import pytest

from memgov.operations.local.processes import is_running
from memgov.search.rerank import RERANKER
from memgov.text.encoder import ENCODER
from tests.operations.local.support import (
    call,
    child,
    contents,
    descendants,
    error_line,
    eventually,
    kill,
    new_key,
    sweep_through_the_worker,
)

pytestmark = pytest.mark.slow


def test_data_survives_every_way_of_stopping_and_no_process_does(instance):
    key = new_key(instance)
    written = []

    def ctrl_c(family):
        assert instance.stop(signal.SIGINT) == 0
        assert not any(map(is_running, family))

    def terminate(family):
        assert instance.stop(signal.SIGTERM) == 0
        assert not any(map(is_running, family))

    def kill_the_supervisor(_family):
        instance.stop(signal.SIGKILL)

    def kill_everything(family):
        psutil.Process(instance.process.pid).suspend()
        kill(family)
        instance.stop(signal.SIGKILL)

    for stop in (ctrl_c, terminate, kill_the_supervisor, kill_everything):
        written.append(stop.__name__)
        call(instance, key, "memories", {"content": stop.__name__, "external_id": stop.__name__})
        family = descendants(instance)
        stop(family)
        instance.start()
        assert not any(map(is_running, family))
        assert sorted(contents(instance, key)) == sorted(written)
    sweep_through_the_worker(instance, key)


def test_ctrl_c_during_the_first_start_leaves_a_home_that_starts(make_instance):
    instance = make_instance()
    for stage in ("postgres.new", "run/redis.sock"):
        instance.launch()
        eventually(lambda stage=stage: (instance.home / stage).exists())
        family = descendants(instance)
        assert instance.stop(signal.SIGINT) == 0
        eventually(lambda family=family: not any(map(is_running, family)), seconds=10)
        assert "Traceback" not in instance.output
    assert contents(instance.start(), new_key(instance)) == []


def test_each_child_that_dies_is_started_again(instance):
    key = new_key(instance)
    for name in ("web", "worker", "erasure-worker", "beat", "redis", "postgres"):
        victim = child(instance, name)
        family = victim.children(recursive=True)
        victim.kill()
        eventually(lambda name=name: f"The {name} process ended" in instance.output)
        assert child(instance, name).pid != victim.pid
        eventually(lambda family=family: not any(map(is_running, family)))
    eventually(lambda: httpx.get(f"{instance.url}/healthz", timeout=60).status_code == 200)
    sweep_through_the_worker(instance, key)


def test_a_different_master_key_is_refused_and_the_right_one_kept(instance):
    instance.stop()
    assert "Run `memgov up` first" in error_line(instance, "create_tenant", "acme")
    before = instance.configuration["MEMGOV_MASTER_KEY"]
    instance.environment["MEMGOV_MASTER_KEY"] = base64.urlsafe_b64encode(os.urandom(32)).decode()
    assert "MEMGOV_MASTER_KEY is not the key" in error_line(instance, "up", "--port", "0")
    assert instance.configuration["MEMGOV_MASTER_KEY"] == before


def test_a_long_path_in_a_private_folder_works_and_stays_private(make_instance, tmp_path):
    private = tmp_path / "private"
    private.mkdir(mode=0o700)
    instance = make_instance(home=private / ("a long, 长 name " * 8 + "end")).start()
    assert "the home" in instance.output  # it says what is kept elsewhere, and why
    key = new_key(instance)
    call(instance, key, "memories", {"content": "Lives in Lyon"})
    instance.stop()
    assert contents(instance.start(), key) == ["Lives in Lyon"]
    assert stat.S_IMODE(private.stat().st_mode) == 0o700


def test_two_homes_share_one_first_download_and_need_no_network_after_it(make_instance):
    models = make_instance().home / "cache" / "models"
    models.mkdir(parents=True)
    models.parent.chmod(0o755)  # the servers' account runs programs from it
    # These models are large, so only the test of packaging downloads them again.
    for folder in (ENCODER.ensure(), RERANKER.ensure()):
        (models / folder.name).symlink_to(folder)
    cache = {"MEMGOV_CACHE": str(models.parent)}
    first, second = make_instance(environment=cache), make_instance(environment=cache)
    first.launch()
    second.launch()
    first.wait_until_ready()
    second.wait_until_ready()
    assert (first.output + second.output).count("Downloading postgresql") == 1
    first_key, second_key = new_key(first), new_key(second)
    call(first, first_key, "memories", {"content": "Only in the first"})
    assert contents(second, second_key) == []
    second.stop()
    first.stop()

    with socket.create_server(("127.0.0.1", 0)) as proxy:
        address = "http://{}:{}".format(*proxy.getsockname())
        for name in ("https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"):
            first.environment[name] = address
        first.environment |= {"no_proxy": "", "NO_PROXY": ""}
        first.start()
        assert call(first, first_key, "search", {"query": "the first"})["results"]
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()


def test_a_first_start_without_network_says_what_to_do(make_instance):
    instance = make_instance()
    with socket.socket() as deaf:  # bound but not listening, so it refuses every connection
        deaf.bind(("127.0.0.1", 0))
        address = "http://{}:{}".format(*deaf.getsockname())
        instance.environment |= {"https_proxy": address, "HTTPS_PROXY": address}
        instance.environment |= {"no_proxy": "", "NO_PROXY": ""}
        instance.environment["MEMGOV_CACHE"] = str(instance.home / "cache")
        result = instance.run("up", "--port", "0", check=False)
    assert result.returncode == 1
    assert "Check the network" in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr
