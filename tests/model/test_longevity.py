"""Whatever is done to a model, and in whatever order, its parts agree."""

import random

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from ngg_stream.errors import UsageError
from ngg_stream.graphs.normalise import documents
from ngg_stream.model import budget, files, sections, versions
from ngg_stream.model.erasing import erase
from ngg_stream.model.head import NO_LABEL
from ngg_stream.model.learner import Learner
from ngg_stream.model.memory import Arrival, items_of, weight_of
from ngg_stream.model.publishing import publish
from ngg_stream.model.relabelling import redirect
from ngg_stream.model.schedule import too_few
from ngg_stream.model.state import Erasure, Serving
from ngg_stream.records.types import Feedback, Post
from ngg_stream.settings.model import Learning, Recipe
from tests import synthetic

LEARNING = Learning(min_examples=2, drift=False)
USERS = ("", "ann", "bob")
ids = st.sampled_from([f"p{number}" for number in range(16)])
names = st.sampled_from([*synthetic.LABELS, "art"])
label_sets = st.lists(names, max_size=2, unique=True).map(tuple)
picks = st.integers(0, 1000)


def encoded(state):
    return bytes(sections.encode_serving(state.serving)), bytes(sections.encode_learning(state))


class Life(RuleBasedStateMachine):
    """`words` is the plain model: by id, the last word, as text, user and labels.

    `stored` and `replica` follow the steps since the last snapshot, as readers of Redis do.
    """

    @initialize()
    def start(self):
        self.learner, self.chance, self.clock = Learner.new(Recipe(), LEARNING), random.Random(0), 0
        self.words, self.aliases, self.kept, self.erased = {}, {}, {}, set()
        self.snapshot()
        self.learn([(f"p{at}", (synthetic.LABELS[at % 3],), USERS[at // 4]) for at in range(12)])
        self.retrain()

    @property
    def state(self):
        return self.learner.state

    def tell(self, pieces):
        self.clock += 1
        rejected = self.learner.learn(pieces, [Arrival(self.clock)] * len(pieces))
        unusable = []
        for at, piece in enumerate(pieces):
            if piece.labels is None:
                self.drop(piece.id)
                continue
            labels = {self.aliases.get(label, label) for label in piece.labels} - {None}
            if (piece.labels and not labels) or not (piece.post or piece.id in self.words):
                unusable.append(at)
            elif piece.post:
                self.words[piece.id] = (documents([piece.post.text])[0], piece.post.user_id, labels)
            else:
                self.words[piece.id] = (*self.words[piece.id][:2], labels)
        assert [at for at, _ in rejected] == unusable

    def drop(self, post_id):
        for words in (self.words, *(words for words, _ in self.kept.values())):
            words.pop(post_id, None)

    def note_version(self, number):
        self.kept[number] = dict(self.words), dict(self.aliases)

    def after_a_change(self, *, head_misfits):
        self.learner.start_afresh(head_misfits=head_misfits)
        before = self.state.history.last_number
        self.learner.refit_if_needed("a change")
        if self.state.history.last_number > before:
            self.note_version(before + 1)
        versions.prune(self.state)
        self.snapshot()

    @rule(rows=st.lists(st.tuples(ids, label_sets, st.sampled_from(USERS)), min_size=1, max_size=4))
    def learn(self, rows):
        self.tell(
            [
                Feedback(
                    i, labels, Post(text=synthetic.text_about(self.chance, *labels), user_id=u)
                )
                for i, labels, u in rows
            ]
        )

    @precondition(lambda self: self.words)
    @rule(pick=picks, other_id=st.none() | ids)
    def repeat(self, pick, other_id):
        post_id = sorted(self.words)[pick % len(self.words)]
        text, user, labels = self.words[post_id]
        post = Post(text=text.strip(), user_id=user)
        self.tell([Feedback(other_id or post_id, tuple(sorted(labels)), post)])

    @rule(rows=st.lists(st.tuples(ids, st.none() | label_sets), min_size=1, max_size=3))
    def correct_or_withdraw(self, rows):
        self.tell([Feedback(*row) for row in rows])

    @rule(post_id=ids, user=st.sampled_from(["nobody", *USERS[1:]]))
    def forget(self, post_id, user):
        erase(self.state, [Erasure({}, ids=frozenset([post_id]), users=frozenset([user]))])
        texts, everywhere = set(), [self.words, *(words for words, _ in self.kept.values())]
        for words in reversed(everywhere):
            for i, (text, author, _) in list(words.items()):
                if i == post_id or author == user:
                    texts.add(text)
                    del words[i]
                    if words is self.words:
                        self.drop(i)
        self.erased |= texts - {word[0] for words in everywhere for word in words.values()}
        self.after_a_change(head_misfits=True)

    @rule(label=names, into=st.none() | names)
    def merge_rename_or_retire(self, label, into):
        if label == into or not self.state.memory.post_counts[label]:
            return
        self.note_version(self.state.history.last_number + 1)
        redirect(self.state, label, into)
        for post_id, (text, user, labels) in list(self.words.items()):
            if label in labels:
                self.words[post_id] = (text, user, ((labels - {label}) | {into}) - {None})
                if not self.words[post_id][2]:
                    del self.words[post_id]
        self.aliases.pop(into, None)
        self.aliases = {old: into if now == label else now for old, now in self.aliases.items()}
        self.aliases[label] = into
        self.after_a_change(head_misfits=True)

    @precondition(lambda self: not too_few(self.state.serving.graphs.examples(), 2))
    @rule()
    def retrain(self):
        self.note_version(self.learner.retrain().number)
        self.snapshot()

    @rule(pick=picks)
    def roll_back(self, pick):
        kept = self.state.history.versions
        number, before = kept[pick % len(kept)].number, self.state.history.last_number
        classes = set(versions.find(self.state, number).facts.classes)
        left = {k for _, _, labels in self.kept[number][0].values() for k in labels or [NO_LABEL]}
        if len(left & classes) < 2:
            with pytest.raises(UsageError, match="no longer remembered"):
                versions.roll_back(self.state, number)
            return
        versions.roll_back(self.state, number)
        self.note_version(before + 1)
        self.words, self.aliases = map(dict, self.kept[number])
        assert self.learner.labeller.version.head == number
        self.after_a_change(head_misfits=False)

    @rule()
    def publish(self):
        other, self.clock = Learner.new(Recipe(), LEARNING), self.clock + 1
        pieces = synthetic.feedback(9, seed=str(self.clock))
        pieces = [Feedback(f"p{at}", p.labels, p.post) for at, p in enumerate(pieces, 6)]
        other.learn(pieces)
        other.retrain()
        self.note_version(self.state.history.last_number + 1)
        publish(self.state, files.decode(*encoded(other.state), "the file"))
        self.words = {p.id: (documents([p.post.text])[0], "", set(p.labels)) for p in pieces}
        self.aliases = {}
        self.note_version(self.state.history.last_number)
        self.after_a_change(head_misfits=False)

    @rule()
    def evict(self):
        drops = budget.evictions(self.state, int(0.9 * budget.footprint(self.state)))
        assert bool(drops) == bool(self.words)
        self.learner.apply(drops)
        for drop in drops:
            self.drop(drop.id)

    @rule()
    def snapshot(self):
        serving, learning = encoded(self.state)
        self.stored = files.decode(serving, learning, "the snapshot")
        self.replica = sections.decode_serving(serving, "the snapshot")
        self.learner.take_journal()

    @rule()
    def reload(self):
        self.learner = Learner(self.stored, LEARNING)
        self.snapshot()

    @invariant()
    def all_agree(self):
        for step in self.learner.take_journal().steps:
            self.replica.follow(step.gone, step.new)
            Learner(self.stored, LEARNING).apply(step.edits)
        memory, graphs = self.state.memory, self.state.serving.graphs
        posts = list(memory.posts.values())
        assert {p.id: (p.text, p.user, set(p.labels)) for p in posts} == self.words
        assert posts == list(self.stored.memory.posts.values())
        assert memory.post_bytes == sum(map(weight_of, posts))
        assert memory.retired_bytes == sum(map(weight_of, memory.all_retired()))

        rebuilt = Serving.empty(Recipe(), graphs.shape.seed).graphs
        rebuilt.merge(items_of(posts))
        assert graphs == self.replica.graphs == self.stored.serving.graphs == rebuilt
        if labeller := self.learner.labeller:
            texts = [post.text for post in posts] + ["unheard of"]
            likely = labeller.probabilities(texts)
            assert np.isfinite(likely).all()
            assert np.array_equal(likely, self.replica.labeller().probabilities(texts))

        everything = b"".join(encoded(self.state))
        assert all(post.text.encode() in everything for post in posts)
        assert not any(text.encode() in everything for text in self.erased)


TestLife = Life.TestCase
TestLife.settings = settings(
    max_examples=20,
    stateful_step_count=25,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
