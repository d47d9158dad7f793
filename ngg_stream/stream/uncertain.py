"""The recent posts that the model was least sure of, for a person to label."""

import time
from collections.abc import Iterator
from contextlib import closing, suppress

import msgspec
from msgspec import Struct

from ngg_stream.errors import RecordError
from ngg_stream.records.decode import decode_feedback, decode_post
from ngg_stream.records.types import LabelRecord, Post
from ngg_stream.settings.service import ServiceSettings
from ngg_stream.stream.formats import feedback_as_json, posts_as_json
from ngg_stream.stream.messages import Message
from ngg_stream.stream.read_back import read_back
from ngg_stream.stream.topic_reader import TopicReader

RECENT_MESSAGES = 5000
"""How far back a topic is read, shared evenly among its partitions."""
_READING_SECONDS = 3.0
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


def uncertain_posts(settings: ServiceSettings, below: float, limit: int) -> list[UncertainPost]:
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
    ][:limit]

    as_json, found = posts_as_json(settings), []
    messages = read_back(settings, [source for _, source in doubtful])
    for (record, _), original in zip(doubtful, messages, strict=True):
        if not isinstance(original, RecordError):
            with suppress(RecordError):
                post = decode_post(as_json(original))
                post.id = record.id
                found.append(UncertainPost(post, record, confidence(record)))
    return found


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
