"""Renaming, merging, retiring and adding labels. Later feedback follows the change."""

from msgspec.structs import replace

from ngg_stream.errors import UsageError
from ngg_stream.model.intake import relabel
from ngg_stream.model.state import State
from ngg_stream.model.versions import pin


def redirect(state: State, label: str, target: str | None, *, pinning: bool = True) -> int:
    """Give `target` to the posts that have `label`, or if it is None, take the label away.

    A post that is left with none of its labels is dropped. Returns the number of posts affected.
    `pinning` first keeps the model as a version, so that a rollback undoes this and no more.
    """
    memory, history = state.memory, state.history
    affected = memory.post_counts[label]
    if not affected:
        raise UsageError(f"no remembered post has the label {label!r}")
    if label == target:
        raise UsageError(f"{label!r} is both the old label and the new one")
    if pinning:
        pin(state, "before a label change")
    posts, serial = [], memory.next_serial
    for post in memory.posts.values():
        if label not in post.labels:
            posts.append(post)
        elif (labels := relabel(post.labels, {label: target})) is not None:
            posts.append(replace(post, serial=serial, labels=labels))
            serial += 1
    memory.replace(posts)
    state.update_graphs()
    earlier = {k: target if now == label else now for k, now in history.aliases.items()}
    history.aliases = {k: now for k, now in earlier.items() if k != target} | {label: target}
    history.changes += affected
    return affected


def reinstate(state: State, label: str) -> bool:
    """Let feedback use a label again that was renamed, merged or retired. False if it never was."""
    found = label in state.history.aliases
    state.history.aliases = {k: now for k, now in state.history.aliases.items() if k != label}
    return found
