"""Follow the label records."""

from typing import Self

from ngg_stream.settings.service import ServiceSettings
from ngg_stream.stream.topic_reader import TopicReader
from ngg_stream.stream.topics import ensure_topics


class Tail:
    """The committed label records: all that Kafka has, or those written from now on."""

    def __init__(self, settings: ServiceSettings, *, from_start: bool = False) -> None:
        topic = settings.topics.labels
        ensure_topics(settings, [topic])
        self._reader = TopicReader(settings, topic, f"{settings.name}.tail")
        self._bounds = self._reader.bounds()
        self._reader.seek({} if from_start else {p: end for p, (_, end) in self._bounds.items()})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def read(self, timeout: float = 0.1) -> list[bytes]:
        """The records, as JSON, that arrive within `timeout`."""
        values = (message.value() for message in self._reader.read(10_000, timeout))
        return [value for value in values if value is not None]

    def caught_up(self) -> bool:
        """Whether every record that was there when this tail began has been read."""
        return self._reader.has_reached(self._bounds)

    def close(self) -> None:
        self._reader.close()
