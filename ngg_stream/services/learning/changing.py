"""What each of the operators' changes does to the model."""

from collections.abc import Callable

from ngg_stream.errors import UsageError
from ngg_stream.model import files, versions
from ngg_stream.model.erasing import erase
from ngg_stream.model.learner import Learner
from ngg_stream.model.publishing import publish
from ngg_stream.model.relabelling import redirect, reinstate
from ngg_stream.model.sections import Bytes
from ngg_stream.model.staleness import forget_before
from ngg_stream.services.learning.messages import (
    Change,
    Drifted,
    Forget,
    Publish,
    Redirect,
    Reinstate,
    Retrain,
    Rollback,
)

FetchStaged = Callable[[str], tuple[Bytes, Bytes] | None]


def apply_change(learner: Learner, change: Change, fetch: FetchStaged) -> str:
    """Returns what was done. Raises a UsageError, with the model untouched, if it cannot be.

    Afterwards `learner.head_misfits` says whether the head must be refitted before it serves.
    """
    state = learner.state
    match change:
        case Publish(digest, file_name):
            if (staged := fetch(digest)) is None:
                raise UsageError(f"{file_name} is no longer staged in Redis; publish it again")
            publish(state, files.decode(*staged, file_name))
            erased = erase(state, state.history.erasures)
            learner.start_afresh(head_misfits=erased > 0)
            learner.keep_within_budget()
            less = f", less {erased:,} erased posts" if erased else ""
            return f"published {file_name} as version {state.history.last_number}{less}"
        case Forget(erasure):
            if erasure not in state.history.erasures:
                state.history.erasures.append(erasure)
            erased = erase(state, [erasure])
            # Even with none: a post that was withdrawn earlier may have left word weights.
            learner.head_misfits = True
            return f"erased {erased:,} remembered {'post' if erased == 1 else 'posts'}"
        case Redirect(label, target, must_exist):
            if target is not None and (target in state.memory.post_counts) != must_exist:
                raise UsageError(
                    f"no remembered post has the label {target!r}; rename instead"
                    if must_exist
                    else f"{target!r} is a label already; merge instead"
                )
            # A head that no longer fits its posts would make a version that cannot serve.
            posts = redirect(state, label, target, pinning=not learner.head_misfits)
            learner.start_afresh(head_misfits=True)
            fate = "is retired" if target is None else f"is now {target!r}"
            return f"{label!r} {fate}, in {posts:,} posts and in later feedback"
        case Reinstate(label):
            again = " again" if reinstate(state, label) else ""
            least = learner.settings.min_examples
            return (
                f"feedback may use {label!r}{again}; it is given out once it has {least} examples"
            )
        case Rollback(number):
            versions.roll_back(state, number)
            learner.start_afresh(head_misfits=False)
            kept = state.history.last_number
            return f"version {number} is serving; what served before is kept as version {kept}"
        case Drifted(onsets):
            forget_before(state, onsets, learner.settings.min_examples)
            learner.start_afresh(head_misfits=True)
            return "forgot the posts from before a drift"
        case Retrain():
            version = learner.retrain(cause="asked for", contested=not learner.head_misfits)
            outcome = "is serving" if version.promoted else "was clearly worse, and is not serving"
            return f"version {version.number} {outcome}"
