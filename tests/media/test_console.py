"""The console's pages, on the demo's scan and voice note."""

from types import SimpleNamespace

from django.core.files.uploadedfile import SimpleUploadedFile

from memgov.console.demo.files import add_files
from memgov.media.models import MediaFile
from tests.console.support import Member
from tests.customer import run_jobs


def test_the_console_shows_a_thumbnail_and_a_player_and_takes_a_file(acme):
    add_files(SimpleNamespace(tenant=acme.tenant, owner=acme.actor, run_jobs=run_jobs))
    with acme.scope():
        ids = dict(MediaFile.objects.values_list("kind", "pk"))
    admin = Member(acme, "admin")

    assert "data:image/jpeg" in admin.text("files")
    assert "data:image/jpeg" not in Member(acme, "auditor").text("files")
    assert "penicillin" in admin.text("file", ids["image"])
    assert admin.url("sweeps") in admin.text("file", ids["image"])  # the sidebar
    assert '<audio id="player"' in admin.text("file", ids["audio"])
    assert admin.get("file-original", ids["audio"])["Content-Type"] == "audio/ogg"
    assert "See its file" in admin.text("memory", acme.all("/memories")[0]["id"])
    assert "is empty" in admin.post("file-add", file=SimpleUploadedFile("a.txt", b"")).text
    sent = admin.post("file-add", file=SimpleUploadedFile("a.txt", b"Keeps bees."), subject="bo")
    assert "is reading" in sent.text
