"""What the learner says of itself: its status in Redis, its metrics and its log."""

import logging

from ngg_stream import metrics
from ngg_stream.model import budget
from ngg_stream.model.head import NO_LABEL
from ngg_stream.model.journal import Journal
from ngg_stream.model.learner import Learner
from ngg_stream.model.schedule import too_few
from ngg_stream.model.state import Version
from ngg_stream.records.types import ModelVersion
from ngg_stream.store.status import KeptVersion, Outcome, Status

log = logging.getLogger(__name__)

_OUTCOMES_KEPT = 50
_LABELS_NAMED = 10


def summarise(learner: Learner, outcomes: dict[int, Outcome], retraining: bool) -> Status:
    state = learner.state
    head, position = state.serving.head, state.history.position
    shortage = too_few(state.serving.graphs.examples(), learner.settings.min_examples)
    labeller, serving = learner.labeller, state.serving_version()
    return Status(
        learned=len(state.memory.posts),
        classes=dict(state.memory.post_counts),
        serving=[k for k in labeller.classes_given() if k != NO_LABEL] if labeller else [],
        version=ModelVersion(state.serving.graphs_version, head.facts.number if head else 0),
        versions=[_kept(version, version is serving) for version in state.history.versions],
        quality=head.facts.report if head else None,
        topic_id=position.topic_id,
        offsets=position.feedback,
        control=position.control,
        unseen_by_head=state.history.changes,
        retraining=retraining,
        waiting_for="" if head else shortage or "the learner is at work on its first head",
        outcomes=dict(sorted(outcomes.items())[-_OUTCOMES_KEPT:]),
    )


def _kept(version: Version, is_serving: bool) -> KeptVersion:
    facts = version.facts
    return KeptVersion(
        version=version.number,
        state="serving" if is_serving else "kept" if version.promoted else "rejected",
        cause=version.cause,
        trained_at=facts.trained_at,
        posts=version.posts,
        labels=len(facts.classes) - (NO_LABEL in facts.classes),
        held_out=facts.report.posts,
        micro_f1=facts.report.micro_f1,
        macro_f1=facts.report.macro_f1,
        contest=version.rival_micro_f1,
    )


def start_series(*topics: str) -> None:
    metrics.start_series("learner", *topics)
    for outcome in ("promoted", "rejected"):
        metrics.RETRAININGS.labels(outcome)
    for outcome in ("right", "wrong"):
        metrics.LIVE_OUTCOMES.labels(outcome)


def update_gauges(learner: Learner, lag: int) -> None:
    state, budget_mb = learner.state, learner.settings.memory_mb
    metrics.FEEDBACK_LAG.set(lag)
    metrics.POSTS_REMEMBERED.set(len(state.memory.posts))
    metrics.LABELS_KNOWN.set(len(state.memory.post_counts))
    metrics.UNSEEN_BY_HEAD.set(state.history.changes)
    metrics.GRAPH_EDGES.set(state.serving.graphs.edge_count)
    metrics.GRAPH_BYTES.set(state.serving.graphs.size)
    metrics.MODEL_BYTES.set(budget.footprint(state))
    metrics.MODEL_ALLOWANCE.set(budget.allowance(budget_mb))
    metrics.MEMORY_BUDGET.set(budget_mb * 2**20)


def announce(journal: Journal) -> None:
    for onsets in journal.drifts:
        _announce_drift(list(onsets))
    for version in journal.versions:
        _announce_version(version)
    metrics.LIVE_OUTCOMES.labels("right").inc(journal.scored_right)
    metrics.LIVE_OUTCOMES.labels("wrong").inc(journal.scored - journal.scored_right)


def _announce_version(version: Version) -> None:
    metrics.RETRAININGS.labels("promoted" if version.promoted else "rejected").inc()
    if version.promoted:
        log.info(
            "version %d is serving (%s): %d posts, %d labels, micro-F1 %.1f%% on %d held-out posts",
            *(version.number, version.cause, version.posts, len(version.facts.classes)),
            *(100 * version.facts.report.micro_f1, version.facts.report.posts),
        )
    elif scores := version.rival_micro_f1:
        log.warning(
            "version %d is not promoted: micro-F1 %.1f%% where the serving head has %.1f%%",
            *(version.number, 100 * scores[0], 100 * scores[1]),
        )


def _announce_drift(labels: list[str]) -> None:
    metrics.DRIFT_EVENTS.inc()
    more = f" and {len(labels) - _LABELS_NAMED} more" if len(labels) > _LABELS_NAMED else ""
    log.warning(
        "drift: %s%s changed, and their earlier posts are forgotten; `rollback` undoes this",
        *(", ".join(labels[:_LABELS_NAMED]), more),
    )
