"""What a learner has done, for a service to store and report."""

from msgspec import Struct

from ngg_stream.graphs.class_graphs import Item
from ngg_stream.model.memory import Arrival, Edit
from ngg_stream.model.state import Version


class Step(Struct):
    """What one batch changed: enough for a replica, or a learner that restarts, to follow."""

    edits: list[Edit]
    gone: list[Item]
    new: list[Item]


class Journal(Struct):
    steps: list[Step] = []
    versions: list[Version] = []
    """One for each retraining, promoted or not."""
    drifts: list[dict[str, Arrival]] = []
    """For each drift event, each label's onset."""
    scored: int = 0
    """New posts that were labelled just before they were learned."""
    scored_right: int = 0
