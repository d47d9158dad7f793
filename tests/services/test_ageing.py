"""Forgetting by age, on real Kafka and Redis."""

import threading
from concurrent.futures import ThreadPoolExecutor

from ngg_stream.model.sections import encode_learning
from ngg_stream.services.learner import run_learner
from ngg_stream.settings.model import Learning, Recipe
from ngg_stream.settings.service import ServiceSettings
from tests.services.test_learner import FIRST, SECOND, Deployment

THREE_SECONDS = 3 / 86_400


def test_posts_age_out_of_redis_while_no_feedback_comes(kafka, redis_url, name):
    deployment = Deployment(ServiceSettings(name=name, kafka_brokers=kafka, redis_url=redis_url))
    with deployment.learner():
        deployment.teach(FIRST)
        deployment.settled_at({0: len(FIRST)})

    stop, learning = threading.Event(), Learning(max_age_days=THREE_SECONDS)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run_learner, deployment.settings, Recipe(), learning, stop)
        try:
            deployment.status_when(lambda status: running.done() or not status.learned)
        finally:
            stop.set()
    running.result()
    stored = encode_learning(deployment.state())
    assert not any(piece.post.text.encode() in stored for piece in FIRST)

    deployment.teach(SECOND)
    with deployment.learner():
        assert deployment.settled_at({0: len(FIRST + SECOND)}).learned == len(SECOND)
