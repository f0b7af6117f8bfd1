"""Downloads each model from its publisher at first use, and keeps it converted to int8."""

import fcntl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from memgov.core.errors import UnavailableError

WEIGHTS = "model.safetensors"
CLIP_FILES = (
    *("onnx/vision_model_quantized.onnx", "onnx/text_model_quantized.onnx"),
    *("tokenizer.json", "preprocessor_config.json"),
)
# Raise it when the converted files change, so that a cache is built again.
_FORMAT = 1


class Model(NamedTuple):
    # "repository@revision"
    address: str
    # The module whose `convert` builds it.
    module: str
    files: tuple[str, ...] = (WEIGHTS, "config.json")


_MODELS = {
    "speech": Model(
        "openai/whisper-base@e37978b90ca9030d5170a5c07aadb050351a65bb",
        "whisper",
        (WEIGHTS, "config.json", "generation_config.json", "tokenizer.json"),
    ),
    "visual": Model("facebook/dinov2-small@ed25f3a31f01632728cabb09d1542f84ab7b0056", "vit"),
    "labels": Model("google/vit-base-patch16-224@3f49326eb077187dfe1c2a2bb15fbd74e6ab91e3", "vit"),
    # Only if the operator names one.
    "clip": Model("", "clip", CLIP_FILES),
}

# The `cache`, the operator's `folder` of models, and another address for a model by its name.
configuration: dict[str, str] = {}


class NotInstalledError(Exception):
    """A model is not in the cache. The argument is its name."""


def _address(name: str) -> str:
    return configuration.get(name) or _MODELS[name].address


def _folder(name: str) -> Path:
    converted = f"{_address(name).replace('/', '--')}-int8-{_FORMAT}"
    return Path(configuration["cache"], "models", converted)


def installed(name: str) -> Path:
    if not (folder := _folder(name)).is_dir():
        raise NotInstalledError(name)
    return folder


@contextmanager
def loading(folder: Path) -> Iterator[None]:
    """Keep a fault of a model's files from being blamed on the user's file."""
    try:
        yield
    except Exception as error:  # the runtimes' errors have no common base
        raise UnavailableError(
            f"Cannot load the model {folder.name}. Remove it from the cache to download it again."
        ) from error


def _published_files(name: str, scratch: Path) -> Path:
    repository, _, revision = _address(name).partition("@")
    if given := configuration["folder"]:
        return Path(given, repository).expanduser()
    from huggingface_hub import hf_hub_download

    for file in _MODELS[name].files:
        hf_hub_download(repository, file, revision=revision or None, local_dir=scratch)
    return scratch


def install(name: str) -> None:
    if (folder := _folder(name)).is_dir():
        return
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with (folder.parent / "media.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if folder.is_dir():
                return
            # Built aside and renamed, so that an interruption leaves no half of a model.
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                (built := Path(scratch, "built")).mkdir()
                module = import_module(f"memgov.media.readers.{_MODELS[name].module}")
                module.convert(_published_files(name, Path(scratch)), built)
                built.rename(folder)
    except Exception as error:  # the hub's and safetensors' errors have no common base
        raise UnavailableError(
            f"Cannot install the model {_address(name).partition('@')[0]} "
            f"({type(error).__name__}). Check the network, or set MEMGOV_MEDIA_MODELS_FOLDER."
        ) from error
