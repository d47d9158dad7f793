"""When the head is due to be retrained."""

from ngg_stream.model.examples import classes_to_give
from ngg_stream.model.state import State
from ngg_stream.settings.model import Learning

_SHARE_WORTH_A_QUIET_MOMENT = 0.2  # of retrain_share

NEW_LABEL = "a new label"


def cause_to_retrain(
    state: State, settings: Learning, *, seconds_since: float = 0, quiet: bool = False
) -> str | None:
    """Why to retrain now, if at all. `quiet` says that feedback has paused."""
    examples, changes = state.serving.graphs.examples(), state.history.changes
    classes = classes_to_give(examples, settings.min_examples)
    if len(classes) < 2:
        return None
    if not state.serving.head:
        return "the first head"
    if not changes:
        return None
    # The last attempt, even if it lost: the same posts would only lose again.
    facts = state.history.versions[-1].facts if state.history.versions else state.serving.head.facts
    then = dict(zip(facts.classes, facts.examples, strict=True))
    if any(label not in then for label in classes):
        return NEW_LABEL
    share = settings.retrain_share * (_SHARE_WORTH_A_QUIET_MOMENT if quiet else 1)
    if changes >= share * (len(state.memory.posts) - changes):
        return "new posts"
    if any(examples[label] >= 2 * then[label] for label in classes):
        return "a label doubled"
    return "the timer" if seconds_since >= settings.retrain_seconds else None
