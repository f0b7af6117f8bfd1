"""The multilingual sentence encoder."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from memgov.text.bert import Bert, Floats, Source, loaded_once

ENCODER = Source(
    title="text encoder",
    repository="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    revision="e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    megabytes=476,
    tokenizer="sentencepiece.bpe.model",
    setting="MEMGOV_ENCODER_FOLDER",
    # The middle layers know more of grammar (who, when, whether). The last knows the topic.
    output_layers=(7, 9, 12),
)
MAX_TOKENS = 128

# XLM-RoBERTa's ids are SentencePiece's plus one, apart from these.
_START, _END, _UNKNOWN = 0, 2, 3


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


_kept: ContextVar[list[Encoding] | None] = ContextVar("kept", default=None)


@contextmanager
def reusing_encodings() -> Iterator[None]:
    """Encode each text at most once in this block."""
    token = _kept.set([])
    try:
        yield
    finally:
        _kept.reset(token)


class Encoder:
    def __init__(self, folder: Path) -> None:
        sentencepiece: Any = import_module("sentencepiece")
        # A write both rates and embeds its text. Weak, so that no text outlives its request.
        self._in_use = WeakValueDictionary[tuple[int, ...], Encoding]()
        with ENCODER.loading(folder):
            self._model = Bert(folder)
            self._tokenizer = sentencepiece.SentencePieceProcessor(str(folder / ENCODER.tokenizer))

    def tokenize(self, text: str) -> list[int]:
        return [piece + 1 if piece else _UNKNOWN for piece in self._tokenizer.encode(text)]

    def places(self, text: str) -> list[tuple[int, int]]:
        """Return where each token that `encode` reads starts and ends in the text."""
        offsets = self._tokenizer.encode(text, return_type="offset_mapping")["offsets"]
        return list(offsets[: MAX_TOKENS - 2])

    def surprisal(self, word: str) -> float:
        """Return how rare a word is in any language, as a negative log probability."""
        return -float(sum(map(self._tokenizer.get_score, self._tokenizer.encode(word))))

    def encode(self, text: str) -> Encoding:
        """Encode the first MAX_TOKENS of a text."""
        ids = [_START, *self.tokenize(text)[: MAX_TOKENS - 2], _END]
        if (encoding := self._in_use.get(key := tuple(ids))) is None:
            words = self._model.embed(ids)
            *middle, last = self._model.run(words)
            encoding = self._in_use[key] = Encoding(ids, words, np.hstack(middle), last)
        if (kept := _kept.get()) is not None:
            kept.append(encoding)
        return encoding


@loaded_once
def encoder() -> Encoder:
    return Encoder(ENCODER.ensure())
