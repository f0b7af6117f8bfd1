"""Reads the text of PDF, DOCX and plain text by page. A scanned page is read by OCR."""

import math
import re
import textwrap
from collections.abc import Iterator
from contextlib import closing
from io import BytesIO
from typing import Any
from xml.etree.ElementTree import Element
from zipfile import ZipFile

import pypdfium2
from defusedxml.ElementTree import fromstring  # type: ignore[import-untyped]

from memgov.media import formats
from memgov.media.formats import MAX_CHARACTERS, MAX_PAGES, check_limit
from memgov.media.messages import Facts, Place, Reading
from memgov.media.readers import images

# One step reads about this much text, or one scanned page.
STEP_CHARACTERS = 200_000
MAX_PREVIEWS = 50
# A scan may have a stamp or a letterhead as real text. A page with more is read without OCR.
MAX_STAMP_CHARACTERS = 1000
# A smaller picture is a logo, unless the page has hardly any text.
MIN_SCAN_SHARE = 0.08
MIN_PAGE_CHARACTERS = 100
MIN_DISTINCT_LETTERS = 12
MAX_XML_BYTES = 50_000_000
# Word for the web numbers it.
_WORD_BODY = re.compile(r"word/document\d*\.xml")
_STYLES = ("}trPr", "}tblPrEx")
_WORD_BREAKS = {"p": "\n", "tr": "\n", "br": "\n", "cr": "\n", "tab": " ", "noBreakHyphen": "-"}


def _word_pieces(element: Element) -> Iterator[str]:
    """Yield the text in order, with a form feed where a page ends."""
    namespace, _, tag = element.tag.rpartition("}")
    if tag in ("Fallback", "moveFrom", "pPr"):  # copies of other text, and styles
        return
    if tag == "lastRenderedPageBreak" or element.get(f"{namespace}}}type") == "page":
        yield "\f"
    elif tag == "t":
        yield element.text or ""
    elif tag == "txbxContent":
        yield "\n"
    if tag == "tr":
        cells = ("".join(_word_pieces(cell)) for cell in element if not cell.tag.endswith(_STYLES))
        yield " | ".join(cell.replace("\n", " ").strip(" ") for cell in cells)
    else:
        yield from (piece for child in element for piece in _word_pieces(child))
    yield _WORD_BREAKS.get(tag, "")


def _word_text(data: bytes) -> str:
    with ZipFile(BytesIO(data)) as archive:
        if not (body := next(filter(_WORD_BODY.fullmatch, archive.namelist()), None)):
            raise formats.UnsupportedFileError
        check_limit(archive.getinfo(body).file_size, MAX_XML_BYTES, "bytes when unpacked")
        text = "".join(_word_pieces(fromstring(archive.read(body))))
    # Word marks a typed page break a second time where it drew it.
    return "\f".join(page for page in text.split("\f") if page.strip())


def _pages(data: bytes, name: str) -> list[str]:
    text = _word_text(data) if name == "docx" else formats.decode_text(data)
    check_limit(len(text), MAX_CHARACTERS, "characters")
    return text.rstrip().split("\f")


def _open_pdf(data: bytes) -> Any:
    try:
        return pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise formats.password_protected() from None
        raise


def check(data: bytes, name: str) -> Facts:
    if name == "pdf":
        # PDFium would show what is left of a file that is cut short.
        if b"%%EOF" not in data.rstrip(b"\0")[-2048:]:
            raise formats.damaged()
        with closing(_open_pdf(data)) as document:
            pages = len(document)
    else:
        pages = len(_pages(data, name))
    check_limit(pages, MAX_PAGES, "pages")
    return {"format": name, "pages": pages}


def _render(page: Any, side: int) -> Any:
    return page.render(scale=side / max(page.get_size())).to_pil().convert("RGB")


def _page_text(page: Any) -> str:
    """Return the page's own text. PDFium orders the lines rightly only if they stand upright."""
    shown, letters = page.get_rotation(), page.get_textpage()
    middle = letters.count_chars() // 2
    angles = (pypdfium2.raw.FPDFText_GetCharAngle(letters, middle + step) for step in range(3))
    turn = -90 * round(max(0, *angles) / (math.pi / 2)) % 360
    page.set_rotation(turn)
    letters = page.get_textpage()
    page.set_rotation(shown)
    # The first keeps to the visible area, but joins lines that do not run across.
    return str(letters.get_text_range() if turn else letters.get_text_bounded()).strip()


def _is_scan(page: Any, text: str) -> bool:
    if not text:  # its letters may be drawn as shapes
        return any(True for _ in page.get_objects())
    if len(text) > MAX_STAMP_CHARACTERS:
        return False
    boxes = (each.get_bounds() for each in page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]))
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    needed = MIN_SCAN_SHARE if len(text) >= MIN_PAGE_CHARACTERS else 0
    return bool(area > needed * math.prod(page.get_size()))


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def _scanned_text(page: Any, own_text: str) -> str:
    """Read the lines that the page shows and does not have as text."""
    own_lines, known = set(map(_letters, own_text.splitlines())), _letters(own_text)

    def is_new(line: str) -> bool:
        letters = _letters(line)
        # A short line, such as a dose, may be part of the page's text by chance.
        return letters not in (known if len(letters) >= MIN_DISTINCT_LETTERS else own_lines)

    return "\n".join(
        filter(is_new, images.text_in(_render(page, images.READING_SIDE)).splitlines())
    )


def _read_pdf(document: Any, first: int) -> Reading:
    reading: Reading = {"passages": [], "pictures": [], "next": None}
    budget = STEP_CHARACTERS
    for index in range(first, len(document)):
        if budget <= 0:
            reading["next"] = {"index": index}
            break
        page, place = document[index], Place(page=index + 1)
        text = _page_text(page)
        check_limit(len(text), STEP_CHARACTERS, "characters on a page")
        budget -= len(text)
        if text:
            reading["passages"].append({"text": text, "source": "text", "place": place})
        if _is_scan(page, text):
            budget = 0
            reading["passages"].append(
                {"text": _scanned_text(page, text), "source": "ocr", "place": place}
            )
        if index < MAX_PREVIEWS:
            reading["pictures"].append(images.preview(_render(page, images.PREVIEW_SIDE), place))
    return reading


def _parts(page: str) -> Iterator[str]:
    """Cut a very long page at line ends, so that no step is long."""
    part = ""
    for line in page.splitlines():
        for piece in textwrap.wrap(line, STEP_CHARACTERS) or [""]:
            if len(part) + len(piece) > STEP_CHARACTERS:
                yield part
                part = ""
            part += f"{piece}\n"
    yield part


def read(data: bytes, facts: Facts, position: dict[str, Any]) -> Reading:
    first = position.get("index", 0)
    if facts["format"] == "pdf":
        with closing(_open_pdf(data)) as document:
            return _read_pdf(document, first)
    pages = enumerate(_pages(data, facts["format"]), 1)
    parts = [(number, part) for number, page in pages for part in _parts(page)]
    reading: Reading = {"passages": [], "pictures": [], "next": None}
    budget = STEP_CHARACTERS
    for index, (number, text) in enumerate(parts[first:], first):
        if budget <= 0:
            reading["next"] = {"index": index}
            break
        budget -= len(text)
        reading["passages"].append({"text": text, "source": "text", "place": {"page": number}})
    return reading
