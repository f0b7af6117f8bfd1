"""The formats and limits of files. A format is told from the bytes, never from a name."""

import codecs
import re
from typing import NamedTuple

from memgov.core.errors import InvalidError, ServiceError, TooLargeError

# With its form, such a file fits into a request.
MAX_BYTES = 20_000_000
MAX_PIXELS = 64_000_000
MAX_VIDEO_PIXELS = 4096 * 2304
MAX_PAGES = 500
MAX_MINUTES = 60
MAX_CHARACTERS = 2_000_000

IMAGE, AUDIO, VIDEO, DOCUMENT = "image", "audio", "video", "document"


class Format(NamedTuple):
    kind: str
    content_type: str


# By the usual extension.
FORMATS = {
    "jpg": Format(IMAGE, "image/jpeg"),
    "png": Format(IMAGE, "image/png"),
    "webp": Format(IMAGE, "image/webp"),
    "heic": Format(IMAGE, "image/heic"),
    "wav": Format(AUDIO, "audio/wav"),
    "mp3": Format(AUDIO, "audio/mpeg"),
    "m4a": Format(AUDIO, "audio/mp4"),
    "ogg": Format(AUDIO, "audio/ogg"),
    "weba": Format(AUDIO, "audio/webm"),
    "mp4": Format(VIDEO, "video/mp4"),
    "webm": Format(VIDEO, "video/webm"),
    "pdf": Format(DOCUMENT, "application/pdf"),
    "docx": Format(
        DOCUMENT, "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
    ),
    "txt": Format(DOCUMENT, "text/plain"),
}

_SIGNATURES = {
    "jpg": rb"\xff\xd8\xff",
    "png": rb"\x89PNG\r\n\x1a\n",
    "webp": rb"RIFF....WEBP",
    "wav": rb"RIFF....WAVE",
    "heic": rb"....ftyp(?:hei[cxms]|hev[cx]|m[is]f1)",
    "mp4": rb"\0...ftyp(?!avi[fs])",
    "ogg": rb"OggS\0",
    "webm": rb"\x1a\x45\xdf\xa3",
    "mp3": rb"ID3[\x02-\x04]|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]",
    "pdf": rb"(?:\xef\xbb\xbf)?\s*%PDF-",
    "docx": rb"PK\x03\x04",
}
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")


class UnsupportedFileError(ServiceError):
    status = 415
    code = "unsupported_file"

    def __init__(self, detail: str = "") -> None:
        super().__init__(
            detail
            or "memgov takes JPEG, PNG, WebP and HEIC; WAV, MP3, M4A and Ogg; MP4 and WebM; PDF, "
            "DOCX, and text in UTF-8 or UTF-16. This file is none of these."
        )


def damaged() -> InvalidError:
    return InvalidError("This file is damaged or cut short.", code="damaged_file")


def password_protected() -> InvalidError:
    detail = "This file is password-protected. Send a copy without the password."
    return InvalidError(detail, code="password_protected")


def check_limit(amount: float, limit: int, unit: str) -> None:
    if amount > limit:
        raise TooLargeError(f"This file is past the limit of {limit:,} {unit}.")


def decode_text(data: bytes) -> str:
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        is_text = not _CONTROLS.search(data[:1024].decode("latin-1"))
        raise UnsupportedFileError("Save this text as UTF-8." if is_text else "") from None
    if _CONTROLS.search(text) or text.startswith("{\\rtf"):
        raise UnsupportedFileError
    return text


def format_of(data: bytes) -> str:
    """Return a key of FORMATS, or refuse the file. Only a decoder can tell "m4a" from "mp4"."""
    if not data:
        raise InvalidError("This file is empty.", code="empty_file")
    check_limit(len(data), MAX_BYTES, "bytes")
    for name, signature in _SIGNATURES.items():
        if re.match(signature, data[:1024], re.DOTALL):
            return name
    if data.startswith(_OLD_OFFICE) and "EncryptedPackage".encode("utf-16-le") in data:
        raise password_protected()
    if not decode_text(data).strip():
        raise InvalidError("This file is empty.", code="empty_file")
    return "txt"
