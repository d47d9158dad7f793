"""Texts in the form that kernels read: code points, end to end."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ngg_stream.graphs.compiler import Ints

CodePoints = NDArray[np.uint32]


class Batch(NamedTuple):
    code_points: CodePoints
    offsets: Ints
    """Text i runs from offsets[i] up to offsets[i + 1]."""

    @property
    def size(self) -> int:
        return len(self.offsets) - 1


def pack(texts: Sequence[str]) -> Batch:
    offsets = np.zeros(len(texts) + 1, np.int64)
    np.add.accumulate(np.fromiter(map(len, texts), np.int64, len(texts)), out=offsets[1:])
    encoded = "".join(texts).encode("utf-32-le", "surrogatepass")
    return Batch(np.frombuffer(encoded, np.uint32), offsets)


def texts_of(batch: Batch) -> list[str]:
    whole = str(batch.code_points[: batch.offsets[-1]].data, "utf-32-le", "surrogatepass")
    return [whole[start:end] for start, end in pairwise(batch.offsets.tolist())]
