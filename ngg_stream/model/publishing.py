"""Putting another model in place of the serving one, which stays as a version."""

from bisect import bisect_left

from msgspec.structs import replace

from ngg_stream.errors import UsageError
from ngg_stream.model.head import Head
from ngg_stream.model.memory import Arrival, Remembered
from ngg_stream.model.state import State, pack_serials, unpack_serials
from ngg_stream.model.versions import pin


def publish(state: State, new: State) -> None:
    """An export of this feedback topic resumes from its own offsets; any other file does not."""
    head, version = new.serving.head, new.serving_version()
    if head is None or version is None:
        raise UsageError("the model has no head yet: it needs examples of two labels")
    pin(state, "before a publish")
    history, theirs = state.history, new.history.position
    resumes = bool(theirs.topic_id) and theirs.topic_id == history.position.topic_id
    if resumes:
        history.position = replace(history.position, feedback=theirs.feedback)
        state.memory.marks = new.memory.marks

    # Serials are this store's own; moments keep their order.
    first, old = state.memory.next_serial, list(new.memory.posts.values())
    moments = sorted(post.moment for post in old)
    posts = [
        replace(post, serial=first + at, moment=first + bisect_left(moments, post.moment))
        for at, post in enumerate(old if resumes else map(outside_kafka, old))
    ]
    held_out = set(unpack_serials(version.held_out))
    state.memory.replace(posts)
    state.memory.take_difference()  # the file brings its own graphs

    history.last_number += 1
    history.changes, history.aliases = new.history.changes, new.history.aliases
    facts = replace(head.facts, number=history.last_number, onsets={})
    new.serving.head = Head(facts, head.mixture)
    new.serving.graphs_version = state.serving.graphs_version + 1
    state.serving = new.serving
    history.versions.append(
        replace(
            version,
            facts=facts,
            cause="published",
            serials=pack_serials(posts),
            posts=len(posts),
            horizon=first + bisect_left(moments, version.horizon),
            aliases=dict(history.aliases),
            held_out=pack_serials(
                [p for p, was in zip(posts, old, strict=True) if was.serial in held_out]
            ),
            position=replace(history.position, control=history.position.control + 1),
            rival_micro_f1=None,
        )
    )


def outside_kafka(post: Remembered) -> Remembered:
    """The post without its offsets, which mean nothing in another topic."""
    text_came, labels_came = (Arrival(c.milliseconds) for c in (post.text_came, post.labels_came))
    return replace(post, text_came=text_came, labels_came=labels_came)
