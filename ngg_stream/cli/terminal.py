"""Data goes to standard output and everything else to standard error, as inert text."""

import sys
from collections.abc import Iterable, Sequence

import msgspec

from ngg_stream.printable import printable

_SKIPS_SHOWN = 10


def say(message: str) -> None:
    """Write one line to standard error."""
    print(printable(message), file=sys.stderr, flush=True)


def write(data: bytes) -> None:
    """Write to standard output at once, for whoever reads the other end of a pipe."""
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def write_json(value: object) -> None:
    write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def write_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Write aligned columns, the first to the left. No cell is wrapped or cut."""
    from rich.cells import cell_len

    table = [[printable(cell) for cell in row] for row in (header, *rows) if row]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    for name, *values in table:
        cells = [value.rjust(width) for value, width in zip(values, widths[1:], strict=True)]
        write(("  ".join([name + " " * (widths[0] - cell_len(name)), *cells]) + "\n").encode())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class Skips:
    """Reports rows that are left out: the first few by place and cause, then how many in all."""

    def __init__(self) -> None:
        self._count = 0

    def __call__(self, place_and_cause: str) -> None:
        self._count += 1
        if self._count <= _SKIPS_SHOWN:
            say(f"ngg-stream: skipped {place_and_cause}")

    def __enter__(self) -> "Skips":
        return self

    def __exit__(self, *_: object) -> None:
        if self._count > _SKIPS_SHOWN:
            say(f"ngg-stream: skipped {self._count:,} rows in all")
