"""Models from huggingface.co, kept in the cache that all homes share."""

import sys
from pathlib import Path

from django.conf import settings

from memgov.search.embedding import ModelError

# In order of preference: int8 weights are a quarter of the size and about twice as quick.
WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
TOKENIZER = "tokenizer.json"
POOLING = "1_Pooling/config.json"
# A file named after the commit, made last: with it there, the network is not needed.
COMPLETE = ".complete"


def folder(name: str) -> Path:
    return Path(settings.MEMGOV_CACHE) / "models" / name.replace("/", "--")


def download(name: str) -> str:
    """Fetch `org/name[@revision]` unless it is here, and return it pinned to a commit."""
    repository, _, revision = name.partition("@")
    if marker := next(folder(name).glob(f"*{COMPLETE}"), None):
        return f"{repository}@{marker.stem}"
    try:
        commit = _fetch(repository, revision or None)
        for known_as in (f"{repository}@{commit}", name):
            folder(known_as).mkdir(parents=True, exist_ok=True)
            (folder(known_as) / f"{commit}{COMPLETE}").touch()
    except Exception as error:  # the client's errors have no common base
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ModelError(
            f"Cannot download the embedding model {name} ({cause}). Check its name and the "
            "network, or name a folder that holds the model."
        ) from error
    return f"{repository}@{commit}"


def _fetch(repository: str, revision: str | None) -> str:
    # Slow to import, and needed only the first time.
    from huggingface_hub import hf_hub_download, model_info

    info = model_info(repository, revision=revision, timeout=30)
    files = {file.rfilename for file in info.siblings or ()}
    weights = next((name for name in WEIGHTS if name in files), None)
    if weights is None or TOKENIZER not in files:
        raise ValueError(f"it needs {TOKENIZER} and one of {', '.join(WEIGHTS)}")
    sys.stderr.write(f"Downloading the embedding model {repository}\n")
    target = folder(f"{repository}@{info.sha}")
    for name in sorted(files & {TOKENIZER, POOLING, weights, f"{weights}_data"}):
        hf_hub_download(repository, name, revision=info.sha, local_dir=target)
    return str(info.sha)
