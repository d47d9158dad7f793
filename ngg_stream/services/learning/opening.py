"""The model that a learner's term begins with."""

import logging
from typing import NamedTuple

from msgspec.structs import replace

from ngg_stream.errors import CorruptError
from ngg_stream.model.learner import Learner
from ngg_stream.model.publishing import outside_kafka
from ngg_stream.model.state import Position, Serving, State
from ngg_stream.settings.model import Learning, Recipe
from ngg_stream.store.connection import Client
from ngg_stream.store.layout import Keys
from ngg_stream.store.reading import load_state
from ngg_stream.store.status import Tip
from ngg_stream.stream.feedback import Bounds

log = logging.getLogger(__name__)


class Order(NamedTuple):
    """What a learner is asked to do."""

    recipe: Recipe
    learning: Learning | None
    """None makes only the operators' changes, with the settings of the last learner."""


class Opened(NamedTuple):
    learner: Learner
    tip: Tip | None
    """None if Redis held no model."""
    must_snapshot: bool


def open_model(client: Client, keys: Keys, order: Order, topic_id: str, bounds: Bounds) -> Opened:
    try:
        loaded = load_state(client, keys)
    except CorruptError as error:
        raise CorruptError(
            f"{error}; restore an export with `ngg-stream publish --model FILE`, "
            f"or delete the keys {keys.key('*')} to rebuild the model from Kafka"
        ) from None
    if loaded is None:
        learner = Learner.new(order.recipe, order.learning or Learning())
        learner.state.history.position = Position(topic_id)
        return Opened(learner, None, True)

    state, tip = loaded
    history = state.history
    before = (history.position, history.settings, state.serving.recipe)
    if order.learning and order.recipe not in (state.serving.recipe, Recipe()):
        if state.memory.posts or history.versions:
            log.warning("the model keeps the recipe that it was made with: %s", before[2])
        else:  # an operator's command began the model, before any learner chose a recipe
            state.serving = Serving.empty(order.recipe)
    if history.position.topic_id != topic_id:
        log.warning("the feedback topic is a new one: reading it from its start")
        _leave_topic(state)
        starts = {p: low for p, (low, _) in bounds[0].items() if low}
        history.position = replace(history.position, topic_id=topic_id, feedback=starts)
    if history.position.control > bounds[1][1]:
        log.warning("the control topic is a new one: reading it from its start")
        history.position = replace(history.position, control=0)
        tip.status.outcomes.clear()
    learner = Learner(state, order.learning or history.settings)
    after = (history.position, history.settings, state.serving.recipe)
    return Opened(learner, tip, before != after)


def _leave_topic(state: State) -> None:
    memory = state.memory
    memory.posts = {post_id: outside_kafka(post) for post_id, post in memory.posts.items()}
    memory.keep_retired(map(outside_kafka, memory.all_retired()))
    memory.marks.clear()
