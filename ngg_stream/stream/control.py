"""Operators' changes reach the learner, in order, on the control topic."""

from contextlib import closing

from ngg_stream.settings.service import ServiceSettings
from ngg_stream.stream.topics import ensure_topics
from ngg_stream.stream.writer import Writer


def send_control(settings: ServiceSettings, payload: bytes) -> int:
    """Append a change, and return its offset once Kafka has it."""
    topic = settings.topics.control
    ensure_topics(settings, [topic])
    with closing(Writer(settings)) as writer:
        return writer.write_now(topic, 0, payload)
