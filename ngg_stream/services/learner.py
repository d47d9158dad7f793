"""The learner: merge the feedback topic into the model in Redis, and keep its head trained."""

import logging
import threading
import time
from contextlib import closing

from ngg_stream import metrics
from ngg_stream.errors import UnavailableError
from ngg_stream.logs import Throttle
from ngg_stream.services import health
from ngg_stream.services.backoff import Backoff
from ngg_stream.services.learning import reporting
from ngg_stream.services.learning.keeping import Kept, write_back_if_lost
from ngg_stream.services.learning.opening import Order
from ngg_stream.services.learning.term import Term
from ngg_stream.settings.model import Learning, Recipe
from ngg_stream.settings.service import ServiceSettings
from ngg_stream.store.connection import connect, refuse_eviction
from ngg_stream.store.layout import Keys
from ngg_stream.store.presence import present
from ngg_stream.store.writing import SupersededError
from ngg_stream.stream.feedback import FeedbackReader
from ngg_stream.stream.topics import ensure_topics

log = logging.getLogger(__name__)

_STANDING_BY_SECONDS = 0.2
_A_HEALTHY_TERM_SECONDS = 30


def run_learner(
    settings: ServiceSettings, recipe: Recipe, learning: Learning | None, stop: threading.Event
) -> None:
    """Learn until `stop`, or stand by while another learner does.

    With no `learning` settings it reads no new feedback, and only makes operators' changes.
    A wrong address or setting raises a UsageError at the start; later outages are waited out.
    """
    reporting.start_series(settings.topics.feedback, settings.topics.control)
    with closing(connect(settings)) as client:
        refuse_eviction(client)
        ensure_topics(settings)
        backoff, notices, started = Backoff(stop), Throttle(300), time.monotonic()
        keys = Keys(settings.name)
        kept: Kept | None = None
        with FeedbackReader(settings) as reader:
            while not stop.is_set():
                if not reader.lead(_STANDING_BY_SECONDS):
                    health.idled()
                    if time.monotonic() - started > 15 and notices.due():
                        log.info("standing by: another learner leads, or Kafka is away")
                    continue
                began = time.monotonic()
                metrics.LEARNER_ACTIVE.set(1)
                try:
                    with present(client, keys):
                        if kept:
                            write_back_if_lost(client, keys, kept, reader.topic_id())
                            kept = None  # before the next is loaded: one model at a time
                        term = Term(settings, Order(recipe, learning), client, reader, stop)
                        try:
                            term.run()
                        finally:
                            kept = term.kept()
                            del term
                except SupersededError as cause:
                    if not stop.is_set():
                        log.warning("%s", cause)
                except UnavailableError as error:
                    if time.monotonic() - began > _A_HEALTHY_TERM_SECONDS:
                        backoff.reset()
                    backoff.wait(error)
                finally:
                    metrics.LEARNER_ACTIVE.set(0)
