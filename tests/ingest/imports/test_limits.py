"""Uploads that are small as sent and huge as read, in a process with capped memory and time."""

import json
import struct
import subprocess
import sys
import zlib
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

from tests.ingest.imports.reading import workbook

MEGABYTE = 1024 * 1024
SHEET = "xl/worksheets/sheet1.xml"
CAPPED = """
import json, pathlib, resource, sys
import django, psutil
django.setup()
from memgov.ingest.imports.records import Options
from memgov.ingest.uploads.job import read_upload
from memgov.core.errors import ServiceError

process = psutil.Process()
resource.setrlimit(resource.RLIMIT_AS, [process.memory_info().vms + 300 * 1024 * 1024] * 2)
resource.setrlimit(resource.RLIMIT_CPU, [int(sum(process.cpu_times()[:2])) + 20] * 2)
errors = {}
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        with path.open("rb") as file:
            errors[path.name] = read_upload(file, path.name, Options())[1][0].fields.detail
    except ServiceError as error:
        errors[path.name] = error.detail
print(json.dumps(errors))
"""


def with_part(name, chunks):
    """Build a valid workbook in which this part is replaced, and comes last."""
    file = BytesIO()
    sound = ZipFile(BytesIO(workbook(Data=[["content"], ["Tea"]])))
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for other in set(sound.namelist()) - {name}:
            archive.writestr(other, sound.read(other))
        with archive.open(name, "w") as part:
            part.writelines(chunks)
    return file.getvalue()


def with_rows(xml):
    namespace = b"http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    sheet = b'<worksheet xmlns="%s"><sheetData>%s</sheetData></worksheet>' % (namespace, xml)
    return with_part(SHEET, [sheet])


def understated(archive):
    """Make the last part claim to be one space, with a matching checksum."""
    data, entry = bytearray(archive), archive.rindex(b"PK\1\2")
    struct.pack_into("<I", data, entry + 16, zlib.crc32(b" "))
    struct.pack_into("<I", data, entry + 24, 1)
    return data


def test_each_is_refused_with_its_cause_under_a_cap_on_memory_and_time(tmp_path):
    bomb = with_part("xl/styles.xml", [b" " * MEGABYTE] * 320)
    entities = b'<!DOCTYPE a [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]><a>&b;</a>'
    uploads = {
        "bomb.xlsx": (bomb, "over 20 MB once unpacked"),
        "understated.xlsx": (understated(bomb), "damaged"),
        "entities.xlsx": (with_part(SHEET, [entities]), "damaged"),
        "styles.xlsx": (with_part("xl/styles.xml", [b"<xf/>" * 10**6]), "too large"),
        "cells.xlsx": (with_rows(b"<row>" + b"<c/>" * 4 * 10**6 + b"</row>"), "too large"),
        "far-row.xlsx": (with_rows(b'<row r="2000000000"><c/></row>'), "1,048,576 rows"),
        "far-cells.xlsx": (with_rows(b'<row><c r="XFD1"/></row>' * 10**5), "columns"),
        "oversized.csv": (b"x" * (20 * MEGABYTE + 1), "at most 20 MB"),
        "rows.csv": (b"content\n" + b"x\n" * 100_001, "at most 100,000 rows"),
        "blank.csv": (b"\n" * 19 * MEGABYTE, "at most 100,000 rows"),
        "commas.csv": (b"," * 19 * MEGABYTE, "longer than 2 MB"),
        "nested.json": (b"[" * 500_000, "nested too deeply"),
        "nested.jsonl": (b'{"content":' * 100_000, "nested too deeply"),
        "values.json": (b"[" + b"{}," * 6 * 10**6 + b"{}]", "values"),
    }
    for name, (data, _) in uploads.items():
        (tmp_path / name).write_bytes(data)

    done = subprocess.run([sys.executable, "-c", CAPPED, tmp_path], capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    errors = json.loads(done.stdout)
    assert {name: errors[name] for name in uploads if uploads[name][1] not in errors[name]} == {}
