"""A post's features against every class graph, and a linear head's scores over them.

Features are indexed by class, channel, view and lane. The views of a lane are: its value, less
its mean over the classes if they compete; its standard score across the classes, which keeps its
scale as the graphs grow; and, if they do not compete, its distance below the best class.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ngg_stream.graphs import lanes
from ngg_stream.graphs.class_graphs import ClassGraphs, Scales
from ngg_stream.graphs.compiler import Floats, Ints, kernel, step, unsigned
from ngg_stream.graphs.edges import (
    ALL_CHANNELS,
    CHARACTERS,
    PUNCTUATION_BIT,
    TEXT_CHANNELS,
    WORDS,
    Batch,
    DocumentGraph,
    Shape,
    pack,
    room_for,
)
from ngg_stream.graphs.lanes import LANES, every, greater, load, minus, plus, store, times
from ngg_stream.graphs.table import (
    WEIGHT_SHIFT,
    WEIGHT_UNIT,
    Table,
    class_of,
    length_of,
    look_up,
    start_of,
    sum_of,
)
from ngg_stream.graphs.word_weights import damped

FEATURES = (
    *("containment", "normalized_value", "value"),
    *("evidence", "pure_evidence", "strongest_evidence", "margin"),
)
CONTAINMENT, NORMALIZED_VALUE, VALUE, EVIDENCE, PURE_EVIDENCE, STRONGEST, MARGIN = range(7)
PLAIN, STANDARD, BELOW_BEST = range(3)

_PRIOR = np.float32(0.5)  # an edge's evidence is shrunk as if it also had this sum in no class
_NEVER = np.float32(-1e30)


class Reading(NamedTuple):
    """Which features are read."""

    classes: Ints
    competing: bool
    """A post has one label, so only the differences between classes matter."""


class Mixture(NamedTuple):
    """A linear head, twice over: for posts without metadata that the graphs know, and with."""

    weights: Floats
    """By those two, then as the features are indexed."""
    biases: Floats


def views(competing: bool) -> int:
    return 2 if competing else 3


@step
def _accumulate(
    cells: Ints,
    graph: DocumentGraph,
    channel: int,
    scales: Scales,
    evenly: np.float32,
    sums: Floats,
) -> int:
    """Add the channel's edges to `sums`, by class. Returns how many the graphs know."""
    known = 0
    per_mass, per_document = scales.per_mass[channel], scales.per_document[channel]
    matched, alike = lanes.of(1, 0, 0, 0, 0, 0, 0, 0), lanes.of(0, 1, 1, 0, 0, 0, 0, 0)
    others = lanes.of(_NEVER, _NEVER, _NEVER, _NEVER, _NEVER, 0, _NEVER, _NEVER)
    for at in range(graph.bounds[channel], graph.bounds[channel + 1]):
        span = graph.rows[unsigned(at)]
        start, end = start_of(span), start_of(span) + length_of(span)
        known += start < end
        total = squares = np.float32(0)
        for place in range(start, end):
            entry = cells[unsigned(place)]
            mass = np.float32(sum_of(entry)) * per_mass[unsigned(class_of(entry))]
            total += mass
            squares += mass * mass
        share = np.float32(1) / (total + _PRIOR)
        purity = max(squares - total * total * evenly, np.float32(0)) * share * share
        weight = graph.weights[unsigned(at)]
        by_mass = lanes.of(0, 0, 0, share, share * purity, 0, 0, 0)
        by_weight = lanes.of(0, 0, 0, 0, 0, 0, damped(weight) * np.float32(WEIGHT_UNIT), 0)
        for place in range(start, end):
            entry = cells[unsigned(place)]
            label, count = class_of(entry), np.float32(sum_of(entry))
            mean, mass = count * per_document[unsigned(label)], count * per_mass[unsigned(label)]
            ratio = min(mean, np.float32(weight)) / max(mean, np.float32(weight))
            term = plus(times(every(ratio), alike), matched)
            term = plus(times(every(mass), by_mass), term)
            term = plus(times(every(entry >> WEIGHT_SHIFT), by_weight), term)
            strongest = plus(times(every(mass), every(share)), others)
            store(sums, label, greater(plus(load(sums, label), term), strongest))
    return known


@step
def _write_views(sums: Floats, reading: Reading, channel: int, out: Floats) -> None:
    evenly = every(1 / len(reading.classes))
    mean, variance, best = every(0), every(0), every(_NEVER)
    for label in reading.classes:
        mean, best = plus(mean, load(sums, label)), greater(best, load(sums, label))
    mean = times(mean, evenly)
    for label in reading.classes:
        deviation = minus(load(sums, label), mean)
        variance = plus(times(deviation, deviation), variance)
    # Where the classes are all alike, rounding errors must not be blown up into scores.
    floor = plus(times(times(mean, mean), every(1e-6)), every(1e-24))
    per_deviation = lanes.over_root(every(1), plus(times(variance, evenly), floor))
    for at, label in enumerate(reading.classes):
        group = (at * out.shape[1] + channel) * out.shape[2]
        deviation = minus(load(sums, label), mean)
        store(out, group + PLAIN, deviation if reading.competing else load(sums, label))
        store(out, group + STANDARD, times(deviation, per_deviation))
        if not reading.competing:
            store(out, group + BELOW_BEST, minus(load(sums, label), best))


@step
def _familiarity(graph: DocumentGraph, shape: Shape) -> float:
    """The share of the words that the graphs know, or of the character edges if that is more."""
    best = 0.0
    for channel in (CHARACTERS, WORDS):
        count = known = 0
        for at in range(graph.bounds[channel], graph.bounds[channel + 1]):
            counts = not graph.edges[unsigned(at)] & PUNCTUATION_BIT
            count += counts
            known += counts & (length_of(graph.rows[unsigned(at)]) > 0)
        if channel == WORDS and shape.channels & 1 << WORDS and count == 0:
            return 0.0
        best = max(best, known / max(count, 1))
    return best


@kernel
def _read_post(
    table: Table,
    graph: DocumentGraph,
    scales: Scales,
    reading: Reading,
    sums: Floats,
    margins: Floats,
    out: Floats,
) -> int:
    """Write the features of the text, and of known metadata. Returns a bit for each channel."""
    written, evenly = 0, np.float32(1 / len(reading.classes))
    for label in reading.classes:
        margins[label] = scales.biases[label]
    for channel in range(out.shape[1]):
        size = graph.bounds[channel + 1] - graph.bounds[channel]
        if channel >= TEXT_CHANNELS and size == 0:
            continue
        for label in range(len(sums)):
            store(sums, label, every(0))
        known = _accumulate(table.cells, graph, channel, scales, evenly, sums)
        if channel >= TEXT_CHANNELS and known == 0:
            continue
        written |= 1 << channel
        root = np.float32(1 / np.sqrt(max(size, 1)))
        for label in reading.classes:
            least = np.float32(1) / np.float32(max(min(size, table.sizes[channel, label]), 1))
            most = np.float32(1) / np.float32(max(size, table.sizes[channel, label], 1))
            # The margin runs on through the text's channels, so the last has all of it.
            before = lanes.of(0, 0, 0, 0, 0, 0, margins[label], 0)
            margins[label] += sums[label, MARGIN] * root
            factors = lanes.of(least, least, most, root, root, 1, root, 0)
            store(sums, label, plus(times(load(sums, label), factors), before))
        _write_views(sums, reading, channel, out)
    return written


@kernel
def _featurize(
    table: Table,
    batch: Batch,
    shape: Shape,
    graph: DocumentGraph,
    scales: Scales,
    reading: Reading,
    sums: Floats,
    margins: Floats,
    out: Floats,
    familiarity: Floats,
) -> None:
    for post in range(len(out)):
        look_up(table, batch, post, shape, graph)
        _read_post(table, graph, scales, reading, sums, margins, out[post])
        familiarity[post] = _familiarity(graph, shape)


@kernel
def _score(
    table: Table,
    batch: Batch,
    shape: Shape,
    graph: DocumentGraph,
    scales: Scales,
    reading: Reading,
    sums: Floats,
    margins: Floats,
    features: Floats,
    mixture: Mixture,
    scores: Floats,
    familiarity: Floats,
) -> None:
    classes, channels, view_count, _ = features.shape
    for post in range(len(scores)):
        look_up(table, batch, post, shape, graph)
        written = _read_post(table, graph, scales, reading, sums, margins, features)
        familiarity[post] = _familiarity(graph, shape)
        part = int(written >> TEXT_CHANNELS != 0)
        weights = mixture.weights[part]
        for label in range(classes):
            score = every(0)
            for channel in range(channels if part else TEXT_CHANNELS):
                if written & 1 << channel:
                    first = (label * channels + channel) * view_count
                    for group in range(first, first + view_count):
                        score = plus(times(load(features, group), load(weights, group)), score)
            scores[post, label] = lanes.total(score) + mixture.biases[part, label]


def featurize(
    graphs: ClassGraphs, documents: Sequence[str], reading: Reading, channels: int = ALL_CHANNELS
) -> tuple[Floats, Floats]:
    """Each document's features in the first `channels` channels, and how familiar its text is."""
    size = (len(documents), len(reading.classes), channels, views(reading.competing), LANES)
    features, familiarity = np.zeros(size, np.float32), np.empty(len(documents), np.float32)
    _featurize(*_arguments(graphs, documents, reading), features, familiarity)
    return features, familiarity


def score(
    graphs: ClassGraphs, documents: Sequence[str], reading: Reading, mixture: Mixture
) -> tuple[Floats, Floats]:
    """Each document's scores, by class, and how familiar its text is."""
    features = np.empty(mixture.weights.shape[1:], np.float32)
    scores = np.empty((len(documents), len(reading.classes)), np.float32)
    familiarity = np.empty(len(documents), np.float32)
    _score(*_arguments(graphs, documents, reading), features, mixture, scores, familiarity)
    return scores, familiarity


def _arguments(
    graphs: ClassGraphs, documents: Sequence[str], reading: Reading
) -> tuple[Table, Batch, Shape, DocumentGraph, Scales, Reading, Floats, Floats]:
    batch, shape, count = pack(documents), graphs.shape, len(graphs.labels)
    sums, margins = np.empty((count, LANES), np.float32), np.empty(count, np.float32)
    return graphs.table, batch, shape, room_for(batch, shape), graphs.scales, reading, sums, margins
