"""A learner's term as the leader: from loading the model until it is deposed or stopped."""

import logging
import threading
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from ngg_stream import metrics
from ngg_stream.errors import UnavailableError, UsageError
from ngg_stream.logs import Throttle
from ngg_stream.model import versions
from ngg_stream.model.ageing import Ageing
from ngg_stream.model.learner import Learner
from ngg_stream.model.state import Position
from ngg_stream.services import health
from ngg_stream.services.backoff import Backoff
from ngg_stream.services.learning import messages, reporting
from ngg_stream.services.learning.changing import apply_change
from ngg_stream.services.learning.feeding import feed
from ngg_stream.services.learning.inbox import Inbox
from ngg_stream.services.learning.keeping import Kept
from ngg_stream.services.learning.messages import Applied, Drifted, Publish, Rollback, Started
from ngg_stream.services.learning.opening import Order, open_model
from ngg_stream.services.learning.recovery import Recovery, require_late_posts
from ngg_stream.services.learning.trainer import Trainer
from ngg_stream.settings.service import ServiceSettings
from ngg_stream.store import staging
from ngg_stream.store.connection import Client
from ngg_stream.store.layout import Keys
from ngg_stream.store.status import Outcome, Status
from ngg_stream.store.writing import ModelWriter, SupersededError
from ngg_stream.stream.control import send_control
from ngg_stream.stream.feedback import FeedbackReader
from ngg_stream.stream.rejection_watch import RejectionWatch

log = logging.getLogger(__name__)

_BATCH, _WAIT_SECONDS = 5000, 0.1
_LEAST_LOG_BYTES = 1 << 20
_REBUILDING = "the model is being rebuilt from Kafka"


class Term:
    """Any error ends the term; the next one starts from what Redis holds."""

    def __init__(
        self,
        settings: ServiceSettings,
        order: Order,
        client: Client,
        reader: FeedbackReader,
        stop: threading.Event,
    ) -> None:
        self._settings, self._order, self._stop = settings, order, stop
        self._rejections = RejectionWatch("learner", "feedback")
        self._client, self._keys, self._reader = client, Keys(settings.name), reader
        self._fetch = partial(staging.fetch_staged, client, self._keys)
        self._backlog = reader.bounds()
        opened = open_model(client, self._keys, order, reader.topic_id(), self._backlog)
        self._learner: Learner = opened.learner
        self._history = self._learner.state.history
        self._must_snapshot = opened.must_snapshot
        self._is_new = opened.tip is None
        self._writer = ModelWriter(client, self._keys, opened.tip)
        self._outcomes = opened.tip.status.outcomes if opened.tip else {}
        self._inbox = Inbox(reader, self._history.position.control)
        self._trainer = Trainer(self._learner)
        self._ageing = Ageing(self._learner.settings.max_age_days)
        self._heartbeat = Throttle(1)
        self._stored: Status | None = None
        self._rebuilding = bool(opened.tip and opened.tip.status.waiting_for == _REBUILDING)
        self._is_whole = False  # whether Kafka has every dead letter and note that the model owes

    def run(self) -> None:
        try:
            self._recover()
            self._is_whole = True
            log.info("leading, with %d posts remembered", len(self._learner.state.memory.posts))
            while True:
                self._check_in()
                if self._heartbeat.due():
                    self._writer.check_tip()
                    reporting.update_gauges(self._learner, self._reader.lag())
                    health.progressed()
                if self._inbox.fetch():
                    self._make_changes()
                elif self._order.learning is None:
                    self._stop.wait(_WAIT_SECONDS)
                else:
                    self._learn()
        finally:
            self._trainer.close()

    def kept(self) -> Kept | None:
        """Once the term has ended: its model, unless that was in the middle of a step."""
        if self._is_whole:
            return Kept(self._learner.state, self._status(), self._writer.position)
        return None

    def _check_in(self) -> None:
        health.turned()
        if self._stop.is_set() or not self._reader.lead(0):
            raise SupersededError("this learner no longer leads")

    def _recover(self) -> None:
        inbox, history = self._inbox, self._history
        self._reader.seek(history.position.feedback, inbox.offset)
        while not self._reader.has_reached(({}, self._backlog[1])):
            self._check_in()
            inbox.fetch()
            self._stop.wait(0.005)
        inbox.caught_up = True
        recovery = Recovery(
            self._learner, self._reader, inbox, self._fetch, self._check_in, self._settings
        )
        if self._is_new:
            recovery.require_changes(self._backlog[1][0])
            starts = {p: low for p, (low, _) in self._backlog[0].items() if low}
            here = Position(history.position.topic_id, starts)
            if inbox.started and inbox.started.at.topic_id == here.topic_id:
                log.warning("Redis has lost the model: rebuilding it from Kafka")
                here, self._rebuilding = inbox.started.at, True
            else:
                self._note(Started(here))
            history.position = here
        self._must_snapshot |= bool(inbox.applied)
        recovery.run()
        self._learner.take_journal()  # it starts here: what was redone has been reported before
        self._outcomes |= recovery.outcomes
        self._rebuilding &= not recovery.published
        if any(isinstance(change, Publish) for change in inbox.changes.values()):
            self._make_changes()  # it may be the very restore that lost feedback calls for
        if self._order.learning:
            recovery.require_feedback()
        if self._learner.keep_within_budget() or self._must_snapshot:
            self._learner.refit_if_needed("recovery")
            self._snapshot(even_if_full=True)
        reporting.announce(self._learner.take_journal())
        self._reader.seek(history.position.feedback, inbox.offset)

    def _learn(self) -> None:
        """The order of effects: dead letters, then graphs and offsets in one write to Redis.

        A crash between the two repeats the dead letters, and nothing else.
        """
        learner, trainer = self._learner, self._trainer
        batch = self._reader.read_feedback(_BATCH, _WAIT_SECONDS)
        if batch:
            rejections = feed(learner, self._reader, batch, self._settings)
            self._is_whole = False
            if self._rebuilding:
                require_late_posts(rejections, self._settings)
            self._insist(lambda: self._reader.reject(rejections))
            self._rejections.note(len(batch), rejections)
            trainer.note_feedback()
        rebuilt = self._rebuilding and self._reader.has_reached(self._backlog)
        if rebuilt:
            self._rebuilding, learner.head_misfits = False, True
            learner.refit_if_needed("recovery")
        if retraining := trainer.finished():
            learner.conclude(retraining)
        journal = learner.take_journal()
        for onsets in journal.drifts:
            self._note(Drifted(onsets, self._history.position))
        self._is_whole = True
        # A first head waits for the backlog: one trained on a part of it would mislabel.
        has_head = learner.state.serving.head and not self._rebuilding
        if has_head or self._reader.has_reached(self._backlog):
            trainer.start_if_due()

        most = max(_LEAST_LOG_BYTES, learner.state.memory.post_bytes // 2)
        if aged := self._ageing.sweep(learner.state):
            log.info("forgot %d posts older than %g days", aged, learner.settings.max_age_days)
        if journal.versions or aged or rebuilt or self._writer.log_bytes > most:
            self._snapshot(even_if_full=False)
        elif batch or self._stored is None or self._stored.retraining != trainer.busy:
            status = self._status()
            write = self._writer.appending(journal.steps, self._history.position, status)
            self._insist(write, yields_to_changes=True)
        reporting.announce(journal)
        if batch:
            metrics.FEEDBACK_READ.inc(len(batch))
            self._reader.report(self._history.position.feedback)

    def _make_changes(self) -> None:
        """All that are waiting, then one snapshot, so that graphs and head change together."""
        self._trainer.cancel()
        was_whole, self._is_whole = self._is_whole, False
        learner, history, notes = self._learner, self._history, []
        changes, offsets = dict(self._inbox.changes), history.position.feedback
        for offset, change in changes.items():
            at = history.position = replace(history.position, control=offset)
            restored = None
            try:
                if isinstance(change, Rollback):
                    restored = versions.find(learner.state, change.version).position
                outcome = Outcome(True, apply_change(learner, change, self._fetch))
            except UsageError as error:
                outcome = Outcome(False, str(error))
            log.info("%s%s", "" if outcome.done else "refused a change: ", outcome.message)
            self._outcomes[offset] = outcome
            self._rebuilding &= not (outcome.done and isinstance(change, Publish))
            notes.append(Applied(offset, outcome.done, at, restored))
            self._inbox.settle(offset)
        history.position = replace(history.position, control=self._inbox.offset)
        learner.refit_if_needed("an operator's change")
        versions.prune(learner.state)

        # The notes come first: a change that Redis has, but Kafka lacks, would be redone too late.
        self._check_in()
        for note in notes:
            self._note(note)
        self._is_whole = was_whole
        self._snapshot(even_if_full=True)
        reporting.announce(learner.take_journal())
        for change in changes.values():
            if isinstance(change, Publish):
                staging.unstage(self._client, self._keys, change.digest)
        if history.position.feedback != offsets:
            self._reader.seek(history.position.feedback, self._inbox.offset)

    def _note(self, note: Applied | Drifted | Started) -> None:
        self._insist(lambda: send_control(self._settings, messages.encode(note)))

    def _snapshot(self, *, even_if_full: bool) -> None:
        state, status = self._learner.state, self._status()
        write = self._writer.replacing(state, status, even_if_full=even_if_full)
        self._insist(write, yields_to_changes=not even_if_full)
        self._must_snapshot = False

    def _status(self) -> Status:
        self._history.position = replace(self._history.position, control=self._inbox.offset)
        self._stored = reporting.summarise(self._learner, self._outcomes, self._trainer.busy)
        if self._rebuilding:  # so that a classifier that starts now waits, too
            self._stored.waiting_for = _REBUILDING
        return self._stored

    def _insist(self, action: Callable[[], object], *, yields_to_changes: bool = False) -> None:
        """Repeat `action` until it works. A change may be what makes room in a full Redis."""
        backoff = Backoff(self._stop)
        while True:
            try:
                action()
                return
            except UnavailableError as error:
                if yields_to_changes and self._inbox.fetch():
                    raise
                backoff.wait(error)
                self._check_in()
