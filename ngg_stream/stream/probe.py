"""Is Kafka answering? An idle consumer cannot tell."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from ngg_stream.settings.service import ServiceSettings
from ngg_stream.stream.clients import new_client

_EVERY_SECONDS = 1.0
_REQUEST_SECONDS = 2.0
_SILENCE_SECONDS = 5.0


class Probe:
    """Asks a broker about one topic, over and over, while `running`."""

    def __init__(self, settings: ServiceSettings) -> None:
        self._settings = settings
        self._answered = time.monotonic()

    def trouble(self) -> str:
        """Empty if Kafka has answered lately. Never blocks."""
        silence = time.monotonic() - self._answered
        return f"Kafka has not answered for {silence:.0f} s" if silence > _SILENCE_SECONDS else ""

    @contextmanager
    def running(self) -> Iterator[None]:
        # The services' own clients report the errors.
        admin = new_client(AdminClient, self._settings, {"error_cb": lambda _: None})
        closing = threading.Event()
        thread = threading.Thread(target=self._run, args=(admin, closing), name="probe")
        thread.start()
        try:
            yield
        finally:
            closing.set()
            thread.join()

    def _run(self, admin: AdminClient, closing: threading.Event) -> None:
        while not closing.is_set():
            with suppress(KafkaException):
                admin.poll(0)  # or its errors would pile up
                admin.list_topics(self._settings.topics.posts, _REQUEST_SECONDS)
                self._answered = time.monotonic()
            closing.wait(_EVERY_SECONDS)
