import json
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.test import Client


@pytest.fixture
def verify(tmp_path):
    """What `verify_audit` says of these lines."""

    def run(lines, checkpoint=None):
        (tmp_path / "keys").write_bytes(Client().get("/.well-known/jwks.json").content)
        (tmp_path / "export").write_text("".join(f"{line}\n" for line in lines))
        (tmp_path / "checkpoint").write_text(json.dumps(checkpoint))
        options = ["--checkpoint", tmp_path / "checkpoint"] if checkpoint else []
        said = StringIO()
        try:
            call_command(
                "verify_audit",
                tmp_path / "export",
                "--keys",
                tmp_path / "keys",
                *options,
                stdout=said,
            )
        except CommandError as error:
            return str(error)
        return said.getvalue()

    return run


@pytest.fixture
def tamperer(superuser_connection):
    """A connection that no trigger stops."""
    superuser_connection.execute("SET session_replication_role = replica")
    return superuser_connection
