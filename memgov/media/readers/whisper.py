"""Speech to text with Whisper, converted from its publisher's weights and run by CTranslate2."""

import json
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import ctranslate2
import numpy as np
import safetensors
from ctranslate2.specs import WhisperSpec

from memgov.media.readers import hub
from memgov.text.bert import Floats

RATE = 16_000
WINDOW_SECONDS = 30
_FFT, _HOP = 400, 160
_SECONDS_PER_TIMESTAMP = 0.02
# Whisper invents words for silence. The last two thresholds are its authors'.
MIN_AMPLITUDE = 0.002
NO_SPEECH_FROM, MIN_LOG_CHANCE = 0.6, -1.0
# A token spells bytes. A visible one stands for itself, and the others follow from U+0100.
_VISIBLE = (*range(33, 127), *range(161, 173), *range(174, 256))
_BYTES = {chr(byte): byte for byte in _VISIBLE} | {
    chr(256 + place): byte for place, byte in enumerate(sorted({*range(256)} - {*_VISIBLE}))
}


class Segment(NamedTuple):
    start: float
    end: float
    text: str


class _Weights:
    """Fills CTranslate2's specification of a model from the published tensors."""

    def __init__(self, file: Path) -> None:
        self._file: Any = safetensors.safe_open(file, "np")

    def __getitem__(self, name: str) -> Any:
        return self._file.get_tensor(f"model.{name}").astype(np.float32)

    def linear(self, spec: Any, *names: str) -> None:
        weights = [self[f"{name}.weight"] for name in names]
        biases = [
            np.zeros(len(weight), np.float32) if name.endswith("k_proj") else self[f"{name}.bias"]
            for name, weight in zip(names, weights, strict=True)
        ]
        spec.weight, spec.bias = np.concatenate(weights), np.concatenate(biases)

    def norm(self, spec: Any, name: str) -> None:
        spec.gamma, spec.beta = self[f"{name}.weight"], self[f"{name}.bias"]

    def attention(self, spec: Any, name: str, *groups: str) -> None:
        for linear, group in zip(spec.linear, (*groups, "out"), strict=True):
            self.linear(linear, *(f"{name}.{part}_proj" for part in group.split()))
        self.norm(spec.layer_norm, f"{name}_layer_norm")

    def stack(self, spec: Any, side: str) -> None:
        spec.position_encodings.encodings = self[f"{side}.embed_positions.weight"]
        self.norm(spec.layer_norm, f"{side}.layer_norm")
        for number, layer in enumerate(spec.layer):
            name = f"{side}.layers.{number}"
            self.attention(layer.self_attention, f"{name}.self_attn", "q k v")
            if side == "decoder":
                self.attention(layer.attention, f"{name}.encoder_attn", "q", "k v")
            self.linear(layer.ffn.linear_0, f"{name}.fc1")
            self.linear(layer.ffn.linear_1, f"{name}.fc2")
            self.norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")


def convert(published: Path, folder: Path) -> None:
    config, generation, tokenizer = (
        json.loads((published / f"{name}.json").read_bytes())
        for name in ("config", "generation_config", "tokenizer")
    )
    sizes = (
        "encoder_layers",
        "encoder_attention_heads",
        "decoder_layers",
        "decoder_attention_heads",
    )
    spec, weights = WhisperSpec(*map(config.get, sizes)), _Weights(published / hub.WEIGHTS)
    weights.linear(spec.encoder.conv1, "encoder.conv1")
    weights.linear(spec.encoder.conv2, "encoder.conv2")
    weights.stack(spec.encoder, "encoder")
    weights.stack(spec.decoder, "decoder")
    spec.decoder.embeddings.weight = weights["decoder.embed_tokens.weight"]
    spec.decoder.projection.weight = weights["decoder.embed_tokens.weight"]
    ids = tokenizer["model"]["vocab"] | {t["content"]: t["id"] for t in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    timestamps = range(config["vocab_size"] - len(tokens))
    spec.register_vocabulary(tokens + [f"<|{n * _SECONDS_PER_TIMESTAMP:.2f}|>" for n in timestamps])
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.lang_ids = sorted(generation["lang_to_id"].values())
    spec.config.alignment_heads = generation["alignment_heads"]
    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(folder))


@cache
def _mel_filters(count: int) -> Floats:
    """Return Slaney's triangular filters, on a scale that is linear up to 1 kHz (15 mels)."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2 / 1000) / step, count + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(step * (mels - 15)))[:, None]
    low, middle, high, hertz = edges[:-2], edges[1:-1], edges[2:], np.fft.rfftfreq(_FFT, 1 / RATE)
    triangles = np.minimum((hertz - low) / (middle - low), (high - hertz) / (high - middle))
    return np.asarray(np.maximum(0, triangles) * 2 / (high - low), np.float32)


def _spectrogram(samples: Floats, mels: int) -> Floats:
    whole = np.pad(samples, (0, WINDOW_SECONDS * RATE - len(samples)))
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(whole, _FFT // 2, "reflect"), _FFT)
    power = np.abs(np.fft.rfft(frames[::_HOP][:-1] * np.hanning(_FFT + 1)[:-1])) ** 2
    levels = np.log10(np.maximum(_mel_filters(mels) @ power.T, 1e-10))
    return np.ascontiguousarray((np.maximum(levels, levels.max() - 8) + 4) / 4, np.float32)


@cache
def _load(folder: Path) -> tuple[Any, list[str], dict[str, int]]:
    with hub.loading(folder):
        model = ctranslate2.models.Whisper(str(folder), compute_type="int8", intra_threads=1)
        tokens = json.loads((folder / "vocabulary.json").read_bytes())
        ids = {token: number for number, token in enumerate(tokens)}
        return model, tokens, ids


def transcribe(samples: Floats) -> list[Segment]:
    """Transcribe up to WINDOW_SECONDS of mono sound at RATE, in the language that it is in."""
    if not len(samples) or np.abs(samples).max() < MIN_AMPLITUDE:
        return []
    model, tokens, ids = _load(hub.installed("speech"))
    features = ctranslate2.StorageView.from_array(_spectrogram(samples, model.n_mels)[None])
    encoded = model.encode(features)
    language = model.detect_language(encoded)[0][0][0]
    prompt = [ids[token] for token in ("<|startoftranscript|>", language, "<|transcribe|>")]
    [result] = model.generate(
        encoded, [prompt], beam_size=2, return_scores=True, return_no_speech_prob=True
    )
    if result.no_speech_prob > NO_SPEECH_FROM and result.scores[0] < MIN_LOG_CHANCE:
        return []
    segments, words, start, length = [], "", 0.0, len(samples) / RATE
    first_timestamp = ids["<|notimestamps|>"] + 1
    # The last words may have no timestamp after them.
    for token in (*result.sequences_ids[0], len(ids)):
        if token < ids["<|endoftext|>"]:
            words += tokens[token]
        elif token >= first_timestamp:
            at = min(length, (token - first_timestamp) * _SECONDS_PER_TIMESTAMP)
            if text := bytes(map(_BYTES.__getitem__, words)).decode(errors="ignore").strip():
                segments.append(Segment(start, at, text))
            words, start = "", at
    return segments
