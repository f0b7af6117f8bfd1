"""Download an ONNX sentence-embedding model from huggingface.co, and run it in this process."""

import sys
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from django.conf import settings

from memgov.capacity import cores, run_model
from memgov.search.embedding import ModelError, Vectors, model_config
from memgov.text.bert import onnx_session

MAX_TOKENS = 256
MAX_CHARACTERS = MAX_TOKENS * 16
MAX_THREADS = 8
# A batch is a quarter quicker, but its texts share their int8 scales, so each vector gets other
# rounding errors than it would alone. Only bulk writes make that trade.
MIN_TEXTS_TO_BATCH = 200
BATCH_TOKENS = 256
# With fewer pieces of a script, a model only spells it out, and all such texts look alike.
MIN_PIECES_PER_SCRIPT = 1000
# One character of these scripts counts as three letters.
DENSE_SCRIPTS = {"CJK": 3, "HANGUL": 3}

INPUTS = ("input_ids", "attention_mask", "token_type_ids", "position_ids")
INTEGERS = {"tensor(int64)": np.int64, "tensor(int32)": np.int32}
POOLED = "sentence_embedding"
# In order of preference. BERT's `pooler_output` is not a sentence's vector.
OUTPUTS = (POOLED, "last_hidden_state", "token_embeddings")

Item = TypeVar("Item")
Result = TypeVar("Result")


def _script(letter: str) -> str:
    script = unicodedata.name(letter, "").partition(" ")[0]
    return "CJK" if script.startswith(("HIRAGANA", "KATAKANA")) else script


def share_in_scripts(text: str, scripts: Collection[str]) -> float:
    """Return the share of a text's letters that are in these scripts."""
    text = text[:MAX_CHARACTERS]
    if text.isascii() and "LATIN" in scripts:
        return float(any(map(str.isalnum, text)))
    letters: Counter[str] = Counter()
    for letter in filter(str.isalpha, unicodedata.normalize("NFKC", text)):
        script = _script(letter)
        letters[script] += DENSE_SCRIPTS.get(script, 1)
    return sum(letters[script] for script in scripts) / max(1, letters.total())


def in_parallel(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Run a model on each item, on every core."""
    if len(items) == 1:
        return [function(items[0])]
    with ThreadPoolExecutor(min(cores(), MAX_THREADS)) as pool:
        running = [pool.submit(copy_context().run, function, item) for item in items]
        return [each.result() for each in running]


class LocalModel:
    def __init__(self, path: Path) -> None:
        # Imported late: a command that embeds nothing need not wait for them.
        from tokenizers import Tokenizer, Truncation

        weights = next((path / name for name in WEIGHTS if (path / name).is_file()), None)
        if weights is None or not (path / TOKENIZER).is_file():
            raise ModelError(f"{path} needs {TOKENIZER} and one of {', '.join(WEIGHTS)}.")
        try:
            self._session = onnx_session(weights)
            tokenizer = Tokenizer.from_file(path / TOKENIZER)
            tokenizer.padding, tokenizer.truncation = None, Truncation(MAX_TOKENS)
            self._tokenizer = tokenizer.compile()
            self._config = model_config.read_config(path)
        except Exception as error:  # onnxruntime's errors have no common base
            raise ModelError(f"Cannot load the embedding model in {path}: {error}") from error
        self._inputs = {node.name: INTEGERS.get(node.type) for node in self._session.get_inputs()}
        outputs = [node.name for node in self._session.get_outputs()]
        self._output = [next((name for name in OUTPUTS if name in outputs), outputs[0])]
        if unsupported := self._unsupported():
            raise ModelError(
                f"The embedding model in {path} has {unsupported}, which memgov cannot run."
            )

    def _unsupported(self) -> str:
        for name, kind in self._inputs.items():
            if name not in INPUTS or kind is None:
                return f"the input {name}"
        if self._output == ["logits"]:
            return "only the output logits"
        return "" if self._output == [POOLED] else self._config.unsupported

    @cached_property
    def _scripts(self) -> set[str]:
        pieces = (self._tokenizer.decode([n]) for n in range(self._tokenizer.get_vocab_size()))
        counts = Counter(_script(piece[-1]) for piece in pieces if piece[-1:].isalpha())
        return {script for script, count in counts.items() if count >= MIN_PIECES_PER_SCRIPT}

    def reliability(self, text: str) -> float:
        return share_in_scripts(text, self._scripts)

    def embed(self, texts: Sequence[str]) -> Vectors:
        return self._embed(self._config.document_prefix, texts)

    def embed_queries(self, texts: Sequence[str]) -> Vectors:
        return self._embed(self._config.query_prefix, texts)

    def _embed(self, prefix: str, texts: Sequence[str]) -> Vectors:
        tokens = [self._tokenizer.encode(prefix + text[:MAX_CHARACTERS]).ids for text in texts]
        if len(texts) == 1:
            return self._embed_batch(tokens)
        order = sorted(range(len(texts)), key=lambda place: len(tokens[place]), reverse=True)
        batches = list(_batches([tokens[place] for place in order]))
        return np.concatenate(in_parallel(self._embed_batch, batches))[np.argsort(order)]

    def _embed_batch(self, tokens: Sequence[Sequence[int]]) -> Vectors:
        """Embed token lists. The first must be the longest."""
        ids, mask = np.zeros((2, len(tokens), len(tokens[0])), np.int64)
        for row, each in enumerate(tokens):
            ids[row, : len(each)], mask[row, : len(each)] = each, 1
        given = dict(zip(INPUTS, (ids, mask, np.zeros_like(ids), mask.cumsum(1) - 1), strict=True))
        feed = {name: given[name].astype(kind, copy=False) for name, kind in self._inputs.items()}
        [output] = run_model(self._session.run, self._output, feed)
        pooled = _pooled(output, mask, self._config.pooling) if output.ndim == 3 else output
        return np.asarray(pooled, dtype=np.float32)


def _pooled(states: Any, mask: Any, mode: str) -> Any:
    if mode == "cls":
        return states[:, 0]
    if mode == "lasttoken":
        return states[np.arange(len(mask)), mask.sum(axis=1) - 1]
    if mode == "max":
        return np.where(mask[:, :, None], states, -np.inf).max(axis=1)
    shares = (mask / mask.sum(axis=1, keepdims=True)).astype(np.float32)[:, None]
    return (shares @ states)[:, 0]


def _batches(longest_first: Sequence[Sequence[int]]) -> Iterator[Sequence[Sequence[int]]]:
    """Group token lists into batches for a bulk write, and otherwise yield them singly."""
    start = 0
    while start < len(longest_first):
        is_bulk = len(longest_first) >= MIN_TEXTS_TO_BATCH
        size = max(1, BATCH_TOKENS // len(longest_first[start])) if is_bulk else 1
        yield longest_first[start : start + size]
        start += size


# In order of preference: int8 weights are a quarter of the size and about twice as quick.
WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
TOKENIZER = "tokenizer.json"
# The suffix of a marker named after the commit. It is written last, when the download is whole.
COMPLETE = ".complete"


def folder(name: str) -> Path:
    """Return a model's folder in the cache, which all homes share."""
    return Path(settings.MEMGOV_CACHE) / "models" / name.replace("/", "--")


def download(name: str) -> str:
    """Download `org/name[@revision]` unless it is cached, and return it pinned to a commit."""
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
    for name in sorted(files & {TOKENIZER, *model_config.FILES, weights, f"{weights}_data"}):
        hf_hub_download(repository, name, revision=info.sha, local_dir=target)
    return str(info.sha)
