import numpy as np
import pytest

from ngg_stream import NGramGraph
from ngg_stream.errors import UsageError
from ngg_stream.records.types import Feedback, Post
from ngg_stream.study.compare import Protocol, compare
from ngg_stream.study.compare_features import bag, similarities
from ngg_stream.study.profile import profile
from tests import synthetic


def row(post_id, text, *labels):
    return Feedback(post_id, labels, Post(text=text))


def test_a_class_graph_merges_half_of_the_training_posts_and_no_test_post():
    texts = ["abcdefgh", "ijklmnop", "Home_phone", "Home_phone", "home_phones abcdef ijklmn"]
    features = similarities(texts, np.array([0, 0, 1, 1, 1]), 3, 0, np.arange(4))
    assert sorted(features[:2, 0]) == [0, 1]
    due = NGramGraph.from_text(texts[4], n=3, window=3).similarity(
        NGramGraph.from_text(texts[2], n=3, window=3)
    )
    assert features[4, 3:] == pytest.approx([due.containment, due.value, due.normalized_value])


def test_a_bag_keeps_only_the_tokens_that_are_frequent_in_training():
    represent = bag(["a a b", "a c", "a", "a", "b z z", "b z"], str.split, 0.25, tf_idf=False)
    assert represent(np.arange(4)).toarray().tolist() == [[2], [1], [1], [1], [0], [0]]


def test_labels_that_the_text_does_not_give_away_are_not_learned():
    pieces = synthetic.feedback(120, ("a",))
    rows = [Feedback(p.id, ("xy"[at % 2],), p.post) for at, p in enumerate(pieces)]
    rows += [rows[0], row("m", "two labels", "x", "y"), row("r", "a rare label", "z")]
    found = compare(rows, Protocol(folds=2, repeats=0))
    assert (found.posts, list(found.left_out.values())) == (120, [1, 1, 1])
    assert max(value for result in found.results for value in result.accuracy.values()) < 0.68


def test_one_label_is_refused():
    with pytest.raises(UsageError, match="two labels"):
        compare(synthetic.feedback(30, ("a",)), Protocol())


def test_a_profile_counts_notation_duplicates_and_conflicts():
    found = profile(
        [
            row("1", "(@ann) #1 #fire http://a.b/c me@b.org", "a"),
            row("2", "Same text", "a"),
            row("3", "same  TEXT", "a", "b"),
            row("4", "other"),
            row("5", "other"),
        ]
    )
    counts = {name: own.count for name, own in found.tokens.items()}
    assert counts == {"url": 1, "mention": 1, "hashtag": 1, "address": 1, "regular word": 7}
    assert (found.classes, found.unlabelled, found.multilabel) == ({"a": 3, "b": 1}, 2, 1)
    assert found.duplicates == 2
    assert [(c.labels, c.first_ids) for c in found.conflicts] == [(["a", "b"], ["2", "3"])]


@pytest.mark.parametrize(
    ("text", "kind"),
    [("word " * 9, "raw"), ("word " * 99, "curated"), ("word " * 99 + "@ann", "semi-curated")],
    ids=["short", "long", "long with notation"],
)
def test_size_and_notation_decide_the_kind(text, kind):
    assert profile([row("1", text, "a")]).kind == kind
