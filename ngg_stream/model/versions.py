"""Kept versions: pinning the model as it is, going back to one, and letting old ones go."""

from msgspec.structs import replace

from ngg_stream.errors import UsageError
from ngg_stream.model.examples import distinct
from ngg_stream.model.holdout import fit_weights
from ngg_stream.model.memory import Remembered, items_of
from ngg_stream.model.sections import head_from
from ngg_stream.model.state import Serving, State, Version, pack_serials, unpack_serials

MOST_VERSIONS = 20


def pin(state: State, cause: str) -> Version | None:
    """Keep the serving head, with the posts remembered now, as a new version."""
    if (serving := state.serving_version()) is None:
        return None
    history, posts = state.history, list(state.memory.posts.values())
    history.last_number += 1
    version = replace(
        serving,
        facts=replace(serving.facts, number=history.last_number),
        cause=cause,
        serials=pack_serials(posts),
        posts=len(posts),
        aliases=dict(history.aliases),
        position=history.position,
        rival_micro_f1=None,
    )
    history.versions.append(version)
    return version


def prune(state: State, most: int = MOST_VERSIONS) -> None:
    """Keep the latest versions and the serving one, and only the retired posts that they need."""
    history, serving = state.history, state.serving_version()
    first = len(history.versions) - most
    history.versions = [v for at, v in enumerate(history.versions) if at >= first or v is serving]
    if retired := state.memory.all_retired():
        unused = {post.serial for post in retired}
        for version in history.versions:
            unused.difference_update(unpack_serials(version.serials))
        state.memory.keep_retired(post for post in retired if post.serial not in unused)


def roll_back(state: State, number: int) -> None:
    """Serve a kept version's head, with its posts less those withdrawn or erased since."""
    version = find(state, number)
    left = {label for post in _stored(state, version.serials) for label in post.classes}
    if len(left.intersection(version.facts.classes)) < 2:
        raise UsageError(f"version {number} cannot serve: its posts are no longer remembered")
    pin(state, "before a rollback")
    posts = restore_posts(state, version.serials, version.aliases)
    state.memory.take_difference()
    held_out = set(unpack_serials(version.held_out))
    trained = [p for p in posts if p.moment < version.horizon and p.serial not in held_out]

    # The word weights are fitted as they first were, so they come out the same.
    serving = Serving.empty(version.recipe, state.serving.graphs.shape.seed)
    items = items_of(trained)
    serving.graphs.merge(items)
    fit_weights(serving.graphs, distinct(trained))
    serving.graphs.merge(state.memory.items.keys() - items)
    serving.head = head_from(version.facts, version.weights, version.biases)
    serving.graphs_version = state.serving.graphs_version + 1
    state.serving, state.history.changes = serving, 0


def find(state: State, number: int) -> Version:
    for version in state.history.versions:
        if version.number == number:
            return version
    raise UsageError(f"version {number} is not kept; see `ngg-stream models`")


def restore_posts(state: State, serials: bytes, aliases: dict[str, str | None]) -> list[Remembered]:
    """Remember those of these posts that are still stored. The caller sees to the graphs."""
    posts = _stored(state, serials)
    state.memory.replace(posts)
    state.history.aliases = dict(aliases)
    return posts


def _stored(state: State, serials: bytes) -> list[Remembered]:
    memory = state.memory
    stored = {post.serial: post for post in (*memory.posts.values(), *memory.all_retired())}
    return [stored[serial] for serial in unpack_serials(serials) if serial in stored]
