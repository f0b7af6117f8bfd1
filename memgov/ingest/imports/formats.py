"""CSV, with whichever separator makes sense of its header."""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import IO

from django.utils.translation import gettext

from memgov.core.errors import InvalidError, TooLargeError
from memgov.ingest.imports.columns import familiarity
from memgov.ingest.imports.records import MAX_LINE, Format, Options, Source
from memgov.ingest.imports.tables import HEADER_WITHIN, Row, find_header, read_table, tidy_row

SEPARATORS = ",;\t|"
_UNDECODED = re.compile("[\udc80-\udcff]")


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
    """Whether it stands alone above rows that each look uncut. Prose has a space after a comma."""
    below = [row.cells[0] for row in rows if row.line > header.line]
    cuts = [re.compile(re.escape(separator) + "(?! )") for separator in SEPARATORS]
    return (
        len(header.cells) == 1
        and len(below) > 1
        and any(all(map(cut.search, below)) for cut in cuts)
    )


def _fit(file: IO[str], chosen: Collection[str], separator: str) -> tuple[int, ...]:
    """How many headings it reveals, then how well the rows line up under them, then its width."""
    rows: list[Row] = []
    with suppress(InvalidError):
        rows.extend(islice(_rows(file, separator), HEADER_WITHIN))
    found = find_header(rows, chosen) if rows else Row(0, [], 0)
    header = found.cells
    # "Notes;;;" is a title that was split at the wrong separator.
    headings = [cell for cell in header if not cell.endswith(tuple(SEPARATORS))]
    lined_up = sum(len(row.cells) <= len(header) <= row.width for row in rows)
    too_fine = sum(len(row.cells) > len(header) for row in rows)
    named, known = familiarity(headings, chosen)
    evenness = lined_up * (len(header) - 1) - too_fine
    return named, known if named or not _is_title(found, rows) else 0, evenness, len(header)


def read_csv(file: IO[str], options: Options) -> Source:
    separator = max(SEPARATORS, key=partial(_fit, file, options.columns))
    return read_table(Format.CSV, partial(_rows, file, separator), options)
