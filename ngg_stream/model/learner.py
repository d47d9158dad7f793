"""The learning loop that the estimator, `replay` and the learner service share."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Self

from ngg_stream.errors import RecordError, UsageError
from ngg_stream.graphs.normalise import documents
from ngg_stream.model import budget
from ngg_stream.model.examples import distinct
from ngg_stream.model.head import Head
from ngg_stream.model.holdout import fit_weights
from ngg_stream.model.intake import edits_for
from ngg_stream.model.journal import Journal, Step
from ngg_stream.model.labeller import Labeller
from ngg_stream.model.memory import Arrival, Edit, Mark, Remembered
from ngg_stream.model.retraining import Retraining
from ngg_stream.model.schedule import cause_to_retrain, too_few
from ngg_stream.model.staleness import as_arrivals, retire
from ngg_stream.model.state import Serving, State, Version
from ngg_stream.model.trial import Trial
from ngg_stream.model.versions import prune
from ngg_stream.model.watch import Watch
from ngg_stream.records.types import Feedback
from ngg_stream.settings.model import Learning, Recipe


class Learner:
    """Use from one thread. Only `Retraining.run` may go on beside it."""

    def __init__(self, state: State, settings: Learning) -> None:
        self.state, self.settings = state, settings
        self.evicted = 0
        """Posts that the memory budget has made it forget."""
        self.head_misfits = False
        """The head was fitted to posts or labels that are gone: see `refit_if_needed`."""
        self.keeps_retired = False
        """Set while something other than a kept version refers to retired posts."""
        self._journal: Journal | None = None
        self._watch = Watch()
        state.history.settings = settings

    @classmethod
    def new(cls, recipe: Recipe, settings: Learning) -> Self:
        return cls(State(Serving.empty(recipe)), settings)

    @property
    def labeller(self) -> Labeller | None:
        return self.state.serving.labeller()

    def take_journal(self) -> Journal:
        """What has happened since the last call. None is kept before the first."""
        taken, self._journal = self._journal or Journal(), Journal()
        return taken

    def learn(
        self, feedback: Sequence[Feedback], arrivals: Sequence[Arrival] | None = None
    ) -> list[tuple[int, RecordError]]:
        """Take feedback in order. Returns the index and the error of each piece that is refused."""
        arrivals = arrivals or [Arrival(time.time_ns() // 1_000_000)] * len(feedback)
        return [
            (part.start + index, error)
            for part in budget.portions(feedback, self.settings.memory_mb)
            for index, error in self._learn(feedback[part], arrivals[part])
        ]

    def _learn(
        self, feedback: Sequence[Feedback], arrivals: Sequence[Arrival]
    ) -> list[tuple[int, RecordError]]:
        memory, history = self.state.memory, self.state.history
        rejected: list[tuple[int, RecordError]] = []
        applied: list[Edit] = []
        unseen: list[Remembered] = []
        erasures = [each for each in history.erasures if each.lies_ahead_of(history.position)]
        normal = documents([piece.post or "" for piece in feedback])
        for index, arrived in enumerate(zip(feedback, normal, arrivals, strict=True)):
            try:
                edits = edits_for(*arrived, memory, history, erasures)
            except RecordError as error:
                rejected.append((index, RecordError(error.reason, error.detail)))
                continue
            if edits and isinstance(new := edits[0], Remembered) and memory.is_unseen(new):
                unseen.append(new)
            applied += self._edit(edits)
        won = self._score(unseen)
        self._merge(applied)
        if won:
            self._forget_stale_posts(won)
        self.keep_within_budget()
        return rejected

    def apply(self, edits: Iterable[Edit]) -> None:
        self._merge(self._edit(edits))

    def keep_within_budget(self) -> bool:
        """Forget the oldest versions and posts if need be. Returns whether anything went."""
        if not self.settings.memory_mb:
            return False
        allowed = budget.allowance(self.settings.memory_mb)
        shed = not self.keeps_retired and budget.shed_versions(self.state, allowed)
        while evictions := budget.evictions(self.state, allowed):
            self.apply(evictions)
            self.evicted += sum(not isinstance(edit, Mark) for edit in evictions)
            shed = True
        return shed

    def next_retraining(
        self, *, seconds_since: float = 0, quiet: bool = False, urgent_only: bool = False
    ) -> Retraining | None:
        """The retraining that is due, if one is: `run` it, then `conclude` it."""
        if self.settings.drift and (candidate := self._watch.candidate(self.state, self.settings)):
            return candidate
        cause = cause_to_retrain(
            self.state,
            self.settings,
            seconds_since=seconds_since,
            quiet=quiet,
            urgent_only=urgent_only,
        )
        return Retraining(self.state, self.settings, cause, contested=True) if cause else None

    def conclude(self, retraining: Retraining) -> None:
        if retraining.left_out:
            self._watch.enter(retraining, retraining.head)
        elif retraining.head and retraining.drift_events == self.state.history.drift_events:
            self._adopt(retraining, retraining.head)

    def retrain(
        self,
        progress: Callable[[float], None] = lambda _: None,
        cause: str = "training",
        *,
        contested: bool = False,
    ) -> Version:
        """Train a head now. Raises a UsageError if there are too few examples."""
        retraining = Retraining(self.state, self.settings, cause, contested=contested)
        return self._adopt(retraining, retraining.run(progress))

    def retrain_if_due(self, *, quiet: bool = False) -> None:
        if retraining := self.next_retraining(quiet=quiet):
            with suppress(UsageError):  # too few posts would be left after a drift
                retraining.run(lambda _: None)
            self.conclude(retraining)

    def start_afresh(self, *, head_misfits: bool) -> None:
        """Call it when the model was changed from outside."""
        self.head_misfits, self._watch = head_misfits, Watch()

    def refit_if_needed(self, cause: str) -> None:
        """Leave no weight that was fitted to posts, or labels, that are gone."""
        graphs = self.state.serving.graphs
        if self.head_misfits and too_few(graphs.examples(), self.settings.min_examples):
            fit_weights(graphs, distinct(self.state.memory.posts.values()))
        elif self.head_misfits:
            self.retrain(cause=cause)
        self.start_afresh(head_misfits=False)

    def _score(self, unseen: list[Remembered]) -> Trial | None:
        if not unseen or (labeller := self.labeller) is None:
            return None
        right, won = self._watch.observe(unseen, labeller)
        if self._journal:
            self._journal.scored += len(unseen)
            self._journal.scored_right += right
        return won

    def _forget_stale_posts(self, trial: Trial) -> None:
        """The posts go as the head that fits the rest comes."""
        memory = self.state.memory
        retire(memory, trial.retraining.left_out)
        memory.take_difference()  # the candidate's graphs lack them already
        self.state.history.drift_events += 1
        if self._journal:
            self._journal.drifts.append(as_arrivals(memory, trial.onsets))
        self._adopt(trial.retraining, trial.head)

    def _adopt(self, retraining: Retraining, head: Head) -> Version:
        version = retraining.conclude(self.state, head)
        self.head_misfits &= not version.promoted
        if self._journal:
            self._journal.versions.append(version)
        prune(self.state)
        return version

    def _edit(self, edits: Iterable[Edit]) -> list[Edit]:
        memory, done = self.state.memory, list(edits)
        for edit in done:
            self.state.history.changes += not isinstance(edit, Mark)
            memory.apply(edit)
        return done

    def _merge(self, edits: list[Edit]) -> None:
        gone, new = self.state.memory.take_difference()
        self.state.serving.follow(gone, new)
        if self._journal and edits:
            self._journal.steps.append(Step(edits, gone, new))
