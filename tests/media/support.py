import json
from base64 import b64encode

from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from memgov.core.storage import media_folder, stored_names
from tests.customer import run_jobs


def send(customer, data, status=202, name="sent.bin", headers=None, **fields):
    response = Client().post(
        "/api/v1/media",
        {"file": SimpleUploadedFile(name, data), **fields},
        headers={"Authorization": f"Bearer {customer.secret}", **(headers or {})},
    )
    assert response.status_code == status, response.content
    return response.json()


def add(customer, data, **fields):
    """Send a file, let it be read, and return it with its memories in place of their ids."""
    sent = send(customer, data, **fields)
    run_jobs()
    file = customer.get(f"/media/{sent['id']}")
    assert file["state"] == "done", file
    return file | {"memories": [customer.read({"id": pk}) for pk in file["memories"]]}


def text_of(file):
    return "\n".join(memory["content"] for memory in file["memories"])


def download(customer, file, **headers):
    return customer.request("GET", f"/media/{file['id']}/file", headers=headers)


def stored(customer):
    """The bytes of each of the tenant's files in the file store."""
    folder = media_folder(customer.tenant.uid)
    return [default_storage.open(f"{folder}/{name}").read() for name in stored_names(folder)]


def data_url(data, kind="image/png"):
    return f"data:{kind};base64,{b64encode(data).decode()}"


def exported(customer, path):
    return list(map(json.loads, customer.request("GET", path).getvalue().splitlines()))


def erase(customer, **target):
    erasure = customer.post("/erasures", **target)
    run_jobs()
    return customer.get(f"/erasures/{erasure['id']}/receipt")["receipt"]
