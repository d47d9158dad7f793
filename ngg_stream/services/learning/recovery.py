"""Redo the operators' changes that Redis has lost, each at its place in the feedback.

Nothing is written meanwhile, so no replica ever sees a model that is half rebuilt.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from msgspec.structs import replace

from ngg_stream.errors import FatalError, UsageError
from ngg_stream.model import versions
from ngg_stream.model.erasing import erase
from ngg_stream.model.learner import Learner
from ngg_stream.model.state import Position, pack_serials
from ngg_stream.services.learning.changing import FetchStaged, apply_change
from ngg_stream.services.learning.feeding import feed
from ngg_stream.services.learning.inbox import Inbox
from ngg_stream.services.learning.messages import Forget, Publish, Retrain, Rollback
from ngg_stream.settings.service import ServiceSettings
from ngg_stream.store.status import Outcome
from ngg_stream.stream.dead_letters import Rejection
from ngg_stream.stream.feedback import FeedbackReader
from ngg_stream.stream.read_back import SOURCE_EXPIRED

log = logging.getLogger(__name__)

_BATCH, _WAIT_SECONDS = 5000, 0.1
_HOW_TO_RESTORE = (
    "restore a recent export with `ngg-stream publish --model FILE`, "
    "or start the learner with --accept-loss to go on without it"
)


def require_late_posts(rejections: Sequence[Rejection], settings: ServiceSettings) -> None:
    """In a rebuild: raise a FatalError if Kafka has deleted the post of a late label."""
    lost = sum(error.reason == SOURCE_EXPIRED for _, error in rejections)
    if lost and not settings.accept_loss:
        raise FatalError(
            f"Kafka has deleted posts of {settings.topics.posts} that a rebuild needs "
            f"for their late labels: {_HOW_TO_RESTORE}"
        )
    if lost:
        log.error("going on without %d late labels whose posts Kafka has deleted", lost)


class Recovery:
    def __init__(
        self,
        learner: Learner,
        reader: FeedbackReader,
        inbox: Inbox,
        fetch: FetchStaged,
        check_in: Callable[[], None],
        settings: ServiceSettings,
    ) -> None:
        """`check_in` is called between batches, and may raise to abandon the recovery."""
        self.outcomes: dict[int, Outcome] = {}
        self.published = False
        self._learner, self._reader, self._inbox = learner, reader, inbox
        self._fetch, self._check_in, self._settings = fetch, check_in, settings
        self._history = learner.state.history
        self._pins: dict[int, tuple[bytes, dict[str, str | None]]] = {}

    def run(self) -> None:
        """Raises a FatalError that says what to do if the history cannot be had."""
        changes, applied = self._inbox.changes, self._inbox.applied
        # An erasure covers the same posts whenever it is applied, so none waits its turn.
        erasures = [
            c.erasure for at, c in changes.items() if isinstance(c, Forget) and at in applied
        ]
        self._history.erasures += [e for e in erasures if e not in self._history.erasures]
        if erasures:
            erase(self._learner.state, erasures)
            self._learner.head_misfits = True
        self._skip_what_a_publish_replaced()
        if applied:
            log.warning("Redis is behind the control topic: redoing %d changes", len(applied))
        self._learner.keeps_retired = True
        for offset in [at for at in changes if at <= max(applied, default=-1)]:
            self._pin_versions_before(offset)
            if (note := applied.get(offset)) and note.done:
                self._redo(offset, note.at)
            self.outcomes[offset] = Outcome(bool(note and note.done), "redone after a restart")
            self._inbox.settle(offset)
        self._learner.keeps_retired = False

    def require_changes(self, first_offset: int) -> None:
        """For an empty Redis: raise a FatalError if Kafka has deleted the control topic's start."""
        restoring = any(isinstance(change, Publish) for change in self._inbox.changes.values())
        if first_offset and not (restoring or self._settings.accept_loss):
            raise FatalError(
                f"Redis holds no model, and Kafka has deleted {first_offset:,} messages of "
                f"{self._settings.topics.control} that a rebuild needs: {_HOW_TO_RESTORE}"
            )

    def require_feedback(self) -> None:
        """Raise a FatalError if Kafka has deleted feedback that the model has yet to read."""
        position = self._history.position
        starts = {p: low for p, (low, _) in self._reader.bounds()[0].items()}
        lost = sum(max(low - position.feedback.get(p, 0), 0) for p, low in starts.items())
        if lost and not self._settings.accept_loss:
            raise FatalError(
                f"Kafka has deleted {lost:,} feedback messages that the model in Redis lacks: "
                + _HOW_TO_RESTORE
            )
        if lost:
            log.error("going on without %d feedback messages that Kafka has deleted", lost)
            self._advance(starts)

    def _skip_what_a_publish_replaced(self) -> None:
        changes, applied = self._inbox.changes, self._inbox.applied
        reach = max(changes, default=0)  # how far back any later rollback goes
        for offset, change in reversed(changes.items()):
            note = applied.get(offset)
            if note and note.restored:
                reach = min(reach, note.restored.control - 1)
            if not isinstance(change, Publish) or offset > reach or (note and not note.done):
                continue
            if self._fetch(change.digest) is None and (note is None or self._settings.accept_loss):
                continue
            for earlier in [at for at in applied if at <= offset]:
                if applied[earlier].at.topic_id == self._history.position.topic_id:
                    self._advance(applied[earlier].at.feedback)
                if earlier < offset:
                    self._inbox.settle(earlier)
            return

    def _pin_versions_before(self, offset: int) -> None:
        notes = self._inbox.applied
        wanted = {at: note.restored for at, note in notes.items() if note.restored}
        for at, place in sorted(wanted.items(), key=lambda pair: sum(pair[1].feedback.values())):
            if place.control <= offset and at not in self._pins:
                self._read_up_to(place)
                posts = list(self._learner.state.memory.posts.values())
                self._pins[at] = pack_serials(posts), dict(self._history.aliases)

    def _redo(self, offset: int, place: Position) -> None:
        change, state = self._inbox.changes[offset], self._learner.state
        if isinstance(change, Forget | Retrain):
            return
        if isinstance(change, Publish) and self._fetch(change.digest) is None:
            if self._settings.accept_loss:
                return
            raise FatalError(
                f"Redis has lost the model that was published from {change.file_name}: "
                f"publish that file again, or {_HOW_TO_RESTORE}"
            )
        self._read_up_to(place)
        self._history.position = replace(self._history.position, control=offset)
        if isinstance(change, Rollback):
            wanted = (change.version, self._inbox.applied[offset].restored)
            if wanted not in [(v.number, v.position) for v in self._history.versions]:
                versions.restore_posts(state, *self._pins[offset])
                state.update_graphs()
                self._learner.head_misfits = True
                return
        with suppress(UsageError):  # its label's posts may all have been erased since
            apply_change(self._learner, change, self._fetch)
            self.published |= isinstance(change, Publish)

    def _read_up_to(self, place: Position) -> None:
        goal = Position(place.topic_id, place.feedback)
        if not self._history.position.is_behind(goal):
            return
        self.require_feedback()
        self._reader.seek(self._history.position.feedback, self._inbox.offset)
        while self._history.position.is_behind(goal):
            self._check_in()
            messages = self._reader.read_feedback(_BATCH, _WAIT_SECONDS)
            due = [m for m in messages if m.offset() < goal.feedback.get(m.partition(), 0)]
            # Those that it refuses have had their dead letters.
            require_late_posts(
                feed(self._learner, self._reader, due, self._settings), self._settings
            )
            if self._reader.has_reached(({p: (0, at) for p, at in goal.feedback.items()}, (0, 0))):
                self._advance(goal.feedback)

    def _advance(self, offsets: Mapping[int, int]) -> None:
        position = self._history.position
        ahead = {p: at for p, at in offsets.items() if at > position.feedback.get(p, 0)}
        self._history.position = replace(position, feedback=position.feedback | ahead)
