"""A post becomes a document: the one normal form that is learned, remembered and labelled.

A document is the text, then, if the post has metadata, the user, the media type and each tag,
with a SEPARATOR before each. This is part of the stored format.
"""

import html
import re
import unicodedata
from collections.abc import Sequence

from ngg_stream.records.types import Post

SEPARATOR = "\x1f"
"""White space to Python, so no normalised field holds one."""

MAX_CHARACTERS = 10_000
"""Of a post's normalised title and text together. The rest is not read."""

MAX_FIELD_CHARACTERS = 100
"""Of a tag or a media type."""

# Markup can outweigh the text around it many times over.
_MAX_RAW_CHARACTERS = 10 * MAX_CHARACTERS

# Named tags only: news wires put ticker symbols in angle brackets.
_TAGS = (
    "a|abbr|article|b|blockquote|body|br|button|center|cite|code|dd|div|dl|dt|em|figcaption|"
    "figure|font|footer|form|h[1-6]|head|header|hr|html|i|iframe|img|input|li|link|main|mark|"
    "meta|nav|ol|p|pre|s|script|section|small|span|strong|style|sub|sup|table|tbody|td|th|thead|"
    "title|tr|u|ul|video|!doctype"
)
_INLINE_TAG = re.compile(r"</?(?:a|b|em|font|i|mark|span|strong|u)(?:\s[^<>]*)?>")
_OTHER_MARKUP = re.compile(
    rf"<(?:(script|style)\b[^<]*</\1|!--[^<>]*--|/?(?:{_TAGS})(?:[\s/][^<>]*)?)>"
)
_INVISIBLE = re.compile(
    "[\xad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff\ud800-\udfff]"
)
# In these scripts, and before emoji, no space ends a link or a mention.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2600-\u9fff\U0001f000-\U0003ffff"
_LINK = re.compile(rf"https?://[^\s{_UNSPACED}]+")
_MENTION = re.compile(rf"@(?<![^\W{_UNSPACED}]@)[^\W{_UNSPACED}]+")
NOT_WORDS = re.compile(
    "|".join([_LINK.pattern, _MENTION.pattern, _OTHER_MARKUP.pattern, r"&#?\w{1,32};"]), re.I
)
"""What `normalise` replaces whole."""

# Unicode normalisation sorts a run of marks in quadratic time, so long runs are broken up.
_LONG_TEXT = 1000
_UNBROKEN_RUN = re.compile(r"(?:[^\w\s]|[\uff9e\uff9f]){200}")


def normalise(text: str) -> str:
    """Fold Unicode form, case and white space; drop markup; stand in for links and mentions."""
    # Every post passes here, so a quick test guards each call.
    if "&" in text:
        text = _unescape(text)
    text = text.lower() if text.isascii() else _fold(text)
    if "<" in text:
        text = _OTHER_MARKUP.sub(" ", _INLINE_TAG.sub("", text))
    if "/" in text:
        text = _LINK.sub("http", text)
    if "@" in text:
        text = _MENTION.sub("@", text)
    return text.strip() if text.isprintable() and "  " not in text else " ".join(text.split())


def _unescape(text: str) -> str:
    try:
        return html.unescape(text)
    except ValueError:  # a character reference of thousands of digits
        return text


def _fold(text: str) -> str:
    if not text.isprintable():
        text = _INVISIBLE.sub("", text)
    if len(text) > _LONG_TEXT:
        text = _UNBROKEN_RUN.sub("\\g<0> ", text)
    return unicodedata.normalize("NFKC", text).casefold()


def full_text(post: Post) -> str:
    return f"{post.title} {post.text}" if post.title else post.text


def text_part(text: str) -> str:
    """The spaces at the ends let first and last words, and very short posts, have edges."""
    return f" {normalise(text[:_MAX_RAW_CHARACTERS])[:MAX_CHARACTERS]} "


def metadata_part(post: Post) -> str:
    if not (post.tags or post.user_id or post.media_type):
        return ""
    tags = {_field(tag.lstrip("#")) for tag in post.tags} - {""}
    # A user id is a name, not text: its case and form may tell two users apart.
    user = ascii(post.user_id)[1:-1][: 4 * MAX_FIELD_CHARACTERS]
    return SEPARATOR.join(["", user, _field(post.media_type), *sorted(tags)])


def _field(value: str) -> str:
    value = value[:MAX_FIELD_CHARACTERS]
    return " ".join((value.lower() if value.isascii() else _fold(value)).split())


def documents(posts: Sequence[Post | str]) -> list[str]:
    return [
        text_part(post)
        if isinstance(post, str)
        else text_part(full_text(post)) + metadata_part(post)
        for post in posts
    ]
