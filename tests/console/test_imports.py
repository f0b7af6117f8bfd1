import json
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import translation

from memgov.core.jobs.runner import run_job
from memgov.ingest.uploads.job import forget_old_errors
from memgov.ingest.uploads.models import UploadLine
from tests.console.support import Member
from tests.customer import ago, run_jobs


def upload(admin, *lines):
    data = b"\r\n".join(n if isinstance(n, bytes) else json.dumps(n).encode() for n in lines)
    return admin.post("imports", file=SimpleUploadedFile("memories.jsonl", b"\xef\xbb\xbf" + data))


def test_a_file_is_imported_by_a_job_that_reports_errors_by_line(acme, admin):
    good = {"content": "Prefers aisle seats", "subject": "ada"}
    bad = (b"{broken", b'{"content": "caf\xe9"}', {"content": "x", "importance": 7}, [1])
    page = upload(admin, good, b"", *bad, good)
    assert "data-live" in page.text
    run_jobs()
    started = page.context["view"].upload.pk
    report = admin.get("import", started)
    done = report.context["view"].upload
    assert (done.total, done.created, done.reinforced, done.refused) == (6, 1, 1, 4)
    assert "data-live" not in report.text
    errors = {row["refused_line"]: row["refused_because"] for row in admin.csv("import", started)}
    assert list(errors) == ["3", "4", "5", "6"]
    assert "not valid JSON" in errors["3"]
    assert "UTF-8" in errors["4"]
    assert errors["5"].startswith("importance")


def test_an_upload_is_encrypted_and_later_deleted(clock, acme, admin, superuser_connection):
    upload(admin, {"content": "Is allergic to peanuts"}, {"content": "Secret", "unknown": 1})
    stored = superuser_connection.execute("SELECT text FROM uploads_uploadline").fetchall()
    assert len(stored) == 2
    assert not any(b"peanuts" in text for (text,) in stored)
    run_jobs()
    with acme.scope():
        assert [line.text for line in UploadLine.objects.all()] == [""]
    clock.shift(timedelta(days=8))
    forget_old_errors(acme.tenant)
    with acme.scope():
        assert not UploadLine.objects.exists()


def test_an_import_past_the_quota_keeps_what_fits_and_warns_of_the_next_sweep(acme, admin):
    lines = [
        {"content": f"note {n}", "importance": 0.1, "created_at": ago(days=30)} for n in range(105)
    ]
    started = upload(admin, *lines).context["view"].upload.pk
    run_jobs()
    assert "would queue 40, delete 40" in admin.text("import", started)
    assert (acme.tenant.memory_count, len(admin.csv("import", started))) == (100, 5)


def test_a_file_that_is_too_large_or_blank_is_refused(admin, settings):
    assert "no memories in it" in upload(admin, b" ").text
    settings.FILE_UPLOAD_MAX_MEMORY_SIZE = 1000
    assert "Choose a file of at most" in upload(admin, {"content": "x" * 2000}).text


def test_the_export_of_a_filtered_list_imports_into_another_tenant(acme, outsider, admin):
    acme.remember("Prefers aisle seats", subject="ada", tags=["flights"])
    acme.remember("Somebody else's", subject="bo")
    upload(Member(outsider, "admin"), admin.get("memory-export", subject="ada").getvalue())
    run_jobs()
    (copy,) = outsider.all("/memories")
    assert (copy["content"], copy["tags"]) == ("Prefers aisle seats", ["flights"])


def test_an_erasure_takes_a_subjects_lines_out_of_a_file_that_is_waiting(acme, admin):
    lines = [{"content": "Hers", "Subject": "ada"}, {"content": "Names her", "mentions": ["ada"]}]
    upload(admin, *lines, {"content": "His", "subject": "bo"})
    acme.post("/erasures", subject="ada")
    run_job(acme.tenant.jobs.exclude(kind="import").get().pk)
    with acme.scope():
        assert [line.number for line in UploadLine.objects.all()] == [3]
    run_jobs()
    assert [memory["content"] for memory in acme.all("/memories")] == ["His"]


def table(text):
    return SimpleUploadedFile("memories.csv", text.encode())


def test_a_preview_stores_nothing_and_its_choices_hold_for_the_import(acme, admin):
    text = "Said;Who;Date\n<b>Likes tea</b>;ada;03/04/2026"
    assert "No heading says content" in admin.post("imports", file=table(text), preview="").text
    chosen = {"column:Said": "content", "column:Who": "subject"}
    assert "is ambiguous" in admin.post("imports", file=table(text), **chosen).text

    chosen["date_order"] = "mdy"
    page = admin.post("imports", file=table(text), preview="", **chosen).text
    assert "&lt;b&gt;Likes tea" in page
    assert not acme.tenant.jobs.exists()

    admin.post("imports", file=table(text), **chosen)
    run_jobs()
    assert acme.all("/memories", subject="ada")[0]["created_at"] == "2026-03-04T00:00:00Z"


def test_refused_rows_download_as_text_until_any_erasure(acme, admin):
    text = "content,importance\n=SUM(Marisol),high"
    started = admin.post("imports", file=table(text)).context["view"].upload.pk
    run_jobs()
    assert [row["content"] for row in admin.csv("import", started)] == ["'=SUM(Marisol)"]

    erasure = acme.post("/erasures", subject="Marisol")
    run_jobs()
    assert "Marisol" not in str(admin.csv("import", started))
    assert acme.get(f"/erasures/{erasure['id']}")["outcome"] == "nothing_found"


def test_a_row_with_an_empty_subject_goes_in_only_once_that_is_allowed(acme, admin):
    text = "content,subject\nLikes tea,ada\nThe office shuts at six,"
    page = admin.post("imports", file=table(text), preview="").text
    assert "Its subject is empty" in page
    assert "Allow tenant-wide rows" in page
    for allowed, count in (({}, 1), ({"tenant_wide": "on"}, 2)):
        admin.post("imports", file=table(text), **allowed)
        run_jobs()
        assert len(acme.all("/memories")) == count


def test_warnings_and_causes_come_in_the_language_of_whoever_imports(acme, admin, settings):
    admin.client.cookies[settings.LANGUAGE_COOKIE_NAME] = "zh-hans"
    data = b"Export\ncontent,importance,date\nTea,much,2026-01-02\nJam,0.5,soon\n"
    page = admin.post("imports", file=SimpleUploadedFile("notes.csv", data))
    assert "表头在第 2 行" in page.text
    with translation.override("en"):
        run_jobs()
    report = admin.text("import", page.context["view"].upload.pk)
    assert "请填写合法的数字" in report
    assert "这不是有效日期" in report


def test_the_lists_own_csv_imports_with_its_dates(acme, outsider, admin):
    original = acme.remember("Prefers aisle seats", subject="ada", created_at="2026-03-04T09:30Z")
    exported = admin.get("memories", export="csv").getvalue()
    Member(outsider, "admin").post("imports", file=SimpleUploadedFile("list.csv", exported))
    run_jobs()
    [copy] = outsider.all("/memories")
    assert (copy["content"], copy["created_at"]) == (original["content"], original["created_at"])


@pytest.mark.parametrize("at_once", [500, 10])
def test_a_preview_checks_every_row_and_equals_the_import(acme, admin, monkeypatch, at_once):
    monkeypatch.setattr("memgov.ingest.uploads.check.MAX_CHECKED_AT_ONCE", at_once)
    acme.remember("note 2")
    rows = [f"note {min(n, 104)},{'high' if n in (5, 59, 110) else 0.5}" for n in range(2, 111)]
    text = "\n".join(["content,importance", *rows])
    page = admin.post("imports", file=table(text), preview="")
    if at_once == 10:
        assert "Checking every row" in page.text
        run_jobs()
        page = admin.get("import-check", page.context["checking"].pk)
        with acme.scope():
            assert not UploadLine.objects.filter(text__isnull=False).exists()
    check = page.context["check"]
    assert "Line 5, 59, 110" in page.text
    assert acme.tenant.memory_count == 1

    started = admin.post("imports", file=table(text)).context["view"].upload.pk
    run_jobs()
    done = admin.get("import", started).context["view"].upload
    assert (*check[:3], len(check.errors)) == (
        done.created,
        done.reinforced,
        done.skipped,
        done.refused,
    )
    assert (done.created, acme.post("/audit/check")["ok"]) == (99, True)


def test_a_check_that_is_still_waiting_gives_way_to_the_import(acme, admin, monkeypatch):
    monkeypatch.setattr("memgov.ingest.uploads.check.MAX_CHECKED_AT_ONCE", 0)
    check = admin.post("imports", file=table("content\nTea"), preview="").context["checking"]
    admin.post("imports", file=table("content\nTea"))
    run_jobs()
    admin.get("import-check", check.pk, status=404)
    assert acme.tenant.memory_count == 1
