"""A streaming text classifier on n-gram graphs."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ngg_stream.graphs.ngram_graph import NGramGraph
    from ngg_stream.model.estimator import NGramGraphClassifier
    from ngg_stream.model.vectorizer import NGramGraphVectorizer

__all__ = ["NGramGraph", "NGramGraphClassifier", "NGramGraphVectorizer"]

# Imported on first use: numba and scikit-learn take a second that `--help` should not pay.
_HOMES = {
    "NGramGraph": "ngg_stream.graphs.ngram_graph",
    "NGramGraphClassifier": "ngg_stream.model.estimator",
    "NGramGraphVectorizer": "ngg_stream.model.vectorizer",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
