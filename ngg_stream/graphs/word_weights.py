"""Word weights: a linear SVM for each class, over the text's edges.

A class has a weight only on the edges of its graph, beside the sum. So the weights cost no memory
and no probe of their own, and one disappears with the last post that had its edge.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ngg_stream.graphs.class_graphs import ClassGraphs
from ngg_stream.graphs.compiler import Floats, Ints, kernel, step, unsigned
from ngg_stream.graphs.edges import TEXT_CHANNELS, Batch, DocumentGraph, Shape, pack, room_for
from ngg_stream.graphs.table import (
    MAX_WEIGHT,
    WEIGHT_SHIFT,
    WEIGHT_UNIT,
    Table,
    class_of,
    clear_weights,
    length_of,
    look_up,
    start_of,
    sum_of,
)

_EPOCHS = 3
_SOFTNESS = np.float32(1.0)  # 1 / 2C
_BIAS_INPUT = np.float32(0.1)  # squared
_DUAL_UNIT = np.float32(1 / 64)
_POSTS_TO_FIND_THE_SCALE = 256
_SUBLINEAR = (1 + np.log(np.maximum(np.arange(256), 1))).astype(np.float32)


class _Solver(NamedTuple):
    label_offsets: Ints
    labels: Ints
    rarity: Floats
    """Squared inverse frequency, by an edge's total sum."""
    duals: NDArray[np.uint8]
    """By post and class. A byte is precise enough, and makes most small steps vanish."""
    biases: Floats
    by_class: Floats
    """Scratch: margin and squared length side by side, then the step."""
    by_edge: Floats
    """Scratch: how far a unit step moves the edge's weights."""


@step
def damped(weight: int) -> np.float32:
    """How much an edge counts that a post has `weight` times."""
    return _SUBLINEAR[unsigned(min(weight, 255))]  # type: ignore[no-any-return]


@step
def _measure(cells: Ints, graph: DocumentGraph, solver: _Solver) -> float:
    """Add the post's margins and lengths to the scratch; return its whole squared length."""
    whole = 0.0
    for channel in range(TEXT_CHANNELS):
        first, last = graph.bounds[channel], graph.bounds[channel + 1]
        per_edge = np.float32(1 / np.sqrt(max(last - first, 1)))
        for at in range(first, last):
            span = graph.rows[unsigned(at)]
            start, end, total = start_of(span), start_of(span) + length_of(span), 0
            for place in range(start, end):
                total += sum_of(cells[unsigned(place)])
            value = damped(graph.weights[unsigned(at)]) * per_edge
            reach = value * solver.rarity[unsigned(min(total, len(solver.rarity) - 1))]
            solver.by_edge[unsigned(at)] = reach * np.float32(1 / WEIGHT_UNIT)
            unit, square = value * np.float32(WEIGHT_UNIT), value * reach
            whole += square
            for place in range(start, end):
                entry = cells[unsigned(place)]
                label = unsigned(class_of(entry))
                solver.by_class[label, 0] += np.float32(entry >> WEIGHT_SHIFT) * unit
                solver.by_class[label, 1] += square
    return whole


@step
def _choose_steps(solver: _Solver, post: int) -> bool:
    """One step of dual coordinate descent on the squared hinge loss, in each class."""
    scratch, moved = solver.by_class, False
    for at in range(solver.label_offsets[post], solver.label_offsets[post + 1]):
        scratch[solver.labels[at], 2] = 1
    for label in range(len(scratch)):
        side, before = scratch[label, 2], solver.duals[post, label]
        slope = side * scratch[label, 0] - 1 + _SOFTNESS * _DUAL_UNIT * before
        after = int(min(max(before - slope / (scratch[label, 1] * _DUAL_UNIT), 0), 255) + 0.5)
        solver.duals[post, label] = after
        scratch[label, 2] = side * (after - int(before)) * _DUAL_UNIT
        solver.biases[label] += scratch[label, 2] * _BIAS_INPUT
        moved |= after != before
    return moved


@kernel
def _descend(
    table: Table,
    batch: Batch,
    order: Ints,
    shape: Shape,
    graph: DocumentGraph,
    solver: _Solver,
    learn: bool,
) -> float:
    """Visit the posts in `order`. Returns the total of their squared lengths."""
    cells, scratch, lengths = table.cells, solver.by_class, 0.0
    for post in order:
        look_up(table, batch, post, shape, graph)
        for label in range(len(scratch)):
            scratch[label, 0], scratch[label, 1] = solver.biases[label], _BIAS_INPUT + _SOFTNESS
            scratch[label, 2] = -1
        lengths += _measure(cells, graph, solver)
        if not (learn and _choose_steps(solver, post)):
            continue
        for at in range(graph.bounds[TEXT_CHANNELS]):
            span, reach = graph.rows[unsigned(at)], solver.by_edge[unsigned(at)]
            for place in range(start_of(span), start_of(span) + length_of(span)):
                entry = cells[unsigned(place)]
                before = entry >> WEIGHT_SHIFT
                after = before + int(scratch[unsigned(class_of(entry)), 2] * reach)
                after = min(max(after, -MAX_WEIGHT), MAX_WEIGHT)
                cells[unsigned(place)] = entry + ((after - before) << WEIGHT_SHIFT)
    return lengths


def fit_word_weights(
    graphs: ClassGraphs, texts: Sequence[str], labels: Sequence[Sequence[str]]
) -> None:
    """Replace the word weights with ones fitted to these posts, which `graphs` must hold.

    The same posts in the same order give the same weights.
    """
    clear_weights(graphs.table)
    graphs.biases = np.zeros(len(graphs.labels), np.float32)
    graphs.changed()
    if not texts:
        return
    batch = pack(texts)
    graph = room_for(batch, graphs.shape)
    totals = np.arange(len(texts) + 1)
    rarity = (np.log((1 + len(texts)) / (1 + totals)) + 1).astype(np.float32) ** 2
    rarity[:2] = 0  # an edge seen once only lets the SVM learn its post by heart
    solver = _Solver(
        np.cumsum([0, *map(len, labels)]),
        np.array([graphs.index[label] for own in labels for label in own], np.int64),
        rarity,
        np.zeros((len(texts), len(graphs.labels)), np.uint8),
        graphs.biases,
        np.empty((len(graphs.labels), 3), np.float32),
        np.empty(len(graph.edges), np.float32),
    )
    random = np.random.default_rng(0)
    sample = random.permutation(len(texts))[:_POSTS_TO_FIND_THE_SCALE]
    lengths = _descend(graphs.table, batch, sample, graphs.shape, graph, solver, False)
    rarity *= len(sample) / max(lengths, 1e-6)  # posts then have unit length on average
    for _ in range(_EPOCHS):
        order = random.permutation(len(texts))
        _descend(graphs.table, batch, order, graphs.shape, graph, solver, True)
