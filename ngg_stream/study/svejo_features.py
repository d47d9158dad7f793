"""The features of the Svejo.net paper, in the order in which its Table 2 adds them."""

import re
from collections.abc import Callable, Sequence

from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from ngg_stream.records.types import Post

_WORD = re.compile(r"\w+")


def _words(post: Post) -> list[str]:
    return _WORD.findall(post.full_text.casefold())


def _tags(post: Post) -> list[str]:
    return [tag.casefold() for tag in post.tags]


def _media_type(post: Post) -> list[str]:
    return [post.media_type] if post.media_type else []


def _user(post: Post) -> list[str]:
    return [repr((post.user_id, tag)) for tag in (None, *_tags(post))] if post.user_id else []


def _tag_trigrams(post: Post) -> list[str]:
    return [tag[at : at + 3] for tag in _tags(post) for at in range(len(tag) - 2)]


ADDITIONS: dict[str, Callable[[Post], list[str]]] = {
    "words": _words,
    "+ tags": _tags,
    "+ media type": _media_type,
    "+ user, user × tag": _user,
    "+ tag trigrams": _tag_trigrams,
}


def feature_sets(posts: Sequence[Post]) -> dict[str, sparse.csr_matrix]:
    """Counts by post and feature. Each set holds those before it; one that adds none is absent."""
    blocks, sets = [], {}
    for name, features in ADDITIONS.items():
        if any(map(features, posts)):
            blocks.append(CountVectorizer(analyzer=features, dtype=float).fit_transform(posts))
            sets[name] = sparse.hstack(blocks, format="csr")
    return sets
