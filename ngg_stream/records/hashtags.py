"""Labels that authors give their own posts, as hashtags."""

import re
import unicodedata
from collections.abc import Mapping

from msgspec.structs import replace

from ngg_stream.errors import UsageError
from ngg_stream.records.limits import MAX_LABEL_CHARACTERS
from ngg_stream.records.types import Post

# `\w` lacks combining marks, without which words in Indic scripts and Thai fall apart.
_LETTER = r"[\w\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0966-\u0eff\u200c\u200d]"
# A link is matched first, so that its fragment is not taken for a hashtag. Nor is `&#39;` one.
_LINK_OR_HASHTAG = re.compile(rf"(https?://\S+)|(?<![A-Za-z0-9&])((?:[#\uff03]{_LETTER}+)+)")
_NAME = re.compile(f"{_LETTER}+")
_RETWEET = re.compile(r"\bRT:? ?@\w", re.IGNORECASE)


class Hashtags:
    def __init__(self, labels: Mapping[str, str]) -> None:
        """`labels` gives the label of each hashtag, which is written with or without its sign."""
        self._labels = {_folded(hashtag): label for hashtag, label in labels.items()}
        for hashtag, label in labels.items():
            if not _NAME.fullmatch(_folded(hashtag)):
                raise UsageError(f"{hashtag!r} cannot be a hashtag: use letters, digits and '_'")
            if not label.strip() or len(label) > MAX_LABEL_CHARACTERS:
                raise UsageError(f"the label of the hashtag {hashtag!r} is blank or too long")

    def split(self, post: Post) -> tuple[Post, str | None]:
        """The post without any hashtag, and the label that they give it, if they do."""
        found: set[str] = set()
        title, text = _without_hashtags(post.title, found), _without_hashtags(post.text, found)
        if not (found or post.tags):
            return post, None
        # Many feeds repeat the hashtags as tags, which would give the answer away.
        tags = tuple(
            tag
            for tag in post.tags
            if tag[0] != "#" and (name := _folded(tag)) not in found and name not in self._labels
        )
        bare = replace(post, title=title, text=text, tags=tags)
        named = found & self._labels.keys()
        if len(named) != 1 or is_blank(bare) or _RETWEET.search(f"{title} {text}"):
            return bare, None
        return bare, self._labels[named.pop()]


def is_blank(post: Post) -> bool:
    return not (post.text.strip() or post.title.strip())


def _without_hashtags(text: str, found: set[str]) -> str:
    if "#" not in text and "\uff03" not in text:
        return text

    def remove(match: re.Match[str]) -> str:
        found.update(map(_folded, _NAME.findall(match[2] or "")))
        return match[1] or ""

    return _LINK_OR_HASHTAG.sub(remove, text)


def _folded(hashtag: str) -> str:
    return unicodedata.normalize("NFKC", hashtag).casefold().lstrip("#")
