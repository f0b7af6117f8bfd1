"""Installs and starts llama.cpp's server with a very small real model.

`python -m tests.text.llama_cpp` only installs them.
"""

import json
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import gguf
import httpx
import numpy as np
import safetensors
from huggingface_hub import hf_hub_download

from memgov.home import cache_path
from memgov.operations.local.servers import installed

VERSION = "9222"
REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"
FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
START_SECONDS = 120


def install():
    """Return the server's program and the model's file. Both are kept in memgov's cache."""
    model = cache_path() / "test-models" / f"{REVISION}.gguf"
    if not model.exists():
        model.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=model.parent) as scratch:
            for name in FILES:
                hf_hub_download(REPOSITORY, name, revision=REVISION, local_dir=scratch)
            write_gguf(Path(scratch)).rename(model)
    return installed({"llama.cpp": VERSION}) / "bin" / "llama-server", model


def write_gguf(folder):
    """Convert the publisher's files. llama.cpp's own converter needs PyTorch."""
    config = json.loads((folder / "config.json").read_text())
    writer = gguf.GGUFWriter(folder / "model.gguf", "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    add_vocabulary(writer, folder)
    add_weights(writer, folder, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return folder / "model.gguf"


def add_vocabulary(writer, folder):
    tokenizer = json.loads((folder / "tokenizer.json").read_text("utf-8"))
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def add_weights(writer, folder, config):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, tensor in safetensors.deserialize((folder / "model.safetensors").read_bytes()):
        # NumPy has no bfloat16, which is the upper half of a float32.
        halves = np.frombuffer(tensor["data"], np.uint16).reshape(tensor["shape"])
        weights = (halves.astype(np.uint32) << 16).view(np.float32)
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp rotates neighbouring rows, and Transformers the two halves of a head.
            by_half = weights.reshape(-1, 2, head_size // 2, weights.shape[1])
            weights = by_half.swapaxes(1, 2).reshape(weights.shape)
        name = names.get_name(name, try_suffixes=[".weight"])
        if weights.ndim == 1:
            writer.add_tensor(name, weights)
        else:
            kind = gguf.GGMLQuantizationType.Q8_0
            writer.add_tensor(name, gguf.quantize(weights, kind), raw_dtype=kind)


@contextmanager
def running_server(key, log, *more):
    """Yield the URL of the server's OpenAI-compatible API."""
    program, model = install()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --api-key {key} --offline --no-webui"
    # One thread and short answers that are the same each time, on a machine that other tests share.
    limits = "--threads 1 --parallel 1 --ctx-size 1024 --predict 80 --temp 0"
    command = [program, "--model", model, *options.split(), *limits.split(), *more]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + START_SECONDS
            while not is_ready(url):
                assert server.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield f"{url}/v1"
        finally:
            server.kill()


def is_ready(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/health").is_success
    return False


if __name__ == "__main__":
    install()
