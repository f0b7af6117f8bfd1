import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from memgov.operations import doctor
from memgov.text.bert import WEIGHTS, EncoderError
from memgov.text.encoder import ENCODER, Encoder, encoder

# From sentence-transformers 5.3.0 on the publisher's float32 weights, stored as float16:
# SentenceTransformer(REPOSITORY, revision=REVISION).encode(texts, normalize_embeddings=True)
with np.load(Path(__file__).with_name("encoder_reference.npz")) as stored:
    REFERENCE = dict(zip(stored["texts"].tolist(), stored["vectors"].astype(float), strict=True))


def left_in(cache):
    return [path.name for path in (cache / "models").iterdir()]


@pytest.mark.parametrize("text", REFERENCE)
def test_its_vectors_are_those_of_the_reference_implementation(text):
    assert encoder().encode(text).vector @ REFERENCE[text] > 0.99


def test_the_same_text_gives_the_same_vector():
    first = [encoder().encode(text).vector for text in REFERENCE]
    loaded_again = Encoder(ENCODER.ensure())
    again = [loaded_again.encode(text).vector for text in reversed(REFERENCE)]
    assert np.array_equal(first, again[::-1])


def test_the_doctor_loads_it():
    assert doctor.text_encoder().endswith("gives 384 dimensions.")


def test_a_failed_download_says_what_to_do_and_leaves_nothing(tmp_path):
    # In another process, because the hub's client reads HF_ENDPOINT when it is imported.
    # It would sleep for 23 seconds between its retries.
    script = (
        "import time; time.sleep = lambda seconds: None\n"
        "from memgov.text.encoder import ENCODER; ENCODER.ensure()"
    )
    with socket.socket() as deaf:  # bound but not listening, so it refuses every connection
        deaf.bind(("127.0.0.1", 0))
        environment = os.environ | {
            "HF_ENDPOINT": "http://{}:{}".format(*deaf.getsockname()),
            "HF_HOME": str(tmp_path / "hub"),
            "MEMGOV_CACHE": str(tmp_path),
            "MEMGOV_ENCODER_FOLDER": "",
            "no_proxy": "127.0.0.1",
        }
        result = subprocess.run(
            [sys.executable, "-c", script], env=environment, capture_output=True, text=True
        )
    error = result.stderr.splitlines()[-1]
    assert "EncoderError: Cannot install the text encoder" in error
    assert "Check the network, or set MEMGOV_ENCODER_FOLDER" in error
    assert left_in(tmp_path) == ["encoder.lock"]


@pytest.mark.parametrize(("files", "cause"), [((), "No such file"), ((WEIGHTS,), "header")])
def test_a_bad_folder_names_the_cause_and_leaves_nothing(settings, tmp_path, files, cause):
    settings.MEMGOV_CACHE, settings.MEMGOV_ENCODER_FOLDER = tmp_path, str(tmp_path)
    for name in files:
        (tmp_path / name).write_text("Not a model")
    with pytest.raises(EncoderError, match=f"Cannot install the text encoder .*{cause}"):
        ENCODER.ensure()
    assert left_in(tmp_path) == ["encoder.lock"]


@pytest.mark.parametrize("name", ["model.onnx", "words.npy", ENCODER.tokenizer])
def test_a_damaged_cache_names_the_folder_to_remove(tmp_path, name):
    for path in ENCODER.ensure().iterdir():
        if path.name == name:
            with path.open("rb") as whole:
                (tmp_path / name).write_bytes(whole.read(1000))
        else:
            (tmp_path / path.name).symlink_to(path)
    with pytest.raises(EncoderError, match="Remove that folder") as raised:
        Encoder(tmp_path)
    assert str(tmp_path) in str(raised.value)
    assert "\n" not in str(raised.value)
