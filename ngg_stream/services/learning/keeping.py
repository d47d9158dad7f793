"""Between terms a learner keeps its model, in case Redis has lost it.

That is quicker than a rebuild, keeps the versions, and works when Kafka no longer has it all.
"""

import logging
from typing import NamedTuple

from ngg_stream.model.state import Position, State
from ngg_stream.store.connection import Client
from ngg_stream.store.layout import Keys
from ngg_stream.store.status import Status, read_tip
from ngg_stream.store.writing import ModelWriter

log = logging.getLogger(__name__)


class Kept(NamedTuple):
    state: State
    status: Status
    stored: Position
    """How far Redis had got. The model may be a batch ahead of that."""


def write_back_if_lost(client: Client, keys: Keys, kept: Kept, topic_id: str) -> None:
    """The next term then catches up from it, as it would from a dump."""
    if kept.stored.topic_id != topic_id:  # the topics were deleted too: a fresh start is meant
        return
    if tip := read_tip(client, keys):
        there = tip.status.position
        # A later change may have moved the feedback offsets back, as publishing an export does.
        if there.control > kept.stored.control or not there.is_behind(kept.stored):
            return
    log.warning("Redis has lost writes: putting back the model that this learner holds")
    ModelWriter(client, keys, tip).replacing(kept.state, kept.status, even_if_full=True)()
