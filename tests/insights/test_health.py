from datetime import timedelta

from memgov.insights import health
from tests.customer import ago


def test_an_empty_tenant_has_no_rates(acme):
    figures = acme.get("/health")

    assert [figures[name] for name in ("hit_rate", "freshness", "bytes_per_10k")] == [None] * 3
    assert figures["targets"] == {"hit_rate": 0.85, "freshness": 0.7}
    acme.with_key().get("/health", 403)


def test_a_hit_is_a_search_that_feedback_does_not_contradict(clock, acme, outsider):
    kettle = acme.remember("The kettle is blue", ttl_class="general")
    tent = acme.remember("Pack the tent", ttl_class="task", created_at=ago(days=6))
    acme.search("kettle")
    acme.post("/feedback", recall_id=acme.search("kettle")["recall_id"], used=[kettle["id"]])
    acme.post("/feedback", recall_id=acme.search("kettle")["recall_id"])
    recall = acme.search("kettle")["recall_id"]
    acme.post("/feedback", recall_id=recall, used=[kettle["id"]], missing=[tent["id"]])
    acme.search("photosynthesis")
    figures = acme.get("/health")

    assert (figures["recalls"], figures["hit_rate"], figures["regret_rate"]) == (5, 0.4, 0.2)
    assert (figures["freshness"], figures["contribution"]) == (0.8, 0.5)
    assert figures["bytes_per_10k"] == acme.get("/usage")["bytes"] * 5000
    assert outsider.get("/health")["recalls"] == 0
    clock.shift(timedelta(days=31))
    assert acme.get("/health")["hit_rate"] is None


def test_waiting_reviews_and_an_overdue_sweep_show_their_age(clock, acme):
    acme.remember_many(80, importance=0.8, ttl_class="general", created_at=ago(days=30))
    acme.sweep()
    clock.shift(timedelta(hours=15))
    figures = acme.get("/health")

    assert (figures["queue_size"], figures["queue_age_seconds"]) == (20, 15 * 3600)
    assert figures["sweep_lag_seconds"] == 3600
    acme.sweep()
    assert acme.get("/health")["sweep_lag_seconds"] == 0


def test_a_reading_is_taken_again_once_the_scheduler_has_missed_it(clock, acme):
    health.record_health(acme.tenant)
    acme.remember("The kettle is blue")

    assert health.recent_health(acme.tenant)["memories"] == 0
    clock.shift(timedelta(minutes=11))
    assert health.recent_health(acme.tenant)["memories"] == 1


def test_a_tenant_sees_the_latency_of_its_own_requests(acme, outsider):
    for _ in range(3):
        acme.get("/usage")

    assert acme.get("/health")["latency"]["requests"] == 3
    assert outsider.get("/health")["latency"] is None
