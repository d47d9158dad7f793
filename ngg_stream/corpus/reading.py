"""Read DATA as a stream of posts or feedback, under the same rules as messages on a topic.

A format is a module with a `read_chunks` that turns a file into JSON messages, and a line in
`_FORMATS`. Any fault is a UsageError that names the file and the line; it comes after the rows
before it, and no row but a blank one is passed over without a word.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from msgspec import DecodeError
from msgspec.json import Decoder
from msgspec.structs import replace

from ngg_stream.corpus import delimited, jsonl
from ngg_stream.corpus.columns import LABELS, TEXT, Columns, Need
from ngg_stream.corpus.datafile import COMPRESSED_SUFFIXES, Chunk, DataFile, open_data
from ngg_stream.corpus.layout import Format, Layout
from ngg_stream.errors import RecordError, UsageError
from ngg_stream.records.decode import content_id, decode_feedback, decode_post, post_from_mapping
from ngg_stream.records.limits import MAX_ID_CHARACTERS
from ngg_stream.records.types import Feedback, Post
from ngg_stream.records.wire import WirePost

T = TypeVar("T")
Decode = Callable[[list[bytes]], list[T]]
OnSkip = Callable[[str], None]
"""Is told the place and the cause of each row that is left out."""

_FORMATS: dict[Format, Callable[[DataFile, Layout, Columns], Iterator[Chunk]]] = {
    "jsonl": jsonl.read_chunks,
    "csv": delimited.read_chunks,
    "tsv": delimited.read_chunks,
}
_SUFFIXES: dict[str, Format] = {
    "": "jsonl",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
}
_USUAL = Layout()
# Real files have a few rows with an empty cell. They are well-formed, but teach nothing.
_INCOMPLETE = frozenset({"empty_post", "missing_id", "missing_labels"})
_wire_posts = Decoder(WirePost)
_plain_posts = Decoder(Post)


@dataclass(frozen=True, slots=True)
class Batch(Generic[T]):
    """Consecutive rows of one file; never empty."""

    records: list[T]
    messages: list[bytes]
    """Each record as JSON, with the fields that a record does not keep."""
    lines: Sequence[int]
    file: str
    position: int
    """Stored bytes read so far, to set against the file's size; 0 for a pipe."""

    def where(self, index: int) -> str:
        """Return the place of a record, for a message."""
        return f"{self.file}, line {self.lines[index]}"


def post_batches(path: Path, layout: Layout = _USUAL) -> Iterator[Batch[Post]]:
    """Yield a post for every row, in order; a row whose text is empty gives an empty post.

    A post without an id gets the hash of its content. `-` is standard input.
    """
    return _batches(path, layout, [TEXT], _posts, None)


def feedback_batches(
    path: Path, layout: Layout = _USUAL, on_skip: OnSkip | None = None
) -> Iterator[Batch[Feedback]]:
    """Yield labelled posts, corrections and withdrawals, in order.

    A row that lacks its labels, or both text and id, goes to `on_skip`, or else is an error.
    """
    return _batches(path, layout, [LABELS], _feedback, on_skip)


def example_batches(
    path: Path, layout: Layout = _USUAL, on_skip: OnSkip | None = None
) -> Iterator[Batch[Feedback]]:
    """Like `feedback_batches`, for a file that must have a column of text as well."""
    return _batches(path, layout, [TEXT, LABELS], _feedback, on_skip)


def read_posts(path: Path, layout: Layout = _USUAL) -> Iterator[Post]:
    """`post_batches`, a post at a time."""
    for batch in post_batches(path, layout):
        yield from batch.records


def read_feedback(
    path: Path, layout: Layout = _USUAL, on_skip: OnSkip | None = None
) -> Iterator[Feedback]:
    """`feedback_batches`, a record at a time."""
    for batch in feedback_batches(path, layout, on_skip):
        yield from batch.records


def _batches(
    path: Path,
    layout: Layout,
    needs: Sequence[Need],
    decode: Decode[T],
    on_skip: OnSkip | None,
) -> Iterator[Batch[T]]:
    with open_data(path) as file:
        format = layout.format or _format_of(path)
        for chunk in _FORMATS[format](file, replace(layout, format=format), Columns(layout, needs)):
            try:
                records = decode(chunk.messages)
            except RecordError:
                yield from _row_by_row(file, chunk, decode, on_skip)
            else:
                if records:
                    yield Batch(records, chunk.messages, chunk.lines, file.name, file.position())


def _row_by_row(
    file: DataFile, chunk: Chunk, decode: Decode[T], on_skip: OnSkip | None
) -> Iterator[Batch[T]]:
    records: list[T] = []
    messages: list[bytes] = []
    lines: list[int] = []
    fault = None
    for line, message in zip(chunk.lines, chunk.messages, strict=True):
        try:
            records += decode([message])
        except RecordError as error:
            if on_skip is None or error.reason not in _INCOMPLETE:
                fault = file.error(line, error)
                break
            on_skip(str(file.error(line, error)))
        else:
            messages.append(message)
            lines.append(line)
    if records:
        yield Batch(records, messages, lines, file.name, file.position())
    if fault:
        raise fault


def _format_of(path: Path) -> Format:
    stored = path.with_suffix("") if path.suffix.lower() in COMPRESSED_SUFFIXES else path
    if (format := _SUFFIXES.get(stored.suffix.lower())) is None:
        raise UsageError(
            f"the name of {path} does not show its format; pass --format {'|'.join(_FORMATS)}"
        )
    return format


def _posts(messages: list[bytes]) -> list[Post]:
    """`_post` of each message; most are decoded without calling any Python."""
    try:
        posts = list(map(_plain_posts.decode, messages))
    except (DecodeError, UnicodeError, RecursionError):
        return list(map(_post, messages))
    # No rule would change or refuse a short post that has an id and text, and no tags.
    return [
        post
        if post.id and post.text.strip() and not post.tags and len(message) <= MAX_ID_CHARACTERS
        else _post(message)
        for post, message in zip(posts, messages, strict=True)
    ]


def _post(message: bytes) -> Post:
    try:
        post = decode_post(message)
    except RecordError as error:
        if error.reason != "empty_post":
            raise
        # Decoded with a stand-in text, so that its id obeys the usual rules.
        post = Post(post_from_mapping({"id": _wire_posts.decode(message).id, "text": "-"}).id)
    if not post.id:
        post.id = content_id(post)
    return post


def _feedback(messages: list[bytes]) -> list[Feedback]:
    return [decode_feedback(message, None) for message in messages]
