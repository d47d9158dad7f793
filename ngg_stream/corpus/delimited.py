"""CSV and TSV: a header, then a post a row. Every cell is text, so `NA` and `007` stay."""

import codecs
import csv
import io
from collections.abc import Iterable, Iterator
from itertools import chain

import msgspec

from ngg_stream.corpus.columns import Columns, split_cell
from ngg_stream.corpus.datafile import CHUNK_BYTES, MAX_ROW_BYTES, Chunk, DataFile
from ngg_stream.corpus.layout import Layout
from ngg_stream.errors import UsageError

_DELIMITERS = {"csv": ",;\t", "tsv": "\t"}


def read_chunks(file: DataFile, layout: Layout, columns: Columns) -> Iterator[Chunk]:
    """Yield the rows below the header. A row with the wrong number of cells is an error."""
    rows = _rows(file, layout, columns)
    line, header = next(rows, (0, []))
    if not header:
        return
    try:
        columns.check(header)
        places = _places(header, columns)
    except UsageError as fault:
        raise file.error(line, fault) from None

    lines: list[int] = []
    messages: list[bytes] = []
    size = 0
    try:
        for line, cells in rows:
            if len(cells) < len(header) or any(cells[len(header) :]):
                raise file.error(line, f"{len(cells)} cells, but the header has {len(header)}")
            lines.append(line)
            messages.append(_message(cells, places, layout))
            size += len(messages[-1])
            if size >= CHUNK_BYTES:
                yield Chunk(lines, messages)
                lines, messages, size = [], [], 0
    except UsageError:
        yield Chunk(lines, messages)  # The rows before a fault are good.
        raise
    yield Chunk(lines, messages)


def _places(header: list[str], columns: Columns) -> dict[str, int]:
    found = columns.find(header)
    for name in found.values():
        if header.count(name) > 1:
            raise UsageError(f"two columns are named {name!r}; rename one")
    return {field: header.index(name) for field, name in found.items()}


def _message(cells: list[str], places: dict[str, int], layout: Layout) -> bytes:
    message: dict[str, object] = {field: cells[at] for field, at in places.items() if cells[at]}
    if "tags" in message:
        message["tags"] = split_cell(cells[places["tags"]], layout.tag_separator)
    if "labels" in places:
        labels = split_cell(cells[places["labels"]], layout.label_separator)
        # In a column of lists an empty cell says that no label applies; otherwise, nothing.
        message["labels"] = labels if labels or layout.label_separator else None
    if "withdraw" in message:
        cell = cells[places["withdraw"]]
        message["withdraw"] = {"true": True, "false": False}.get(cell.lower(), cell)
    return msgspec.json.encode(message)


def _rows(file: DataFile, layout: Layout, columns: Columns) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that is not empty, with the line on which it starts."""
    csv.field_size_limit(MAX_ROW_BYTES)
    lines = _text_lines(file, layout.encoding)
    top: list[str] = []
    for text in lines:
        top.append(text)
        if text.strip(",;\t \r\n"):
            break
    reader = csv.reader(
        chain(top, lines),
        delimiter=_delimiter(top[-1:], layout, columns),
        quoting=csv.QUOTE_MINIMAL if layout.quotes else csv.QUOTE_NONE,
        strict=True,
    )
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as fault:
        hint = "; if quotes are part of the text, pass --no-quotes" if layout.quotes else ""
        raise file.error(line, f"broken row ({fault}){hint}") from None


def _delimiter(header: Iterable[str], layout: Layout, columns: Columns) -> str:
    """Return the delimiter under which the header names the most known columns."""

    def known_columns(delimiter: str) -> tuple[int, int]:
        names = [name for row in csv.reader(header, delimiter=delimiter) for name in row]
        return len(columns.find(names)), len(names)

    if layout.delimiter in ('"', "\r", "\n"):
        raise UsageError(f"--delimiter cannot be {layout.delimiter!r}")
    return layout.delimiter or max(_DELIMITERS[layout.format or "csv"], key=known_columns)


def _text_lines(file: DataFile, encoding: str) -> Iterator[str]:
    try:
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        # Bad bytes are let through as surrogates, so that the error can name their line.
        text = io.TextIOWrapper(file.stream, codec, errors="surrogateescape", newline="")
    except LookupError:
        raise UsageError(f"--encoding {encoding!r} is not a text encoding") from None
    number = 1
    try:
        while line := text.readline(MAX_ROW_BYTES):
            if len(line) == MAX_ROW_BYTES:
                raise file.error(number, f"the line is longer than {MAX_ROW_BYTES >> 20} MiB")
            line.encode()
            yield line
            number += 1
    except UnicodeError:
        raise file.error(number, f"not {encoding}; name the encoding with --encoding") from None
    finally:
        if not text.closed:
            text.detach()  # Or it would close the file, which is not its own.
