"""Put posts and feedback on their topics."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing

from confluent_kafka import Consumer, TopicPartition

from ngg_stream.errors import UnavailableError
from ngg_stream.records.encode import encode_feedback, encode_post
from ngg_stream.records.types import Feedback, Post
from ngg_stream.settings.service import ServiceSettings
from ngg_stream.stream.clients import REQUEST_SECONDS, attempting, new_consumer
from ngg_stream.stream.formats import OWN_FORMAT, own_post_headers
from ngg_stream.stream.topic_reader import bounds_of
from ngg_stream.stream.topics import ensure_topics
from ngg_stream.stream.writer import Outgoing, Writer

# The built-in broker keeps 5 MiB a partition. Two windows are unread at most, and their label
# records, which can be many times larger than short posts, have to fit too.
_WINDOW_BYTES = 256 * 1024
_READER_PATIENCE_SECONDS = 300


def send_posts(settings: ServiceSettings, posts: Iterable[Post]) -> int:
    """Send posts under their ids, and return how many, once Kafka has them all."""
    headers = own_post_headers(settings)
    messages = ((post.id.encode() or None, encode_post(post), headers) for post in posts)
    return _send(settings, settings.topics.posts, settings.classifier_group, messages)


def send_feedback(settings: ServiceSettings, feedback: Iterable[Feedback]) -> int:
    """Send feedback under its ids, and return how much, once Kafka has it all."""
    messages = feedback_messages(feedback)
    return _send(settings, settings.topics.feedback, settings.learner_group, messages)


def feedback_messages(feedback: Iterable[Feedback]) -> Iterator[Outgoing]:
    return ((each.id.encode(), encode_feedback(each), OWN_FORMAT) for each in feedback)


def _send(settings: ServiceSettings, topic: str, group: str, messages: Iterable[Outgoing]) -> int:
    ensure_topics(settings, [topic])
    count = 0

    def counted(messages: Iterable[Outgoing]) -> Iterator[Outgoing]:
        nonlocal count
        for message in messages:
            count += 1
            yield message

    with closing(Writer(settings)) as writer:
        if settings.builtin_broker:
            messages = _paced(messages, writer, settings, topic, group)
        try:
            writer.write(topic, counted(messages))
        finally:  # if the rows end in an error, those before it are still sent
            writer.flush()
    return count


def _paced(
    messages: Iterable[Outgoing], writer: Writer, settings: ServiceSettings, topic: str, group: str
) -> Iterator[Outgoing]:
    """Stay close to the topic's readers: the built-in broker drops what they have not reached."""
    with closing(new_consumer(settings, group)) as observer:
        bounds, size = bounds_of(observer, topic), 0
        for message in messages:
            yield message
            size += len(message[1] or b"")
            if size >= _WINDOW_BYTES:
                writer.flush()
                _await_group(observer, topic, {p: high for p, (_, high) in bounds.items()})
                bounds, size = bounds_of(observer, topic), 0


def _await_group(observer: Consumer, topic: str, offsets: dict[int, int]) -> None:
    places = [TopicPartition(topic, partition) for partition in offsets]
    deadline = time.monotonic() + _READER_PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with attempting(f"follow the readers of {topic}"):
            committed = observer.committed(places, REQUEST_SECONDS)
        if all(max(place.offset, 0) >= offsets[place.partition] for place in committed):
            return
        time.sleep(0.01)
    raise UnavailableError(f"nothing is reading {topic}, and the built-in broker can hold no more")
