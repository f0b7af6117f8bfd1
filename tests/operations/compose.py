"""docker-compose.yml without an engine: Compose reads it, and its commands run as processes.

Only this differs from containers: servers are at ports on loopback, each process's home is a
folder of its own, and the programs are those of the embedded servers and of this environment.
"""

import asyncio
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import boto3
import psycopg
import rattler

from memgov.home import cache_path
from memgov.operations.local.folders import chown_to_servers
from memgov.operations.local.processes import spawn_options
from memgov.operations.local.servers import CHANNEL, program
from tests import instances
from tests.operations.local.support import eventually

ROOT = Path(__file__).parents[2]
SERVERS = ("postgres", "redis")
PROCESSES = ("web", "worker", "erasure-worker", "media-worker", "beat")
BUCKET = "memgov-test"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


async def _install_compose(prefix, downloads):
    gateway = rattler.Gateway(cache_dir=downloads / "index")
    here = rattler.VirtualPackage.detect()
    found = await rattler.solve([CHANNEL], ["docker-compose"], gateway, virtual_packages=here)
    await rattler.install(found, prefix, cache_dir=downloads / "packages", show_progress=False)


def compose_command():
    """Return Docker's plugin, or else the same program from conda-forge.

    Neither needs an engine.
    """
    plugin = ["docker", "compose"]
    if (
        shutil.which("docker")
        and not subprocess.run([*plugin, "version"], capture_output=True).returncode
    ):
        return plugin
    prefix = cache_path() / "docker-compose"
    if not (prefix / "bin" / "docker-compose").exists():
        with TemporaryDirectory() as downloads:
            asyncio.run(_install_compose(prefix, Path(downloads)))
    return [prefix / "bin" / "docker-compose"]


def read_services(folder):
    """Return the services as Compose resolves them from the folder's .env."""
    options = ["--file", ROOT / "docker-compose.yml", "--project-directory", folder]
    printed = subprocess.run(
        [*compose_command(), *options, "config", "--format=json"],
        env={"PATH": os.environ["PATH"], "HOME": str(Path.home())},
        capture_output=True,
        text=True,
        check=True,
    )
    return json.loads(printed.stdout.replace("$$", "$"))["services"]


class Stack:
    def __init__(self):
        self.folder = instances.make_home()
        self.ports = {name: free_port() for name in (*SERVERS, "s3", "web", "web.2")}
        self.running = {}
        self.s3 = f"http://127.0.0.1:{self.ports['s3']}"
        new_env = [ROOT / "deploy" / "new-env", "https://memgov.example"]
        subprocess.run(new_env, cwd=self.folder, check=True, capture_output=True)
        self.configure(
            MEMGOV_S3_BUCKET=BUCKET,
            MEMGOV_S3_ENDPOINT=self.s3,
            MEMGOV_S3_REGION="us-east-1",
            MEMGOV_S3_ACCESS_KEY="dummy",
            MEMGOV_S3_SECRET_KEY="dummy",
            MEMGOV_WEB_WORKERS="1",
        )

    def configure(self, **changes):
        """Edit .env."""
        file = self.folder / ".env"
        self.env = dict(line.split("=", 1) for line in file.read_text().splitlines()) | changes
        file.write_text("".join(f"{name}={value}\n" for name, value in self.env.items()))
        self.services = read_services(self.folder)

    def _service(self, name):
        return self.services[name.partition(".")[0]]

    def environment(self, name):
        given = {
            setting: value.replace(
                "@postgres:5432", f"@127.0.0.1:{self.ports['postgres']}"
            ).replace("@redis:6379", f"@127.0.0.1:{self.ports['redis']}")
            for setting, value in self._service(name)["environment"].items()
            if value is not None
        }
        path = (self.folder / "bin", Path(sys.executable).parent, program("postgres").parent)
        return given | {
            "PATH": f"{':'.join(map(str, path))}:/usr/bin:/bin",
            "LC_ALL": "C.UTF-8",
            "HOME": str(self.folder / name),
            "MEMGOV_HOME": str(self.folder / name),
            "MEMGOV_CACHE": str(cache_path()),
            "MEMGOV_BIND": f"127.0.0.1:{self.ports.get(name, 0)}",
            "AWS_EC2_METADATA_DISABLED": "true",
            **(
                {"PGDATA": str(self.folder / name), "PGPORT": str(self.ports[name])}
                if name == "postgres"
                else {}
            ),
        }

    def _spawn(self, name, command, environment):
        stop_signal = signal.SIGINT if name == "postgres" else signal.SIGTERM
        options = {"cwd": self.folder} | spawn_options(stop_signal, is_server=name in SERVERS)
        with (self.folder / f"{name}.log").open("ab") as log:
            process = subprocess.Popen(command, env=environment, stdout=log, stderr=log, **options)
        self.running[name] = process, stop_signal

    def run(self, name, *command, **changes):
        """Run a command as `docker compose run` would."""
        return subprocess.run(
            command or self._service(name)["command"],
            env=self.environment(name) | changes,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=300,
        )

    def memgov(self, *arguments):
        result = self.run("migrate", "memgov", *arguments)
        assert result.returncode == 0, result.stdout + result.stderr
        return json.loads(result.stdout) if "--json" in arguments else result.stdout

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def is_healthy(self, name):
        kind, *test = self._service(name)["healthcheck"]["test"]
        return not self.run(name, *(["sh", "-c"] if kind == "CMD-SHELL" else []), *test).returncode

    def start(self, *names):
        for name in names:
            self._spawn(name, self._service(name)["command"], self.environment(name))
        for name in names:

            def is_up(name=name):
                time.sleep(0.5)  # each check is a process, which would slow the start
                assert self.running[name][0].poll() is None, self.log(name)
                return self.is_healthy(name)

            eventually(is_up, 300)

    def stop(self, *names):
        stopping = [self.running.pop(name) for name in names]
        for process, stop_signal in stopping:
            process.send_signal(stop_signal)
        for process, _ in stopping:
            process.wait(120)

    def _emulate_images(self):
        (self.folder / "bin").mkdir(mode=0o755)
        port = self.ports["redis"]
        for name, options in {
            "redis-server": f'"$@" --bind 127.0.0.1 --port {port}',
            "redis-cli": f'-p {port} "$@"',
        }.items():
            (self.folder / "bin" / name).write_text(f"#!/bin/sh\nexec {program(name)} {options}\n")
            (self.folder / "bin" / name).chmod(0o755)
        environment, data = self.environment("postgres"), self.folder / "postgres"
        data.mkdir(mode=0o700)
        chown_to_servers(data)
        initdb = "initdb --no-sync -U postgres -A scram-sha-256 --pwfile=<(echo $POSTGRES_PASSWORD)"
        self._spawn("postgres", ["bash", "-c", initdb], environment)
        assert self.running.pop("postgres")[0].wait() == 0, self.log("postgres")
        with (data / "postgresql.conf").open("a") as file:
            file.write("listen_addresses = '127.0.0.1'\nunix_socket_directories = ''\n")

    def start_servers(self):
        moto = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(self.ports["s3"])]
        self._spawn("s3", moto, {"AWS_EC2_METADATA_DISABLED": "true"})
        self._emulate_images()
        self.start(*SERVERS)
        with self.superuser("postgres") as database:
            database.execute(f"CREATE DATABASE {self.environment('postgres')['POSTGRES_DB']}")
        eventually(lambda: is_listening(self.ports["s3"]))
        self.bucket = boto3.resource(
            "s3",
            "us-east-1",
            endpoint_url=self.s3,
            aws_access_key_id="dummy",
            aws_secret_access_key="dummy",
        ).create_bucket(Bucket=BUCKET)

    def superuser(self, database="memgov"):
        url = self.environment("migrate")["MEMGOV_SUPERUSER_DATABASE_URL"]
        return psycopg.connect(url, dbname=database, autocommit=True)

    def remove(self):
        self.stop(*self.running.keys() - set(SERVERS))
        self.stop(*self.running)
        shutil.rmtree(self.folder)
