"""JSON Lines: an object a line, in UTF-8."""

import codecs
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from typing import Any

import msgspec

from ngg_stream.corpus.columns import Columns
from ngg_stream.corpus.datafile import CHUNK_BYTES, MAX_ROW_BYTES, Chunk, DataFile
from ngg_stream.corpus.layout import Layout
from ngg_stream.errors import UsageError

_keys_decoder = msgspec.json.Decoder(dict[str, msgspec.Raw])
_object_decoder = msgspec.json.Decoder(dict[str, Any])
_UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)


def read_chunks(file: DataFile, layout: Layout, columns: Columns) -> Iterator[Chunk]:
    """Yield the file's lines. Those whose keys already are a message's go through untouched."""
    unchecked = True
    for chunk in _line_chunks(file):
        keys = _keys(chunk.messages)
        if unchecked and keys:
            # The first objects stand for a header.
            unchecked = False
            try:
                columns.check(keys)
            except UsageError as fault:
                raise file.error(chunk.lines[0], fault) from None
        if columns.fit_messages(keys):
            yield chunk
        else:
            yield Chunk(chunk.lines, [_rename(line, columns) for line in chunk.messages])


def _line_chunks(file: DataFile) -> Iterator[Chunk]:
    first = 1
    # read1 does not wait for a slow pipe to fill the chunk.
    while block := file.stream.read1(CHUNK_BYTES):
        if not block.endswith(b"\n"):
            rest = file.stream.readline(MAX_ROW_BYTES)
            if len(rest) == MAX_ROW_BYTES:
                line = first + block.count(b"\n")
                raise file.error(line, f"the line is longer than {MAX_ROW_BYTES >> 20} MiB")
            block += rest
        if first == 1:
            block = block.removeprefix(codecs.BOM_UTF8)
        lines = block.splitlines()
        numbers = range(first, first + len(lines))
        first += len(lines)
        if all(map(bytes.strip, lines)):
            yield Chunk(numbers, lines)
        else:
            kept = [index for index, line in enumerate(lines) if line.strip()]
            yield Chunk([numbers[index] for index in kept], [lines[index] for index in kept])


def _keys(lines: list[bytes]) -> list[str]:
    """Return the keys in use, up to the first line that is no JSON object."""
    objects: list[dict[str, msgspec.Raw]] = []
    # Such a line ends the reading once it is validated, with a message that names it.
    with suppress(*_UNREADABLE):
        objects.extend(map(_keys_decoder.decode, lines))
    return list(dict.fromkeys(chain.from_iterable(objects)))


@lru_cache(maxsize=256)
def _find(columns: Columns, keys: tuple[str, ...]) -> dict[str, str]:
    return columns.find(keys)


def _rename(line: bytes, columns: Columns) -> bytes:
    try:
        row = _object_decoder.decode(line)
    except _UNREADABLE:
        return line
    found = _find(columns, tuple(key for key, value in row.items() if value is not None))
    message = {field: row[key] for field, key in found.items()}
    if isinstance(labels := message.get("labels"), str) and labels.strip():
        message["labels"] = columns.split_labels(labels)
    message.update((key, row[key]) for key in ("source", "model", "scores") if key in row)
    return msgspec.json.encode(message)
