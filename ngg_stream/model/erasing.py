"""Forgetting posts for good."""

from ngg_stream.model.intake import erases
from ngg_stream.model.memory import Drop
from ngg_stream.model.state import Erasure, State


def erase(state: State, erasures: list[Erasure]) -> int:
    """Remove the posts that `erasures` cover, from kept versions too. Returns how many.

    The word weights still reflect them until the head is retrained.
    """
    memory, topic_id = state.memory, state.history.position.topic_id
    ids = {
        post.id
        for erasure in erasures
        for post in memory.posts.values()
        if erases(erasure, post, topic_id)
    }
    retired = memory.all_retired()
    gone = {p.serial for erasure in erasures for p in retired if erases(erasure, p, topic_id)}
    memory.keep_retired(post for post in retired if post.serial not in gone)
    for post_id in ids:
        memory.apply(Drop(post_id))
    state.history.changes += len(ids)
    state.update_graphs()
    return len(ids)
