"""Decodes pictures, and reads their text, what they show and their visual vector."""

from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module
from io import BytesIO
from math import ceil
from typing import Any

from PIL import Image, ImageOps

from memgov.capacity import cores
from memgov.media.formats import MAX_PIXELS, check_limit
from memgov.media.messages import Facts, Passage, Picture, Place, Reading, encode_vector
from memgov.media.readers import hub

READING_SIDE = 1600
PREVIEW_SIDE = 640
MAX_OCR_THREADS = 4
# A picture with this much text is a scan, for which ImageNet's labels are only noise.
SCAN_FROM_CHARACTERS = 40
_DECODERS = {"jpg": "JPEG", "png": "PNG", "webp": "WEBP", "heic": "HEIF"}
_SIXTEEN_BITS = 257

# `_decode` has the limit, with a message that names it.
Image.MAX_IMAGE_PIXELS = None


def _decode(data: bytes, name: str, side: int) -> Image.Image:
    """Return the picture upright, in RGB on white, and no larger than `side`."""
    if name == "heic":
        import_module("pillow_heif").register_heif_opener()
    picture: Image.Image = Image.open(BytesIO(data), formats=[_DECODERS[name]])
    check_limit(picture.width * picture.height, MAX_PIXELS, "pixels")
    # A JPEG is then decoded at a half, a quarter or an eighth of its size.
    scale = side / max(picture.size)
    picture.draft("RGB", (ceil(scale * picture.width), ceil(scale * picture.height)))
    picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith("I"):
        picture = picture.point(lambda level: level * (1 / _SIXTEEN_BITS)).convert("L")
    picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    picture.thumbnail((side, side))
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
        "Det.limit_side_len": 320,
    }
    return import_module("rapidocr").RapidOCR(params=options)


def text_in(picture: Image.Image) -> str:
    """Read printed text. Pieces that stand side by side, as a label and its value, share a line."""
    found, text, bottom = _ocr()(picture), "", 0.0
    for box, piece in zip(found.boxes, found.txts, strict=True) if found.txts else ():
        text += (" " if box[:, 1].mean() < bottom else "\n") + piece
        bottom = box[:, 1].max()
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
