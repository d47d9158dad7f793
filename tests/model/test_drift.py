import pytest
from msgspec.structs import replace

from ngg_stream.model import versions
from ngg_stream.model.memory import Arrival
from ngg_stream.model.staleness import forget_before
from tests import synthetic
from tests.model.learners import accuracy, trained, verdicts

LABELS = ("food", "money", "sport", "music", "weather")
BEFORE = synthetic.noisy_feedback(3000, LABELS)
AFTER = synthetic.noisy_feedback(3000, LABELS, seed="after")
TEST = synthetic.noisy_feedback(1000, LABELS, seed="test")
ROTATION = dict(zip(LABELS, LABELS[1:] + LABELS[:1], strict=True))
SWAP = {"food": "money", "money": "food"}


def relabelled(pieces, new):
    return [replace(p, labels=(new.get(p.labels[0], p.labels[0]),)) for p in pieces]


def stream(learner, pieces):
    for start in range(0, len(pieces), 100):
        learner.learn(pieces[start : start + 100])
        learner.retrain_if_due()
    return learner


def old_posts(learner):
    return {post.labels[0] for post in learner.state.memory.posts.values() if post.id[:2] == "a-"}


@pytest.mark.parametrize("change", [ROTATION, SWAP])
def test_just_the_changed_labels_lose_their_old_posts(change):
    learner = stream(trained(BEFORE), relabelled(AFTER[:1000], change))
    assert learner.state.history.drift_events == 1
    assert old_posts(learner) == set(LABELS) - set(change)
    assert accuracy(learner, relabelled(TEST, change)) > accuracy(trained(BEFORE), TEST) - 0.08


def test_a_rollback_undoes_a_drift_event():
    learner = trained(BEFORE)
    before = verdicts(learner.labeller, TEST).given()
    stream(learner, relabelled(AFTER[:300], ROTATION))
    assert learner.state.history.drift_events == 1
    versions.roll_back(learner.state, 1)
    assert verdicts(learner.labeller, TEST).given() == before


def test_a_drift_event_can_be_redone_from_its_arrivals():
    live, rebuilt = trained(BEFORE), trained(BEFORE, drift=False)
    live.take_journal()
    changed = relabelled(AFTER[:300], SWAP)
    for start in range(0, len(changed), 100):
        arrivals = [Arrival(2**50, 0, offset) for offset in range(start, start + 100)]
        for learner in (live, rebuilt):
            learner.learn(changed[start : start + 100], arrivals)
            learner.retrain_if_due()
    [onsets] = live.take_journal().drifts
    forget_before(rebuilt.state, onsets, 5)
    assert rebuilt.state.memory.posts.keys() == live.state.memory.posts.keys()


def mistakes_only():
    given = verdicts(trained(BEFORE).labeller, AFTER).given()
    return [piece for piece, labels in zip(AFTER, given, strict=True) if labels != [*piece.labels]]


@pytest.mark.parametrize(
    "burst",
    [
        lambda: AFTER,
        mistakes_only,
        lambda: sorted(AFTER, key=lambda piece: piece.labels),
        lambda: relabelled(BEFORE[:600], ROTATION),
    ],
    ids=["usual", "mistakes only", "sorted import", "corrections"],
)
def test_feedback_that_is_merely_biased_forgets_nothing(burst):
    learner = stream(trained(BEFORE), burst())
    assert learner.state.history.drift_events == 0
    assert {piece.id for piece in BEFORE} <= learner.state.memory.posts.keys()


def test_following_drift_can_be_switched_off():
    learner = stream(trained(BEFORE, drift=False), relabelled(AFTER[:500], ROTATION))
    assert len(learner.state.memory.posts) == 3500


def test_twenty_examples_are_enough_for_a_new_label_among_thousands():
    examples, unseen = (
        [
            piece
            for piece in synthetic.noisy_feedback(600, (*LABELS, "art"), seed=seed)
            if piece.labels == ("art",)
        ]
        for seed in ("new", "unseen")
    )
    assert accuracy(stream(trained(BEFORE + AFTER), examples[:20]), unseen) > 0.7
