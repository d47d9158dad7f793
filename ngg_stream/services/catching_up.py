"""Waiting for the learner to read the feedback that has been sent."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from ngg_stream.settings.service import ServiceSettings
from ngg_stream.store.connection import connect
from ngg_stream.store.layout import Keys
from ngg_stream.store.status import status_of
from ngg_stream.stream.dead_letters import text_headers
from ngg_stream.stream.messages import ends
from ngg_stream.stream.topic_reader import TopicReader
from ngg_stream.stream.topics import ensure_topics

_POLL_SECONDS = 0.05


def await_feedback(settings: ServiceSettings, patience: float = 0) -> bool:
    """Block until the model has all that is on the feedback topic now.

    Returns False once no learner has been active for `patience` seconds.
    """
    topic, keys = settings.topics.feedback, Keys(settings.name)
    with closing(connect(settings)) as client:
        ensure_topics(settings, [topic])
        last: dict[int, int] = {}
        # The topic's end will not do as the goal: it may lie past a transaction's marker.
        with closing(TopicReader(settings, topic, settings.learner_group)) as reader:
            for batch in reader.rest(status_of(client, keys).offsets):
                last |= {p: message.offset() for p, message in ends(batch)[1].items()}
        active_at = time.monotonic()
        while True:
            status = status_of(client, keys)
            if all(status.offsets.get(p, 0) > offset for p, offset in last.items()):
                return True
            if status.learner_active:
                active_at = time.monotonic()
            elif time.monotonic() >= active_at + patience:
                return False
            time.sleep(_POLL_SECONDS)


@contextmanager
def noting_refusals(settings: ServiceSettings) -> Iterator[list[str]]:
    """Yields a list that, after the block, has the cause of each feedback refused meanwhile."""
    topics = settings.topics
    ensure_topics(settings, [topics.dead_letters])
    with closing(TopicReader(settings, topics.dead_letters, settings.learner_group)) as reader:
        before = {partition: end for partition, (_, end) in reader.bounds().items()}
        causes: list[str] = []
        yield causes
        letters = (text_headers(letter) for batch in reader.rest(before) for letter in batch)
        causes += [h.get("detail", "") for h in letters if h.get("origin.topic") == topics.feedback]
