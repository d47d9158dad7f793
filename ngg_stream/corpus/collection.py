"""A folder or a .zip: of data files, or of a folder per label with a post in each file.

The user named it, so links are followed and sizes are not limited. Only the litter of operating
systems is passed over without a word.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from typing import Any
from zipfile import ZipFile, ZipInfo

import msgspec

from ngg_stream.corpus import formats
from ngg_stream.corpus.columns import Columns
from ngg_stream.corpus.datafile import MAX_ROW_BYTES, DataFile, describe, open_data, open_member
from ngg_stream.corpus.layout import Layout
from ngg_stream.corpus.rows import Row, text_lines
from ngg_stream.errors import UsageError

Member = tuple[PurePath, Callable[[], AbstractContextManager[DataFile]]]
"""A file's path within the collection, and what opens it."""
LeaveOut = Callable[[str], None]

_LITTER = frozenset({".DS_Store", "__MACOSX", "Thumbs.db", "desktop.ini"})


def is_collection(path: Path, layout: Layout) -> bool:
    named = path.suffix.lower() == ".zip" or layout.format in ("zip", "folders")
    return named or (str(path) != "-" and os.path.isdir(path))  # noqa: PTH112 (never raises)


def read_rows(path: Path, layout: Layout, columns: Columns, leave_out: LeaveOut) -> Iterator[Row]:
    """Yield the rows of every file, in the order of their names."""
    if layout.format == "zip":
        layout = msgspec.structs.replace(layout, format=None)
    with _members(path) as found:
        members: list[Member] = []
        for member in sorted(found, key=lambda member: member[0]):
            parts = member[0].parts
            if parts[-1].startswith("._") or not _LITTER.isdisjoint(parts):
                continue
            if any(part.startswith(".") for part in parts) and not _format(member):
                leave_out(f"{path / member[0]}: a hidden file")
            else:
                members.append(member)
        if not members:
            raise UsageError(f"{path} holds no files")
        data = [m for m in members if _format(m) and layout.format in (None, _format(m))]
        nested = sum(len(m[0].parts) > 1 for m in members if not _format(m))
        one_packed_file = len(members) == 1 and not path.is_dir()
        mostly_posts = (nested > len(data) or not data) and not one_packed_file
        if layout.format == "folders" or (not layout.format and mostly_posts):
            yield from _posts(path, members, layout, columns)
            return
        read = {name for name, _ in data or members}
        for name, open_file in members:
            if name not in read:
                leave_out(f"{path / name}: not in the format of the other files")
                continue
            with open_file() as file:
                for chunk in formats.read_chunks(file, name, layout, columns):
                    for place, message in zip(chunk.lines, chunk.messages, strict=True):
                        yield f"{name}, {describe(place)}", message


def _format(member: Member) -> str | None:
    return formats.STRUCTURED.get(formats.suffix_of(member[0]))


def _posts(path: Path, members: list[Member], layout: Layout, columns: Columns) -> Iterator[Row]:
    """Yield each file as a post, with its path as the id and its folder as the label."""
    folders = [name.parent.parts for name, _ in members]
    # An archive often wraps everything in one more folder.
    shared = len(PurePath(os.path.commonpath([name.parent for name, _ in members])).parts)
    depth = max(map(len, folders))
    if columns.need_labels and depth > shared + 1:
        raise UsageError(
            f"{path} has folders within folders; name the one whose folders are the labels"
        )
    for (name, open_file), folder in zip(members, folders, strict=True):
        text = ""
        with open_file() as file:
            for line in text_lines(file, layout.encoding):
                text += line
                if len(text) > MAX_ROW_BYTES:
                    raise UsageError(f"{file.name} is too long for one post; pass --format")
        message = {
            "id": os.fsencode(path / name).decode(errors="backslashreplace"),
            "text": text.replace("\r\n", "\n").strip(),
            "labels": folder[-1:] if folder and len(folder) == depth else None,
        }
        try:
            encoded = msgspec.json.encode(message)
        except UnicodeError:
            raise UsageError(f"the name of {path / name.parent} is not UTF-8; rename it") from None
        yield str(name), encoded


@contextmanager
def _members(path: Path) -> Iterator[list[Member]]:
    with ExitStack() as stack:
        if str(path) != "-" and path.is_dir():
            try:
                files = list(_walk(path, frozenset()))
            except OSError as fault:
                raise UsageError(f"cannot read {fault.filename}: {fault.strerror}") from None
            yield [(file.relative_to(path), partial(open_data, file)) for file in files]
            return
        file = stack.enter_context(open_data(path))
        with file.parsing("zip"):
            archive = stack.enter_context(ZipFile(stack.enter_context(file.seekable())))

        def member(info: ZipInfo) -> Member:
            name = PurePosixPath(info.filename.replace("\\", "/").lstrip("/"))
            opener: Callable[[], Any] = partial(archive.open, info)
            return name, partial(open_member, f"{file.name}/{name}", opener)

        yield [member(info) for info in archive.infolist() if info.filename[-1:] not in "/\\"]


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    # A link back to a folder above leads only to files that are read anyway.
    if (real := folder.resolve()) not in above:
        for path in folder.iterdir():
            if path.is_dir():
                yield from _walk(path, above | {real})
            else:
                yield path
