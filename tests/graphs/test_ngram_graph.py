import json
from fractions import Fraction
from functools import reduce
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ngg_stream.errors import UsageError
from ngg_stream.graphs.ngram_graph import NGramGraph
from tests.graphs import reference

JINSECT = json.loads(Path(__file__).with_name("jinsect_values.json").read_bytes())["cases"]

texts = st.text("ab", max_size=30) | st.text("aA \0\x1f🙂", max_size=30) | st.text(max_size=30)
groups = st.lists(texts, min_size=1, max_size=5)
shapes = st.builds(
    lambda n, more, window: (n, n + more, window),
    st.integers(1, 6),
    st.integers(0, 3),
    st.integers(1, 6) | st.just(50),
)


def both(group, shape):
    least, greatest, window = shape
    graphs = [NGramGraph.from_text(text, (least, greatest), window) for text in group]
    expected = reference.merged([reference.character_graph(text, *shape) for text in group])
    return reduce(NGramGraph.merge, graphs), expected


@given(groups, shapes)
def test_weights_follow_the_papers_merge(group, shape):
    graph, expected = both(group, shape)
    weights = [Fraction(total, graph.texts) for total in graph.sums.tolist()]
    assert sorted(weights) == sorted(expected.values())


@given(groups, groups, shapes)
def test_similarities_are_as_defined(these, those, shape):
    (a, expected_a), (b, expected_b) = both(these, shape), both(those, shape)
    expected = pytest.approx(tuple(map(float, reference.similarity(expected_a, expected_b))))
    assert tuple(a.similarity(b)) == expected
    assert tuple(b.similarity(a)) == expected


@given(groups, groups, shapes)
def test_a_mean_counts_for_all_its_texts_and_unmerges_exactly(these, those, shape):
    a, b, whole = (both(group, shape)[0] for group in (these, those, those + these))
    assert NGramGraph.mean([a, b]) == whole
    assert whole.unmerge(b) == a
    assert whole.unmerge(b).texts == len(these)
    assert len(whole.unmerge(a).unmerge(b)) == 0


@pytest.mark.parametrize("case", JINSECT)
def test_similarities_are_those_of_jinsect(case):
    a, b = (NGramGraph.from_text(case[side], case["n"]) for side in "ab")
    expected = (case["containment"], case["size"], case["value"], case["value"] / case["size"])
    assert tuple(a.similarity(b)) == pytest.approx(expected, abs=1e-12)


def test_only_what_was_merged_can_be_unmerged():
    a, b, c = map(NGramGraph.from_text, ["home phone", "phone home", "elsewhere"])
    with pytest.raises(UsageError, match="not merged"):
        a.merge(b).unmerge(c)


@pytest.mark.parametrize(("n", "window"), [(0, 1), (3, 0), ((3, 2), 1), (-1, None)])
def test_an_impossible_shape_is_refused(n, window):
    with pytest.raises(UsageError, match="at least 1"):
        NGramGraph.from_text("text", n, window)
