"""Makes stored vectors useless without the tenant's key.

A vector is turned by a secret rotation, another for each owner. That keeps inner products, so
pgvector still compares vectors. It also still shows which of one owner's memories are alike. Sign
bits are only ever compared in memgov's process, so they are encrypted.

Stored data depends on every detail here.
"""

import hashlib
import secrets
from functools import lru_cache

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from memgov.search.embedding import Vectors
from memgov.search.index.arrays import Array
from tenants.scope import current_keyring

ROUNDS = 3
_BLOCK_BYTES = 16


@lru_cache(maxsize=2048)
def _shuffles(key: bytes, dimensions: int) -> tuple[Array, Array]:
    """Return an order and a sign of the components for each round."""
    stream = hashlib.shake_256(key).digest(8 * ROUNDS * dimensions)
    numbers = np.frombuffer(stream, "<u8").reshape(ROUNDS, dimensions)
    orders = (numbers >> 1).argsort(axis=1, kind="stable").astype(np.int16)
    return orders, (numbers & 1).astype(np.int8) * 2 - 1


def rotate(vectors: Vectors, owner: str) -> Vectors:
    """Turn a vector, or each row of several, by the rotation of this owner in this tenant.

    Each round shuffles the components, flips their signs, and mixes them with a Hartley transform.
    A dense random matrix would take ten milliseconds to make for each owner.
    """
    key = current_keyring().digest("rotation", owner, 32)
    turned: Array = np.asarray(vectors, np.float64)
    for order, signs in zip(*_shuffles(key, turned.shape[-1]), strict=True):
        spectrum = np.fft.fft(turned[..., order] * signs, norm="ortho")
        turned = spectrum.real - spectrum.imag
    return turned.astype(np.float32)


def rotate_for_index(vectors: Vectors, owner: int, model_id: int) -> Vectors:
    return rotate(vectors, f"index {owner} {model_id}")


def new_nonce() -> int:
    """Return a nonce for `key_stream`. It is never 0, which stands for no encryption."""
    return 1 + secrets.randbelow(2**63 - 1)


def key_stream(owner: int, nonces: Array, numbers: Array, words: int) -> Array:
    """Return a row of 64-bit words for each set of sign bits, to combine with it by XOR.

    This is AES in counter mode, for many entries in one call. `numbers` tells an entry's sets
    apart: 0 for its text, and from 1 for its passages.
    """
    blocks = -(-8 * words // _BLOCK_BYTES)
    counters = np.empty((len(nonces), blocks, 2), ">u8")
    counters[..., 0] = nonces[:, None]
    counters[..., 1] = numbers[:, None] * blocks + np.arange(blocks)
    key = current_keyring().digest("sign bits", str(owner), 32)
    stream = Cipher(algorithms.AES(key), modes.ECB()).encryptor().update(counters.tobytes())
    rows = np.frombuffer(stream, np.uint64).reshape(len(nonces), 2 * blocks)[:, :words]
    masks: Array = rows * (nonces != 0)[:, None]
    return masks


def encrypt_bits(owner: int, bits: bytes, passages: bytes) -> dict[str, object]:
    """Return an entry's `nonce`, with its `bits` and `passages` encrypted."""
    nonce, size = new_nonce(), len(bits)
    plain = np.frombuffer(bits + passages, np.uint64).reshape(-1, size // 8)
    stream = key_stream(owner, np.full(len(plain), nonce), np.arange(len(plain)), size // 8)
    encrypted = (plain ^ stream).tobytes()
    return {"nonce": nonce, "bits": encrypted[:size], "passages": encrypted[size:]}
