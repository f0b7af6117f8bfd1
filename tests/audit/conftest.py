import json
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.test import Client


@pytest.fixture
def verify(tmp_path):
    """Return a function that runs `verify_audit` on these lines and returns its output."""

    def run(lines, checkpoint=None):
        (tmp_path / "keys").write_bytes(Client().get("/.well-known/jwks.json").content)
        (tmp_path / "export").write_text("".join(f"{line}\n" for line in lines))
        (tmp_path / "checkpoint").write_text(json.dumps(checkpoint))
        options = ["--checkpoint", tmp_path / "checkpoint"] if checkpoint else []
        output = StringIO()
        try:
            call_command(
                "verify_audit",
                tmp_path / "export",
                "--keys",
                tmp_path / "keys",
                *options,
                stdout=output,
            )
        except CommandError as error:
            return str(error)
        return output.getvalue()

    return run


@pytest.fixture
def tamperer(superuser_connection):
    """A superuser's connection with triggers disabled."""
    superuser_connection.execute("SET session_replication_role = replica")
    return superuser_connection
