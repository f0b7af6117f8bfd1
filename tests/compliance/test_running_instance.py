import time

import httpx
import pytest


@pytest.mark.slow
def test_a_request_becomes_a_verified_and_scrubbed_receipt(instance, tmp_path):
    key = instance.run_json("create_tenant", "acme")["api_key"]
    headers = {"Authorization": f"Bearer {key}"}
    with httpx.Client(base_url=f"{instance.url}/api/v1", headers=headers, timeout=120) as api:
        for subject in ("zq-marisol", "tomas"):
            memory = {"content": f"{subject} is a xylographer", "subject": subject}
            api.post("/memories", json=memory).raise_for_status()
        assert api.get("/subjects/zq-marisol/export").json()["subject"] == "zq-marisol"

        started = api.post("/erasures", json={"subject": "zq-marisol", "regime": "gdpr"}).json()
        path, give_up = f"/erasures/{started['id']}", time.monotonic() + 120
        while api.get(path).json()["state"] != "done":
            assert time.monotonic() < give_up
            time.sleep(0.2)
        assert instance.run_json("scrub")["not_done"] == []
        (tmp_path / "receipt").write_bytes(api.get(f"{path}/receipt").content)
        (tmp_path / "keys").write_bytes(api.get(f"{instance.url}/.well-known/jwks.json").content)
        assert [m["subject"] for m in api.get("/memories").json()["results"]] == ["tomas"]

    instance.stop()
    verified = instance.run("verify_receipt", tmp_path / "receipt", "--keys", tmp_path / "keys")
    assert "memories: 1 scrubbed" in verified.stdout
    for file in instance.home.rglob("*"):
        assert not (file.is_file() and b"zq-marisol" in file.read_bytes()), file
