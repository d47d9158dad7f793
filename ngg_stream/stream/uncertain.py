"""The recent posts that the model was least sure of, for a person to label."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import islice

import msgspec
from msgspec import Struct

from ngg_stream.errors import RecordError
from ngg_stream.records.decode import decode_feedback, decode_post
from ngg_stream.records.types import LabelRecord, Post, Source
from ngg_stream.settings.service import ServiceSettings
from ngg_stream.stream.formats import feedback_as_json, posts_as_json
from ngg_stream.stream.messages import Message
from ngg_stream.stream.read_back import read_back
from ngg_stream.stream.topic_reader import TopicReader

RECENT_MESSAGES = 5000
"""How far back a topic is read, shared evenly among its partitions."""
_READING_SECONDS = 3.0
_POSTS_AT_ONCE = 50
_decode_record = msgspec.json.Decoder(LabelRecord).decode


class UncertainPost(Struct, frozen=True):
    post: Post
    record: LabelRecord
    confidence: float


def confidence(record: LabelRecord) -> float:
    """The probability of the record's weakest decision to give or withhold a label."""
    if record.reason:
        return 0.0
    decisions = (p if label in record.labels else 1 - p for label, p in record.scores.items())
    return round(min(decisions, default=0.0), 4)


def uncertain_posts(
    settings: ServiceSettings, below: float, limit: int, hidden: Callable[[Post], bool]
) -> list[UncertainPost]:
    """Least confident first, without posts that had recent feedback or that Kafka has dropped.

    Raises an UnavailableError if Kafka does not answer.
    """
    latest: dict[str, LabelRecord] = {}
    for message in _recent(settings, settings.topics.labels):
        with suppress(msgspec.MsgspecError, UnicodeDecodeError):  # not written by a classifier
            record = _decode_record(message.value() or b"")
            latest[record.id] = record
    answered = set(_ids_with_feedback(settings))
    doubtful = [
        (record, record.source)
        for record in sorted(latest.values(), key=confidence)
        if record.source and record.id not in answered and confidence(record) < below
    ]
    shown = (each for each in _with_posts(settings, doubtful) if not hidden(each.post))
    return list(islice(shown, limit))


def _with_posts(
    settings: ServiceSettings, records: list[tuple[LabelRecord, Source]]
) -> Iterator[UncertainPost]:
    """Fetches a few posts at a time, as they are asked for, and for a few seconds at most."""
    as_json, deadline = posts_as_json(settings), time.monotonic() + _READING_SECONDS
    for start in range(0, len(records), _POSTS_AT_ONCE):
        some = records[start : start + _POSTS_AT_ONCE]
        messages = read_back(settings, [source for _, source in some])
        for (record, _), original in zip(some, messages, strict=True):
            if not isinstance(original, RecordError):
                with suppress(RecordError):
                    post = decode_post(as_json(original))
                    post.id = record.id
                    yield UncertainPost(post, record, confidence(record))
        if time.monotonic() > deadline:
            return


def _ids_with_feedback(settings: ServiceSettings) -> Iterator[str]:
    as_json = feedback_as_json(settings)
    for message in _recent(settings, settings.topics.feedback):
        with suppress(RecordError):
            yield decode_feedback(as_json(message), message.key()).id


def _recent(settings: ServiceSettings, topic: str) -> Iterator[Message]:
    """The end of a topic, or as much of it as can be read in a few seconds."""
    with closing(TopicReader(settings, topic, f"{settings.name}.review")) as reader:
        bounds = reader.bounds()
        each = max(1, RECENT_MESSAGES // len(bounds))
        reader.seek({p: max(low, high - each) for p, (low, high) in bounds.items()})
        deadline = time.monotonic() + _READING_SECONDS
        while not reader.has_reached(bounds) and time.monotonic() < deadline:
            yield from reader.read(500, 0.05)
