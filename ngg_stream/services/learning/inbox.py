"""The control topic, as far as the learner has read it."""

import logging

from ngg_stream.services.learning import messages
from ngg_stream.services.learning.messages import Applied, Change, Drifted, Started
from ngg_stream.stream.feedback import FeedbackReader

log = logging.getLogger(__name__)


class Inbox:
    def __init__(self, reader: FeedbackReader, offset: int) -> None:
        self.changes: dict[int, Change] = {}
        """Those that the model does not reflect yet, by offset, in order."""
        self.applied: dict[int, Applied] = {}
        """Notes on `changes`: a learner got that far before, and Redis has lost it."""
        self.started: Started | None = None
        self.caught_up = False
        self._reader, self._next = reader, offset

    @property
    def offset(self) -> int:
        """Where a learner that takes over must start."""
        return next(iter(self.changes), self._next)

    def fetch(self) -> bool:
        """Take in what has arrived. Returns whether any change is waiting."""
        for message in self._reader.read_control():
            if message.offset() < self._next:
                continue
            self._next = message.offset() + 1
            if (found := messages.decode(message.value())) is None:
                log.error("ignoring offset %d of the control topic: not a change", message.offset())
            elif isinstance(found, Started):
                self.started = found
            elif isinstance(found, Drifted):
                if not self.caught_up:  # afterwards, it is this learner's own
                    self.changes[message.offset()] = found
                    self.applied[message.offset()] = Applied(message.offset(), True, found.at)
            elif not isinstance(found, Applied):
                self.changes[message.offset()] = found
            elif found.change in self.changes:
                self.applied[found.change] = found
        return bool(self.changes)

    def settle(self, offset: int) -> None:
        del self.changes[offset]
        self.applied.pop(offset, None)
