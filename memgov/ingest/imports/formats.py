"""Detects a file's format and encoding, reads CSV, and chooses the reader of any other format."""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from io import TextIOWrapper
from itertools import islice
from pathlib import PurePath
from typing import IO
from zipfile import ZipFile

from django.utils.translation import gettext

from memgov.core.errors import InvalidError, TooLargeError
from memgov.ingest.imports.archives import chat_members, damage_reported, is_workbook
from memgov.ingest.imports.chats import chat_format, read_chats
from memgov.ingest.imports.json_files import read_json
from memgov.ingest.imports.notes import looks_like_notes, read_notes
from memgov.ingest.imports.records import MAX_LINE, Format, Options, Record, Source, quoted
from memgov.ingest.imports.tables import (
    HEADER_WITHIN,
    Row,
    find_header,
    header_score,
    read_table,
    tidy_row,
)

SEPARATORS = ",;\t|"
# Not the comma of "tea, please" or of "1,200".
_CELL_BOUNDARY = re.compile(r'[\t|]|[,;](?!\s|(?<=\d,)\d)|^"', re.MULTILINE)
_UNDECODED = re.compile("[\udc80-\udcff]")

_ZIP, _OLD_OFFICE = b"PK\3\4", b"\xd0\xcf\x11\xe0"
_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
_NOTES_SUFFIXES = (".md", ".markdown", ".mdx")
_CHAT_FORMATS = (Format.CHATGPT, Format.CLAUDE)
_SNIFF_LENGTH = 64 * 1024
# What a file is, by its first bytes, if memgov cannot read it.
_UNREAD = {
    "PDF": rb"%PDF-",
    "SQLite": rb"SQLite format 3",
    "gzip": rb"\x1f\x8b",
    "7z": rb"7z\xbc\xaf",
    "RAR": rb"Rar!\x1a",
    "Parquet": rb"PAR1[\0-\x1f]",
    "PNG": rb"\x89PNG",
    "JPEG": rb"\xff\xd8\xff",
    "RTF": rb"\{\\rtf",
    "HTML": rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html)",
    "XML": rb"(\xef\xbb\xbf)?\s*<\?xml",
}


def _lines(file: IO[str]) -> Iterator[str]:
    file.seek(0)
    for number, line in enumerate(iter(partial(file.readline, MAX_LINE + 1), ""), 1):
        if len(line) > MAX_LINE:
            raise TooLargeError(gettext("Line %(line)s is longer than 2 MB.") % {"line": number})
        if _UNDECODED.search(line):
            raise InvalidError.of(
                "encoding",
                gettext(
                    "Line %(line)s cannot be decoded. Save the file as CSV UTF-8, or name "
                    "its encoding, such as cp1252, gb18030 or utf-16."
                )
                % {"line": number},
            )
        yield line


def _rows(file: IO[str], separator: str) -> Iterator[Row]:
    # Strict, or a quote that is never closed would swallow the rows after it.
    reader = csv.reader(_lines(file), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if row := tidy_row(line, cells):
                yield row
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise InvalidError(
                gettext(
                    "The row on line %(line)s has a cell that is far too long, or a quote "
                    "that is never closed."
                )
                % {"line": line}
            ) from None
        raise InvalidError(
            gettext(
                "The row on line %(line)s has a stray quote. Put the whole cell in "
                'quotes, and write "" for one inside.'
            )
            % {"line": line}
        ) from None


def _is_title(header: Row, rows: Sequence[Row]) -> bool:
    """Return whether the header is a lone title above rows that another separator would split.

    A separator followed by a space is taken as prose.
    """
    below = [row.cells[0] for row in rows if row.line > header.line]
    cuts = [re.compile(re.escape(separator) + "(?! )") for separator in SEPARATORS]
    return (
        len(header.cells) == 1
        and len(below) > 1
        and any(all(map(cut.search, below)) for cut in cuts)
    )


def _separator_score(file: IO[str], chosen: Collection[str], separator: str) -> tuple[int, ...]:
    """Score a separator by the headings that it finds, then by row alignment, then by width."""
    rows: list[Row] = []
    with suppress(InvalidError):
        rows.extend(islice(_rows(file, separator), HEADER_WITHIN))
    found = find_header(rows, chosen) if rows else Row(0, [], 0)
    header = found.cells
    # "Notes;;;" is a title that was split at the wrong separator.
    headings = [cell for cell in header if not cell.endswith(tuple(SEPARATORS))]
    lined_up = sum(len(row.cells) <= len(header) <= row.width for row in rows)
    too_wide = sum(len(row.cells) > len(header) for row in rows)
    named, known = header_score(headings, chosen)
    evenness = lined_up * (len(header) - 1) - too_wide
    return named, known if named or not _is_title(found, rows) else 0, evenness, len(header)


def _is_prose(beginning: str, options: Options) -> bool:
    """Return whether these are lines of sentences, and cannot be a table."""
    lines = list(filter(str.strip, beginning.splitlines()))[:HEADER_WITHIN]
    rows = [[cell.strip() for cell in re.split(f"[{SEPARATORS}]", line)] for line in lines]
    has_header = any(any(header_score(cells, ())) for cells in rows)
    lines_up = all(len(cells) == len(rows[-1]) > 1 for cells in rows[1:])
    return not (has_header or lines_up or options.columns or _CELL_BOUNDARY.search(beginning))


def _read_lines(file: IO[str], options: Options) -> Source:
    def rows() -> Iterator[Row]:
        return filter(None, (tidy_row(n, [line]) for n, line in enumerate(_lines(file), 1)))

    return read_table(Format.CSV, rows, replace(options, no_header=True))


def read_csv(file: IO[str], options: Options) -> Source:
    """Read a CSV file with the separator that fits its header best."""
    separator = max(SEPARATORS, key=partial(_separator_score, file, options.columns))
    return read_table(Format.CSV, partial(_rows, file, separator), options)


class _Text(TextIOWrapper):
    def close(self) -> None:
        """Leave the underlying file open: whoever opened it closes it."""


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


def _read_archive(file: IO[bytes], options: Options) -> Source:
    archive = ZipFile(file)
    if is_workbook(archive):
        return _read_workbook(file, options)
    members = chat_members(archive, options)

    def files() -> Iterator[IO[str]]:
        for member in members:
            with archive.open(member) as opened:
                yield _as_text(opened, options.encoding)

    with archive.open(members[0]) as first:
        kind = chat_format(_as_text(first, options.encoding).read(_SNIFF_LENGTH))
    if kind is None:
        raise InvalidError(gettext("This archive has no chats of ChatGPT's or Claude's in it."))
    source = read_chats(files, kind, options)
    if any(name.endswith("memories.json") for name in archive.namelist()):
        source.warn(gettext("The archive also has memories.json. Unpack it, and import it too."))
    return source


def _read_workbook(file: IO[bytes], options: Options) -> Source:
    from memgov.ingest.imports.xlsx import read_xlsx  # openpyxl is slow to load

    return read_xlsx(file, options)


def _read(file: IO[bytes], suffix: str, options: Options) -> Source:
    start = file.read(64)
    file.seek(0)
    if kind := next((name for name, magic in _UNREAD.items() if re.match(magic, start)), None):
        raise InvalidError(
            gettext("This seems to be a %(kind)s file. Give CSV, XLSX, JSON or Markdown.")
            % {"kind": kind}
        )
    if start.startswith(_OLD_OFFICE):
        raise InvalidError(
            gettext("This is an old .xls workbook, or has a password. Save it as .xlsx.")
        )
    if not start and suffix not in _JSON_LINES_SUFFIXES:
        raise InvalidError(gettext("This file is empty."))
    if options.format == Format.XLSX:
        return _read_workbook(file, options)
    if start.startswith(_ZIP):
        return _read_archive(file, options)
    return _read_text(_as_text(file, options.encoding), suffix, options)


def _text_format(beginning: str, suffix: str) -> Format:
    """Tell a table from notes, chats and other JSON. `read_json` tells the stores apart."""
    if suffix in (".csv", ".tsv"):
        return Format.CSV
    if suffix in _NOTES_SUFFIXES:
        return Format.MARKDOWN
    if suffix in (".json", ".af", *_JSON_LINES_SUFFIXES) or beginning[:1] in "{[":
        return chat_format(beginning) or Format.JSON_LINES
    return Format.MARKDOWN if looks_like_notes(beginning) else Format.CSV


def _read_text(text: IO[str], suffix: str, options: Options) -> Source:
    def rewound() -> Iterator[IO[str]]:
        text.seek(0)
        yield text

    beginning = text.read(_SNIFF_LENGTH).lstrip()
    text.seek(0)
    if "\0" in beginning[:8]:
        raise wrong_encoding()
    kind = Format(options.format or _text_format(beginning, suffix))
    if kind == Format.CSV and suffix == ".txt" and _is_prose(beginning, options):
        return _read_lines(text, options)
    if kind == Format.CSV:
        return read_csv(text, options)
    if kind == Format.MARKDOWN:
        return read_notes(text, options)
    if kind in _CHAT_FORMATS:
        return read_chats(rewound, kind, options)
    return read_json(text, options, named_as_lines=suffix in _JSON_LINES_SUFFIXES)


def _with_default_subject(records: Iterator[Record], subject: str) -> Iterator[Record]:
    try:
        with damage_reported():
            for record in records:
                fields = record.fields
                if subject and isinstance(fields, dict) and fields.get("subject") is None:
                    fields["subject"] = subject
                yield record
    except UnicodeError:
        raise wrong_encoding() from None


def open_source(file: IO[bytes], name: str, options: Options) -> Source:
    """Detect a file's format and open it for reading.

    The file must be seekable, and stay open while its records are read.
    """
    try:
        with damage_reported():
            source = _read(file, PurePath(name).suffix.lower(), options)
    except UnicodeError:
        raise wrong_encoding() from None
    source.records = _with_default_subject(source.records, options.subject)
    return source
