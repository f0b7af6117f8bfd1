"""Telling what kind of file it is, and choosing its reader."""

from collections.abc import Iterator
from io import TextIOWrapper
from pathlib import PurePath
from typing import IO

from django.utils.translation import gettext

from memgov.core.errors import InvalidError
from memgov.ingest.imports.formats import read_csv
from memgov.ingest.imports.json_files import read_json
from memgov.ingest.imports.records import Format, Options, Record, Source, quoted

_ZIP, _OLD_OFFICE = b"PK\3\4", b"\xd0\xcf\x11\xe0"
_LINES = (".jsonl", ".ndjson")
_SNIFFED = 64 * 1024


class _Text(TextIOWrapper):
    def close(self) -> None:
        """The file is its opener's to close."""


def _as_text(file: IO[bytes], encoding: str) -> IO[str]:
    try:
        # A byte that does not fit becomes a lone surrogate, which no memory may hold.
        encoding = "utf-8-sig" if encoding.lower() in ("utf-8", "utf8") else encoding
        return _Text(file, encoding=encoding, errors="surrogateescape")
    except (LookupError, ValueError):
        raise InvalidError.of(
            "encoding",
            gettext("There is no encoding %(encoding)s.") % {"encoding": quoted(encoding)},
        ) from None


def wrong_encoding() -> InvalidError:
    return InvalidError.of(
        "encoding",
        gettext("Save the file as UTF-8, or name its encoding, such as utf-16 or cp1252."),
    )


def _read(file: IO[bytes], suffix: str, options: Options) -> Source:
    start = file.read(len(_ZIP))
    file.seek(0)
    if start == _OLD_OFFICE:
        raise InvalidError(
            gettext("This is an old .xls workbook, or has a password. Save it as .xlsx.")
        )
    if not start and suffix not in _LINES:
        raise InvalidError(gettext("This file is empty."))
    if options.format == Format.XLSX or start == _ZIP:
        from memgov.ingest.imports.xlsx import read_xlsx  # openpyxl is slow to load

        return read_xlsx(file, options)
    text = _as_text(file, options.encoding)
    beginning = text.read(_SNIFFED).lstrip()
    text.seek(0)
    if "\0" in beginning[:8]:
        raise wrong_encoding()
    if options.format:
        is_table = options.format == Format.CSV
    elif suffix in (".csv", ".tsv", ".json", *_LINES):
        is_table = suffix.endswith("sv")
    else:
        is_table = beginning[:1] not in "{["
    if is_table:
        return read_csv(text, options)
    return read_json(text, options, named_as_lines=suffix in _LINES)


def _finished(records: Iterator[Record], subject: str) -> Iterator[Record]:
    try:
        for record in records:
            if subject and isinstance(record.fields, dict) and record.fields.get("subject") is None:
                record.fields["subject"] = subject
            yield record
    except UnicodeError:
        raise wrong_encoding() from None


def open_source(file: IO[bytes], name: str, options: Options) -> Source:
    """The file must be seekable, and stay open while its records are read."""
    try:
        source = _read(file, PurePath(name).suffix.lower(), options)
    except UnicodeError:
        raise wrong_encoding() from None
    source.records = _finished(source.records, options.subject)
    return source
