"""memgov alone, outside the checkout, run by an ordinary user with an empty cache."""

import os
import pwd
import re
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import httpx
import pytest

from memgov.operations.local.folders import servers_can_access
from tests.operations.local.support import call

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[3]
INSTALLED_MARK = "<!-- from the installed package -->"
AS_NOBODY = """
import os, pwd, sys
nobody = pwd.getpwnam("nobody")
os.setgroups([]); os.setgid(nobody.pw_gid); os.setuid(nobody.pw_uid)
os.chdir("/"); os.execv(sys.argv[1], sys.argv[1:])
"""


def git_url(folder):
    """Return the URL of a repository with all that git would commit from this folder."""
    repository = folder / "memgov.git"
    git = ["git", f"--git-dir={repository}", f"--work-tree={CHECKOUT}"]
    author = ["-c", "user.name=memgov", "-c", "user.email=memgov@example.com"]
    subprocess.run(["git", "init", "--quiet", "--bare", repository], check=True)
    subprocess.run([*git, "add", "--all"], check=True, cwd=CHECKOUT)
    subprocess.run([*git, *author, "commit", "--quiet", "--no-gpg-sign", "-m", "All"], check=True)
    return f"git+{repository.as_uri()}"


def install(folder):
    """Returns the installed command, and what its environment needs."""
    base, environment = Path(sys.base_prefix), {}
    if not servers_can_access(base):  # root's own Python
        unneeded = shutil.ignore_patterns("site-packages", "test", "*.a")
        base = shutil.copytree(base, folder / "python", symlinks=True, ignore=unneeded)
        environment = {"LD_LIBRARY_PATH": str(base / "lib")}

    def run(*command):
        subprocess.run(command, check=True, env=os.environ | environment, umask=0o022)

    run(base / "bin" / "python{}.{}".format(*sys.version_info), "-m", "venv", folder / "venv")
    pip = (folder / "venv/bin/pip", "--quiet", "--disable-pip-version-check")
    run(*pip, "wheel", "--no-deps", "--wheel-dir", folder, CHECKOUT)
    [wheel] = folder.glob("memgov-*.whl")
    run(*pip, "install", "--constraint", CHECKOUT / "requirements.lock", git_url(folder))
    [packages] = (folder / "venv/lib").glob("*/site-packages")
    # So what follows holds for the wheel as well, and one run serves both.
    with ZipFile(wheel) as built:
        names = [name for name in built.namelist() if not name.endswith("/RECORD")]
        assert [name for name in names if built.read(name) != (packages / name).read_bytes()] == []
    [installed] = packages.glob("memgov-*.dist-info/RECORD")
    listed = re.findall(r"^((?:memgov|tenants)/[^,]+),sha256", installed.read_text(), re.MULTILINE)
    assert set(listed) <= set(names)
    pages = [path for path in (CHECKOUT / "templates").rglob("*") if path.is_file()]
    assert {f"memgov/{path.relative_to(CHECKOUT)}" for path in pages} <= set(names)
    assert not (packages / "templates").exists()
    # A mark that only the installed copy has shows where the console's pages come from.
    base_page = packages / "memgov/templates/console/frame/document.html"
    base_page.write_text(base_page.read_text("utf-8") + INSTALLED_MARK, "utf-8")
    return [folder / "venv/bin/memgov"], environment


def printed(instance, label):
    return re.search(rf"^  {label}: +(\S+)$", instance.output, re.MULTILINE)[1]


def test_installed_from_git_or_the_wheel_it_runs_the_demo_for_an_ordinary_user(make_instance):
    folder = make_instance().home
    command, environment = install(folder)
    user_home = folder / "user"
    user_home.mkdir(mode=0o700)
    if os.geteuid() == 0:
        os.chown(user_home, pwd.getpwnam("nobody").pw_uid, -1)
        command = [sys.executable, "-c", AS_NOBODY, *command]
    environment |= {"HOME": str(user_home), "MEMGOV_CACHE": str(user_home / "cache")}
    instance = make_instance(
        "--demo", home=user_home / "memgov", command=command, environment=environment
    ).start()

    assert "Downloading postgresql" in instance.output
    assert (instance.home / "postgres").stat().st_uid == user_home.stat().st_uid
    sign_in = [printed(instance, label) for label in ("Sign in", "Password", "API key")]
    assert call(instance, sign_in[-1], "usage")["memories"] > 0
    with httpx.Client(base_url=instance.url, follow_redirects=True) as browser:
        page = browser.get(printed(instance, "Console")).raise_for_status()
        assets = re.findall(r'"(/static/[^"]+)"', page.text)
        assert {browser.get(asset).status_code for asset in assets} == {200}
        form = {"login": sign_in[0], "password": sign_in[1]}
        form["csrfmiddlewaretoken"] = browser.cookies["csrftoken"]
        chinese = browser.post(page.url, data=form, headers={"Accept-Language": "zh-CN"})
        assert "<h1>概览</h1>" in chinese.text
        assert INSTALLED_MARK in chinese.text

    assert instance.stop() == 0
    instance.start()
    assert [printed(instance, label) for label in ("Sign in", "Password", "API key")] == sign_in
    assert "Downloading" not in instance.output
    assert (instance.home / "demo.json").stat().st_mode & 0o077 == 0
