"""Vectors in pgvector's binary formats. As text, one costs more to send than to search."""

import struct

import numpy as np

from memgov.search.embedding import Vectors
from tenants.binary import Wire


def halfvec(vector: Vectors) -> Wire:
    return Wire(struct.pack(">HH", len(vector), 0) + vector.astype(">f2").tobytes())


def sign_bits(vector: Vectors) -> Wire:
    return Wire(struct.pack(">I", len(vector)) + np.packbits(vector > 0).tobytes())
