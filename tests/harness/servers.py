"""Throw-away servers, from containers or as local processes. UsageError if neither can be had."""

import os
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from ngg_stream.demo.redis_server import RedisServer, find_redis
from tests.harness import containers
from tests.harness.kafka import KafkaServer


def redis_executable():
    return find_redis(announce=partial(print, file=sys.stderr))


def _use_containers():
    return not os.environ.get("LOCAL_SERVERS") and containers.engine_runs()


@contextmanager
def running_kafka():
    """Yields the brokers' address."""
    if _use_containers():
        with containers.kafka() as brokers:
            yield brokers
    else:
        with TemporaryDirectory(prefix="ngg-kafka-") as folder, KafkaServer(Path(folder)) as server:
            yield server.brokers


@contextmanager
def running_redis():
    """Yields the URL."""
    if _use_containers():
        with containers.redis() as url:
            yield url
    else:
        with (
            TemporaryDirectory(prefix="ngg-redis-") as folder,
            RedisServer(redis_executable(), Path(folder)) as server,
        ):
            yield server.url
