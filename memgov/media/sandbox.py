"""Runs decoders and models in another process, under a cap on time and memory.

A file reaches it through a pipe, so no copy touches the disk. The process gets none of memgov's
settings, and so no key in its environment.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from functools import cache
from typing import Any, cast

from django.conf import settings

from memgov.core.errors import InvalidError, ServiceError, UnavailableError
from memgov.home import has_media_extra
from memgov.media import messages
from memgov.media.formats import format_of
from memgov.media.messages import Facts, Reading

CHECK_SECONDS = 20
STEP_SECONDS = 300
INSTALL_SECONDS = 1800
_PASSED_ON = ("HF_", "PYTHON", "SSL_", "LD_", "LC_", "LANG", "PATH", "HOME", "TMPDIR", "XDG_")


class MissingExtraError(ServiceError):
    status = 501
    code = "media_not_installed"


def require_extra() -> None:
    if not has_media_extra():
        raise MissingExtraError("Files need the extra media: pip install 'memgov[media]'.")


def _environment() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if name.startswith(_PASSED_ON) or name.upper().endswith(("_PROXY", "_CA_BUNDLE"))
    } | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "ORT_DISABLE_TELEMETRY": "1"}


class Sandbox:
    """One reader process. It starts when it is needed, and ends itself when it is idle."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def close(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            with suppress(BrokenPipeError):
                process.__exit__(None, None, None)

    def _running(self) -> "subprocess.Popen[bytes]":
        if self._process is None or self._process.poll() is not None:
            self.close()
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "memgov.media.readers"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                # A decoder's complaints may quote the file.
                stderr=subprocess.DEVNULL,
                env=_environment(),
            )
        return self._process

    def ask(self, action: str, data: bytes, seconds: float, **arguments: Any) -> Any:
        """Return the answer of one of the process's actions, or raise its refusal."""
        process, models = self._running(), {
            "cache": str(settings.MEMGOV_CACHE),
            "folder": settings.MEMGOV_MEDIA_MODELS_FOLDER,
            "speech": settings.MEMGOV_SPEECH_MODEL,
            "clip": settings.MEMGOV_CLIP_MODEL,
        }  # fmt: skip
        assert process.stdin
        assert process.stdout
        deadline = time.monotonic() + seconds
        (timer := threading.Timer(seconds, process.kill)).start()
        try:
            request = {"action": action, "models": models, "arguments": arguments}
            messages.send(process.stdin, request, data)
            answer, _ = messages.receive(process.stdout)
        except (EOFError, BrokenPipeError):
            is_late = time.monotonic() >= deadline
            self.close()
            if data and -process.returncode in (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS):
                detail = "Decoding this file crashed, or took too much memory."
                raise InvalidError(detail, code="too_complex") from None
            if is_late and data:
                detail = f"Decoding this file took more than {seconds:g} seconds."
                raise InvalidError(detail, code="too_complex") from None
            raise UnavailableError("The process that decodes files ended. Try again.") from None
        finally:
            timer.cancel()
        if refusal := answer.get("error"):
            error = ServiceError(refusal["detail"], code=refusal["code"])
            error.status = refusal["status"]
            raise error
        return answer["result"]


def check(data: bytes) -> Facts:
    """Decode a file far enough to tell what it is, or refuse it."""
    name = format_of(data)
    with closing(Sandbox()) as sandbox:
        return cast(Facts, sandbox.ask("check", data, CHECK_SECONDS, name=name))


def vector_of(data: bytes) -> str:
    """Return a picture's visual vector, as `Picture` has it."""
    name = format_of(data)
    with closing(Sandbox()) as sandbox:
        sandbox.ask("install", b"", INSTALL_SECONDS, names=["visual"])
        return str(sandbox.ask("vector", data, CHECK_SECONDS, name=name))


def vector_of_words(words: str) -> str:
    """Return the vector that the operator's CLIP model gives a query."""
    with closing(Sandbox()) as sandbox:
        sandbox.ask("install", b"", INSTALL_SECONDS, names=["clip"])
        return str(sandbox.ask("words", words.encode(), CHECK_SECONDS))


@cache
def _workers_sandbox() -> Sandbox:
    return Sandbox()


def read(data: bytes, facts: Facts, position: dict[str, Any]) -> Reading:
    """Read the next part of a file. The process stays for a while, with its models loaded."""
    sandbox, arguments = _workers_sandbox(), {"facts": facts, "position": position}
    while True:
        answer = sandbox.ask("read", data, STEP_SECONDS, **arguments)
        if "missing_model" not in answer:
            return cast(Reading, answer)
        # Apart, so that a slow download does not count against the file's time.
        sandbox.ask("install", b"", INSTALL_SECONDS, names=[answer["missing_model"]])
