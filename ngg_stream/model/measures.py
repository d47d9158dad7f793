"""What is measured on held-out posts. Arrays are indexed by post, then class."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ngg_stream.graphs.compiler import Floats
from ngg_stream.model.head import NO_LABEL
from ngg_stream.model.quality import Confusion, LabelQuality, Report, f1, macro_f1

Marks = NDArray[np.bool_]

_THRESHOLDS = np.arange(0.5, 0.14, -0.025)
_CONFUSIONS_KEPT = 10


def marks_of(labels: Sequence[Sequence[str]], classes: Sequence[str]) -> Marks:
    """Each post's labels. Those that are not among `classes` are left out."""
    place = {label: at for at, label in enumerate(classes)}
    marks = np.zeros((len(labels), len(classes)), bool)
    for at, own in enumerate(labels):
        marks[at, [place[label] for label in own if label in place]] = True
    return marks


def chosen(likely: Floats, threshold: float | Floats) -> Marks:
    """The best class, and any other that reaches the threshold."""
    marks = likely >= threshold
    marks[np.arange(len(likely)), likely.argmax(1)] = True
    return marks


def f1_of(marks: Marks, truth: Marks) -> float:
    """Over all classes together."""
    return f1(*(int(np.count_nonzero(each)) for each in (marks & truth, truth, marks)))


def best_threshold(likely: Floats, truth: Marks) -> float:
    return float(max(_THRESHOLDS, key=lambda at: f1_of(chosen(likely, at), truth)))


def report(likely: Floats, truth: Marks, threshold: float, classes: Sequence[str]) -> Report:
    marks = chosen(likely, threshold)
    counts = np.stack([marks & truth, truth, marks]).sum(1).T.tolist()
    pairs = zip(classes, counts, strict=True)
    labels = {k: LabelQuality.of(*own) for k, own in pairs if any(own) and k != NO_LABEL}
    given_out = np.array([label != NO_LABEL for label in classes])
    micro = f1_of(marks[:, given_out], truth[:, given_out])
    confusions = _confusions(likely.argmax(1), marks, truth, classes)
    return Report(len(likely), micro, macro_f1(labels), labels, confusions)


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
