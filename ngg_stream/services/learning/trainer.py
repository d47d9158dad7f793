"""Retraining on a thread of its own, so that learning goes on."""

import logging
import threading
import time
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor

from ngg_stream.errors import UsageError
from ngg_stream.model.head import Head
from ngg_stream.model.learner import Learner
from ngg_stream.model.retraining import Retraining

log = logging.getLogger(__name__)

_QUIET_SECONDS = 1.0


class Trainer:
    def __init__(self, learner: Learner) -> None:
        self._learner = learner
        self._pool = ThreadPoolExecutor(1, thread_name_prefix="retraining")
        self._running: tuple[Retraining, Future[Head]] | None = None
        self._cancelled = threading.Event()
        self._started = self._ended = self._last_fed = time.monotonic()

    @property
    def busy(self) -> bool:
        return self._running is not None

    def note_feedback(self) -> None:
        self._last_fed = time.monotonic()

    def start_if_due(self) -> None:
        now = time.monotonic()
        quiet = now - self._last_fed > _QUIET_SECONDS
        # Under a flood of feedback, training takes at most half of the time.
        rested = quiet or now - self._ended > self._ended - self._started
        if self._running is None and (
            retraining := self._learner.next_retraining(
                seconds_since=now - self._ended, quiet=quiet, urgent_only=not rested
            )
        ):
            self._started = now
            self._running = retraining, self._pool.submit(retraining.run, self._check)

    def finished(self) -> Retraining | None:
        """The retraining that has just ended, once."""
        if self._running is None or not self._running[1].done():
            return None
        (retraining, outcome), self._running = self._running, None
        self._ended = time.monotonic()
        try:
            outcome.result()
        except UsageError as error:
            log.info("no new head: %s", error)
        return retraining

    def cancel(self) -> None:
        """Blocks until the retraining's current stage ends."""
        if self._running:
            self._cancelled.set()
            self._running[1].exception()
            self._running = None
            self._cancelled.clear()

    def close(self) -> None:
        self.cancel()
        self._pool.shutdown()

    def _check(self, progress: float) -> None:
        if self._cancelled.is_set():
            raise CancelledError
