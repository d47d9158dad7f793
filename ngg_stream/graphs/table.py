"""One hash table from an edge to its sums in all classes.

`cells` starts with the slots, two cells each: an edge and its row. The rest is a pool of rows.
A row lists an *entry* for each class that has the edge, in the order of the classes. Most rows
have one entry, which stands in the slot itself; otherwise the slot holds a *span* of the pool.

    entry   word weight (20 bits, signed) | sum (31) | class (12) | 1
    span    start (36) | capacity (14) | length (13) | 0

Entries are part of the stored format. An edge whose sums are all gone keeps its slot until the
table is next rebuilt.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ngg_stream.graphs.compiler import Ints, kernel, prefetch, step, unsigned
from ngg_stream.graphs.edges import (
    ALL_CHANNELS,
    CHANNEL_BITS,
    Batch,
    DocumentGraph,
    Shape,
    build_graph,
)

MAX_CLASSES = 1 << 12
MAX_LOAD = 0.6
WEIGHT_SHIFT = 44
WEIGHT_UNIT = 2.0**-14
MAX_WEIGHT = (1 << 19) - 1
_SUM_SHIFT, _MAX_SUM = 13, (1 << 31) - 1
_START_SHIFT, _CAPACITY_SHIFT = 28, 14

SLOTS_TAKEN, POOL_END, EDGES = range(3)
DONE, NO_ROOM, NEGATIVE_SUM = range(3)


class Table(NamedTuple):
    cells: Ints
    slots: int
    counters: Ints
    """SLOTS_TAKEN, POOL_END, and the EDGES that have a sum."""
    sizes: Ints
    """The number of edges, by channel and class."""
    masses: Ints
    """The total of the sums, by channel and class."""


class Rows(NamedTuple):
    """A table's contents without its gaps."""

    edges: Ints
    lengths: NDArray[np.uint16]
    entries: Ints


@step
def class_of(entry: int) -> int:
    return (entry >> 1) & (MAX_CLASSES - 1)


@step
def sum_of(entry: int) -> int:
    return (entry >> _SUM_SHIFT) & _MAX_SUM


@step
def start_of(span: int) -> int:
    return span >> _START_SHIFT


@step
def length_of(span: int) -> int:
    return (span >> 1) & (2 * MAX_CLASSES - 1)


@step
def _capacity_of(span: int) -> int:
    return (span >> _CAPACITY_SHIFT) & (4 * MAX_CLASSES - 1)


@step
def _span(start: int, capacity: int, length: int) -> int:
    return start << _START_SHIFT | capacity << _CAPACITY_SHIFT | length << 1


@step
def _home(edge: int, slots: int) -> int:
    """Slots are in the order of their edges, so that a rebuild writes from front to back."""
    return (((edge >> 33) & _MAX_SUM) * slots >> 31) * 2


@step
def _find(table: Table, edge: int) -> int:
    """The first cell of the edge's slot, or of the empty one where it belongs."""
    at = _home(edge, table.slots)
    while (table.cells[unsigned(at)] != edge) & (table.cells[unsigned(at)] != 0):
        at = at + 2 if at + 2 < 2 * table.slots else 0
    return at


@step
def _row(cells: Ints, at: int) -> int:
    """The row of the slot at `at`, as a span even if it stands in the slot."""
    row: int = cells[unsigned(at + 1)]
    return _span(at + 1, 1, 1) if row & 1 else row


@kernel
def look_up(table: Table, batch: Batch, index: int, shape: Shape, graph: DocumentGraph) -> None:
    """Build a document's graph, and set `graph.rows` to the span of each of its edges."""
    build_graph(batch, index, shape, graph)
    count = graph.bounds[ALL_CHANNELS]
    for at in range(count):
        prefetch(table.cells, _home(graph.edges[unsigned(at)], table.slots))
    for at in range(count):
        span = _row(table.cells, _find(table, graph.edges[unsigned(at)]))
        graph.rows[unsigned(at)] = span
        prefetch(table.cells, start_of(span))
        prefetch(table.cells, start_of(span) + length_of(span) - 1)


@step
def _insert(table: Table, at: int, place: int, entry: int) -> None:
    cells, span = table.cells, _row(table.cells, at)
    start, capacity, length = start_of(span), _capacity_of(span), length_of(span)
    table.counters[EDGES] += length == 0
    if capacity == 0:
        cells[at + 1] = entry
        return
    if length == capacity:
        moved, capacity = table.counters[POOL_END], min(2 * length, MAX_CLASSES)
        table.counters[POOL_END] += capacity
        for offset in range(length):
            cells[unsigned(moved + offset)] = cells[unsigned(start + offset)]
        start = moved
    for offset in range(length, place, -1):
        cells[unsigned(start + offset)] = cells[unsigned(start + offset - 1)]
    cells[start + place] = entry
    cells[at + 1] = _span(start, capacity, length + 1)


@step
def _remove(table: Table, at: int, place: int) -> None:
    cells, span = table.cells, _row(table.cells, at)
    start, length = start_of(span), length_of(span)
    table.counters[EDGES] -= length == 1
    for offset in range(place + 1, length):
        cells[unsigned(start + offset - 1)] = cells[unsigned(start + offset)]
    cells[at + 1] = 0 if start == at + 1 else _span(start, _capacity_of(span), length - 1)


@step
def _add(table: Table, edge: int, span: int, label: int, amount: int) -> bool:
    """Add to one sum. False if that would make it negative."""
    cells, channel = table.cells, edge & CHANNEL_BITS
    start, length, place = start_of(span), length_of(span), 0
    for offset in range(length):  # counting is quicker than a search that mispredicts
        place += class_of(cells[unsigned(start + offset)]) < label
    present = place < length and class_of(cells[unsigned(start + place)]) == label
    after = amount + (sum_of(cells[unsigned(start + place)]) if present else 0)
    if after < 0:
        return False
    table.masses[channel, label] += amount
    if present and after > 0:
        cells[unsigned(start + place)] += amount << _SUM_SHIFT
        return True
    at = _find(table, edge)
    if present:
        _remove(table, at, place)
        table.sizes[channel, label] -= 1
    else:
        table.counters[SLOTS_TAKEN] += cells[at] == 0
        cells[at] = edge
        _insert(table, at, place, amount << _SUM_SHIFT | label << 1 | 1)
        table.sizes[channel, label] += 1
    return True


@kernel
def merge(
    table: Table,
    batch: Batch,
    labels: Ints,
    first: int,
    sign: int,
    shape: Shape,
    graph: DocumentGraph,
) -> tuple[int, int, int]:
    """Merge documents from `first` on into their classes, or with a `sign` of -1 unmerge them.

    Returns the outcome, the document at which it stopped, and how much more room that needs.
    """
    for index in range(first, len(labels)):
        look_up(table, batch, index, shape, graph)
        count, pool = graph.bounds[ALL_CHANNELS], 0
        if sign > 0:
            for at in range(count):
                pool += 2 * length_of(graph.rows[unsigned(at)])
            crowded = table.counters[SLOTS_TAKEN] + count > MAX_LOAD * table.slots
            if crowded or table.counters[POOL_END] + pool > len(table.cells):
                return NO_ROOM, index, max(count, pool)
        for at in range(count):
            amount = sign * graph.weights[unsigned(at)]
            edge, span = graph.edges[unsigned(at)], graph.rows[unsigned(at)]
            if not _add(table, edge, span, labels[index], amount):
                return NEGATIVE_SUM, index, 0
    return DONE, len(labels), 0


@kernel
def read_rows(table: Table, rows: Rows) -> None:
    """Fill `rows`, whose lengths the table's counters give."""
    count = filled = 0
    for at in range(0, 2 * table.slots, 2):
        if at + 64 < 2 * table.slots:
            prefetch(table.cells, start_of(_row(table.cells, at + 64)))
        span = _row(table.cells, at)
        if length_of(span):
            rows.edges[count], rows.lengths[count] = table.cells[at], length_of(span)
            count += 1
            for offset in range(length_of(span)):
                rows.entries[unsigned(filled)] = table.cells[unsigned(start_of(span) + offset)]
                filled += 1


@kernel
def write_rows(table: Table, rows: Rows) -> bool:
    """Fill an empty table that has room. `rows` may come from a file: False if they are unsound."""
    cells, taken = table.cells, 0
    for index in range(len(rows.edges)):
        edge, length = rows.edges[index], int(rows.lengths[index])
        at = _find(table, edge)
        if edge == 0 or cells[at] != 0 or length == 0 or taken + length > len(rows.entries):
            return False
        start, label = at + 1, -1
        if length > 1:
            start = table.counters[POOL_END]
            table.counters[POOL_END] += length
            cells[at + 1] = _span(start, length, length)
        cells[at] = edge
        for offset in range(length):
            entry = rows.entries[unsigned(taken + offset)]
            in_order = label < class_of(entry) < table.sizes.shape[1]
            if not (in_order and entry & 1 and sum_of(entry)):
                return False
            label = class_of(entry)
            cells[unsigned(start + offset)] = entry
            table.sizes[edge & CHANNEL_BITS, label] += 1
            table.masses[edge & CHANNEL_BITS, label] += sum_of(entry)
        taken += length
    table.counters[SLOTS_TAKEN] = table.counters[EDGES] = len(rows.edges)
    return taken == len(rows.entries)


@kernel
def clear_weights(table: Table) -> None:
    keep = (1 << WEIGHT_SHIFT) - 1
    for at in range(1, 2 * table.slots, 2):
        if table.cells[at] & 1:
            table.cells[at] &= keep
    for at in range(2 * table.slots, table.counters[POOL_END]):
        table.cells[at] &= keep


def unpack(entries: Ints) -> tuple[Ints, Ints]:
    """The classes and the sums."""
    return (entries >> 1) & (MAX_CLASSES - 1), (entries >> _SUM_SHIFT) & _MAX_SUM
