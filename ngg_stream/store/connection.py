"""Reaching Redis, and what its errors mean to a caller."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from ngg_stream.errors import UnavailableError, UsageError
from ngg_stream.settings.service import RedisSettings

Client = Any
"""redis-py types each reply as either a value or an awaitable, which no caller can use."""

_SECONDS = 5.0


def connect(settings: RedisSettings) -> Client:
    """A client that has had an answer, or a UsageError. It never repeats a command by itself."""
    try:
        client: Client = redis.Redis.from_url(
            settings.redis_url,
            retry=Retry(NoBackoff(), 0),
            socket_timeout=_SECONDS,
            socket_connect_timeout=_SECONDS,
            protocol=2,
        )
        with suppress(redis.BusyLoadingError):
            client.ping()
    except (ValueError, TypeError):  # their messages may quote the URL, and so its password
        raise UsageError("redis_url is not a valid redis://, rediss:// or unix:// URL") from None
    except redis.RedisError as error:
        raise UsageError(f"cannot reach Redis: {error}") from None
    return client


def refuse_eviction(client: Client) -> None:
    """Raise a UsageError if Redis says that it may throw the model away."""
    with suppress(redis.RedisError):  # a hosted Redis may not say
        policy = client.info("memory").get("maxmemory_policy", "")
        if policy.startswith("allkeys"):
            raise UsageError(
                f"Redis's maxmemory-policy is {policy}, which may evict the model; use noeviction"
            )


@contextmanager
def attempting(action: str) -> Iterator[None]:
    try:
        yield
    except redis.exceptions.NoPermissionError as error:
        raise UsageError(f"cannot {action}: {error}") from None
    except redis.RedisError as error:
        raise UnavailableError(f"cannot {action}: {error}") from None
