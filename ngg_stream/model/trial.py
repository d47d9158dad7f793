"""Posts are forgotten for drift only once a model without them has won on later feedback."""

import math
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, auto

import numpy as np

from ngg_stream.graphs.compiler import Floats
from ngg_stream.model.head import Head
from ngg_stream.model.labeller import Labeller
from ngg_stream.model.memory import Remembered
from ngg_stream.model.retraining import Retraining

_STANDARD_ERRORS_TO_WIN, _STANDARD_ERRORS_TO_LOSE = 3.0, 2.0
_MOST_POSTS = 2000
_STALE_POSTS_TO_ASK = 300


class Verdict(Enum):
    OPEN = auto()
    WON = auto()
    LOST = auto()
    UNDECIDED = auto()
    """A new candidate would know much more than this one."""


def is_right(posts: Iterable[Remembered], likely: Floats, head: Head) -> list[bool]:
    """Whether each post's most probable class is one of its own."""
    pairs = zip(posts, likely.argmax(1).tolist(), strict=True)
    return [head.facts.classes[best] in post.classes for post, best in pairs]


class Trial:
    """A candidate that was trained without the stale posts, against the serving model."""

    def __init__(self, retraining: Retraining, head: Head, onsets: Mapping[str, int]) -> None:
        self.retraining, self.head, self.onsets = retraining, head, onsets
        self._candidate = Labeller(retraining.graphs, head, 0)
        self._posts = self._wins = self._losses = self._overall_lead = 0
        self._examples = sum(n for k, n in retraining.graphs.examples().items() if k in onsets)
        self._on_changed_labels: list[bool] = []

    def judge(self, posts: Sequence[Remembered], serving_was_right: Sequence[bool]) -> Verdict:
        for post, ours, theirs in zip(posts, self._right(posts), serving_was_right, strict=True):
            self._overall_lead += ours - theirs
            if not self.onsets.keys().isdisjoint(post.classes):
                self._wins += ours and not theirs
                self._losses += theirs and not ours
                self._on_changed_labels.append(ours)
        self._posts += len(posts)
        lead = (self._wins - self._losses) / math.sqrt(max(self._wins + self._losses, 1))
        # A candidate that just gives the changed labels more often gains here and loses elsewhere.
        keeps_its_gain = 2 * self._overall_lead > self._wins - self._losses
        if (
            lead >= _STANDARD_ERRORS_TO_WIN
            and keeps_its_gain
            and self._contradicts_the_stale_posts()
        ):
            return Verdict.WON
        if lead <= -_STANDARD_ERRORS_TO_LOSE:
            return Verdict.LOST
        outgrown = len(self._on_changed_labels) >= self._examples or self._posts >= _MOST_POSTS
        return Verdict.UNDECIDED if outgrown else Verdict.OPEN

    def _contradicts_the_stale_posts(self) -> bool:
        """A candidate may win by merely suiting a biased sample; then it suits old posts too."""
        stale = self.retraining.left_out
        asked = stale[:: len(stale) // _STALE_POSTS_TO_ASK + 1]
        on_new = np.mean(self._on_changed_labels or [False])
        return bool(np.mean(self._right(asked)) < on_new / 2)

    def _right(self, posts: Sequence[Remembered]) -> list[bool]:
        likely = self._candidate.probabilities([post.document for post in posts])
        return is_right(posts, likely, self.head)
