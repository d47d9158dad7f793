import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ngg_stream.errors import FatalError
from ngg_stream.graphs.class_graphs import ClassGraphs
from ngg_stream.graphs.edges import CHANNEL_BITS, CHANNELS
from ngg_stream.graphs.rows import unpack
from ngg_stream.settings.model import Recipe
from tests.graphs.reference import LETTERS, Classes
from tests.graphs.strategies import graphs_of, items, recipes, seeds, spacings


def stored_rows(graphs):
    edges, lengths, entries = graphs.rows()
    sums = zip(*(array.tolist() for array in unpack(entries)), strict=True)
    named = ((graphs.labels[at], total) for at, total in sums)
    return Counter(
        (CHANNELS[edge & CHANNEL_BITS], frozenset(next(named) for _ in range(length)))
        for edge, length in zip(edges.tolist(), lengths.tolist(), strict=True)
    )


def assert_holds(graphs, held, recipe):
    expected = Classes(held, recipe).rows()
    assert stored_rows(graphs) == expected
    assert graphs.edge_count == expected.total()
    assert graphs.examples() == Counter(label for _, metadata, label in held if not metadata)


@given(items(), recipes(), seeds)
def test_every_channel_has_the_edges_and_sums_of_the_definition(merged, recipe, seed):
    assert_holds(graphs_of(merged, recipe, seed), merged, recipe)


@given(items(), items("yzv"), recipes(), spacings)
def test_an_unmerge_undoes_a_merge(kept, passing, recipe, spacing):
    graphs = graphs_of(passing, recipe, spacing=spacing)
    graphs.merge(kept)
    graphs.unmerge(passing)
    assert_holds(graphs, kept, recipe)
    assert graphs == graphs_of(kept, recipe)


@given(items(), st.data())
def test_the_order_of_merges_does_not_matter(merged, data):
    graphs = graphs_of([])
    for item in data.draw(st.permutations(merged)):
        graphs.merge([item])
    assert graphs == graphs_of(merged)
    assert graphs != graphs_of([*merged, (" ab ", "", "w")])


@pytest.mark.parametrize("at_once", [6, 30])
def test_sums_survive_growth_and_the_coming_and_going_of_labels(at_once):
    chance, recipe = random.Random(0), Recipe(n=2, max_n=4, window=2)
    graphs, held, sizes = graphs_of([], recipe), [], set()
    for turn in range(12):
        texts = ("".join(chance.choices(LETTERS + " ", k=30)) for _ in range(4 * turn + 1))
        new = [(text, "", f"label {turn + chance.randrange(at_once)}") for text in texts]
        graphs.merge(new)
        held += new
        gone = [item for item in held if item[2] == f"label {turn}" or chance.random() < 0.2]
        graphs.unmerge(gone)
        held = [item for item in held if item not in gone]
        assert_holds(graphs, held, recipe)
        sizes.add(len(graphs.table.slots))
    assert len(sizes) > 2
    assert len(graphs.labels) <= at_once + 1


def test_a_label_that_takes_anothers_place_inherits_nothing():
    old, kept, new = (" ab abc ", "", "old"), (" ab c ", "", "kept"), (" abc b ", "", "new")
    graphs = graphs_of([old, kept])
    graphs.biases[:] = 1
    graphs.unmerge([old])
    graphs.merge([new])
    assert dict(zip(graphs.labels, graphs.biases, strict=True)) == {"kept": 1, "new": 0}
    assert_holds(graphs, [kept, new], Recipe())


@given(items(), items("yzv"))
def test_a_copy_and_a_reload_go_their_own_way(first, later):
    graphs = graphs_of(first)
    parts = (list(graphs.labels), graphs.documents, graphs.biases, graphs.rows())
    for twin in (graphs.copy(), ClassGraphs.from_rows(graphs.shape, *parts)):
        twin.merge(later)
        twin.unmerge(first)
        assert_holds(twin, later, Recipe())
    assert_holds(graphs, first, Recipe())


@pytest.mark.parametrize("item", [(" other words ", "", "x"), (" some words ", "", "y")])
def test_unmerging_what_was_never_merged_is_fatal(item):
    with pytest.raises(FatalError, match="corrupt"):
        graphs_of([(" some words ", "", "x")]).unmerge([item])
