"""Reads how a sentence-transformers model wants to be run: its pooling, layers and prefixes."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

POOLING, PROMPTS = "1_Pooling/config.json", "config_sentence_transformers.json"
MODULES, MODEL = "modules.json", "config.json"
FILES = (POOLING, PROMPTS, MODULES, MODEL)

POOLING_MODES = ("mean", "cls", "max", "lasttoken")
# Earlier releases of the library have a flag for each mode. Vectors are normalised, so a mean
# that is scaled by the length is the mean.
_MODE_NAMES = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max"}
_MODE_NAMES["mean_sqrt_len_tokens"] = "mean"
_PLAIN_LAYERS = ("Transformer", "Pooling", "Normalize")
# E5's prefixes are only in its model card.
_E5 = re.compile(r"(^|[-_/])e5-(small|base|large)(?!.*instruct)", re.IGNORECASE)


@dataclass(frozen=True)
class ModelConfig:
    pooling: str
    # What memgov cannot do to the tokens' states. It is no matter if the graph does the pooling.
    unsupported: str
    query_prefix: str
    document_prefix: str


def _json(path: Path, default: Any) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else default


def _pooling(config: dict[str, Any]) -> str:
    flags = [
        n.removeprefix("pooling_mode_")
        for n in config
        if n.startswith("pooling_mode_") and config[n]
    ]
    modes = config.get("pooling_mode") or flags or "mean"
    return "+".join(_MODE_NAMES.get(m, m) for m in ([modes] if isinstance(modes, str) else modes))


def read_config(folder: Path) -> ModelConfig:
    pooling_config = _json(folder / POOLING, {})
    pooling = _pooling(pooling_config)
    prompts = {k: v for k, v in (_json(folder / PROMPTS, {}).get("prompts") or {}).items() if v}
    names = (folder.name, str(_json(folder / MODEL, {}).get("_name_or_path")))
    if not prompts and any(map(_E5.search, names)):
        prompts = {"query": "query: ", "passage": "passage: "}
    layers = [module["type"].rpartition(".")[2] for module in _json(folder / MODULES, [])]
    unsupported = [f"a {layer} layer" for layer in layers if layer not in _PLAIN_LAYERS]
    if pooling not in POOLING_MODES:
        unsupported.append(f"the pooling {pooling}")
    if prompts and pooling == "mean" and pooling_config.get("include_prompt") is False:
        unsupported.append("pooling without the prompt")
    return ModelConfig(
        pooling,
        " and ".join(unsupported),
        query_prefix=prompts.get("query", ""),
        document_prefix=prompts.get("document") or prompts.get("passage", ""),
    )
