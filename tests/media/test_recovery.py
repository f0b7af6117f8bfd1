"""With real processes: the media worker, `backup` and `restore`."""

import shutil
from io import BytesIO

import pytest

from memgov.client import Client, MemgovError
from tests.operations.local.support import eventually, new_key

pytestmark = pytest.mark.slow


def test_a_restore_brings_back_lost_files_and_no_erased_one(instance, tmp_path):
    key, folder = new_key(instance), instance.home / "files/media"
    client = Client(instance.url, key)
    ann, bob = (
        client.add_file(BytesIO(f"{n} keeps bees.".encode()), subject=n) for n in ("ann", "bob")
    )
    eventually(lambda: [client.get_file(f["id"])["state"] for f in (ann, bob)] == ["done"] * 2)
    instance.run("backup", tmp_path / "backup")
    client.wait_for(client.erase(subject="ann"))
    instance.stop()
    shutil.rmtree(folder)
    instance.run("restore", tmp_path / "backup")
    instance.start()

    client = Client(instance.url, key)
    assert [path.name for path in folder.glob("*/*")] == [bob["id"]]
    assert client.download(bob["id"]) == b"bob keeps bees."
    with pytest.raises(MemgovError, match="no file"):
        client.download(ann["id"])
