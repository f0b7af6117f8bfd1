"""Vision transformers: DINOv2 for a picture's vector, and ViT for the names of what it shows."""

import json
import math
import shutil
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from memgov.media.readers import hub
from memgov.text.bert import Floats, Int8Graph, onnx_session

SIDE = 224
MAX_LABELS = 3
MIN_LABEL_CHANCE = 0.15
_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class _Graph(Int8Graph):
    """Builds the layers of either model. They differ in names, and in DINOv2's scales."""

    def build(self, config: dict[str, Any]) -> bytes:
        is_dino, epsilon = config["model_type"] == "dinov2", config["layer_norm_eps"]
        names = (
            ("norm1", "norm2", "mlp.fc1", "mlp.fc2")
            if is_dino
            else ("layernorm_before", "layernorm_after", "intermediate.dense", "output.dense")
        )

        def add(state: str, change: str, scale: str) -> str:
            if is_dino:
                change = self.node("Mul", change, self.constant(self.weight(scale)), domain="")
            return self.node("Add", state, change, domain="")

        state = "embeddings"
        for number in range(config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            before, after, widen, narrow = (f"{layer}.{name}" for name in names)
            normal = self.normalize(state, before, epsilon)
            parts = [
                self.dense(normal, f"{layer}.attention.attention.{part}")
                for part in ("query", "key", "value")
            ]
            heads = self.node("MultiHeadAttention", *parts, num_heads=config["num_attention_heads"])
            attended = self.dense(heads, f"{layer}.attention.output.dense")
            state = add(state, attended, f"{layer}.layer_scale1.lambda1")
            hidden = self.node("Gelu", self.dense(self.normalize(state, after, epsilon), widen))
            state = add(state, self.dense(hidden, narrow), f"{layer}.layer_scale2.lambda1")
        return self.serialize([self.normalize(state, "layernorm", epsilon)], config["hidden_size"])


def _resized_positions(positions: Floats, side: int) -> Floats:
    """Interpolate the patches' position embeddings to another grid. The first row is no patch."""
    trained = math.isqrt(len(positions) - 1)
    planes = positions[1:].T.reshape(-1, trained, trained)
    resized = [
        np.asarray(Image.fromarray(plane).resize((side, side), Image.Resampling.BICUBIC)).ravel()
        for plane in planes
    ]
    return np.vstack([positions[:1], np.array(resized).T])


def convert(published: Path, folder: Path) -> None:
    safetensors: Any = import_module("safetensors")
    tensor = safetensors.safe_open(published / hub.WEIGHTS, "np").get_tensor
    config = json.loads((published / "config.json").read_text())
    has_labels = config["model_type"] == "vit"

    def weight(name: str) -> Any:
        return tensor(f"vit.{name}" if has_labels else name)

    projection = weight("embeddings.patch_embeddings.projection.weight")
    positions = weight("embeddings.position_embeddings")[0]
    offsets = _resized_positions(positions, SIDE // config["patch_size"])
    offsets[0] += weight("embeddings.cls_token")[0, 0]
    offsets[1:] += weight("embeddings.patch_embeddings.projection.bias")
    arrays = {"projection": projection.reshape(len(projection), -1).T, "offsets": offsets}
    if has_labels:
        arrays |= {"classes": tensor("classifier.weight"), "biases": tensor("classifier.bias")}
    np.savez(folder / "arrays.npz", **arrays)
    shutil.copyfile(published / "config.json", folder / "config.json")
    (folder / "model.onnx").write_bytes(_Graph(weight).build(config))


class _Transformer:
    def __init__(self, folder: Path) -> None:
        with hub.loading(folder):
            self._session = onnx_session(folder / "model.onnx")
            self.config = json.loads((folder / "config.json").read_text())
            self.arrays = dict(np.load(folder / "arrays.npz"))

    def summarize(self, picture: Image.Image, mean: Any, deviation: Any) -> Floats:
        """Return the final state of the class token."""
        small = picture.resize((SIDE, SIDE), Image.Resampling.BICUBIC)
        pixels = ((np.asarray(small) / 255 - mean) / deviation).astype(np.float32)
        size = self.config["patch_size"]
        grid = pixels.reshape(SIDE // size, size, SIDE // size, size, 3).transpose(0, 2, 4, 1, 3)
        embeddings = self.arrays["offsets"].copy()
        embeddings[1:] += grid.reshape(len(embeddings) - 1, -1) @ self.arrays["projection"]
        return np.asarray(self._session.run(None, {"embeddings": embeddings[None]})[0][0, 0])


_load = cache(_Transformer)


def vector_of(picture: Image.Image) -> Floats:
    state = _load(hub.installed("visual")).summarize(picture, _IMAGENET_MEAN, _IMAGENET_DEVIATION)
    return state / np.linalg.norm(state)


def labels_of(picture: Image.Image) -> list[str]:
    """Name what the picture likely shows, from ImageNet's thousand kinds of thing."""
    model = _load(hub.installed("labels"))
    scores = model.arrays["classes"] @ model.summarize(picture, 0.5, 0.5) + model.arrays["biases"]
    chances = np.exp(scores - scores.max())
    chances /= chances.sum()
    likely = [n for n in np.argsort(-chances)[:MAX_LABELS] if chances[n] >= MIN_LABEL_CHANCE]
    return [model.config["id2label"][str(number)] for number in likely]
