import socket

import pytest

from tests.operations.local.support import error_line


def test_help_needs_no_home_and_lists_memgovs_commands_first(make_instance, tmp_path):
    instance = make_instance(home=tmp_path / "absent")
    text = instance.run("--help").stdout
    assert text.index("  up ") < text.index("create_tenant") < text.index("showmigrations")
    assert "--demo" in instance.run("up", "--help").stdout
    assert "--admin" in instance.run("create_tenant", "--help").stdout
    assert not instance.home.exists()


def test_the_migration_check_needs_no_home(make_instance, tmp_path):
    instance = make_instance(home=tmp_path / "absent")
    result = instance.run("makemigrations", "sessions", "--check", "--dry-run")
    assert ("No changes" in result.stdout, result.stderr) == (True, "")
    assert not instance.home.exists()


def test_a_command_without_an_instance_says_to_start_one(make_instance):
    assert "Run `memgov up` first" in error_line(make_instance(), "create_tenant", "acme")


def test_a_command_with_a_bad_database_url_says_what_one_looks_like(make_instance):
    instance = make_instance(environment={"DATABASE_URL": "nonsense"})
    assert "must look like" in error_line(instance, "create_tenant", "acme")


def test_a_busy_port_is_one_line(make_instance):
    with socket.create_server(("127.0.0.1", 0)) as occupant:
        port = str(occupant.getsockname()[1])
        line = error_line(make_instance(), "up", "--port", port)
    assert f"port {port}" in line
    assert "--port N" in line


@pytest.mark.parametrize("home", ["file", "file/below"])
def test_a_home_that_cannot_be_a_folder_is_one_line(make_instance, tmp_path, home):
    (tmp_path / "file").write_text("mine")
    assert "Set MEMGOV_HOME" in error_line(make_instance(home=tmp_path / home), "up", "--port", "0")
    assert (tmp_path / "file").read_text() == "mine"


@pytest.mark.parametrize("text", ["{", "[]"])
def test_a_damaged_configuration_is_reported_and_never_replaced(make_instance, text):
    instance = make_instance()
    (instance.home / "config.json").write_text(text)
    assert "config.json" in error_line(instance, "up", "--port", "0")
    assert (instance.home / "config.json").read_text() == text


@pytest.mark.parametrize(
    ("url", "advice"),
    [
        ("mysql://me:hunter2@127.0.0.1/memgov", "must look like"),
        ("postgresql://me:hunter2%zz@127.0.0.1/memgov", "must look like"),
        ("postgresql://me:hunter2@/memgov?host={absent}", "Check DATABASE_URL"),
    ],
)
def test_a_bad_database_url_is_one_line_without_its_password(make_instance, tmp_path, url, advice):
    instance = make_instance(environment={"DATABASE_URL": url.format(absent=tmp_path)})
    line = error_line(instance, "up", "--port", "0")
    assert advice in line
    assert "hunter2" not in line
