"""Read the dead letters, and send them again, each at most once."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from hashlib import blake2b
from typing import Literal, NamedTuple

import msgspec

from ngg_stream.errors import UsageError
from ngg_stream.settings.service import ServiceSettings
from ngg_stream.stream.dead_letters import RESENT_HEADER, carried_headers, text_headers
from ngg_stream.stream.messages import Message
from ngg_stream.stream.topic_reader import TopicReader
from ngg_stream.stream.topics import ensure_topics
from ngg_stream.stream.writer import Writer

Standing = Literal["waiting", "resent", "rejected again", "truncated"]


class Letter(NamedTuple):
    reason: str
    detail: str
    topic: str
    partition: int | None
    offset: int | None
    standing: Standing
    identity: bytes
    """The same for a letter that the learner repeated after a crash."""
    message: Message


def letters(settings: ServiceSettings) -> Iterator[Letter]:
    """The dead letters that are there now, without repeats."""
    ensure_topics(settings, [settings.topics.dead_letters, settings.resent_topic])
    for batch in _batches(settings):
        yield from batch


def resend(
    settings: ServiceSettings, topic: str, wanted: Callable[[Letter], bool], *, again: bool
) -> Counter[Standing]:
    """Put the `wanted` letters that came from `topic` back on it; count them by prior standing.

    A letter and its receipt are written in one transaction, and a second run fences the first,
    so none is sent twice. Those that were rejected again are sent only with `again`.
    """
    if settings.builtin_broker:
        raise UsageError("the built-in broker has no transactions, so letters could go twice")
    ensure_topics(settings, [topic, settings.topics.dead_letters, settings.resent_topic])
    due = ("waiting", "rejected again") if again else ("waiting",)
    counts: Counter[Standing] = Counter()
    with closing(Writer(settings, settings.resent_topic)) as writer:
        writer.open()  # settles an earlier run, before its receipts are read
        for batch in _batches(settings):
            chosen = [letter for letter in batch if letter.topic == topic and wanted(letter)]
            if going := [letter for letter in chosen if letter.standing in due]:
                writer.begin()
                for letter in going:
                    message = letter.message
                    headers = dict(carried_headers(message)) | {RESENT_HEADER: b"true"}
                    writer.write(topic, [(message.key(), message.value(), [*headers.items()])])
                writer.write(settings.resent_topic, ((each.identity, b"", None) for each in going))
                writer.commit([], None)
            counts.update(letter.standing for letter in chosen)
    return counts


def _batches(settings: ServiceSettings) -> Iterator[list[Letter]]:
    receipts = {m.key() for batch in _present(settings, settings.resent_topic) for m in batch}
    seen: set[bytes] = set()
    for batch in _present(settings, settings.topics.dead_letters):
        fresh = []
        for letter in (_letter(message, receipts) for message in batch):
            if letter.identity not in seen:
                seen.add(letter.identity)
                fresh.append(letter)
        yield fresh


def _letter(message: Message, receipts: set[bytes | None]) -> Letter:
    headers = text_headers(message)
    topic, partition, offset = (
        headers.get(f"origin.{part}", "") for part in ("topic", "partition", "offset")
    )
    # With the content, since a topic that is made anew uses its offsets again.
    content = msgspec.msgpack.encode((topic, partition, offset, message.key(), message.value()))
    identity = blake2b(content, digest_size=16).digest()
    standing: Standing = "rejected again" if RESENT_HEADER in headers else "waiting"
    if identity in receipts:
        standing = "resent"
    elif "truncated" in headers:
        standing = "truncated"
    reason, detail = headers.get("reason", ""), headers.get("detail", "")
    place = [int(number) if number.isdecimal() else None for number in (partition, offset)]
    return Letter(reason, detail, topic, place[0], place[1], standing, identity, message)


def _present(settings: ServiceSettings, topic: str) -> Iterator[list[Message]]:
    """What the topic holds now. Later messages are left, or a run could chase its own letters."""
    with closing(TopicReader(settings, topic, f"{settings.name}.dead-letters")) as reader:
        yield from reader.rest({})
