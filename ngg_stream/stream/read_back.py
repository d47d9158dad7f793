"""Fetch single posts again, for labels that come late."""

import time
from collections.abc import Sequence
from contextlib import closing
from typing import cast

from confluent_kafka import Consumer, KafkaError, TopicPartition

from ngg_stream.errors import RecordError, UnavailableError
from ngg_stream.records.types import Source
from ngg_stream.settings.service import ServiceSettings
from ngg_stream.stream.clients import REQUEST_SECONDS, attempting, new_consumer
from ngg_stream.stream.messages import Message, check_consumer_error
from ngg_stream.stream.topic_reader import bounds_of

SOURCE_EXPIRED, NO_SUCH_SOURCE = "source_expired", "no_such_source"

_OPTIONS = {"enable.partition.eof": True, "fetch.wait.max.ms": 10, "queued.min.messages": 1}
_FASTER_TO_SEEK = 2000  # offsets


def read_back(settings: ServiceSettings, sources: Sequence[Source]) -> list[Message | RecordError]:
    """The message at each source, or why there is none. Only the posts topic is ever read.

    Raises an UnavailableError if Kafka does not answer, since that says nothing of the post.
    """
    topic = settings.topics.posts
    wanted = sorted({(each.partition, each.offset) for each in sources if each.topic == topic})
    found: dict[tuple[int, int], Message] = {}
    starts: dict[int, int] = {}
    if wanted:
        with closing(new_consumer(settings, settings.learner_group, _OPTIONS)) as consumer:
            for partition, (low, high) in bounds_of(consumer, topic).items():
                starts[partition] = low
                offsets = [at for p, at in wanted if p == partition and low <= at < high]
                for message in _read_partition(consumer, topic, partition, offsets):
                    found[partition, message.offset()] = message

    def answer(source: Source) -> Message | RecordError:
        if source.topic != topic:
            return RecordError("invalid_source", f"`source` must be in {topic}")
        place = f"partition {source.partition} offset {source.offset} of {topic}"
        if 0 <= source.offset < starts.get(source.partition, 0):
            return RecordError(SOURCE_EXPIRED, f"Kafka has deleted the post at {place}")
        missing = RecordError(NO_SUCH_SOURCE, f"there is no post at {place}")
        return found.get((source.partition, source.offset), missing)

    return [answer(source) for source in sources]


def _read_partition(
    consumer: Consumer, topic: str, partition: int, ascending: list[int]
) -> list[Message]:
    found = []
    message: Message | None = None
    for offset in ascending:
        if message is None or offset - message.offset() > _FASTER_TO_SEEK:
            with attempting(f"read {topic}"):
                consumer.assign([TopicPartition(topic, partition, offset)])
            message = _next_message(consumer, topic)
        while message is not None and message.offset() < offset:
            message = _next_message(consumer, topic)
        if message is None:
            break
        if message.offset() == offset:
            found.append(message)
    return found


def _next_message(consumer: Consumer, topic: str) -> Message | None:
    """None at the end of the partition."""
    deadline = time.monotonic() + REQUEST_SECONDS
    while time.monotonic() < deadline:
        with attempting(f"read {topic}"):
            message = consumer.poll(0.1)
        if message is None:
            continue
        error = message.error()
        if error is None:
            return cast(Message, message)
        if error.code() == KafkaError._PARTITION_EOF:
            return None
        check_consumer_error(error)
    raise UnavailableError(f"cannot read {topic}: no answer in {REQUEST_SECONDS:g} s")
