"""The key that tells operators' commands that a learner leads."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import redis

from ngg_stream.store.connection import Client
from ngg_stream.store.layout import Keys

_RENEW_SECONDS, _EXPIRY_SECONDS = 1, 5


@contextmanager
def present(client: Client, keys: Keys) -> Iterator[None]:
    """Keep the key alive from a thread, however long the learner is busy.

    The key is only a hint: without it a command stands for election. So errors are ignored.
    """
    leaving = threading.Event()

    def renew() -> None:
        while not leaving.is_set():
            with suppress(redis.RedisError):
                client.set(keys.learner, 1, ex=_EXPIRY_SECONDS)
            leaving.wait(_RENEW_SECONDS)
        with suppress(redis.RedisError):
            client.delete(keys.learner)

    thread = threading.Thread(target=renew, name="presence", daemon=True)
    thread.start()
    try:
        yield
    finally:
        leaving.set()
        thread.join()
