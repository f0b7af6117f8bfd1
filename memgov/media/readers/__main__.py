"""The reader process. It answers the requests of `sandbox` until it has been idle for a while."""

import os
import resource
import select
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

from memgov.core.errors import InvalidError, ServiceError, UnavailableError
from memgov.media import formats, messages
from memgov.media.messages import Facts
from memgov.media.readers import hub

MAX_MEMORY_BYTES = 3 * 2**30
# A receipt promises that a process drops what it read within five minutes.
IDLE_SECONDS = 240
_READERS = {
    formats.IMAGE: "images",
    formats.AUDIO: "recordings",
    formats.VIDEO: "recordings",
    formats.DOCUMENT: "documents",
}


def _reader(name: str) -> Any:
    """Import only the decoder that a format needs, so that a check is quick."""
    return import_module(f"memgov.media.readers.{_READERS[formats.FORMATS[name].kind]}")


def _check(data: bytes, name: str) -> Any:
    return _reader(name).check(data, name)


def _read(data: bytes, facts: Facts, position: dict[str, Any]) -> Any:
    try:
        return _reader(facts["format"]).read(data, facts, position)
    except hub.NotInstalledError as error:
        return {"missing_model": error.args[0]}


def _vector(data: bytes, name: str) -> Any:
    if formats.FORMATS[name].kind != formats.IMAGE:
        raise formats.UnsupportedFileError("Search by a JPEG, PNG, WebP or HEIC picture.")
    return _reader(name).vector(data, name)


def _words(data: bytes) -> str:
    from memgov.media.readers import clip

    return messages.encode_vector(clip.vector_of_words(data.decode()))


def _install(data: bytes, names: list[str]) -> None:
    for name in names:
        hub.install(name)


_ACTIONS: dict[str, Any] = {
    "check": _check,
    "read": _read,
    "vector": _vector,
    "words": _words,
    "install": _install,
}


def _answer(request: dict[str, Any], data: bytes) -> dict[str, Any]:
    hub.configuration.update(request["models"])
    try:
        return {"result": _ACTIONS[request["action"]](data, **request["arguments"])}
    except ServiceError as error:
        refusal = error
    except MemoryError:
        refusal = InvalidError("Decoding this file takes too much memory.", code="too_complex")
    except ImportError as error:
        refusal = UnavailableError(f"Cannot load {error.name}. Install memgov[media] again.")
    except Exception:  # the decoders' errors have no common base
        refusal = formats.damaged()
    return {"error": {"status": refusal.status, "code": refusal.code, "detail": refusal.detail}}


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # the limit is lower already, or the system has none
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    # What a library prints must not get among the answers.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    with suppress(EOFError):
        while select.select([sys.stdin], [], [], IDLE_SECONDS)[0]:
            messages.send(answers, _answer(*messages.receive(sys.stdin.buffer)))


if __name__ == "__main__":
    main()
