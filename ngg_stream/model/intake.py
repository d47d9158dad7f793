"""What a piece of feedback does to the memory."""

from collections.abc import Mapping

from msgspec.structs import replace

from ngg_stream.errors import RecordError
from ngg_stream.graphs.normalise import text_and_metadata
from ngg_stream.graphs.table import MAX_CLASSES
from ngg_stream.model.memory import Arrival, Drop, Edit, Mark, Memory, Remembered
from ngg_stream.model.state import Erasure, History
from ngg_stream.records.types import Feedback

MAX_MODEL_LABELS = MAX_CLASSES // 2
"""Half of what the graphs can hold: a batch merges its new labels before the old ones leave."""


def edits_for(
    feedback: Feedback,
    document: str,
    came: Arrival,
    memory: Memory,
    history: History,
    erasures: list[Erasure],
) -> list[Edit]:
    """Raises a RecordError if the feedback cannot be used.

    `document` is that of its post, if it has one. `erasures` are those that may cover it.
    """
    known = memory.posts.get(feedback.id)
    last = memory.marks.get(feedback.id) or (known and known.labels_came)
    if last and _superseded(came, last):
        return []
    # A mark settles the order of words that come by different partitions.
    mark: list[Edit] = [Mark(feedback.id, came)] if came.partition >= 0 else []
    if feedback.labels is None:
        return [Drop(feedback.id), *mark]

    labels = relabel(feedback.labels, history.aliases)
    if labels is None:
        raise RecordError("retired_label", "every label of this feedback has been retired")
    counts = memory.post_counts
    if len(counts) + len(labels) >= MAX_MODEL_LABELS <= len(counts.keys() | set(labels)):
        raise RecordError("too_many_labels", f"a model has fewer than {MAX_MODEL_LABELS} labels")

    serial = memory.next_serial
    if (post := feedback.post) is not None:
        text, metadata = text_and_metadata(document)
        new = Remembered(
            serial, serial, feedback.id, text, metadata, post.user_id, labels, came, came
        )
    elif known:
        new = replace(known, serial=serial, moment=serial, labels=labels, labels_came=came)
    else:
        raise RecordError(
            "unknown_post", "the model remembers no post with this id; give its `text` or `source`"
        )
    if erasures and any(erases(each, new, history.position.topic_id) for each in erasures):
        return [Drop(feedback.id)]
    if known and (known.labels, known.text, known.metadata) == (labels, new.text, new.metadata):
        return mark
    return [new]


def relabel(labels: tuple[str, ...], aliases: Mapping[str, str | None]) -> tuple[str, ...] | None:
    """The labels as they are now called, sorted. None if all of them are retired."""
    if len(labels) == 1 and not aliases:
        return labels
    now = {name for label in labels if (name := aliases.get(label, label)) is not None}
    return tuple(sorted(now)) if now or not labels else None


def erases(erasure: Erasure, post: Remembered, topic_id: str) -> bool:
    """The answer does not depend on when it is asked, so a rebuild erases the same posts."""
    if post.id in erasure.ids or post.user in erasure.users:
        return _precedes(post.text_came, erasure, topic_id)
    if erasure.period is None:
        return False
    start, end = erasure.period
    return any(
        start <= came.milliseconds < end and _precedes(came, erasure, topic_id)
        for came in (post.text_came, post.labels_came)
    )


def _precedes(came: Arrival, erasure: Erasure, topic_id: str) -> bool:
    """Posts from a file count as earlier than any erasure."""
    if came.partition < 0:
        return True
    return erasure.topic_id == topic_id and came.offset < erasure.before.get(came.partition, 0)


def _superseded(came: Arrival, last: Arrival) -> bool:
    return (
        min(came.partition, last.partition) >= 0
        and came.partition != last.partition
        and came < last
    )
