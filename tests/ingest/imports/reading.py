from io import BytesIO

import openpyxl

from memgov.core.errors import ServiceError
from memgov.ingest.imports.formats import open_source
from memgov.ingest.imports.records import Options


def opened(data, name="", **options):
    data = data.encode() if isinstance(data, str) else data
    return open_source(BytesIO(data), name, Options(**options))


def read(data, name="", **options):
    """Return each record's fields, or its error."""
    return [
        fields.detail if isinstance(fields, ServiceError) else fields
        for _, fields, _ in opened(data, name, **options).records
    ]


def workbook(*merged, **sheets):
    book, file = openpyxl.Workbook(), BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(file)
    return file.getvalue()
