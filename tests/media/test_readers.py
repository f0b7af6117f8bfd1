"""Real files, real decoders and real models."""

import json
import threading
from base64 import b64decode
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO
from zipfile import ZipFile

import pytest
from django.conf import settings
from fpdf import FPDF
from PIL import Image
from pypdfium2 import PdfDocument

from memgov.console.demo.files import FOLDER, SAMPLES
from memgov.core.errors import ServiceError
from memgov.media import sandbox
from memgov.media.models import Preview
from tests.media import samples
from tests.media.samples import card, docx, pdf, phone_photo, recording, saved, shapes, spoken
from tests.media.support import add, data_url, download, erase, send, stored, text_of

pytestmark = pytest.mark.slow

ALLERGY = ("ALLERGY CARD", "Name: Ana Silva", "Severe allergy to penicillin")
PASSPORT = ("PASSPORT", "Surname: SILVA", "Given names: ANA", "Passport No: X4471902")
NOTE = "The spare key is under the blue flower pot. The plumber comes on Thursday."


def half(data):
    return data[: len(data) // 2]


def read(data):
    facts, position, passages = sandbox.check(data), {}, []
    while position is not None:
        reading = sandbox.read(data, facts, position)
        position, passages = reading["next"], passages + reading["passages"]
    return passages


@pytest.mark.parametrize(("lines", "kind"), [(ALLERGY, "JPEG"), (PASSPORT, "HEIF")])
def test_a_rotated_phone_photo_of_a_card_is_protected_and_its_place_not_shown(acme, lines, kind):
    photo = phone_photo(card(*lines), kind)
    file = add(acme, photo, subject="ana")

    assert text_of(file).split() == " ".join(lines).split()
    assert [memory["protected"] for memory in file["memories"]] == [True]
    assert download(acme, file).content == photo
    with acme.scope():
        thumbnail = b64decode(Preview.objects.get().jpeg)
    assert b"SECRET-PLACE" in photo
    assert b"Exif" not in thumbnail
    assert Image.open(BytesIO(thumbnail)).size == (640, 356)


def test_chinese_is_read():
    [passage] = read(saved(card("对青霉素严重过敏", font=samples.CHINESE_FONT), "WEBP"))
    assert passage["text"] == "对青霉素严重过敏"


@pytest.mark.parametrize("container", ["mp3", "ipod"])
def test_speech_is_read(container):
    [passage] = read(recording(spoken(NOTE), container))
    assert "spare key" in passage["text"]
    assert "Thursday" in passage["text"]


def test_a_long_recording_is_read_across_windows_with_its_times():
    days = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
    story = [
        f"On {day} we walked along the river, and talked about the new garden." for day in days
    ]
    passages = read(spoken(" ".join([*story, NOTE, "After that we all went home for dinner."])))

    text = " ".join(each["text"] for each in passages)
    assert [text.count(day) for day in days] == [1, 1, 1, 2, 1, 1, 1]
    assert passages[-1]["text"].endswith("dinner.")
    assert passages[-1]["place"]["end"] > 30


def test_silence_says_nothing(acme):
    assert text_of(add(acme, samples.silence(3), name="quiet.wav")) == "Recording: quiet.wav"


@pytest.mark.parametrize("name", SAMPLES)
def test_the_demo_has_what_the_models_read(name):
    def words(text):
        return "".join(filter(str.isalpha, text.lower()))

    assert words(read((FOLDER / name).read_bytes())[0]["text"]) == words(SAMPLES[name][1]["text"])


def test_documents_are_read_by_page_and_a_scanned_page_by_ocr():
    def pages(data):
        return [(p["place"]["page"], p["source"], p["text"].strip()) for p in read(data)]

    assert pages(pdf("Lease", card("Rent is 900 euros"))) == [
        (1, "text", "Lease"),
        (2, "ocr", "Rent is 900 euros"),
    ]
    assert pages(docx("Lease", "Café <3")) == [(1, "text", "Lease"), (2, "text", "Café <3")]
    assert pages("Café\r\n".encode("utf-16")) == [(1, "text", "Café")]


def test_a_scan_is_read_below_a_stamp_and_a_turned_page_in_order():
    stamp = "Downloaded from the portal on 3 March at 10:14. " * 3
    document = FPDF()
    document.set_font("helvetica", size=9)
    document.add_page()
    document.multi_cell(0, 5, stamp)
    document.image(card("Rent is 900 euros", "3 March"), x=10, w=120)
    document.add_page()
    document.multi_cell(0, 5, "First line\nSecond line")
    turned = PdfDocument(bytes(document.output()))
    turned[1].set_rotation(90)
    turned.save(file := BytesIO())
    assert [each["text"].split() for each in read(file.getvalue())] == [
        text.split() for text in (stamp, "Rent is 900 euros 3 March", "First line Second line")
    ]


@pytest.mark.parametrize(
    ("size", "turn"), [((900, 500), 90), ((900, 500), 180), ((800, 9000), 0), ((9000, 260), 0)]
)
def test_a_turned_or_very_long_picture_is_read_in_order(size, turn):
    [passage] = read(saved(card(*ALLERGY, size=size).rotate(turn, expand=True)))
    assert passage["text"].splitlines() == list(ALLERGY)


def test_a_docx_keeps_its_cells_and_text_boxes_apart():
    def paragraph(text, more=""):
        return f"<p><r><t>{text}</t>{more}</r></p>"

    cells = "".join(f"<tc>{paragraph(text)}</tc>" for text in ("Bo", "", "5 mg"))
    box = f"<txbxContent>{paragraph('Call Rui')}</txbxContent>"
    body = f"<tbl><tr><trPr/>{cells}</tr></tbl>{paragraph('See', box)}"
    with ZipFile(file := BytesIO(), "w") as archive:
        archive.writestr("word/document2.xml", f'<document xmlns="w">{body}</document>')
    assert read(file.getvalue())[0]["text"].strip() == "Bo |  | 5 mg\nSee\nCall Rui"


def test_a_picture_finds_its_like_and_an_erasure_leaves_no_byte_of_it(acme):
    files = [add(acme, saved(shapes(seed)), subject="ana") for seed in range(3)]
    cropped = data_url(saved(shapes(1).crop((40, 30, 600, 440)), "JPEG"))

    def found(customer):
        return customer.post("/media/search", image=cropped, subject="ana")["results"]

    assert found(acme)[0]["id"] == files[1]["id"]
    acme.with_key(subject="bo").post("/media/search", 403, image=cropped, subject="ana")

    pieces = [each[100:132] for each in (*stored(acme), saved(shapes(1)))]
    removed = {each["store"]: each["removed"] for each in erase(acme, subject="ana")["stores"]}
    assert [removed[f"media_{part}"] for part in ("files", "thumbnails", "vectors")] == [3, 3, 3]
    assert removed["media_transcripts"] >= 3
    assert found(acme) == []
    for path in filter(lambda each: each.is_file(), settings.MEMGOV_HOME.rglob("*")):
        content = path.read_bytes()
        assert not any(piece in content for piece in pieces), path


@pytest.mark.parametrize("container", ["mp4", "webm"])
def test_a_videos_score_weighs_its_pictures_against_its_speech(acme, container):
    slides = [card("Quarterly budget", size=(640, 480)), shapes(0)]
    file = add(acme, recording(spoken(NOTE), container, slides))
    places = {m["metadata"]["media"]["source"]: m["metadata"]["media"] for m in file["memories"]}
    assert (file["kind"], places["ocr"]["start"] < 3) == ("video", True)

    def relevance(weight):
        acme.set_policy(visual_weight=weight)
        return acme.search("who comes on Thursday")["results"][0]["relevance"]

    assert relevance(0.5) == pytest.approx((relevance(0) + relevance(1)) / 2, abs=0.01)
    assert relevance(0) > relevance(1)
    acme.set_policy(visual_weight=0.7)
    [hit] = acme.post("/media/search", image=data_url(saved(shapes(0))))["results"]
    assert hit["visual"] > 0.8
    assert hit["score"] == pytest.approx(0.7 * hit["visual"], abs=0.001)


def test_a_vision_model_describes_a_picture_only_if_the_policy_allows_it(acme, settings):
    asked = []

    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"choices": [{"message": {"content": "Coloured balloons."}}]}')

    with HTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings.MEMGOV_VISION_URL = f"http://127.0.0.1:{server.server_port}/v1"
        settings.MEMGOV_VISION_MODEL = "eyes"
        add(acme, saved(shapes(0)))
        acme.set_policy(use_language_model=True)
        file = add(acme, saved(shapes(3)))
        server.shutdown()
    assert [each["model"] for each in asked] == ["eyes"]
    assert "Coloured balloons." in text_of(file)


def test_a_clip_model_finds_a_picture_by_words_that_no_memory_has(acme, settings, tmp_path):
    def add_plain(colour):
        return add(acme, saved(Image.new("RGB", (300, 200), colour)))["id"]

    add_plain("darkred")
    samples.clip_model(tmp_path / "tests/colours")
    settings.MEMGOV_MEDIA_MODELS_FOLDER, settings.MEMGOV_CLIP_MODEL = str(tmp_path), "tests/colours"
    red, blue = map(add_plain, ("red", "blue"))

    def found(words):
        hits = acme.post("/media/search", query=words)["results"]
        return [(place, hit["id"]) for place, hit in enumerate(hits) if hit["visual"]]

    assert (found("rouge"), found("bleu")) == ([(0, red)], [(0, blue)])


BAD_FILES = {
    "empty_file": lambda: [b"", b" \n"],
    "unsupported_file": lambda: [b"\0\1\2", saved(shapes(0), "GIF"), "café".encode("cp1252")],
    "password_protected": lambda: [pdf("Secret", password="x")],
    "too_large": lambda: [
        b"x" * 20_000_001,
        saved(Image.new("1", (9000, 9000))),
        pdf(*[""] * 501),
        samples.silence(3700, rate=1000),
    ],
    "damaged_file": lambda: [
        *(half(saved(shapes(0), kind)) for kind in ("JPEG", "PNG", "WEBP", "HEIF")),
        *(half(recording(spoken(NOTE), container)) for container in samples.CODECS),
        *map(half, (spoken(NOTE), pdf("Lease"), docx("Lease"))),
    ],
}


@pytest.mark.parametrize("code", BAD_FILES)
def test_a_bad_file_is_refused_at_once_and_leaves_nothing(acme, code):
    status = {"unsupported_file": 415, "too_large": 413}.get(code, 400)
    for data in BAD_FILES[code]():
        assert send(acme, data, status)["code"] == code, data[:20]
    assert (stored(acme), acme.all("/memories")) == ([], [])


def test_decoding_ends_at_its_time_limit():
    with closing(sandbox.Sandbox()) as box, pytest.raises(ServiceError, match="took more than"):
        box.ask("check", saved(shapes(0)), 0.001, name="png")
