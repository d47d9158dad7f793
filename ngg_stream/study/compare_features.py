"""The n-gram graph paper's representations. All read the whole text, just as it is written."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from ngg_stream.errors import UsageError
from ngg_stream.graphs.class_graphs import ClassGraphs
from ngg_stream.graphs.compiler import Floats, Ints
from ngg_stream.graphs.edges import CHARACTERS, Shape
from ngg_stream.graphs.evidence import CONTAINMENT, NORMALIZED_VALUE, VALUE
from ngg_stream.graphs.features import PLAIN, Reading, featurize

Representation = Callable[[Ints], Any]
"""From the places of the training posts, a row of features for every post."""

_SIZES = (2, 3, 4)
_POSTS_AT_ONCE = 1024


def representations(
    texts: Sequence[str], labels: Ints, min_frequency: float, seed: int
) -> Iterator[tuple[str, Representation]]:
    """Each with its name, made only when it is reached. Labels are numbers from 0."""
    yield "term vector", bag(texts, str.split, min_frequency, tf_idf=True)
    for n in _SIZES:
        yield f"{n}-grams", bag(texts, partial(_grams, n), min_frequency, tf_idf=False)
    for n in _SIZES:
        yield f"{n}-gram graphs", partial(similarities, texts, labels, n, seed)


def bag(
    texts: Sequence[str], split: Callable[[str], list[str]], min_frequency: float, *, tf_idf: bool
) -> Representation:
    """Keeps the tokens that more than `min_frequency` of the training posts have."""
    if not any(map(split, texts)):
        raise UsageError("the posts are too short to compare: none has four characters")
    counts = CountVectorizer(analyzer=split, dtype=np.float64).fit_transform(texts)

    def represent(training: Ints) -> Any:
        kept = counts[:, counts[training].getnnz(axis=0) > min_frequency * len(training)]
        if not kept.shape[1]:
            raise UsageError("no token is frequent enough to be a feature; lower --min-frequency")
        return TfidfTransformer().fit(kept[training]).transform(kept) if tf_idf else kept

    return represent


def similarities(texts: Sequence[str], labels: Ints, n: int, seed: int, training: Ints) -> Floats:
    """CS, VS and NVS with each class graph, which merges half of its class's training posts."""
    random = np.random.default_rng(seed)
    longest = max(map(len, texts))
    graphs = ClassGraphs(Shape(seed, n, n, n, longest, 1 << CHARACTERS, verbatim=True))
    for label in np.unique(labels[training]):
        own = random.permutation(training[labels[training] == label])
        graphs.merge([(texts[at], "", str(label)) for at in own[: (len(own) + 1) // 2]])
    reading = Reading(np.arange(len(graphs.labels)), competing=False)
    parts = []
    for start in range(0, len(texts), _POSTS_AT_ONCE):
        read, _ = featurize(graphs, texts[start : start + _POSTS_AT_ONCE], reading, channels=1)
        parts.append(read[:, :, CHARACTERS, PLAIN][..., [CONTAINMENT, VALUE, NORMALIZED_VALUE]])
    return np.concatenate(parts).reshape(len(texts), -1)


def _grams(n: int, text: str) -> list[str]:
    return [text[at : at + n] for at in range(len(text) - n + 1)]
