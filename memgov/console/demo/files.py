"""The demo's scan and voice note.

What the models read from them is noted here, so that the demo needs no extra and no download.
"""

from base64 import b64encode
from pathlib import Path

from memgov.console.demo.content import SUBJECTS
from memgov.console.demo.history import DemoTenant
from memgov.media.messages import Facts, Passage, Picture
from memgov.media.reading import save_reading
from memgov.media.upload import store_file
from tenants.scope import tenant_scope

FOLDER = Path(__file__).parent
SAMPLES: dict[str, tuple[Facts, Passage]] = {
    "allergy-card.jpg": (
        {"format": "jpg"},
        {"text": "ALLERGY CARD\nSevere allergy to penicillin", "source": "ocr", "place": {}},
    ),
    "voice-note.ogg": (
        {"format": "ogg", "seconds": 4.7},
        {
            "text": "The spare key is under the blue flower pot. The plumber comes on Thursday.",
            "source": "speech",
            "place": {"start": 0.0, "end": 4.7},
        },
    ),
}


def add_files(demo: DemoTenant) -> None:
    for name, (facts, passage) in SAMPLES.items():
        data, fields = (FOLDER / name).read_bytes(), {"subject": SUBJECTS[0]}
        preview = Picture(jpeg=b64encode(data).decode(), vector="", place={})
        pictures = [preview] if facts["format"] == "jpg" else []
        with tenant_scope(demo.tenant):
            file = store_file(actor=demo.owner, data=data, facts=facts, name=name, fields=fields)
            save_reading(file, {"passages": [passage], "pictures": pictures, "next": None})
    demo.run_jobs()
