"""First contact with Kafka: is it there, and are the topics?"""

import logging
import time
from collections.abc import Collection

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from ngg_stream.errors import UsageError
from ngg_stream.logs import masked
from ngg_stream.records.limits import MAX_POST_BYTES
from ngg_stream.settings.service import ServiceSettings
from ngg_stream.stream.clients import REQUEST_SECONDS, attempting, new_client

log = logging.getLogger(__name__)

MAX_MESSAGE_BYTES = 2 * MAX_POST_BYTES
"""What a new topic accepts. Kafka's default has no room for the largest post and its key."""

_CREATION_SECONDS = 15.0


def ensure_topics(settings: ServiceSettings, needed: Collection[str] | None = None) -> None:
    """Create the model's missing topics.

    Raises a UsageError within `connect_timeout` if Kafka does not answer, and if one of `needed`
    (by default, any of the five) is missing and may not be created.
    """
    complaints: list[KafkaError] = []
    own = {"error_cb": complaints.append, "allow.auto.create.topics": settings.builtin_broker}
    admin = new_client(AdminClient, settings, own)
    existing = _existing_topics(admin, settings, complaints)
    wanted = dict.fromkeys([*settings.topics, *(needed or ())])
    missing = [topic for topic in wanted if topic not in existing]
    if missing and not settings.builtin_broker:
        missing = _create(admin, settings, missing, settings.topics if needed is None else needed)
    for topic in missing:
        _await_leaders(admin, topic)


def topic_id(settings: ServiceSettings, topic: str) -> str:
    """What tells this topic from an earlier one of its name; empty on the built-in broker."""
    if settings.builtin_broker:
        return ""
    admin = new_client(AdminClient, settings, {})
    with attempting(f"describe {topic}"):
        answers = admin.describe_topics(TopicCollection([topic]), request_timeout=REQUEST_SECONDS)
        return str(answers[topic].result().topic_id)


def _existing_topics(
    admin: AdminClient, settings: ServiceSettings, complaints: list[KafkaError]
) -> Collection[str]:
    deadline = time.monotonic() + settings.connect_timeout
    patience = 0.5
    while True:
        try:
            return admin.list_topics(timeout=patience).topics
        except KafkaException as error:
            admin.poll(0)  # the request only timed out; the cause comes by callback
            causes = [each for each in complaints if each.code() != KafkaError._ALL_BROKERS_DOWN]
            cause = causes[-1] if causes else error.args[0]
        patience = deadline - time.monotonic()
        if patience <= 0 or cause.code() == KafkaError._AUTHENTICATION:
            why = cause.str() if causes else "no answer; check the port and security.protocol"
            why = masked(why, settings.kafka_secrets)
            raise UsageError(f"cannot reach Kafka at {settings.kafka_brokers}: {why}")


def _create(
    admin: AdminClient, settings: ServiceSettings, topics: list[str], needed: Collection[str]
) -> list[str]:
    """Return those of `topics` that now exist."""
    requests = [_new_topic(settings, topic) for topic in topics]
    present = []
    for topic, outcome in admin.create_topics(requests, request_timeout=_CREATION_SECONDS).items():
        try:
            outcome.result()
            log.debug("created the topic %s", topic)
        except KafkaException as error:
            cause = error.args[0]
            if cause.code() != KafkaError.TOPIC_ALREADY_EXISTS:  # services start side by side
                if topic not in needed:
                    continue
                raise UsageError(
                    f"the topic {topic} is missing and cannot be created: {cause.str()}"
                ) from None
        present.append(topic)
    return present


def _new_topic(settings: ServiceSettings, topic: str) -> NewTopic:
    topics = settings.topics
    config = {"max.message.bytes": str(MAX_MESSAGE_BYTES)}
    if topic in (topics.feedback, topics.control, settings.resent_topic):
        # These are history: kept for ever, and dated by arrival.
        config |= {
            "cleanup.policy": "delete",
            "retention.ms": "-1",
            "retention.bytes": "-1",
            "message.timestamp.type": "LogAppendTime",
        }
    partitions = settings.partitions if topic in (topics.posts, topics.labels) else 1
    return NewTopic(topic, partitions, config=config)


def _await_leaders(admin: AdminClient, topic: str) -> None:
    """Brokers learn of a new topic a moment after its creation. The built-in one makes it now."""
    deadline = time.monotonic() + _CREATION_SECONDS
    while time.monotonic() < deadline:
        with attempting(f"describe {topic}"):
            partitions = admin.list_topics(topic, REQUEST_SECONDS).topics[topic].partitions
        if partitions and all(partition.leader >= 0 for partition in partitions.values()):
            return
        time.sleep(0.05)
    raise UsageError(f"the topic {topic} was created, but no broker has taken it on")
