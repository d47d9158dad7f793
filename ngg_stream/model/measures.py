"""What is measured on held-out posts. Arrays are indexed by post, then class."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ngg_stream.graphs.compiler import Floats
from ngg_stream.model.head import NO_LABEL, Report

Marks = NDArray[np.bool_]

_THRESHOLDS = np.arange(0.5, 0.14, -0.025)


def chosen(likely: Floats, threshold: float | Floats) -> Marks:
    """The best class, and any other that reaches the threshold."""
    marks = likely >= threshold
    marks[np.arange(len(likely)), likely.argmax(1)] = True
    return marks


def best_threshold(likely: Floats, truth: Marks) -> float:
    def micro_f1(threshold: float) -> float:
        marks = chosen(likely, threshold)
        return np.count_nonzero(marks & truth) / max(marks.sum() + truth.sum(), 1)

    return float(max(_THRESHOLDS, key=micro_f1))


def report(likely: Floats, truth: Marks, threshold: float, classes: Sequence[str]) -> Report:
    marks = chosen(likely, threshold)
    hits, sizes = 2 * (marks & truth).sum(0), marks.sum(0) + truth.sum(0)
    counted = [at for at, label in enumerate(classes) if sizes[at] and label != NO_LABEL]
    f1 = {classes[at]: float(hits[at] / sizes[at]) for at in counted}
    micro = float(hits[counted].sum() / max(sizes[counted].sum(), 1))
    return Report(len(likely), micro, sum(f1.values()) / max(len(f1), 1), f1)


def recalls(likely: Floats, truth: Marks) -> tuple[float, ...]:
    """Shrunk towards 0, so that a class with few posts promises little."""
    right = truth[np.arange(len(likely)), likely.argmax(1)]
    return tuple((truth[right].sum(0) / (truth.sum(0) + 3)).tolist())
