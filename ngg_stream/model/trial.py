"""Posts are forgotten for drift only once a model without them has won on later feedback."""

import math
from collections import Counter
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
_LEAD_THAT_CLEARS_A_LABEL = 3


class Verdict(Enum):
    OPEN = auto()
    WON = auto()
    LOST = auto()


def stale_posts(
    posts: Sequence[Remembered], onsets: Mapping[str, int], floor: int
) -> list[Remembered]:
    """The posts from before their label changed.

    A label that has had no post since keeps its latest `floor`, or a rare one would vanish.
    """
    stale = [p for p in posts if any(p.moment < onsets.get(label, -1) for label in p.classes)]
    renewed = {k for p in posts for k in p.classes if p.moment >= onsets.get(k, -1)}
    spared: Counter[str] = Counter()
    gone = []
    for post in reversed(stale):
        if any(k not in renewed and spared[k] < floor for k in post.classes):
            spared.update(post.classes)
        else:
            gone.append(post)
    return gone[::-1]


def is_right(posts: Iterable[Remembered], likely: Floats, head: Head) -> list[bool]:
    """Whether each post's most probable class is one of its own."""
    pairs = zip(posts, likely.argmax(1).tolist(), strict=True)
    return [head.facts.classes[best] in post.classes for post, best in pairs]


class Trial:
    """A candidate that was trained without the stale posts, against the serving model."""

    def __init__(self, retraining: Retraining, head: Head, onsets: Mapping[str, int]) -> None:
        self.retraining, self.head, self.onsets = retraining, head, onsets
        self._candidate = Labeller(retraining.graphs, head, 0)
        self._posts = self._wins = self._losses = 0
        self._lead: Counter[str] = Counter()
        self._on_changed_labels: list[bool] = []

    def judge(self, posts: Sequence[Remembered], serving_was_right: Sequence[bool]) -> Verdict:
        for post, ours, theirs in zip(posts, self._right(posts), serving_was_right, strict=True):
            self._wins += ours and not theirs
            self._losses += theirs and not ours
            for label in self.onsets.keys() & post.classes:
                self._lead[label] += ours - theirs
                self._on_changed_labels.append(ours)
        self._posts += len(posts)
        lead = (self._wins - self._losses) / math.sqrt(max(self._wins + self._losses, 1))
        if min(self._lead.values(), default=0) <= -_LEAD_THAT_CLEARS_A_LABEL:
            return Verdict.LOST
        if lead >= _STANDARD_ERRORS_TO_WIN and self._contradicts_the_stale_posts():
            return Verdict.WON
        lost = lead <= -_STANDARD_ERRORS_TO_LOSE or self._posts >= _MOST_POSTS
        return Verdict.LOST if lost else Verdict.OPEN

    def _contradicts_the_stale_posts(self) -> bool:
        """A candidate may win merely by suiting a biased sample; it then suits the old posts too."""
        stale = self.retraining.left_out
        asked = stale[:: len(stale) // _STALE_POSTS_TO_ASK + 1]
        on_new = np.mean(self._on_changed_labels or [False])
        return bool(np.mean(self._right(asked)) < on_new / 2)

    def _right(self, posts: Sequence[Remembered]) -> list[bool]:
        likely = self._candidate.probabilities([post.text + post.metadata for post in posts])
        return is_right(posts, likely, self.head)
