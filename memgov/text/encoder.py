"""The multilingual sentence encoder: download it, convert it to int8, and run it on the CPU.

Its publisher offers float32 weights, so the first start builds an ONNX graph from them. Word
embeddings, which are four fifths of the model, stay outside the graph in a memory-mapped file that
all processes share.
"""

import fcntl
import os
import shutil
import sys
import tempfile
import threading
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from django.conf import settings
from numpy.typing import NDArray

from memgov.core.errors import UnavailableError

REPOSITORY = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
WEIGHTS, TOKENIZER = "model.safetensors", "sentencepiece.bpe.model"
DIMENSIONS = 384
MAX_TOKENS = 128

# Raise it when the converted files change, so that a cache is built again.
_FORMAT = 1
_LAYERS = _ATTENTION_HEADS = 12
# The middle layers know more of grammar (who, when, whether) than the last, which knows the topic.
_OUTPUT_LAYERS = (7, 9, 12)
# With 7 bits no sum overflows on a processor without VNNI, so all give the same vectors.
_MAX_WEIGHT = 63
# XLM-RoBERTa's ids are SentencePiece's plus one, apart from these.
_START, _END, _UNKNOWN = 0, 2, 3

Floats = NDArray[np.float32]


class EncoderError(UnavailableError):
    code = "encoder_unavailable"


@dataclass(frozen=True)
class Encoding:
    """One row for each token of a text, with the start and end tokens."""

    ids: list[int]
    # Each token's embedding, apart from its context.
    words: Floats
    middle: Floats
    last: Floats

    @property
    def vector(self) -> Floats:
        """The sentence embedding, of length 1."""
        mean: Floats = self.last.mean(axis=0)
        return mean / np.linalg.norm(mean)


class Encoder:
    def __init__(self, folder: Path) -> None:
        # Imported late, so that a command that reads no text starts quickly.
        onnxruntime: Any = import_module("onnxruntime")
        sentencepiece: Any = import_module("sentencepiece")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        try:
            self._session = onnxruntime.InferenceSession(
                folder / "model.onnx", options, ["CPUExecutionProvider"]
            )
            self._tokenizer = sentencepiece.SentencePieceProcessor(str(folder / TOKENIZER))
            self._words, self._scales, self._positions = (
                np.load(folder / f"{name}.npy", mmap_mode="r")
                for name in ("words", "scales", "positions")
            )
        except Exception as error:  # onnxruntime's errors have no common base
            raise EncoderError(
                f"Cannot load the text encoder in {folder} ({error}). Remove that folder, and "
                "start again to download it."
            ) from error

    def tokenize(self, text: str) -> list[int]:
        return [piece + 1 if piece else _UNKNOWN for piece in self._tokenizer.encode(text)]

    def encode(self, text: str) -> Encoding:
        """Encode the first MAX_TOKENS of a text.

        Texts are never batched: a batch shares its int8 scales, so results would depend on it.
        """
        ids = [_START, *self.tokenize(text)[: MAX_TOKENS - 2], _END]
        words = np.asarray(self._words[ids] * self._scales[ids])
        inputs = {"embeddings": np.asarray(words + self._positions[: len(ids)])[None]}
        *middle, last = (layer[0] for layer in self._session.run(None, inputs))
        return Encoding(ids, words, np.hstack(middle), last)


_loaded: list[Encoder] = []
_loading = threading.Lock()
# A session's threads do not survive a fork.
os.register_at_fork(after_in_child=_loaded.clear)


def encoder() -> Encoder:
    """Return the encoder. Each process loads it once."""
    with _loading:
        if not _loaded:
            _loaded.append(Encoder(ensure_encoder()))
        return _loaded[0]


def ensure_encoder() -> Path:
    """Download and convert the model unless it is in the cache, and return its folder."""
    name = f"{REPOSITORY.replace('/', '--')}@{REVISION}-int8-{_FORMAT}"
    folder = Path(settings.MEMGOV_CACHE) / "models" / name
    if folder.is_dir():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with (folder.parent / "encoder.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.is_dir():
                _install(folder)
    except Exception as error:  # the hub's and safetensors' errors have no common base
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise EncoderError(
            f"Cannot install the text encoder {REPOSITORY} ({cause}). Check the network, or set "
            f"MEMGOV_ENCODER_FOLDER to a folder with its {WEIGHTS} and {TOKENIZER}."
        ) from error
    return folder


def _install(folder: Path) -> None:
    # Built aside and renamed, so that an interrupted start leaves no half of a model.
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        source = Path(settings.MEMGOV_ENCODER_FOLDER or _download(Path(scratch))).expanduser()
        (built := Path(scratch, "built")).mkdir()
        _convert(source / WEIGHTS, built)
        shutil.copyfile(source / TOKENIZER, built / TOKENIZER)
        built.rename(folder)


def _download(folder: Path) -> Path:
    from huggingface_hub import hf_hub_download

    sys.stderr.write(f"Downloading the text encoder {REPOSITORY} (476 MB, first start only)\n")
    for name in (TOKENIZER, WEIGHTS):
        hf_hub_download(REPOSITORY, name, revision=REVISION, local_dir=folder)
    return folder


def _convert(weights_file: Path, folder: Path) -> None:
    safetensors: Any = import_module("safetensors")
    weight = safetensors.safe_open(weights_file, "np").get_tensor
    words = weight("embeddings.word_embeddings.weight")
    scales = np.maximum(words.max(axis=1), -words.min(axis=1))[:, None] / 127
    words /= scales
    np.save(folder / "words.npy", words.round(out=words).astype(np.int8))
    np.save(folder / "scales.npy", scales)
    positions = weight("embeddings.position_embeddings.weight")[:MAX_TOKENS]
    token_type = weight("embeddings.token_type_embeddings.weight")[0]
    np.save(folder / "positions.npy", positions + token_type)
    (folder / "model.onnx").write_bytes(_BertGraph(weight).build())


class _BertGraph:
    """Builds BERT's layers from ONNX Runtime's fused operators."""

    def __init__(self, weight: Any) -> None:
        self._onnx: Any = import_module("onnx")
        self._weight = weight
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def build(self) -> bytes:
        helper, states = self._onnx.helper, [self._normalize("embeddings", "embeddings")]
        for number in range(_LAYERS):
            states.append(self._layer(states[-1], f"encoder.layer.{number}"))
        inputs, *outputs = (
            helper.make_tensor_value_info(name, self._onnx.TensorProto.FLOAT, [1, "n", DIMENSIONS])
            for name in ("embeddings", *(states[number] for number in _OUTPUT_LAYERS))
        )
        graph = helper.make_graph(self._nodes, "bert", [inputs], outputs, self._constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, ir_version=9, opset_imports=opsets)
        return bytes(model.SerializeToString())

    def _layer(self, state: str, name: str) -> str:
        parts = (
            self._dense(state, f"{name}.attention.self.{p}") for p in ("query", "key", "value")
        )
        attention = self._node("MultiHeadAttention", *parts, num_heads=_ATTENTION_HEADS)
        state = self._output(attention, state, f"{name}.attention.output")
        hidden = self._node("Gelu", self._dense(state, f"{name}.intermediate.dense"))
        return self._output(hidden, state, f"{name}.output")

    def _output(self, hidden: str, residual: str, name: str) -> str:
        added = self._node("Add", self._dense(hidden, f"{name}.dense"), residual, domain="")
        return self._normalize(added, name)

    def _normalize(self, state: str, name: str) -> str:
        gain, bias = (
            self._constant(self._weight(f"{name}.LayerNorm.{part}")) for part in ("weight", "bias")
        )
        return self._node("LayerNormalization", state, gain, bias, domain="", epsilon=1e-12)

    def _dense(self, state: str, name: str) -> str:
        matrix = self._weight(f"{name}.weight").T
        scales = np.abs(matrix).max(axis=0) / _MAX_WEIGHT
        quantized = self._constant(np.round(matrix / scales).astype(np.int8))
        bias = self._constant(self._weight(f"{name}.bias"))
        return self._node(
            "DynamicQuantizeMatMul", state, quantized, self._constant(scales), "", bias
        )

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(
            self._onnx.numpy_helper.from_array(np.ascontiguousarray(array), name)
        )
        return name

    def _node(self, kind: str, *inputs: str, domain: str = "com.microsoft", **options: Any) -> str:
        name = f"node{len(self._nodes)}"
        node = self._onnx.helper.make_node(kind, inputs, [name], domain=domain, **options)
        self._nodes.append(node)
        return name
