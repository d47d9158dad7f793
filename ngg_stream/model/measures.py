"""What is measured on held-out posts. Arrays are indexed by post, then class."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ngg_stream.graphs.compiler import Floats
from ngg_stream.model.head import NO_LABEL, Confusion, LabelQuality, Report

Marks = NDArray[np.bool_]

_THRESHOLDS = np.arange(0.5, 0.14, -0.025)
_CONFUSIONS_KEPT = 10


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
    right, given, support = (marks & truth).sum(0), marks.sum(0), truth.sum(0)
    hits, sizes = 2 * right, given + support
    counted = [at for at, label in enumerate(classes) if sizes[at] and label != NO_LABEL]
    f1 = {classes[at]: float(hits[at] / sizes[at]) for at in counted}
    micro = float(hits[counted].sum() / max(sizes[counted].sum(), 1))
    precision, recall = (np.round(right / np.maximum(n, 1), 4).tolist() for n in (given, support))
    labels = {
        classes[at]: LabelQuality(precision[at], recall[at], int(support[at])) for at in counted
    }
    confusions = _confusions(likely.argmax(1), marks, truth, classes)
    return Report(len(likely), micro, sum(f1.values()) / max(len(f1), 1), f1, labels, confusions)


def _confusions(
    best: NDArray[np.intp], marks: Marks, truth: Marks, classes: Sequence[str]
) -> tuple[Confusion, ...]:
    wrong = ~truth[np.arange(len(best)), best]
    posts, missed = np.nonzero(truth & ~marks & wrong[:, None])
    pairs = Counter(zip(missed.tolist(), best[posts].tolist(), strict=True))
    return tuple(
        Confusion(classes[actual], classes[given], count)
        for (actual, given), count in pairs.most_common(_CONFUSIONS_KEPT)
    )


def recalls(likely: Floats, truth: Marks) -> tuple[float, ...]:
    """Shrunk towards 0, so that a class with few posts promises little."""
    right = truth[np.arange(len(likely)), likely.argmax(1)]
    return tuple((truth[right].sum(0) / (truth.sum(0) + 3)).tolist())
