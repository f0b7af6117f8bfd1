"""Generates the files that people send: cards, photos, spoken notes, videos and documents."""

import json
import wave
from functools import cache
from io import BytesIO
from pathlib import Path
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile

import av
import numpy as np
import onnx
import pillow_heif
from fpdf import FPDF
from huggingface_hub import hf_hub_download
from PIL import ExifTags, Image, ImageDraw, ImageFont

VOICES = ("rhasspy/piper-voices", "787e2bde51f316fdd6727dbe37b765f37c766413")
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
CHINESE_FONT = Path("/usr/share/fonts/truetype/wqy/wqy-microhei.ttc")
CODECS = {"mp3": "libmp3lame", "ipod": "aac", "ogg": "libopus", "mp4": "aac", "webm": "libopus"}


def card(*lines, size=(900, 500), font=None):
    picture = Image.new("RGB", size, "#fbf8f0")
    letters = ImageFont.truetype(font, 36) if font else ImageFont.load_default(34)
    for number, line in enumerate(lines):
        ImageDraw.Draw(picture).text((40, 40 + 64 * number), line, "#202020", letters)
    return picture


def shapes(seed):
    """A picture without text. Each seed has its own kind of shape and its own colours."""
    random = np.random.default_rng(seed)
    picture = Image.new("RGB", (640, 480), tuple(random.integers(0, 255, 3).tolist()))
    draw = ImageDraw.Draw(picture)
    for x, y, *colour in random.integers(0, 255, (25, 5)).tolist():
        shape = (draw.ellipse, draw.rectangle, draw.line)[seed % 3]
        shape((2 * x, 1.5 * y, 2 * x + 90, 1.5 * y + 90), tuple(colour), width=6)
    return picture


def saved(picture, kind="PNG", **options):
    pillow_heif.register_heif_opener()
    picture.save(file := BytesIO(), kind, **options)
    return file.getvalue()


def phone_photo(picture, kind="JPEG"):
    """As a phone that was held upright saves it: on its side, with a tag and a location."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (38.0, 43.0, 20.0), 27: b"SECRET-PLACE"}
    return saved(picture.rotate(90, expand=True), kind, exif=exif.tobytes())


@cache
def _voice():
    from piper import PiperVoice

    model, _ = (hf_hub_download(VOICES[0], VOICE + x, revision=VOICES[1]) for x in ("", ".json"))
    return PiperVoice.load(model)


@cache
def spoken(text):
    from piper import SynthesisConfig

    with wave.open(file := BytesIO(), "wb") as sound:
        # Without noise, it says a text the same way each time.
        _voice().synthesize_wav(text, sound, SynthesisConfig(noise_scale=0, noise_w_scale=0))
    return file.getvalue()


def silence(seconds, rate=8000):
    with wave.open(file := BytesIO(), "wb") as sound:
        sound.setparams((1, 1, rate, 0, "NONE", ""))
        sound.writeframes(b"\x80" * (seconds * rate))
    return file.getvalue()


def recording(wav, container, slides=(), seconds_each=3):
    """Encode a WAV in another container, with a video of these slides if there are any."""
    file = BytesIO()
    options = {"movflags": "frag_keyframe+empty_moov"} if container == "ipod" else {}
    with av.open(file, "w", container, options) as target, av.open(BytesIO(wav)) as source:
        sound = target.add_stream(CODECS[container], 48_000, layout="mono")
        sound.bit_rate = 32_000
        if slides:
            video = target.add_stream("mpeg4" if container == "mp4" else "libvpx", 2)
            video.width, video.height = slides[0].size
            for slide in (slide for slide in slides for _ in range(2 * seconds_each)):
                target.mux(video.encode(av.VideoFrame.from_image(slide)))
            target.mux(video.encode())
        for frame in source.decode(audio=0):
            target.mux(sound.encode(frame))
        target.mux(sound.encode())
    return file.getvalue()


def pdf(*pages, password=None):
    """Each page is a text, or a picture for a scan."""
    document = FPDF()
    document.set_font("helvetica", size=11)
    if password:
        document.set_encryption(owner_password=password, user_password=password)
    for page in pages:
        document.add_page()
        if isinstance(page, str):
            document.multi_cell(0, 5, page)
        else:
            document.image(page, w=180)
    return bytes(document.output())


def docx(*pages):
    namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    body = '<w:p><w:r><w:br w:type="page"/></w:r></w:p>'.join(
        f"<w:p><w:r><w:t>{escape(page)}</w:t></w:r></w:p>" for page in pages
    )
    with ZipFile(file := BytesIO(), "w", ZIP_DEFLATED) as archive:
        text = f'<w:document xmlns:w="{namespace}"><w:body>{body}</w:body></w:document>'
        archive.writestr("word/document.xml", text)
    return file.getvalue()


def clip_model(folder):
    """Save a model in CLIP's layout that knows two colours. A picture's vector is its mean."""
    (folder / "onnx").mkdir(parents=True)
    signatures = {
        "vision": """(float[1, 3, 8, 8] pixel_values) => (float[1, 3] image_embeds) {
            image_embeds = ReduceMean<axes = [2, 3], keepdims = 0>(pixel_values) }""",
        "text": """(int64[1, n] input_ids) => (float[1, 3] text_embeds) {
            colours = Constant<value = float[3, 3] {0, 1, 0, 1, 0, 0, 0, 0, 1}>()
            words = Gather(colours, input_ids)
            text_embeds = ReduceMean<axes = [1], keepdims = 0>(words) }""",
    }
    for name, graph in signatures.items():
        model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 17]> {name} {graph}')
        onnx.save(model, folder / f"onnx/{name}_model_quantized.onnx")
    vocabulary = {"type": "WordLevel", "vocab": {"?": 0, "rouge": 1, "bleu": 2}, "unk_token": "?"}
    config = {"crop_size": {"height": 8}, "image_mean": [0, 0, 0], "image_std": [1, 1, 1]}
    (folder / "tokenizer.json").write_text(json.dumps({"version": "1.0", "model": vocabulary}))
    (folder / "preprocessor_config.json").write_text(json.dumps(config))
