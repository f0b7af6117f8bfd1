"""The operator's CLIP model, which puts pictures and words into one space.

It is an ONNX export with a file for each encoder, as Transformers.js publishes them.
"""

import json
import shutil
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from tokenizers import Tokenizer, Truncation

from memgov.media.readers import hub
from memgov.text.bert import Floats, onnx_session

MAX_TOKENS = 77


def convert(published: Path, folder: Path) -> None:
    for name in hub.CLIP_FILES:
        shutil.copyfile(published / name, folder / Path(name).name)


@cache
def _session(folder: Path, encoder: str) -> Any:
    return onnx_session(folder / f"{encoder}_model_quantized.onnx")


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors[0] / np.linalg.norm(vectors[0]))


def vector_of_picture(picture: Image.Image) -> Floats:
    with hub.loading(folder := hub.installed("clip")):
        config = json.loads((folder / "preprocessor_config.json").read_text())
        crop = config["crop_size"]
        side = crop if isinstance(crop, int) else crop["height"]
        levels = np.asarray(ImageOps.fit(picture, (side, side))) / 255
        pixels = ((levels - config["image_mean"]) / config["image_std"]).astype(np.float32)
        feed = {"pixel_values": pixels.transpose(2, 0, 1)[None]}
        return _unit(_session(folder, "vision").run(["image_embeds"], feed)[0])


def vector_of_words(words: str) -> Floats:
    with hub.loading(folder := hub.installed("clip")):
        tokenizer, session = (
            Tokenizer.from_file(folder / "tokenizer.json"),
            _session(folder, "text"),
        )
        tokenizer.padding, tokenizer.truncation = None, Truncation(MAX_TOKENS)
        ids = np.array([tokenizer.compile().encode(words).ids], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        feed = {each.name: given[each.name] for each in session.get_inputs()}
        return _unit(session.run(["text_embeds"], feed)[0])
