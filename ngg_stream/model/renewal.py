"""A label that is new, or lost its old posts to drift, is rarer in the memory than in the stream.

The head takes its priors from the memory, and would hardly ever give such a label.
"""

import math
from collections.abc import Mapping, Sequence
from statistics import median

from msgspec.structs import replace

from ngg_stream.model.head import Head
from ngg_stream.model.memory import Remembered

# Less than in full: a label that drifted is poorly known, and would take the others' posts.
_SHARE_OF_THE_ODDS = 0.55
_NEWEST_SHARE = 0.1


def with_priors_restored(
    head: Head, posts: Sequence[Remembered], onsets: Mapping[str, int]
) -> Head:
    """Raise such labels' biases, by how much longer the others' posts have been gathering."""
    shifts = _for_new_labels(head, posts) | _for_drifted_labels(posts, onsets)
    biases = head.mixture.biases.copy()
    biases += [shifts.get(label, 0) for label in head.facts.classes]
    return Head(replace(head.facts, onsets=dict(onsets)), head.mixture._replace(biases=biases))


def _for_new_labels(head: Head, posts: Sequence[Remembered]) -> dict[str, float]:
    """Up to a middling label's prior: the last label of a sorted file looks new too."""
    cut = int(len(posts) * (1 - _NEWEST_SHARE))
    old = {label for labels in {post.classes for post in posts[:cut]} for label in labels}
    counts = dict(zip(head.facts.classes, head.facts.examples, strict=True))
    middling = median([count for label, count in counts.items() if label in old] or [0])
    shifts: dict[str, float] = {}
    for age, post in zip(range(len(posts) - cut, 0, -1), posts[cut:], strict=True):
        for label in post.classes:
            if label in counts and label not in old and label not in shifts:
                shifts[label] = math.log(max(min(len(posts) / age, middling / counts[label]), 1))
    return shifts


def _for_drifted_labels(posts: Sequence[Remembered], onsets: Mapping[str, int]) -> dict[str, float]:
    if not onsets:
        return {}
    now = max(post.moment for post in posts) + 1
    spans = {label: max(now - onset, 1) for label, onset in onsets.items()}
    others = [post.moment for post in posts if onsets.keys().isdisjoint(post.classes)]
    longest = max(*spans.values(), 2 * (now - median(others or [now])))
    return {label: _SHARE_OF_THE_ODDS * math.log(longest / span) for label, span in spans.items()}
