"""Following drift: score each new post before it is merged, raise an alarm, hold a trial."""

from collections.abc import Sequence
from itertools import groupby

from ngg_stream.model.drift import Detector
from ngg_stream.model.head import Head
from ngg_stream.model.labeller import Labeller
from ngg_stream.model.memory import Remembered
from ngg_stream.model.retraining import Retraining
from ngg_stream.model.staleness import stale_posts
from ngg_stream.model.state import State
from ngg_stream.model.trial import Trial, Verdict, is_right
from ngg_stream.settings.model import Learning

_LONGEST_RUN = 15
_MOST_TRIALS = 5  # on one alarm


class Watch:
    """Its state is not stored: a restart merely delays an alarm."""

    def __init__(self) -> None:
        self._detector = Detector()
        self._candidate: tuple[Retraining, dict[str, int]] | None = None
        self._trial: Trial | None = None
        self._retrials = 0
        self._run: tuple[tuple[str, ...], int] = ((), 0)

    def observe(self, posts: Sequence[Remembered], serving: Labeller) -> tuple[int, Trial | None]:
        """Returns how many `posts` the model has right, and the trial that they won, if any."""
        likely = serving.probabilities([post.document for post in posts])
        right = is_right(posts, likely, serving.head)
        mixed = self._outside_long_runs(posts)
        posts, trial = [posts[at] for at in mixed], self._trial
        self._detector.observe(posts, likely[mixed], serving.head.facts)
        verdict = trial.judge(posts, [right[at] for at in mixed]) if trial else Verdict.OPEN
        if trial is None or verdict is Verdict.OPEN:
            return sum(right), None
        self._trial = None
        won = verdict is Verdict.WON and not any(map(self._detector.seems_intact, trial.onsets))
        self._retrials += 1
        if won or verdict is Verdict.LOST or self._retrials == _MOST_TRIALS:
            self._detector.clear(list(trial.onsets))
            self._retrials = 0
        return sum(right), trial if won else None

    def candidate(self, state: State, settings: Learning) -> Retraining | None:
        """After an alarm: a retraining without the stale posts, to be run and then `entered`."""
        if self._trial or not state.serving.head:
            return None
        onsets = self._detector.changed_labels(state.serving.head.facts.classes)
        if not onsets:
            return None
        stale = stale_posts(list(state.memory.posts.values()), onsets, settings.min_examples)
        if not stale:
            self._detector.clear(list(onsets))
            return None
        retraining = Retraining(state, settings, "drift", contested=False)
        retraining.left_out = stale
        retraining.onsets |= onsets
        self._candidate = retraining, onsets
        return retraining

    def enter(self, retraining: Retraining, head: Head | None) -> None:
        """Begin the candidate's trial. Without a head there were too few posts to train one."""
        if self._candidate and self._candidate[0] is retraining:
            if head:
                self._trial = Trial(retraining, head, self._candidate[1])
            else:
                self._detector.clear(list(self._candidate[1]))
        self._candidate = None

    def _outside_long_runs(self, posts: Sequence[Remembered]) -> list[int]:
        """A long run of one label is a sorted import, on which any model that favours it wins."""
        places: list[int] = []
        for labels, members in groupby(range(len(posts)), lambda at: posts[at].labels):
            run = list(members)
            self._run = labels, len(run) + (self._run[1] if labels == self._run[0] else 0)
            if self._run[1] <= _LONGEST_RUN:
                places += run
        return places
