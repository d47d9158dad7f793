"""Which posts a drift makes stale."""

from collections import Counter
from collections.abc import Mapping, Sequence

from ngg_stream.model.memory import Arrival, Memory, Remembered
from ngg_stream.model.state import State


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


def retire(memory: Memory, stale: Sequence[Remembered]) -> None:
    """Kept versions still have them."""
    serials = {post.serial for post in stale}
    memory.replace([post for post in memory.posts.values() if post.serial not in serials])


def as_arrivals(memory: Memory, onsets: Mapping[str, int]) -> dict[str, Arrival]:
    """Moments mean nothing to a rebuild, which numbers the posts anew."""
    came = {
        onset: min(
            (p.labels_came for p in memory.posts.values() if p.moment >= onset), default=None
        )
        for onset in set(onsets.values())
    }
    return {label: arrival for label, onset in onsets.items() if (arrival := came[onset])}


def forget_before(state: State, arrivals: Mapping[str, Arrival], floor: int) -> None:
    """Redo a drift event."""
    posts = list(state.memory.posts.values())
    moments = {
        came: min((p.moment for p in posts if p.labels_came >= came), default=0)
        for came in set(arrivals.values())
    }
    onsets = {label: moments[came] for label, came in arrivals.items()}
    retire(state.memory, stale_posts(posts, onsets, floor))
    state.update_graphs()
