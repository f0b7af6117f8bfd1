"""Decodes pictures, and reads their text, what they show and their visual vector."""

from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module
from io import BytesIO
from math import ceil, sqrt
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from memgov.capacity import cores
from memgov.media.formats import MAX_PIXELS, check_limit
from memgov.media.messages import Facts, Passage, Picture, Place, Reading, encode_vector
from memgov.media.readers import hub

READING_SIDE = 1600
PREVIEW_SIDE = 640
MAX_SIDES = 10
MAX_OCR_THREADS = 4
MIN_OCR_SIDE = 320
OVERLAP = 100
# OCR's confidence from which a line is kept, and from which a picture stands upright.
LEGIBLE_FROM = 0.5
UPRIGHT_FROM = 0.9
# A picture with this much text is a scan, for which ImageNet's labels are only noise.
SCAN_FROM_CHARACTERS = 40
_DECODERS = {"jpg": "JPEG", "png": "PNG", "webp": "WEBP", "heic": "HEIF"}
_SIXTEEN_BITS = 257

# `_decode` has the limit, with a message that names it.
Image.MAX_IMAGE_PIXELS = None


def _scale(picture: Image.Image, side: int) -> float:
    """Return the factor that fits it into `side`. A long screenshot gets more, to stay legible."""
    short, long = sorted(picture.size)
    legible = min(side / 2 / short, side * sqrt(2 / (short * long)), MAX_SIDES * side / long)
    return max(side / long, legible)


def _decode(data: bytes, name: str, side: int) -> Image.Image:
    """Return the picture upright, in RGB on white, and reduced to about `side`."""
    if name == "heic":
        import_module("pillow_heif").register_heif_opener()
    picture: Image.Image = Image.open(BytesIO(data), formats=[_DECODERS[name]])
    check_limit(picture.width * picture.height, MAX_PIXELS, "pixels")
    scale = _scale(picture, side)
    longest = ceil(scale * max(picture.size))
    # A JPEG is then decoded at a half, a quarter or an eighth of its size.
    picture.draft("RGB", (ceil(scale * picture.width), ceil(scale * picture.height)))
    picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith("I"):
        picture = picture.point(lambda level: level * (1 / _SIXTEEN_BITS)).convert("L")
    picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    picture.thumbnail((longest, longest))
    flat = Image.new("RGB", picture.size, "white")
    flat.paste(picture, mask=picture if picture.mode == "RGBA" else None)
    return flat


def preview(picture: Image.Image, place: Place, vector: str = "") -> Picture:
    """Make a small JPEG from the pixels alone, so that it has no location or other metadata."""
    small, file = Image.frombytes("RGB", picture.size, picture.tobytes()), BytesIO()
    small.thumbnail((PREVIEW_SIDE, PREVIEW_SIDE))
    small.save(file, "JPEG", quality=70)
    return {"jpeg": b64encode(file.getvalue()).decode(), "vector": vector, "place": place}


@cache
def _ocr() -> Any:
    options = {
        "Global.log_level": "critical",
        "EngineConfig.onnxruntime.intra_op_num_threads": min(cores(), MAX_OCR_THREADS),
        "EngineConfig.onnxruntime.inter_op_num_threads": 1,
        # By default a small picture is enlarged, which is slower and reads no better.
        "Det.limit_side_len": MIN_OCR_SIDE,
        "Global.max_side_len": MAX_SIDES * READING_SIDE,
        "Global.width_height_ratio": -1,
        # It would turn each line by itself, and leave them in the wrong order.
        "Global.use_cls": False,
        "Global.text_score": 0.0,
    }
    return import_module("rapidocr").RapidOCR(params=options)


class _Piece(NamedTuple):
    # Its four corners.
    box: Any
    text: str
    score: float


def _pieces_at_once(picture: Image.Image) -> list[_Piece]:
    # OCR would enlarge a thin strip past any limit.
    padded = Image.new("RGB", [max(MIN_OCR_SIDE, side) for side in picture.size], "white")
    padded.paste(picture)
    found = _ocr()(padded)
    return list(map(_Piece, found.boxes, found.txts, found.scores)) if found.txts else []


def _pieces(picture: Image.Image, turn: int) -> list[_Piece]:
    """Read a tall picture in parts that overlap. Each keeps the lines whose middle is in it."""
    picture, pieces = picture.rotate(turn, expand=True), list[_Piece]()
    for start in range(0, picture.height, READING_SIDE):
        top, end = max(0, start - OVERLAP), start + READING_SIDE
        part = picture.crop((0, top, picture.width, min(picture.height, end + OVERLAP)))
        moved = (each._replace(box=each.box + np.array([0, top])) for each in _pieces_at_once(part))
        pieces += [each for each in moved if start <= each.box[:, 1].mean() < end]
    return pieces


def _legibility(pieces: list[_Piece]) -> float:
    """Average the confidence by the pieces' lengths. Those that run downward count less."""
    sizes = np.array([np.ptp(piece.box, axis=0) for piece in pieces] or [(1, 1)])
    scores = np.array([piece.score for piece in pieces] or [0])
    is_tall = sizes[:, 1] > 2 * sizes[:, 0]
    return float(np.average(scores * np.where(is_tall, 0.85, 1), weights=sizes.max(axis=1)))


def text_in(picture: Image.Image) -> str:
    """Read printed text. Pieces that stand side by side, as a label and its value, share a line.

    A picture that reads badly is also tried on its sides and upside down.
    """
    best = _pieces(picture, 0)
    for turn in (180, 90, 270):
        if best and _legibility(best) < UPRIGHT_FROM:
            best = max(best, _pieces(picture, turn), key=_legibility)
    text, bottom, middle = "", 0.0, 0.0
    for piece in best:
        if piece.score >= LEGIBLE_FROM:
            across, down = piece.box.T
            text += (" " if down.mean() < bottom and across.min() > middle else "\n") + piece.text
            bottom, middle = down.max(), across.mean()
    return text.strip()


def _encoded_vector(picture: Image.Image) -> str:
    from memgov.media.readers import vit

    return encode_vector(vit.vector_of(picture))


def look_at(picture: Image.Image, place: Place) -> tuple[list[Passage], Picture]:
    """Read a photo or a video's frame."""
    from memgov.media.readers import clip, vit

    with ThreadPoolExecutor(1) as pool:
        vector = pool.submit(_encoded_vector, picture)
        text, passages = text_in(picture), list[Passage]()
    shown = preview(picture, place, vector.result())
    if model := hub.configuration.get("clip"):
        shown["clip_vector"] = f"{model} {encode_vector(clip.vector_of_picture(picture))}"
    if text:
        passages.append({"text": text, "source": "ocr", "place": place})
    if len(text) < SCAN_FROM_CHARACTERS and (labels := vit.labels_of(picture)):
        words = f"A picture of: {'; '.join(labels)}"
        passages.append({"text": words, "source": "description", "place": place})
    return passages, shown


def check(data: bytes, name: str) -> Facts:
    _decode(data, name, PREVIEW_SIDE)
    return {"format": name}


def vector(data: bytes, name: str) -> str:
    return _encoded_vector(_decode(data, name, READING_SIDE))


def read(data: bytes, facts: Facts, position: dict[str, Any]) -> Reading:
    passages, picture = look_at(_decode(data, facts["format"], READING_SIDE), {})
    return {"passages": passages, "pictures": [picture], "next": None}
