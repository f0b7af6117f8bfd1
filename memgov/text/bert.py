"""Download a small BERT model, convert it to int8, and run it on the CPU.

Publishers offer float32 weights, so an ONNX graph is built from them once. Word embeddings, which
are most of a model, stay outside the graph in a memory-mapped file that all processes share.
"""

import fcntl
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from django.conf import settings
from numpy.typing import NDArray

from memgov.capacity import run_model
from memgov.core.errors import UnavailableError

WEIGHTS = "model.safetensors"
DIMENSIONS = 384

# Raise it when the converted files change, so that a cache is built again.
_FORMAT = 2
_ATTENTION_HEADS = 12
# With 7 bits no sum overflows on a processor without VNNI, so all give the same vectors.
_MAX_WEIGHT = 63

Floats = NDArray[np.float32]
Loaded = TypeVar("Loaded")


class EncoderError(UnavailableError):
    code = "encoder_unavailable"


@dataclass(frozen=True, kw_only=True)
class Source:
    """A model on the hub, and what memgov needs of it."""

    title: str
    repository: str
    revision: str
    megabytes: int
    tokenizer: str
    # The setting that names a folder with its files, for a host without a network.
    setting: str
    output_layers: Sequence[int]
    # What the names of its BERT weights start with.
    prefix: str = ""
    # The weights of its own output layers, which are kept as they are.
    head: Sequence[str] = ()

    @contextmanager
    def loading(self, folder: Path) -> Iterator[None]:
        """Turn an error in reading the converted files into one that says what to do."""
        try:
            yield
        except Exception as error:  # onnxruntime's errors have no common base
            raise EncoderError(
                f"Cannot load the {self.title} in {folder} ({error}). Remove that folder, and "
                "start again to download it."
            ) from error

    def ensure(self) -> Path:
        """Download and convert the model unless it is in the cache, and return its folder."""
        name = f"{self.repository.replace('/', '--')}@{self.revision}-int8-{_FORMAT}"
        folder = Path(settings.MEMGOV_CACHE) / "models" / name
        if folder.is_dir():
            return folder
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            with (folder.parent / "encoder.lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not folder.is_dir():
                    self._install(folder)
        except Exception as error:  # the hub's and safetensors' errors have no common base
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            raise EncoderError(
                f"Cannot install the {self.title} {self.repository} ({cause}). Check the network, "
                f"or set {self.setting} to a folder with its {WEIGHTS} and {self.tokenizer}."
            ) from error
        return folder

    def _install(self, folder: Path) -> None:
        # Built aside and renamed, so that an interrupted start leaves no half of a model.
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            given = getattr(settings, self.setting)
            files = Path(given).expanduser() if given else self._download(Path(scratch))
            (built := Path(scratch, "built")).mkdir()
            self._convert(files / WEIGHTS, built)
            shutil.copyfile(files / self.tokenizer, built / self.tokenizer)
            built.rename(folder)

    def _download(self, folder: Path) -> Path:
        from huggingface_hub import hf_hub_download

        what = f"the {self.title} {self.repository}"
        sys.stderr.write(f"Downloading {what} ({self.megabytes} MB, first start only)\n")
        for name in (self.tokenizer, WEIGHTS):
            hf_hub_download(self.repository, name, revision=self.revision, local_dir=folder)
        return folder

    def _convert(self, weights_file: Path, folder: Path) -> None:
        safetensors: Any = import_module("safetensors")
        tensor = safetensors.safe_open(weights_file, "np").get_tensor

        def weight(name: str) -> Any:
            return tensor(self.prefix + name)

        words = weight("embeddings.word_embeddings.weight")
        scales = np.maximum(words.max(axis=1), -words.min(axis=1))[:, None] / 127
        words /= scales
        arrays = {
            "words": words.round(out=words).astype(np.int8),
            "scales": scales,
            "positions": weight("embeddings.position_embeddings.weight"),
            "segments": weight("embeddings.token_type_embeddings.weight"),
            **{name: tensor(name) for name in self.head},
        }
        for name, array in arrays.items():
            np.save(folder / f"{name}.npy", array)
        (folder / "model.onnx").write_bytes(_Graph(weight).build(self.output_layers))


def loaded_once(load: Callable[[], Loaded]) -> Callable[[], Loaded]:
    """Make a function that loads a model do so once in each process."""
    loaded: list[Loaded] = []
    lock = threading.Lock()
    # A session's threads do not survive a fork.
    os.register_at_fork(after_in_child=loaded.clear)

    @wraps(load)
    def get() -> Loaded:
        with lock:
            if not loaded:
                loaded.append(load())
            return loaded[0]

    return get


def onnx_session(path: Path) -> Any:
    """Load a model to run on one thread. ONNX Runtime's own threads spin, and slow the database."""
    # Imported late, so that a command that reads no text starts quickly.
    onnxruntime: Any = import_module("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # On a CPU, that fused operator is several times slower than the two that it replaces.
    options.add_session_config_entry(
        "optimization.disable_specified_optimizers", "SkipLayerNormFusion"
    )
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


class Bert:
    """A converted model. It runs one text at a time, since a batch would share its int8 scales."""

    def __init__(self, folder: Path) -> None:
        self._session = onnx_session(folder / "model.onnx")
        self._words, self._scales, self._positions, self._segments = (
            np.load(folder / f"{name}.npy", mmap_mode="r")
            for name in ("words", "scales", "positions", "segments")
        )

    def embed(self, ids: list[int]) -> Floats:
        """Return each token's embedding, apart from its context."""
        return np.asarray(self._words[ids] * self._scales[ids])

    def run(self, words: Floats, segments: list[int] | int = 0) -> list[Floats]:
        """Return the tokens' states in each output layer."""
        embeddings = words + (self._positions[: len(words)] + self._segments[segments])
        outputs = run_model(self._session.run, None, {"embeddings": np.asarray(embeddings)[None]})
        return [layer[0] for layer in outputs]


class Int8Graph:
    """Builds a transformer's layers from ONNX Runtime's fused operators."""

    def __init__(self, weight: Any) -> None:
        self._onnx: Any = import_module("onnx")
        self.weight = weight
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def serialize(self, states: Sequence[str], dimensions: int) -> bytes:
        """Return a model whose input is "embeddings", and whose outputs are these states."""
        helper = self._onnx.helper
        inputs, *outputs = (
            helper.make_tensor_value_info(name, self._onnx.TensorProto.FLOAT, [1, "n", dimensions])
            for name in ("embeddings", *states)
        )
        graph = helper.make_graph(self._nodes, "bert", [inputs], outputs, self._constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, ir_version=9, opset_imports=opsets)
        return bytes(model.SerializeToString())

    def normalize(self, state: str, name: str, epsilon: float = 1e-12) -> str:
        gain, bias = (self.constant(self.weight(f"{name}.{part}")) for part in ("weight", "bias"))
        return self.node("LayerNormalization", state, gain, bias, domain="", epsilon=epsilon)

    def dense(self, state: str, name: str) -> str:
        matrix = self.weight(f"{name}.weight").T
        scales = np.abs(matrix).max(axis=0) / _MAX_WEIGHT
        quantized = self.constant(np.round(matrix / scales).astype(np.int8))
        bias = self.constant(self.weight(f"{name}.bias"))
        return self.node("DynamicQuantizeMatMul", state, quantized, self.constant(scales), "", bias)

    def constant(self, array: NDArray[Any]) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(
            self._onnx.numpy_helper.from_array(np.ascontiguousarray(array), name)
        )
        return name

    def node(self, kind: str, *inputs: str, domain: str = "com.microsoft", **options: Any) -> str:
        name = f"node{len(self._nodes)}"
        node = self._onnx.helper.make_node(kind, inputs, [name], domain=domain, **options)
        self._nodes.append(node)
        return name


class _Graph(Int8Graph):
    """Builds BERT's layers."""

    def build(self, output_layers: Sequence[int]) -> bytes:
        states = [self.normalize("embeddings", "embeddings.LayerNorm")]
        for number in range(max(output_layers)):
            states.append(self._layer(states[-1], f"encoder.layer.{number}"))
        return self.serialize([states[number] for number in output_layers], DIMENSIONS)

    def _layer(self, state: str, name: str) -> str:
        parts = (self.dense(state, f"{name}.attention.self.{p}") for p in ("query", "key", "value"))
        attention = self.node("MultiHeadAttention", *parts, num_heads=_ATTENTION_HEADS)
        state = self._output(attention, state, f"{name}.attention.output")
        hidden = self.node("Gelu", self.dense(state, f"{name}.intermediate.dense"))
        return self._output(hidden, state, f"{name}.output")

    def _output(self, hidden: str, residual: str, name: str) -> str:
        added = self.node("Add", self.dense(hidden, f"{name}.dense"), residual, domain="")
        return self.normalize(added, f"{name}.LayerNorm")
