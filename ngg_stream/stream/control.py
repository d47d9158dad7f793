"""Operators' changes reach the learner, in order, on the control topic."""

from collections.abc import Iterator
from contextlib import closing

from ngg_stream.settings.service import ServiceSettings
from ngg_stream.stream.messages import Message
from ngg_stream.stream.topic_reader import TopicReader
from ngg_stream.stream.topics import ensure_topics
from ngg_stream.stream.writer import Writer


def send_control(settings: ServiceSettings, payload: bytes) -> int:
    """Append a change, and return its offset once Kafka has it."""
    topic = settings.topics.control
    ensure_topics(settings, [topic])
    with closing(Writer(settings)) as writer:
        return writer.write_now(topic, 0, payload)


def read_control(settings: ServiceSettings, start: int) -> Iterator[Message]:
    """What is on the control topic now, from the offset `start`."""
    with closing(TopicReader(settings, settings.topics.control, settings.learner_group)) as reader:
        for batch in reader.rest({0: start}):
            yield from (message for message in batch if message.partition() == 0)
