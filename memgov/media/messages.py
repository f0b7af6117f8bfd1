"""What memgov and its reader process say to each other."""

import json
import struct
from base64 import b64encode
from typing import IO, Any, NotRequired, TypedDict

_LENGTHS = struct.Struct(">II")


class Facts(TypedDict):
    """What a file is, as a decoder found it."""

    format: str
    pages: NotRequired[int]
    seconds: NotRequired[float]


class Place(TypedDict, total=False):
    """Where in a file something is: on a page, or at a time in seconds."""

    page: int
    start: float
    end: float


class Passage(TypedDict):
    text: str
    # "text", "ocr", "speech" or "description".
    source: str
    place: Place


class Picture(TypedDict):
    """A photo, a page or a video's frame. The JPEG is in base64."""

    jpeg: str
    # From `encode_vector`. Empty for a page.
    vector: str
    # With a CLIP model: its name, a space, and its vector.
    clip_vector: NotRequired[str]
    place: Place


class Reading(TypedDict):
    """A part of a file, short enough for one step of a job."""

    passages: list[Passage]
    pictures: list[Picture]
    # Where to go on, or None at the end.
    next: dict[str, Any] | None


def encode_vector(vector: Any) -> str:
    """Encode an array of length 1 as little-endian float16, in base64."""
    return b64encode(vector.astype("<f2").tobytes()).decode()


def send(pipe: IO[bytes], message: Any, data: bytes = b"") -> None:
    text = json.dumps(message).encode()
    pipe.writelines([_LENGTHS.pack(len(text), len(data)), text, data])
    pipe.flush()


def receive(pipe: IO[bytes]) -> tuple[Any, bytes]:
    def read(size: int) -> bytes:
        if len(data := pipe.read(size)) < size:
            raise EOFError
        return data

    text_size, data_size = _LENGTHS.unpack(read(_LENGTHS.size))
    return json.loads(read(text_size)), read(data_size)
