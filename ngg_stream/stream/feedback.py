"""The learner's side of Kafka."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Self

from ngg_stream.errors import RecordError, UnavailableError
from ngg_stream.records.types import Source
from ngg_stream.settings.service import ServiceSettings
from ngg_stream.stream.dead_letters import Rejection, account_for, dead_letter
from ngg_stream.stream.leadership import Leadership
from ngg_stream.stream.messages import Message
from ngg_stream.stream.read_back import read_back
from ngg_stream.stream.topic_reader import TopicReader
from ngg_stream.stream.topics import topic_id
from ngg_stream.stream.writer import Writer

__all__ = ["Bounds", "FeedbackReader", "Message"]

Bounds = tuple[dict[int, tuple[int, int]], tuple[int, int]]
"""The first offset and the one after the last: of each feedback partition, and of control."""


class FeedbackReader:
    """Every partition of the feedback topic, and the control topic, for the learner that leads.

    The offsets live in Redis: `seek` on becoming the leader, and after an UnavailableError,
    which any method may raise while Kafka is away. The topics must exist. Use from one thread.
    """

    def __init__(self, settings: ServiceSettings) -> None:
        self._settings = settings
        topics, group = settings.topics, settings.learner_group
        with ExitStack() as stack:
            enter = stack.enter_context
            self._feedback = enter(closing(TopicReader(settings, topics.feedback, group)))
            self._control = enter(closing(TopicReader(settings, topics.control, group)))
            self._writer = enter(closing(Writer(settings)))
            self._leadership = enter(closing(Leadership(settings)))
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Hand over to a learner that is standing by."""
        self._resources.close()

    def lead(self, timeout: float) -> bool:
        """Whether this learner is the active one, waiting up to `timeout` to become so.

        It need not be called to stay in the group. After a loss, it is False at least once.
        """
        return self._leadership.held(timeout)

    def seek(self, feedback: Mapping[int, int], control: int) -> None:
        """Go to these next offsets. Feedback partitions that are not named start at the first."""
        self._feedback.seek(feedback)
        self._control.seek({0: control})

    def read_feedback(self, max_count: int, timeout: float) -> list[Message]:
        """A batch, bounded in bytes too. Blocks for all of `timeout` unless it fills."""
        return self._feedback.read(max_count, timeout)

    def read_control(self) -> list[Message]:
        """The operators' changes that have arrived, without waiting for any."""
        return [message for message in self._control.read(100, 0) if message.partition() == 0]

    def bounds(self) -> Bounds:
        return self._feedback.bounds(), self._control.bounds()[0]

    def has_reached(self, bounds: Bounds) -> bool:
        """Whether everything within `bounds` has been read, even if a commit marker ends it."""
        return self._feedback.has_reached(bounds[0]) and self._control.has_reached({0: bounds[1]})

    def lag(self) -> int:
        """Feedback offsets yet to be read. Asks no broker."""
        return self._feedback.lag()

    def topic_id(self) -> str:
        """Identifies this feedback topic; empty on the built-in broker."""
        return topic_id(self._settings, self._settings.topics.feedback)

    def reject(self, rejections: Sequence[Rejection]) -> None:
        """Write dead letters, and return once Kafka has them."""
        while rejections:
            room = self._writer.room
            try:
                letters = (dead_letter(*each, room) for each in rejections)
                self._writer.write(self._settings.topics.dead_letters, letters)
                self._writer.flush()
                break
            except UnavailableError:
                if self._writer.room == room:  # otherwise shorter letters may fit
                    raise
        account_for(rejections, "learner")

    def report(self, offsets: Mapping[int, int]) -> None:
        """Commit the next feedback offsets if possible, for tools that show a group's lag."""
        self._leadership.report(offsets)

    def read_back(self, sources: Sequence[Source]) -> list[Message | RecordError]:
        """The post at each source, or why there is none."""
        return read_back(self._settings, sources)
