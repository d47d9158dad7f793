"""A deadline for those calls of librdkafka's that may never return."""

import threading
from collections.abc import Callable

from confluent_kafka import KafkaError, KafkaException


def within(seconds: float, call: Callable[[float], None]) -> None:
    """Make a call that takes a timeout, and walk away from it if it does not keep to that.

    The thread also has no exception in hand. If the client raises while one is, it leaks that,
    and with its traceback the client.
    """
    failures: list[Exception] = []  # not a Future, whose reference cycle would keep the client

    def run() -> None:
        try:
            call(seconds)
        except Exception as error:
            failures.append(error.with_traceback(None))

    thread = threading.Thread(target=run, name="kafka-call", daemon=True)
    thread.start()
    thread.join(seconds + 1)
    if thread.is_alive():
        raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "Kafka did not answer"))
    if failures:
        raise failures.pop()
