"""Opens the members of a ZIP archive, within limits on what they unpack to."""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from django.utils.translation import gettext

from memgov.core.errors import InvalidError, TooLargeError
from memgov.ingest.imports.records import MEGABYTE, Options, quoted

# Members are streamed, so they may be this many times larger than what is read whole.
SIZE_FACTOR = 20
# Chats pack to about a tenth. A small file may pack much better, and costs little.
MAX_RATIO, ANY_RATIO_BELOW = 100, 10 * MEGABYTE
_ENCRYPTED = 0x1
# A large export of ChatGPT's comes in numbered files.
_CONVERSATIONS = re.compile(r"conversations(-\d+)?\.json")


@contextmanager
def damage_reported() -> Iterator[None]:
    try:
        yield
    except (BadZipFile, EOFError, NotImplementedError, zlib.error):
        raise InvalidError(gettext("This ZIP archive or workbook is damaged.")) from None


def is_workbook(archive: ZipFile) -> bool:
    return any(name.startswith("xl/") for name in archive.namelist())


def _files(archive: ZipFile) -> list[ZipInfo]:
    """Return the members, without folders and the hidden files that systems and editors add."""
    return [
        member
        for member in archive.infolist()
        if not member.is_dir()
        and not any(p.startswith((".", "__MACOSX")) for p in PurePosixPath(member.filename).parts)
    ]


def chat_members(archive: ZipFile, options: Options) -> list[ZipInfo]:
    """Return the files of conversations, or raise if there are none or they are too large."""
    files = _files(archive)
    chats = [m for m in files if _CONVERSATIONS.fullmatch(PurePosixPath(m.filename).name)]
    if not chats:
        raise InvalidError(
            gettext(
                "This ZIP archive is no workbook, and has no conversations.json. It holds "
                "%(names)s. Unpack it, and import one file at a time."
            )
            % {"names": ", ".join(quoted(member.filename) for member in files[:3]) or "—"}
        )
    size, limit = sum(member.file_size for member in chats), options.max_bytes * SIZE_FACTOR
    # zipfile reads no more than a member's stated size, so a false one gains nothing.
    if size > min(limit, max(ANY_RATIO_BELOW, MAX_RATIO * sum(m.compress_size for m in chats))):
        raise TooLargeError(
            gettext(
                "This archive unpacks to more than %(megabytes)s MB, or to more than %(ratio)s "
                "times its size."
            )
            % {"megabytes": f"{limit // MEGABYTE:,}", "ratio": MAX_RATIO}
        )
    methods = (ZIP_STORED, ZIP_DEFLATED)
    if any(m.flag_bits & _ENCRYPTED or m.compress_type not in methods for m in chats):
        raise InvalidError(
            gettext("This archive has a password, or is packed in an unusual way. Unpack it first.")
        )
    return sorted(chats, key=lambda member: member.filename)
