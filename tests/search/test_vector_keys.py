"""Stored vectors tell nothing without the key, and those of an earlier release are protected."""

from uuid import uuid4

import numpy as np
import pytest
from django.utils import timezone

from memgov.compliance.scrub import scrub
from memgov.knowledge import similar
from memgov.knowledge.models import SentenceVector
from memgov.operations import vector_upgrade
from memgov.search import vector_keys
from memgov.search.embedding import BUILT_IN
from memgov.search.embedding.vectors import describe_model, encode
from memgov.search.index import cache, indexing, loader
from memgov.search.index.nearest import sign_bits
from memgov.text.analysis import Analysis
from tenants.keyring import Keyring
from tests.compliance.test_scrub import in_files
from tests.customer import run_jobs
from tests.search.support import EVERYDAY, store

LONG = ". ".join([*EVERYDAY[1:], *EVERYDAY[1:], "Keeps bees on the roof", *EVERYDAY[1:]])


def test_no_stored_vector_resembles_the_models_or_another_owners(
    acme, outsider, superuser_connection
):
    text = EVERYDAY[0]
    for customer, subject in ((acme, "ada"), (acme, "bo"), (outsider, "ada")):
        store(customer, [text], subject=subject)
    [embedded] = encode(describe_model(BUILT_IN), [text])
    for table, clear in (
        ("search_entry", embedded),
        ("knowledge_sentencevector", Analysis(text).vector),
    ):
        rows = superuser_connection.execute(f"SELECT vector::real[] FROM {table}").fetchall()
        vectors = np.array([clear, *(vector for (vector,) in rows)])
        assert vectors @ vectors.T == pytest.approx(np.eye(4), abs=0.35)
    for (bits,) in superuser_connection.execute("SELECT bits FROM search_entry"):
        differing = np.bitwise_count(np.frombuffer(bits, np.uint64) ^ sign_bits(embedded)).sum()
        assert 128 < differing < 256


@pytest.mark.parametrize("dimensions", [3, 384, 1000])
def test_a_rotation_keeps_inner_products(monkeypatch, dimensions):
    monkeypatch.setattr(vector_keys, "current_keyring", lambda: Keyring(bytes(32)))
    vectors = np.random.default_rng(0).normal(size=(5, dimensions)).astype(np.float32)
    turned = vector_keys.rotate(vectors, "ada")
    assert turned @ turned.T == pytest.approx(vectors @ vectors.T, abs=1e-3)


def test_the_transforms_stay_as_stored_data_needs_them(monkeypatch):
    monkeypatch.setattr(vector_keys, "current_keyring", lambda: Keyring(bytes(32)))
    turned = vector_keys.rotate_for_index(np.arange(384, dtype=np.float32), 7, 1)
    stream = vector_keys.key_stream(7, np.array([5]), np.array([2]), 6)
    assert (turned[:3].round().tolist(), stream.tobytes()[:8].hex()) == (
        [71.0, 13.0, 354.0],
        "080690b3ec1934ee",
    )


@pytest.mark.parametrize("cached_bytes", [loader.MAX_VECTOR_BYTES, 0])
def test_vectors_in_the_clear_are_searched_protected_and_scrubbed(
    clock, acme, servers, superuser_connection, monkeypatch, cached_bytes
):
    def in_the_clear(owner, bits, passages):
        return {"nonce": 0, "bits": bits, "passages": passages}

    def answers():
        monkeypatch.setattr(cache, "_cache", cache.IndexCache())
        found = (
            acme.search(query, subject="ada", include_archived=True)["results"][0]
            for query in ("pets", "string instrument", "honey", "air travel")
        )
        return {result["content"]: result["relevance"] for result in found}

    def stored():
        rows = superuser_connection.execute(
            "SELECT vector::real[], bits FROM search_entry"
            " UNION ALL SELECT vector::real[], NULL FROM knowledge_sentencevector"
            " UNION ALL SELECT NULL, bits FROM search_compactentry"
        ).fetchall()
        vectors = {np.array(vector[:16], np.float16).tobytes() for vector, _ in rows if vector}
        return vectors | {bits for _, bits in rows if bits}

    monkeypatch.setattr(loader, "MAX_VECTOR_BYTES", cached_bytes)
    monkeypatch.setattr(vector_upgrade, "CHUNK", 4)
    superuser_connection.execute("SELECT pg_switch_wal()")
    with monkeypatch.context() as patch:
        patch.setattr(indexing, "encrypt_bits", in_the_clear)
        patch.setattr(indexing, "rotate_for_index", lambda vector, *_: vector)
        patch.setattr(similar, "rotated", lambda vector, _: vector)
        acme.act(store(acme, [*EVERYDAY, LONG])[0], "archive")
    with acme.scope():
        SentenceVector.objects.update(is_rotated=False)
    clear, before = stored(), answers()
    assert {LONG, EVERYDAY[0]} <= before.keys()

    vector_upgrade.start_protecting_vectors()
    with acme.scope():
        assert not vector_upgrade.protect_step(None)
    assert answers() == pytest.approx(before, abs=0.005)
    run_jobs()
    assert answers() == pytest.approx(before, abs=0.005)
    assert not stored() & clear
    if cached_bytes:
        assert scrub().not_done == []
        assert in_files(servers, superuser_connection, clear) == set()
    with acme.scope():
        again = similar.Text(uuid4(), Analysis(EVERYDAY[4]), timezone.now(), "ada")
        assert similar.compare_with_earlier([again])[0].novelty < 0.01
