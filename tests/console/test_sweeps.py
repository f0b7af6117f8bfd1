from tests.customer import ago, run_jobs

OLD = {"ttl_class": "general", "importance": 0.1}


def test_a_sweep_shows_live_progress_and_then_its_report(acme, admin):
    acme.remember_many(80, created_at=ago(days=30), **OLD)
    page = admin.post("sweeps", run="real")
    assert "data-live" in page.text
    run_jobs()
    sweep = page.context["sweep"].pk
    assert "data-live" not in admin.text("sweep", sweep)
    assert [row["Outcome"] for row in admin.csv("sweep", sweep)] == ["deleted"] * 20
    assert len(admin.csv("backups", sweep=sweep)) == 20


def test_a_dry_run_changes_nothing_and_says_why_the_target_would_be_missed(acme, admin):
    acme.remember_many(70, created_at=ago(days=30), protected=True, **OLD)
    acme.remember_many(10, "other", created_at=ago(days=30), **OLD)
    sweep = admin.post("sweeps", run="dry").context["sweep"].pk
    run_jobs()
    page = admin.text("sweep", sweep)
    assert "Usage ends 10 above the target" in page
    assert "Protected: 70" in page
    assert acme.tenant.memory_count == 80
