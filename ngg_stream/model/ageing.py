"""Forgetting posts by the age of their feedback."""

import time

from ngg_stream.model.memory import Drop
from ngg_stream.model.state import State

_DAY_MS = 86_400_000
_GRACE_SHARE, _LEAST_GRACE_MS, _MOST_GRACE_MS = 0.01, 1000, 3_600_000


class Ageing:
    """Posts go together, after a grace: each sweep reads them all, and calls for a snapshot."""

    def __init__(self, max_age_days: float) -> None:
        self._max_age = max_age_days * _DAY_MS
        self._grace = min(max(_GRACE_SHARE * self._max_age, _LEAST_GRACE_MS), _MOST_GRACE_MS)
        self._next_sweep = 0.0

    def sweep(self, state: State) -> int:
        """Remove what is too old, from kept versions too, if it is time to. Returns how many."""
        memory, now = state.memory, 1000 * time.time()
        if not self._max_age or now < self._next_sweep:
            return 0
        self._next_sweep, limit = now + self._grace, now - self._max_age
        retired = memory.all_retired()
        young = [post for post in retired if post.labels_came.milliseconds >= limit]
        old = [post.id for post in memory.posts.values() if post.labels_came.milliseconds < limit]
        for post_id in old:
            memory.apply(Drop(post_id))
        memory.keep_retired(young)
        state.history.changes += len(old)
        state.update_graphs()
        return len(old) + len(retired) - len(young)
